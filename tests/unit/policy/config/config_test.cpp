#include "policy/config/render.hpp"
#include "sys/file.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

policy::Policy merged(const policy::Layer& layer) {
    policy::Policy policy;
    sys::Strings warnings;
    policy::merge(policy, layer,
                  {policy::Author::user, "/home/alice", {{"HOME", "/home/alice"}, {"LAB", "/lab"}}},
                  warnings);
    return policy;
}

policy::Policy from_toml(const std::string& text) { return merged(policy::parse_toml(text, "f")); }
policy::Policy from_shell(const std::string& text) { return merged(policy::parse_shell(text, "f")); }

} // namespace

TEST_CASE("lists add to the defaults unless they replace them") {
    CHECK(from_toml("devices = ['/dev/x']").list("devices").size() ==
          policy::Policy().list("devices").size() + 1);
    CHECK(from_toml("replace = ['devices']\ndevices = ['/dev/x']").texts("devices") ==
          sys::Strings{"/dev/x"});
    CHECK(from_toml("allowed_project_parents = ['/x']").texts("allowed_project_parents") ==
          sys::Strings{"/x"});
}

TEST_CASE("paths expand ~ and variables, and an unset one is an error") {
    CHECK(from_toml("extra_writable_paths = ['~/a', '$LAB/b', '${LAB}c', '/$$d']")
              .texts("extra_writable_paths") == sys::Strings{"/home/alice/a", "/lab/b", "/labc", "/$d"});
    CHECK_FAILS(from_toml("extra_writable_paths = ['$NOWHERE/a']"), "NOWHERE");
    CHECK_FAILS(from_toml("extra_writable_paths = ['relative']"), "must be an absolute path");
    CHECK_FAILS(from_toml("home_readonly = ['../bob']"), "inside the home directory");
}

TEST_CASE("CRLF, a BOM, trailing slashes and upper-case keys change nothing") {
    const policy::Policy clean =
        from_toml("private_tmp = false\nextra_writable_paths = ['/data/ünï code']\n");
    CHECK(clean.texts("extra_writable_paths") == sys::Strings{"/data/ünï code"});
    CHECK(from_toml("\xEF\xBB\xBFPRIVATE_TMP = false\r\nExtra_Writable_Paths = ['/data/ünï code//']\r\n") ==
          clean);
    CHECK(from_shell("\xEF\xBB\xBFPRIVATE_TMP=false\r\nEXTRA_WRITABLE_PATHS+=('/data/ünï code/')\r\n") ==
          clean);
}

TEST_CASE("a wrong type or value names the key, file and line") {
    for (const char* line : {"private_tmp = 3", "private_tmp = [true]", "home_access = 'sometimes'",
                             "devices = '/dev/x'", "devices = [1]", "sandbox_nproc_limit = -1"}) {
        const std::string message = failure_of([&] { from_toml(sys::cat("\n", line)); });
        CAPTURE(message);
        CHECK(message.starts_with("f:2: "));
        CHECK(message.find(sys::words(line)[0]) != std::string::npos);
    }
}

TEST_CASE("an unknown key is a warning for the user and an error for the admin") {
    FakeHost host;
    host.add_file(FakeHost::user_file, "home_acess = 'read'");
    host.load();
    REQUIRE(host.warnings.size() == 1);
    CHECK(host.warnings[0].ends_with(
        R"(sandbox.toml:1: unknown key "home_acess"; did you mean "home_access"?)"));
    host.add_file(FakeHost::admin_file, "home_acess = 'read'");
    CHECK_FAILS(host.load(), "did you mean");
}

TEST_CASE("a string that is not UTF-8 is an error with its line, and such a comment is not") {
    for (const std::string quote : {"'", "\"", "'''", R"(""")"}) {
        const auto config = [&](const char* name) {
            return sys::cat("# \xe9\ndevices = [", quote, name, quote, "]");
        };
        CHECK_FAILS(from_toml(config("/\xe9")), "f:2: this is not UTF-8");
        CHECK(from_toml(config("/\xc3\xa9")).texts("devices").back() == "/\xc3\xa9");
    }
}

TEST_CASE("each entry of a list knows its line") {
    const policy::Layer layer =
        policy::parse_toml("# one\r\n\ndevices = ['/a', # three\n'/b',\n\n  '/c']", "f");
    sys::Strings origins;
    for (const auto& value : layer.assignments.at(0).values) origins.push_back(value.origin);
    CHECK(origins == sys::Strings{"f:3", "f:4", "f:6"});
}

