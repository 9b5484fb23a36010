#include "policy/config/admin.hpp"
#include "policy/config/render.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

namespace {

const sys::Strings& paths() {
    static const sys::Strings paths =
        sys::words("/data /data/a /data/a/b /data/a/b/c /data/link /data/link/b /data/a/up /data/missing "
                   "/home /home/alice /home/alice/tools /home/alice/tools/bin /home/alice/away "
                   "/home/alice/project/sub /home/alice/project/out");
    return paths;
}

const sys::Strings& home_paths() {
    static const sys::Strings paths = sys::words("tools tools/bin away away/b project/sub project/out");
    return paths;
}

void furnish(FakeHost& host) {
    for (const char* path : {"/data/a/b/c", "/home/alice/tools/bin", "/home/alice/project/sub"})
        host.add_directory(path);
    host.add_link("/data/link", "a");
    host.add_link("/data/a/up", "/home/alice/tools");
    host.add_link("/home/alice/away", "/data/a");
    host.add_link("/home/alice/project/out", "/data/a/b");
    host.add_device("/dev/fuse");
    host.environment["LICENCE_KEY"] = "secret";
}

sys::Strings some_of(const sys::Strings& choices) {
    return *rc::gen::container<sys::Strings>(*rc::gen::inRange<size_t>(0, 3), rc::gen::elementOf(choices));
}

std::string list_line(const std::string& key, sys::Strings items) {
    for (auto& item : items) item = policy::toml_string(item);
    return sys::cat(key, " = [", sys::join(items, ", "), "]\n");
}

std::string any_later_layer() {
    std::string text;
    sys::Strings keys;
    const auto add = [&](const std::string& names, const sys::Strings& choices) {
        for (const auto& key : sys::words(names)) text += list_line(keys.emplace_back(key), some_of(choices));
    };
    add("readonly_mounts extra_writable_paths extra_blocked_paths", paths());
    add("home_readonly home_writable home_seeded_files", home_paths());
    add("devices devices_blacklist", {"/dev/fuse", "/dev/f*", "/dev/*", "/dev"});
    add("allowed_env_vars blocked_env_patterns", {"LICENCE_KEY", "*"});
    add("sandbox_env", {"LICENCE_KEY=mine"});
    add("allowed_syscalls blocked_syscalls", {"bpf", "ptrace"});
    text += list_line("replace", some_of(keys));
    text +=
        sys::cat("home_access = '", *rc::gen::elementOf(sys::words("write read tmpwrite restricted")), "'\n");
    return text + "private_tmp = false\nprivate_ipc = false\nslurm_scope = 'user'\n";
}

// Every place at or below PATH that the invented machine has, or might get.
sys::Strings places_in(const FakeHost& host, const std::string& path) {
    const std::string top = host.resolve(path).path;
    sys::Strings places{top + "/new"};
    for (const auto& other : paths())
        if (const std::string place = host.resolve(other).path; sys::within(place, top))
            places.push_back(place);
    return places;
}

} // namespace

TEST_CASE("no combination of later layers grants what the admin denied") {
    int planned = 0;
    const auto property = [&] {
        FakeHost host;
        furnish(host);
        const sys::Strings unwritable = some_of(paths());
        const sys::Strings hidden = some_of(paths());
        const sys::Strings read_only = some_of(home_paths());
        host.add_file(FakeHost::admin_file,
                      list_line("denied_writable_paths", unwritable) +
                          list_line("extra_blocked_paths", hidden) + list_line("home_readonly", read_only) +
                          "devices_blacklist = ['/dev/fuse']\nblocked_env_patterns = ['licence_*/i']\n"
                          "blocked_syscalls = ['ptrace']\nprivate_tmp = true\nprivate_ipc = "
                          "true\nslurm_scope = 'session'\nlocked = ['slurm_scope']\n");
        host.add_file(FakeHost::user_file, any_later_layer());
        host.add_file("/home/alice/.config/agent-sandbox/conf.d/more.toml", any_later_layer());
        host.environment["SLURM_SCOPE"] = "none";

        policy::Plan plan;
        // A refusal grants nothing.
        if (!failure_of([&] { plan = host.plan(); }).empty()) return;
        ++planned;
        for (const auto& path : unwritable)
            for (const auto& place : places_in(host, path)) RC_ASSERT(!can_change(plan, place));
        for (const auto& path : read_only)
            for (const auto& place : places_in(host, "/home/alice/" + path))
                RC_ASSERT(!can_change(plan, place));
        for (const auto& path : hidden)
            for (const auto& place : host.resolve(path).exists() ? places_in(host, path) : sys::Strings{})
                RC_ASSERT(!can_see(plan, place));
        RC_ASSERT(!can_see(plan, "/dev/fuse") && !can_see(plan, "/tmp") && plan.private_ipc);
        RC_ASSERT(!plan.variables.applied_to(host.environment).contains("LICENCE_KEY"));
        RC_ASSERT(sys::contains(plan.denied_syscalls, "ptrace") &&
                  sys::contains(plan.denied_syscalls, "bpf"));
        RC_ASSERT(host.load().policy.text("slurm_scope") == "session");
    };
    REQUIRE(rc::check(property));
    CHECK(planned > 100);
}

