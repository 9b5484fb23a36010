// Says what this host can do, by trying it.
#include "build_config.hpp"
#include "host/this_host.hpp"
#include "launcher/diagnose/findings.hpp"
#include "policy/wire/ticket.hpp"
#include "sandbox/backends/backend_choice.hpp"
#include "sandbox/backends/native/native_backend.hpp"
#include "sandbox/confine/landlock.hpp"
#include "sandbox/supervisor/resource_limits.hpp"
#include "seccomp/notification.hpp"
#include "slurm/site.hpp"
#include "sys/background_command.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

namespace launcher {
namespace {

using policy::BackendKind;
constexpr std::chrono::seconds timeout{15};

class Doctor {
public:
    // A check that throws has found a problem.
    bool attempt(const char* check, const char* remedy, const std::function<std::string()>& body) try {
        add_ok(check, body());
        return true;
    } catch (const sys::Error& error) {
        findings.push_back({check, Verdict::problem, error.what(), remedy});
        return false;
    }

    void check_config(const policy::Launch& launch) {
        sys::Strings warnings;
        attempt("config", "mend that file", [&] {
            const host::ThisHost host;
            session = policy::load_session(host, host::this_installation(), launch, warnings);
            return policy::load_admin_policy(host) ? "with the admin's file in " + host.admin_directory
                                                   : "there is no admin file";
        });
        for (const auto& warning : warnings) add_note("config", warning);
    }

    void check_kernel() {
        add_ok("kernel", "Linux " + host::ThisHost().kernel_release);
        if (const unsigned long version = sandbox::landlock_version();
            version >= sandbox::landlock_has::scopes)
            add_ok("Landlock", sys::cat("version ", version));
        else
            add_note(
                "Landlock", version > 0 ? sys::cat("version ", version, ", which has no scopes") : "missing",
                "docs/security.md says what that costs; Linux 6.12 has all that is used, with landlock in "
                "lsm=");
        if (seccomp::can_notify(seccomp::Tracer::ancestor))
            add_ok("seccomp notification", "works");
        else
            add_note(
                "seccomp notification",
                "missing, so only a network namespace or BPF can enforce network rules, and of the sockets "
                "in read-only grants only those that are there at the start are closed",
                "it needs Linux 5.9, and kernel.yama.ptrace_scope below 2");
    }

    void check_backends() {
        for (const BackendKind backend : policy::backends) {
            const auto obstacle = sandbox::obstacle_to(backend, session.policy);
            findings.push_back({policy::name_of(backend) + " backend", obstacle ? Verdict::note : Verdict::ok,
                                obstacle ? obstacle->problem : "works", obstacle ? obstacle->remedy : ""});
        }
        policy::PlanInputs inputs;
        inputs.is_step = false;
        const bool has_one =
            attempt("sandbox", "see the backends above; sandbox_backend can name another", [&] {
                sandbox::choose_backend(session.policy, sandbox::obstacle_to_native(), inputs);
                policy::unenforced_rules(inputs.backend, session.policy, {});
                if (inputs.backend == BackendKind::native) try_root();
                return sys::cat("launches use the ", policy::name_of(inputs.backend), " backend");
            });
        if (!has_one) return;
        for (const auto& protection : policy::protections)
            if (!protection.comes_with(inputs.backend))
                add_note("sandbox", sys::cat("not with this backend: ", protection.what),
                         sys::cat("it comes with: ", protection.backends));
        attempt("network",
                "allow network namespaces with nftables' tproxy, or see seccomp notification above",
                [&] { return try_network(inputs); });
    }

    void check_limits() {
        const sandbox::ResourceLimits trial(sys::random_token(), {1UL << 40, 1'000'000, 1'000'000});
        if (trial.warnings.empty()) add_ok("limits", "a cgroup can hold them");
        for (const auto& warning : trial.warnings)
            add_note("limits", warning, "the admin can add the controller to Delegate= in user@.service");
    }

