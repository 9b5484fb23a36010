// Queued jobs hold these formats. The literal texts here are what released versions wrote: never change them.
#include "chaperon/budget/ledger.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sys/file.hpp"
#include "sys/record.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

namespace {

// It takes a record of up to that many members, whatever they hold.
template <size_t count>
struct Members {
    std::array<std::string, count> members;
    static auto fields(auto& self) {
        return std::apply([](auto&... each) { return std::tie(each...); }, self.members);
    }
};

// The members that the first release reads from a ticket.
struct FirstSession {
    struct Policy {
        std::map<std::string, std::vector<sys::Strings>> values;
        std::vector<Members<7>> credentials;
        static auto fields(auto& self) { return std::tie(self.values, self.credentials); }
    } policy;
    Members<8> texts;
    std::vector<Members<10>> agents;
    sys::Environment source_environment;
    static auto fields(auto& self) {
        return std::tuple_cat(std::tie(self.policy), Members<8>::fields(self.texts),
                              std::tie(self.agents, self.source_environment));
    }
};

} // namespace

TEST_CASE("a version 1 ticket opens, and the settings that it lacks get their defaults") {
    const policy::Session session = policy::decode_session(
        "agent-sandbox ticket "
        "1\n74:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/e");
    CHECK(session.policy.value("home_access") == policy::Value{"read", "f:1", true});
    CHECK(session.policy.flag("private_tmp"));
    CHECK(std::tie(session.id, session.project, session.home, session.config_directory,
                   session.state_directory) == std::tuple("id", "/p", "/h", "/c", "/s"));
    CHECK(std::tie(session.own_files, session.slurm_programs, session.entry) ==
          std::tuple(sys::Strings{"/o"}, "/b", "/e"));
}

TEST_CASE("a version 1 ticket with the launch's addresses, ports and backend opens") {
    const policy::Session session =
        policy::decode_session("agent-sandbox ticket 1\n"
                               "102:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/"
                               "e0:0:10:8:10.0.0.16:4:87861:3");
    CHECK(session.launch_addresses == sys::Strings{"10.0.0.1"});
    CHECK(session.published == std::vector<std::uint16_t>{8786});
    CHECK(session.backend == policy::BackendKind::landlock);
}

TEST_CASE("a version 1 ticket with a key, the site's wrappers and Slurm's libraries opens") {
    const std::string payload = "agent-sandbox ticket 1\n"
                                "136:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/"
                                "b2:/e0:0:10:8:10.0.0.16:4:87861:3"
                                "11:9:/w/sbatch17:14:/opt/slurm/lib";
    CHECK(policy::decode_session(payload).slurm_wrappers == sys::Strings{"/w/sbatch"});
    CHECK(policy::decode_session(payload).slurm_libraries == sys::Strings{"/opt/slurm/lib"});
    FakeHost host;
    host.add_file("/home/alice/.local/state/agent-sandbox/tickets/key", "abc");
    host.add_file("/etc/slurm/slurm.conf", "AuthType=auth/slurm\n");
    CHECK(policy::redeem_ticket("KEYED:abc:" + sys::to_base64(payload), host).project == "/p");
    CHECK_FAILS(policy::redeem_ticket("KEYED:abd:" + sys::to_base64(payload), host), "does not hold the key");
    host.add_file("/etc/slurm/slurm.conf", "AuthType=auth/munge\n");
    CHECK_FAILS(policy::redeem_ticket("KEYED:abc:" + sys::to_base64(payload), host), "not signed with munge");
}

TEST_CASE("a version 1 ticket with optional members opens, and those of later releases are skipped") {
    const policy::Session session = policy::decode_session(
        "agent-sandbox ticket 1\n"
        "159:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/e0:"
        "80:29:AGENT_SANDBOX_SESSION_BACKEND3:1:327:AGENT_SANDBOX_SESSION_LATER2:0:4:LANG1:C");
    CHECK(session.backend == policy::BackendKind::landlock);
    CHECK(session.source_environment == sys::Environment{{"LANG", "C"}});
}

