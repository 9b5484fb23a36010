#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {
constexpr const char* users_profile = "/home/alice/.config/agent-sandbox/agents/claude.toml";
}

TEST_CASE("the user's profile hides the admin's, and that the built-in one") {
    FakeHost host;
    host.add_file("/usr/share/agents/claude.toml", "sandbox_env = ['FROM=built-in']");
    CHECK(host.plan().variables.set.at("FROM") == "built-in");
    host.add_file("/etc/agent-sandbox/agents/claude.toml", "sandbox_env = ['FROM=admin']");
    CHECK(host.plan().variables.set.at("FROM") == "admin");
    host.add_file(users_profile, "sandbox_env = ['FROM=user']");
    CHECK(host.plan().variables.set.at("FROM") == "user");
}

TEST_CASE("a profile's mistakes are named") {
    for (const auto& [text, error_text] :
         {std::pair{"[agent]\nhome_writable = ['a']", "settings stand above it"},
          {"[agent]\ninstruction_files = ['../a']", "relative to the home directory"},
          {"[agent.carried_keys]\n'a.json' = ['theme']", "JSON pointers"},
          {"[[agent.arguments]]\nword = ['a']", "takes words and unless"},
          {"protected_paths = ['/etc']", "inside the project"}}) {
        FakeHost host;
        host.add_file(users_profile, text);
        CHECK_FAILS(host.load(), error_text);
    }
    FakeHost host;
    host.add_file(FakeHost::user_file, "[agent]\nlogin_variables = ['A']");
    CHECK_FAILS(host.load(), "belongs in an agent profile");
}

TEST_CASE("no profile drops the admin's protected paths, or carries a login into what the admin denies") {
    FakeHost host;
    host.add_file("/home/alice/project/Makefile", "");
    host.add_file("/home/alice/.claude/login.json", "{}");
    host.add_file(users_profile,
                  "replace = ['protected_paths']\nprotected_paths = []\n"
                  "agent_private_dirs = ['.claude']\nagent_login_files = ['.claude/login.json']");
    CHECK(can_change(host.plan(), "/home/alice/project/Makefile"));
    CHECK(host.plan().synced_files.at(0).back);
    host.add_file(FakeHost::admin_file,
                  "protected_paths = ['Makefile']\ndenied_writable_paths = ['~/.claude']");
    CHECK_FALSE(can_change(host.plan(), "/home/alice/project/Makefile"));
    CHECK_FALSE(host.plan().synced_files.at(0).back);
}

TEST_CASE("a protected link is followed, and pinned") {
    FakeHost host;
    host.add_file("/home/alice/project/tools/env", "");
    host.add_link("/home/alice/project/.envrc", "tools/env");
    const policy::Plan plan = host.plan();
    CHECK_FALSE(can_change(plan, "/home/alice/project/tools/env"));
    CHECK(sys::contains(plan.layout.pins, "/home/alice/project/.envrc"));
    CHECK(sys::contains(plan.layout.pins, "/home/alice/project/tools"));
}