TEST_CASE("a user may harden what the admin set, and change what the admin did not") {
    FakeHost host;
    host.add_file(FakeHost::admin_file, "private_tmp = false");
    host.add_file(FakeHost::user_file, "private_tmp = true\nprivate_ipc = false");
    const policy::Policy policy = host.load().policy;
    CHECK(policy.flag("private_tmp"));
    CHECK_FALSE(policy.flag("private_ipc"));
    CHECK(host.warnings.empty());
}

TEST_CASE("a refused promotion leaves the path read-only") {
    FakeHost host;
    furnish(host);
    host.add_file(FakeHost::admin_file, "home_readonly = ['tools']");
    host.add_file(FakeHost::user_file, "home_writable = ['tools']");
    CHECK(can_see(host.plan(), "/home/alice/tools"));
    CHECK_FALSE(can_change(host.plan(), "/home/alice/tools"));
}

TEST_CASE("a variable that the admin blocks cannot come in under another name") {
    FakeHost host;
    furnish(host);
    host.add_file(FakeHost::user_file, "sandbox_env = ['X=$LICENCE_KEY']");
    CHECK(host.plan().variables.set.at("X") == "secret");
    host.add_file(FakeHost::admin_file, "blocked_env_vars = ['LICENCE_KEY']");
    CHECK(host.plan().variables.set.at("X").empty());
}

TEST_CASE("a value that is stricter than the admin's is enforced like the admin's") {
    FakeHost host;
    host.add_file(FakeHost::admin_file, "network_filter_mode = 'filtered'");
    host.add_file(FakeHost::user_file, "network_filter_mode = 'isolated'");
    CHECK(host.load().policy.value("network_filter_mode").admin);
}

TEST_CASE("a user cannot set the admin's own keys") {
    FakeHost host;
    host.add_file(FakeHost::user_file, "accept_unsigned_tickets = true\nslurm_site_options = ['x']");
    const policy::Policy policy = host.load().policy;
    CHECK_FALSE(policy.flag("accept_unsigned_tickets"));
    CHECK(policy.list("slurm_site_options").empty());
    CHECK(host.warnings.size() == 2);
}

TEST_CASE("the admin's file expands no variable of the user's") {
    FakeHost host;
    host.environment["HOME"] = "/data";
    host.environment["LAB"] = "/data";
    host.add_file(FakeHost::admin_file, "denied_writable_paths = ['~/tools']");
    CHECK(host.load().policy.texts("denied_writable_paths") == sys::Strings{"/home/alice/tools"});
    host.add_file(FakeHost::admin_file, "denied_writable_paths = ['$LAB']");
    CHECK_FAILS(host.load(), "LAB");
}

TEST_CASE("a ticket's claim to speak for the admin widens nothing") {
    FakeHost host;
    host.environment["LICENCE"] = "secret";
    host.add_file(FakeHost::admin_file, "blocked_env_vars = ['LICENCE']");
    policy::Policy forged;
    forged.list("allowed_env_vars").push_back({"LICENCE", "/etc/agent-sandbox/sandbox.toml:1", true});
    policy::enforce(forged, policy::load_admin_policy(host).value_or(policy::Policy()), host.warnings);
    CHECK_FALSE(forged.list("allowed_env_vars").back().admin);
    CHECK(sys::contains(forged.texts("blocked_env_vars"), "LICENCE"));
}