TEST_CASE(
    "a version 1 ticket with the optional members for the network, the site, grants and a channel opens") {
    const policy::Session session = policy::decode_session(
        "agent-sandbox ticket 1\n"
        "485:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/e0:405:31:AGENT_SA"
        "NDBOX_SESSION_ADDRESSES13:10:8:10.0.0.129:AGENT_SANDBOX_SESSION_CHANNEL45:42:8:telegram4:2:129:"
        "https://t1:15:cat x3:f:132:AGENT_SANDBOX_SESSION_CONTAINERS20:17:14:/bin/apptainer30:AGENT_SAND"
        "BOX_SESSION_DECISION3:1:731:AGENT_SANDBOX_SESSION_LIBRARIES6:4:2:/l27:AGENT_SANDBOX_SESSION_LIN"
        "KS10:8:2:/a2:/b31:AGENT_SANDBOX_SESSION_PUBLISHED8:6:4:888830:AGENT_SANDBOX_SESSION_WRAPPERS14:"
        "11:9:/w/sbatch");
    using Texts = sys::Strings;
    CHECK(std::tie(session.launch_addresses, session.slurm_wrappers, session.slurm_libraries,
                   session.container_programs) ==
          std::tuple(Texts{"10.0.0.1"}, Texts{"/w/sbatch"}, Texts{"/l"}, Texts{"/bin/apptainer"}));
    CHECK(std::tie(session.published.at(0), session.granted_links.at("/a"), session.last_decision) ==
          std::tuple(8888, "/b", 7UL));
    CHECK(session.channel ==
          policy::Channel{"telegram", {"12"}, "https://t", policy::Credential::Source{1}, "cat x", "f:1"});
}

TEST_CASE("a version 1 ticket with toolchains and conversations opens") {
    const policy::Session session = policy::decode_session(
        "agent-sandbox ticket 1\n"
        "332:37:34:11:home_access17:14:4:read3:f:11:12:id2:/p2:/h2:/c2:/s4:2:/o2:/b2:/e0:252:35:AGENT_SA"
        "NDBOX_SESSION_CONVERSATIONS49:46:43:15:.codex/sessions7:*.jsonl1:m3:cwd3:1:f1:132:AGENT_SANDBOX"
        "_SESSION_TOOLCHAINS123:119:35:32:10:/opt/conda13:$CONDA_PREFIX1:044:41:19:/opt/conda/.condarc13"
        ":$CONDA_PREFIX1:023:14:PYTHONUSERBASE4:/h/p6:/cache");
    CHECK(session.toolchains == policy::Toolchains{{{"/opt/conda", "$CONDA_PREFIX"}},
                                                   {{"/opt/conda/.condarc", "$CONDA_PREFIX"}},
                                                   {{"PYTHONUSERBASE", "/h/p"}},
                                                   "/cache"});
    CHECK(session.conversations ==
          std::vector<policy::Conversations>{{".codex/sessions", "*.jsonl", "m", "cwd", {"f"}, true}});
}

TEST_CASE("a ticket has only what the first release reads, unless a later setting is in use") {
    FakeHost host;
    policy::Session session = host.load();
    session.id = "id";
    session.launch_addresses = {"10.0.0.1"};
    session.published = {8786};
    session.backend = policy::BackendKind::bwrap;
    session.slurm_wrappers = {"/w/sbatch"};
    session.slurm_libraries = {"/opt/slurm/lib"};
    session.agents.emplace_back().carried_keys["a.json"] = {"/b"};
    const auto as_first_release = [&] {
        const std::string payload = policy::encode_session(session);
        CHECK(policy::decode_session(payload) == session);
        return sys::decode<FirstSession>(payload.substr(payload.find('\n') + 1)).policy.values;
    };
    CHECK(as_first_release().size() == 63);
    CHECK(as_first_release().at("network_filter_fallback").at(0).at(0) == "stricter");
    CHECK_FALSE(as_first_release().contains("home_filtered_files"));

    // The older node must refuse these, since the setting may be a restriction.
    session.policy.list("home_filtered_files").at(0).admin = true;
    CHECK(as_first_release().contains("home_filtered_files"));
    session.policy.list("home_filtered_files") = {{".netrc", "/f:1"}};
    CHECK(as_first_release().contains("home_filtered_files"));
    CHECK_FAILS(policy::decode_session(sys::replace_all(policy::encode_session(session),
                                                        "home_filtered_files", "from_later_releases")),
                "\"from_later_releases\" is unknown here");
}