    void check_slurm(bool with_jobs) {
        if (session.slurm_programs.empty()) {
            add_note("Slurm", "no sbatch is on PATH that you cannot change",
                     "load the site's Slurm module first");
            return;
        }
        const bool runs = attempt("Slurm", "mend Slurm's config, or its plugstack.conf",
                                  [&] { return std::string(sys::trim(ask({"sinfo", "--version"}))); });
        if (!runs) return;
        attempt("controller", "start slurmctld, or wait for it",
                [&] { return sys::lines(ask({"scontrol", "ping"}) + "\n").at(0); });
        attempt("munge", "start munged", [&] {
            session.id = sys::random_token();
            const host::ThisHost host;
            const slurm::Site site = slurm::inspect_site(host, session.slurm_programs);
            policy::redeem_ticket(policy::issue_ticket(session, site, host.account), host);
            if (session.policy.flag("accept_unsigned_tickets")) return "not used: tickets are unsigned";
            return site.uses_munge ? "tickets can be signed"
                                   : "Slurm does not use it, so tickets hold your own key";
        });
        for (const auto& wrapper : session.slurm_wrappers)
            add_ok("Slurm", "submissions go through the site's wrapper " + wrapper);
        check_plugin();
        const std::string programs = host::this_installation().programs;
        if (!with_jobs) {
            add_note("nodes", sys::cat("they need ", programs, " too"),
                     "`agent-sandbox doctor --slurm` asks one");
            return;
        }
        attempt("nodes", "install under the same prefix on the nodes, or on a filesystem that they share",
                [&] {
                    ask({"srun", "--time=1", "--chdir=/", "--job-name=agent-sandbox-doctor", "--quiet",
                         "/bin/sh", "-c", R"(exec "$0" probe)", programs + "/keeper"});
                    return "one of them runs the programs in " + programs;
                });
    }

    Findings findings;
    policy::Session session;

private:
    void add_ok(const char* check, const std::string& detail) {
        findings.push_back({check, Verdict::ok, detail});
    }
    void add_note(const char* check, const std::string& detail, const std::string& remedy = {}) {
        findings.push_back({check, Verdict::note, detail, remedy});
    }

    static void try_root() {
        sandbox::NativeBackend keeper(sandbox::NativeBackend::Privilege::user_namespace);
        const sys::Fd socket = sys::unix_socket(SOCK_STREAM);
        keeper.start_building({{{policy::Mount::Kind::proc, "/proc", "", "every sandbox"}}, {}}, true,
                              {{"/socket", socket.get()}});
        keeper.await_namespaces();
    }

    std::string try_network(policy::PlanInputs inputs) {

        while (true) {
            sys::Strings warnings;
            const policy::Network network = policy::plan_network(session.policy, inputs.captures, warnings);
            if (!network.unenforced.empty()) sys::fail(network.unenforced);
            std::string way = network.mode_name();
            if (network.capture == policy::Network::Capture::own_namespace) way += ", in a network namespace";
            if (network.capture == policy::Network::Capture::notification) way += ", through the broker";
            if (inputs.backend != BackendKind::native) return way;
            sandbox::NativeBackend keeper(sandbox::NativeBackend::Privilege::user_namespace);
            if (keeper.open_network(network, inputs.captures)) return way;
            add_note("network", "not captured in a network namespace: " + keeper.network_problem,
                     inputs.captures.own_namespace ? "the admin can load the modules nf_tables and nft_tproxy"
                                                   : "the admin can raise user.max_net_namespaces");
            inputs.captures.notification = seccomp::can_notify(seccomp::Tracer::namespace_owner);
        }
    }

    // NOLINTNEXTLINE(modernize-use-nodiscard): that it does not throw is an answer too
    std::string ask(sys::Strings words) const {
        words[0] = sys::under(session.slurm_programs, words[0]);
        sys::BackgroundCommand trial(words);
        if (!trial.succeeds(timeout))
            sys::fail(sys::leaf(words[0]), ": ",
                      trial.output().empty() ? trial.error_text() : sys::lines(trial.output())[0]);
        return trial.output();
    }

    // Slurm itself refuses a plugin that was built for another of its releases.
    void check_plugin() {
        std::string help;
        const bool loads =
            attempt("plugins",
                    "build the plugin against this Slurm's headers, or take it out of plugstack.conf", [&] {
                        help = sys::join(sys::words(ask({"sbatch", "--help"})), " ");
                        return "Slurm loads those of plugstack.conf";
                    });
        if (!loads) return;
        if (!sys::includes(help, "--agent-sandbox"))
            add_note("our plugin", "not enabled on this host; jobs from a sandbox confine themselves",
                     "for --agent-sandbox, the admin can enable it (see docs/plugin.md)");
        else if (!sys::includes(help, sys::cat("(agent-sandbox ", build::version, ")")))
            findings.push_back({"our plugin", Verdict::problem,
                                sys::cat("enabled, but not of release ", build::version),
                                "use the launcher that was installed with it"});
        else
            add_ok("our plugin", "enabled, and of this release");
    }
};

} // namespace

Findings doctor(const policy::Launch& launch, bool with_jobs) {
    Doctor doctor;
    sys::Strings hung;
    doctor.findings = check_mounts(hung);
    // The other checks would wait for it.
    for (const auto& path : {sys::variable("HOME"), launch.project})
        if (sys::within_any(path, hung)) return doctor.findings;
    doctor.check_config(launch);
    doctor.check_kernel();
    doctor.check_backends();
    doctor.check_limits();
    if (!doctor.session.entry.empty()) doctor.check_slurm(with_jobs);
    return doctor.findings;
}

} // namespace launcher
