#include "sys/file.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

namespace {

using Access = policy::PathRule::Access;

policy::Plan landlock_plan(FakeHost& host) {
    policy::PlanInputs inputs;
    inputs.backend = policy::BackendKind::landlock;
    inputs.root = "/tmp/root";
    return host.plan(inputs);
}

// As Landlock would find it.
Access access_to(const policy::Plan& plan, const std::string& path) {
    Access most = Access::none;
    for (const auto& rule : plan.path_rules)
        if (sys::within(path, rule.path)) most = std::max(most, rule.access);
    return most;
}

} // namespace

TEST_CASE("docs/security.md has each protection's row") {
    const std::string text = sys::read_file("docs/security.md");
    for (const auto& row : policy::protections)
        CHECK_MESSAGE(text.find(sys::cat("| ", row.what, " | ", row.backends, " | ")) != std::string::npos,
                      row.what);
}

TEST_CASE("Landlock's rules go around what is restricted") {
    FakeHost host;
    for (const char* path : {"/data/a/secret", "/data/a/open", "/data/a-b/open", "/home/alice/project/.env",
                             "/home/alice/project/src/a", "/home/alice/notes"})
        host.add_file(path, "");
    host.add_file(FakeHost::user_file,
                  "readonly_mounts = ['/data']\nblocked_files = ['/data/a/secret', '~/project/.env']");
    const policy::Plan plan = landlock_plan(host);
    for (const char* path : {"/data/a/secret", "/home/alice/project/.env", "/home/alice/notes",
                             "/home/alice/.ssh/key", "/tmp/other"})
        CHECK_MESSAGE(access_to(plan, path) <= Access::list, path);
    CHECK(access_to(plan, "/data/a/open") == Access::read);
    CHECK(access_to(plan, "/data/a-b/open") == Access::read);
    CHECK(access_to(plan, "/home/alice/project/src/new") == Access::write);
    CHECK(access_to(plan, plan.store.view + "/new") == Access::write);
    CHECK(access_to(plan, plan.store.directory + "/home/old") == Access::write);
    CHECK(access_to(plan, plan.store.directory + "/originals") == Access::none);
    CHECK(access_to(plan, "/tmp/root/run/agent-sandbox/rules") == Access::read);
    CHECK(plan.variables.set.at("HOME") == "/tmp/root/home/alice");
}

TEST_CASE("what a backend cannot enforce is a warning, and a refusal if the admin set it") {
    FakeHost host;
    host.add_file("/home/alice/project/.envrc", "");
    const policy::Plan plan = landlock_plan(host);
    CHECK(plan.unenforced ==
          "the landlock backend cannot enforce protected_paths, private_ipc, filter_passwd");
    CHECK(access_to(plan, "/home/alice/project/.envrc") == Access::write);
    host.add_file(FakeHost::admin_file, "protected_paths = ['.envrc']");
    CHECK(access_to(landlock_plan(host), "/home/alice/project/.envrc") == Access::read);
    host.add_file(FakeHost::admin_file, "private_ipc = true");
    CHECK_FAILS(landlock_plan(host), "cannot enforce the admin's private_ipc");
}

TEST_CASE("a limit has one spelling, and users can only lower the admin's") {
    const auto spelling = [](const std::string& text) {
        FakeHost host;
        host.add_file(FakeHost::user_file, "memory_limit = '" + text + "'");
        return host.load().policy.text("memory_limit");
    };
    CHECK(spelling(" 1.50 GiB") == "1.5G");
    CHECK(policy::amount_of("1.5G") == 3UL << 29);
    for (const std::string& text : sys::split("G,-1,1X,1.2.3,1e9,8 gigs,99999999T", ','))
        CHECK_FAILS(spelling(text), "a size like");
    const std::map<std::string, std::string> cases{{"'512M'", "512M"}, {"'2G'", "1G"}, {"0", "1G"}};
    for (const auto& [asked, given] : cases) {
        FakeHost host;
        host.add_file(FakeHost::admin_file, "memory_limit = '1G'");
        host.add_file(FakeHost::user_file, "cpu_limit = 0.5\nmemory_limit = " + asked);
        CHECK(host.load().policy.text("memory_limit") == given);
        CHECK(host.load().policy.text("cpu_limit") == "0.5");
    }
}

TEST_CASE(
    "bwrap gets an automounted directory's present entries one by one, and firejail refuses to hide one") {
    FakeHost host;
    for (const char* path :
         {"/opt/labs/open", "/opt/labs/closed", "/opt/labs/later", "/opt/direct", "/opt/idle"})
        host.add_directory(path);
    std::string table;
    for (const char* row :
         {"/opt/labs rw - autofs", "/opt/labs/open rw shared:2 - nfs4", "/opt/labs/closed rw - nfs4",
          "/opt/direct rw - autofs", "/opt/direct rw - nfs4", "/opt/idle rw - autofs"})
        table += sys::cat("1 1 0:1 / ", row, " source rw\n");
    host.add_file("/proc/self/mountinfo", table);
    host.add_file(FakeHost::user_file, "extra_blocked_paths = ['/opt/labs/closed']");
    policy::PlanInputs inputs;
    CHECK(can_see(host.plan(inputs), "/opt/labs/later"));
    inputs.backend = policy::BackendKind::bwrap;
    const policy::Plan plan = host.plan(inputs);
    for (const char* path : {"/opt/labs", "/opt/labs/closed", "/opt/labs/later", "/opt/idle"})
        CHECK_FALSE(can_see(plan, path));
    CHECK(sys::join(plan.warnings, "\n").find("/opt/labs has only the entries that are mounted now") !=
          std::string::npos);
    for (const char* path : {"/opt/labs/open", "/opt/direct"}) {
        CHECK(plan.layout.mount_of(path)->path == path);
        CHECK(plan.layout.mount_of(path)->kind == policy::Mount::Kind::read_only);
    }
    inputs.backend = policy::BackendKind::firejail;
    inputs.landlock_version = policy::landlock_has::scopes;
    CHECK_FAILS(host.plan(inputs), "automounted in /opt/labs");
}