TEST_CASE("a job description has only the first release's members, unless it uses a later one") {
    policy::Job job{.login = true};
    const auto members = [&] {
        return sys::decode<sys::Strings>(sys::from_base64(policy::job_to_variables(job).begin()->second))
            .size();
    };
    CHECK(members() == 6);
    job.forwarded = {"CUDA_VISIBLE_DEVICES"};
    CHECK(members() == 8);
}

TEST_CASE("a ticket carries the whole session, and is validated") {
    policy::Session session = FakeHost().load();
    session.id = "id";
    CHECK(policy::decode_session(policy::encode_session(session)) == session);
    CHECK_FAILS(policy::decode_session("agent-sandbox ticket 2\n"), "newer");
    session.project = "relative";
    CHECK_FAILS(policy::decode_session(policy::encode_session(session)), "malformed path");
    session.policy.list("home_access").clear();
    CHECK_FAILS(policy::decode_session(policy::encode_session(session)), "home_access");
}

TEST_CASE("a first-release config opens with each of its keys, as does one of the bash tool's") {
    FakeHost host;
    host.add_directory("/home/alice/d");
    host.add_file(FakeHost::admin_file, R"(
        allowed_project_parents = ["~"]
        denied_writable_paths = ["/data/closed"]
        slurm_site_options = ["licence="]
        accept_unsigned_tickets = true
        allowed_syscalls = ["keyctl"]
        locked = ["private_tmp"]
        private_tmp = true)");
    host.add_file(FakeHost::user_file, R"(
        replace = ["devices"]
        home_access = "read"
        home_readonly = ["a"]
        home_writable = [".cache/uv"]
        home_seeded_files = ["c"]
        readonly_mounts = ["/data"]
        extra_writable_paths = ["~/d"]
        extra_blocked_paths = ["/data/e"]
        blocked_files = ["$SANDBOX_PROJECT_DIR/.env"]
        cleanup_materialized_blocked_files = true
        devices = ["/dev/fuse"]
        devices_blacklist = ["/dev/f"]
        bind_dev_pts = false
        blocked_env_vars = ["G"]
        blocked_env_patterns = ["h_*/i"]
        allowed_env_vars = ["I_TOKEN"]
        sandbox_env = ["J=$HOME"]
        sandbox_modules = ["gcc/12"]
        sandbox_backend = "native"
        private_ipc = false
        filter_passwd = false
        sandbox_nproc_limit = 500
        blocked_syscalls = ["ptrace"]
        sandbox_quiet = true
        network_filter_mode = "proxied"
        network_filter_fallback = "strict"
        network_blocklist = ["*"]
        network_blocklist_except = ["10.0.0.0/8:443"]
        network_upstream_proxy = "http://proxy:3128"
        network_upstream_bypass = ["*.lab"]
        network_mail_block = "off"
        slurm_scope = "session"
        chaperon_log_level = "debug"
        chaperon_log_retain_days = 30
        enabled_agents = ["claude"]
        suppress_agent_warnings = ["all"])");
    const policy::Policy policy = host.load().policy;
    CHECK(sys::join(host.warnings, "\n") == "");
    CHECK(policy.texts("devices") == sys::Strings{"/dev/fuse"});
    CHECK(policy.texts("blocked_files") == sys::Strings{sys::cat(FakeHost::project, "/.env")});
    CHECK(policy.number("chaperon_log_retain_days") == 30);
    CHECK(policy.flag("accept_unsigned_tickets"));

    FakeHost older;
    older.add_file("/home/alice/.config/agent-sandbox/user.conf", "DEVICES=(/dev/fuse)\nHOME_ACCESS=read\n");
    CHECK(older.load().policy.texts("devices") == policy.texts("devices"));
    CHECK(older.load().policy.text("home_access") == "read");
}

TEST_CASE("a config with the keys of private homes opens") {
    FakeHost host;
    host.add_file(FakeHost::user_file, R"(
        home_access = "private"
        homes_dir = "/data/homes"
        node_scratch = ["JOB_DISK"]
        blocked_files = ["data/**/*.csv"])");
    const policy::Policy policy = host.load().policy;
    CHECK(sys::join(host.warnings, "\n") == "");
    CHECK(policy.text("homes_dir") == "/data/homes");
    CHECK(policy.texts("node_scratch").back() == "JOB_DISK");
}