TEST_CASE("huge and deeply nested files are refused") {
    CHECK_FAILS(from_toml(std::string(policy::max_config_size + 1, '#')), "larger");
    CHECK_FAILS(from_toml("a = " + std::string(100'000, '[')), "nest");
    CHECK_FAILS(from_toml("a = " + sys::replace_all(std::string(33, '{'), "{", "{a=")), "nest");
    CHECK_FAILS(from_toml(sys::replace_all(std::string(100'000, '.'), ".", "a.") + "a = 1"), "nest");
    CHECK(failure_of([] {
              from_toml("sandbox_env = ['A=" + std::string(100, '[') + "'] # " + std::string(100, '['));
          }).empty());
}

TEST_CASE("the bash tool's syntax is parsed as bash would") {
    const policy::Policy policy = from_shell(R"(# comment
DEVICES=( /dev/a "/dev/b c"   # why
   '/dev/$d' )
DEVICES+=("$LAB/e" ${LAB}/f ~/g)
HOME_ACCESS="read"
)");
    CHECK(policy.texts("devices") ==
          sys::Strings{"/dev/a", "/dev/b c", "/dev/$d", "/lab/e", "/lab/f", "/home/alice/g"});
    CHECK(policy.text("home_access") == "read");
}

TEST_CASE("anything else in the bash tool's files is an error with its line") {
    for (const char* line : {"source other", "DEVICES+=($(ls))", "DEVICES+=(`ls`)", "if true; then",
                             "DEVICES+=(a", "HOME_ACCESS='read", "HOME_ACCESS=read; rm x",
                             "HOME_ACCESS=read rm", "DEVICES+=(/dev/{a,b})", "HOME_ACCESS=read | x"}) {
        CAPTURE(line);
        CHECK(failure_of([&] { from_shell(sys::cat("\n", line)); }).starts_with("f:2: "));
    }
}

TEST_CASE("a file of the bash tool's that TOML puts out of use is named") {
    FakeHost host;
    host.add_file("/home/alice/.config/agent-sandbox/user.conf", "PRIVATE_TMP=true");
    host.add_file(FakeHost::user_file, "private_ipc = true");
    host.load();
    CHECK(host.warnings.at(0).find("user.conf is ignored") != std::string::npos);
}

TEST_CASE("a profile does not add to the variables that the user chose") {
    FakeHost host;
    host.add_file("/usr/share/agents/claude.toml", "allowed_env_vars = ['A_TOKEN']");
    CHECK(sys::contains(host.load().policy.texts("allowed_env_vars"), "A_TOKEN"));
    host.add_file(FakeHost::user_file, "replace = ['allowed_env_vars']\nallowed_env_vars = []");
    CHECK(host.load().policy.list("allowed_env_vars").empty());
}

TEST_CASE("an import says what the original says") {
    const std::string original =
        "DEVICES=(/dev/a)\nDEVICES+=('/dev/\"$b')\nSANDBOX_ENV+=(\"A=$LAB\")\nPRIVATE_IPC=false\n";
    const policy::Policy imported = from_toml(policy::to_toml({policy::parse_shell(original, "f")}));
    for (const auto& setting : policy::settings)
        CHECK(imported.texts(setting) == from_shell(original).texts(setting));
}

TEST_CASE("the template changes nothing, and has every setting that a user may set") {
    const std::string text = policy::config_template();
    CHECK(from_toml(text) == policy::Policy());
    for (const auto& setting : policy::settings)
        if (setting.rule != policy::Rule::admin_only && setting.rule != policy::Rule::profile)
            CHECK(text.find(sys::cat(setting.name, " = ")) != std::string::npos);
}

TEST_CASE("docs/settings.md has each setting's row") {
    const std::string text = sys::read_file("docs/settings.md");
    constexpr std::array rules = {"",
                                  "entries stay",
                                  "only stricter",
                                  "only narrower",
                                  "admin only",
                                  "admin's alone",
                                  "profiles only",
                                  "only lower",
                                  "only higher",
                                  "only some"};
    for (const auto& setting : policy::settings) {
        const std::string choices =
            setting.choices.empty()
                ? ""
                : sys::cat(" One of: ", sys::join(sys::words(setting.choices), ", "), ".");
        const std::string row = sys::cat("| `", setting.name, "` | ", setting.help, choices, " | ",
                                         setting.defaults.empty() ? "" : sys::cat("`", setting.defaults, "`"),
                                         " | ", rules.at(static_cast<size_t>(setting.rule)), " |\n");
        CHECK_MESSAGE(text.find(row) != std::string::npos, row);
    }
}