TEST_CASE("a config and a profile with the other keys of 0.2.0 open") {
    FakeHost host;
    host.add_file(FakeHost::admin_file, R"(
        audit_syslog = true
        bwrap = "/opt/bwrap"
        firejail = "/opt/firejail"
        docker_socket = "/run/docker.sock")");
    host.add_file(FakeHost::user_file, R"(
        home_filtered_files = [".a"]
        protected_paths = ["Makefile"]
        snapshot = "on"
        memory_limit = "8G"
        cpu_limit = 1.5
        pids_limit = 100
        sessions_limit = 2
        session_max_time = "3-00:00:00"
        network_ask = true
        credentials = []
        logins = "inside"
        git_remotes = "push"
        git_fetch_urls = ["git@example.org:a.git"]
        git_push_urls = ["git@example.org:b.git"]
        git_sign = true
        ide = false
        channels = true
        containers = "off"
        docker = true
        slurm_max_jobs = 10
        slurm_max_cpu_hours = 100
        slurm_max_gpu_hours = 0.5
        slurm_max_time = "8:00:00"
        slurm_partitions = ["short"]
        slurm_accounts = ["lab"]
        slurm_requests_per_minute = 60
        slurm_cache_seconds = 2
        enabled_agents = ["robot"]
        [channel]
        kind = "telegram"
        allowed_users = [42]
        api_url = "https://chat.example.org"
        from_file = "~/token")");
    host.add_file("/home/alice/.config/agent-sandbox/agents/robot.toml", R"(
        agent_private_dirs = [".robot"]
        agent_login_files = [".robot/login.json"]
        agent_state_files = [".robot.json"])");
    const policy::Policy policy = host.load().policy;
    CHECK(sys::join(host.warnings, "\n") == "");
    CHECK(policy.amount("memory_limit") == 8.0 * (1U << 30));
    CHECK(policy.texts("git_push_urls").size() == 1);
    CHECK(sys::contains(policy.texts("agent_private_dirs"), ".robot"));
}

TEST_CASE("each setting is in one of those samples") {
    const std::string samples = sys::read_file("tests/unit/formats_test.cpp");
    for (const auto& setting : policy::settings)
        CHECK_MESSAGE(sys::includes(samples, sys::cat("\n        ", setting.name, " = ")), setting.name);
}

TEST_CASE("a version 1 tag opens") {
    CHECK(slurm::read_tag("agent-sandbox/1;p=ab;s=cd;x=./s.sh;o=/p/%25j;e=/p/e;i=/p/i;z=later;c=a%20b%3b") ==
          slurm::Tag{"ab", "cd", "./s.sh", "/p/%j", "/p/e", "/p/i", "a b;"});
    CHECK(slurm::read_tag("agent-sandbox/1;p=ab;s=cd;d=/a%20b").value_or(slurm::Tag{}).directory == "/a b");
    CHECK(slurm::hash_project("abc") == "ba7816bf8f01cfea414140de5dae2223");
    CHECK_FALSE(slurm::read_tag("a comment"));
}

TEST_CASE("a version 1 ledger opens") {
    const chaperon::Ledger ledger = chaperon::read_ledger(
        "agent-sandbox ledger "
        "1\n76:73:1:r67:3:10015:1:21:41:14:360038:3:7/030:1:71:71:21:01:41:11:01:04:36001:0");
    CHECK(ledger.usage(200).jobs == 2);
    CHECK(ledger.usage(200).cpu_hours == 8);
    CHECK(slurm::read_tag("agent-sandbox/1;p=ab;s=cd;r=ef").value_or(slurm::Tag{}).reservation == "ef");
    CHECK_FAILS(chaperon::read_ledger("agent-sandbox ledger 2\n"), "newer");
}

TEST_CASE("no comment can change the rest of a tag") {
    CHECK(rc::check([](const std::string& text) {
        const slurm::Tag tag{"ab", "cd", "", "", "", "", text + ";p=other"};
        RC_ASSERT(slurm::read_tag(slurm::write_tag(tag)) == tag);
        RC_ASSERT(sys::words(slurm::write_tag(tag)).size() == 1U);
    }));
}

TEST_CASE("a tag that is too long loses its display fields, but never the comment") {
    CHECK(slurm::write_tag({"ab", "cd", std::string(2000, 'x'), "/o", "", "", "kept"}) ==
          "agent-sandbox/1;p=ab;s=cd;o=/o;c=kept");
    CHECK_FAILS(slurm::write_tag({"ab", "cd", "", "", "", "", std::string(2000, 'x')}), "too long");
}

TEST_CASE("a first-release job description and batch script open") {
    const policy::Job job = policy::job_from_variables(
        {{"AGENT_SANDBOX_JOB_0", sys::to_base64("45:19:16:2:/d1:i1:o1:e1:16:1:A1:13:1:P2:/s1:51:1")}});
    const policy::Task& task = job.tasks.at(0);
    CHECK(std::tie(task.directory, task.input, task.output, task.error, task.append) ==
          std::tuple("/d", "i", "o", "e", true));
    CHECK(job.environment == sys::Environment{{"A", "1"}});
    CHECK(std::tie(job.placeholders, job.submit_directory, job.submit_time, job.login) ==
          std::tuple(sys::Strings{"P"}, "/s", 5UL, true));
    CHECK(policy::unwrap_script("#!/bin/sh\nexec '/e' batch \"$0\" \"$@\"\nexit 125 # The submitted script "
                                "follows.\n #!/bin/sh\n  a\nb\n\n") == "#!/bin/sh\n a\nb\n");
}

TEST_CASE("a job description with a prolog, an epilog, labels and a broadcast opens") {
    const policy::Task task =
        policy::job_from_variables(
            {{"AGENT_SANDBOX_JOB_0",
              sys::to_base64("67:64:61:2:/d0:0:0:1:01:p1:e1:136:2:/s2:/t1:53:4481:71:81:11:16:4:/lib")}})
            .tasks.at(0);
    CHECK(std::tie(task.prolog, task.epilog, task.labels) == std::tuple("p", "e", true));
    const policy::Broadcast& file = task.broadcast;
    CHECK(std::tie(file.source, file.destination, file.size, file.mode, file.accessed, file.modified) ==
          std::tuple("/s", "/t", 5UL, 0700UL, 7UL, 8UL));
    CHECK(std::tie(file.replaces, file.with_libraries, file.excluded) ==
          std::tuple(true, true, sys::Strings{"/lib"}));
}

TEST_CASE("a job description with removed and forwarded variables opens") {
    const policy::Job job = policy::job_from_variables(
        {{"AGENT_SANDBOX_JOB_0",
          sys::to_base64("55:19:16:2:/d1:i1:o1:e1:16:1:A1:13:1:P2:/s1:51:13:1:U3:1:F")}});
    CHECK(std::tie(job.unset, job.forwarded) == std::tuple(sys::Strings{"U"}, sys::Strings{"F"}));
}

TEST_CASE("any script survives wrapping, and none of its lines is a directive") {
    CHECK(rc::check([](const sys::Strings& lines) {
        const std::string script = "#!/bin/sh\n#SBATCH -o x\n" + sys::join(lines, "\n#");
        const std::string wrapped = policy::wrap_script({}, script);
        RC_ASSERT(policy::unwrap_script(wrapped) == script);
        RC_ASSERT(wrapped.find("\n#") == std::string::npos);
    }));
}

TEST_CASE("Slurm's variables beat the agent's, which beat the client's") {
    policy::Job job;
    job.environment = {{"SLURM_JOB_ID", "old"}, {"PATH", "agent"}, {"TMPDIR", "agent"}};
    job.placeholders = {"PATH", "SHELL"};
    const sys::Environment entry{{"SLURM_JOB_ID", "new"}, {"PATH", "client"}, {"SHELL", "client"},
                                 {"TMPDIR", "/tmp"},      {"TICKET", "x"},    {"AGENT_SANDBOX_JOB_0", "x"}};
    CHECK(policy::job_environment(job, entry, {{"TICKET"}, {}}) ==
          sys::Environment{{"SLURM_JOB_ID", "new"}, {"PATH", "agent"}, {"TMPDIR", "agent"}});
}
