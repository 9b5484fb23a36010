#include "sandbox/supervisor/lifecycle.hpp"

#include "audit/log.hpp"
#include "audit/recorder.hpp"
#include "audit/redaction.hpp"
#include "policy/wire/session_info.hpp"
#include "sandbox/backends/fallback/fallback_backend.hpp"
#include "sandbox/backends/temporary_directory.hpp"
#include "sandbox/store/placeholders.hpp"
#include "sandbox/store/project_store.hpp"
#include "sandbox/supervisor/resource_limits.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/record.hpp"
#include "sys/watchdog.hpp"

#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr std::chrono::seconds time_to_conclude{10};

policy::SessionInfo info_of(const Setup& setup) {
    constexpr size_t max_shown = 200;
    return {setup.session.id, setup.session.project,
            audit::redacted(sys::join(setup.command, " ")).substr(0, max_shown), sys::seconds_now()};
}

// Returns the file by which `agent-sandbox ps` finds the session.
sys::Fd record_launch(const Setup& setup) {
    audit::record(audit::Event::session_start, setup.command[0], sys::shell_words(setup.command));
    return sys::memory_file(policy::session_info_name, sys::encode(info_of(setup)));
}

held::Work work_of(const Step& step) {
    if (!step.is_step) return held::Work::launch;
    return step.staged_log ? held::Work::batch_script : held::Work::step;
}

std::string with_warnings(const std::string& text, const sys::Strings& warnings) {
    return warnings.empty() ? text : sys::cat(text, "; ", sys::join(warnings, "; "));
}

std::string new_files_in(const ProjectStore& store, const Supervisor& supervisor,
                         const policy::Session& session) {
    return session.policy.flag("sandbox_quiet") ? "" : store.describe_new_files(supervisor.layout());
}

void conclude_step(const Setup& setup, Supervisor& supervisor, const ProjectStore& store) {
    const std::string& job = setup.step.job;
    supervisor.stop_login_sync();
    sys::Strings warnings = store.finish();
    sys::append(warnings, supervisor.conclude());
    audit::record(audit::Event::job_end, job, with_warnings("a step of job " + job + " has ended", warnings));
    audit::open_log_when_needed(setup.session, "supervisor");
    for (const auto& warning : warnings)
        audit::log(audit::Level::error, sys::cat("job ", job, ": ", warning));
    sys::Strings lines;
    for (const auto& warning : warnings) lines.push_back("warning: " + warning);
    if (const std::string note = setup.step.staged_log ? new_files_in(store, supervisor, setup.session) : "";
        !note.empty())
        lines.push_back(note);
    supervisor.add_to_job_log(lines);
}

// Runs in the watchdog's thread, while the main one waits for a file server. A child finishes the work, and
// the user gets their prompt back.
[[noreturn]] void finish_in_background(const policy::Session& session, int status,
                                       const std::function<void()>& conclude) {
    sys::report(sys::cat("warning: no answer from ", session.home,
                         " or the project; the login will be saved and protected "
                         "paths checked once there is one, and `agent-sandbox log` will have the result"));
    sys::fork_child([&] {
        setsid();
        const sys::Fd null = sys::open_file("/dev/null", O_RDWR);
        for (int fd = 0; fd <= STDERR_FILENO; ++fd)
            if (fd != STDERR_FILENO || isatty(fd) == 0) dup2(null.get(), fd);
        // This call always asks the server.
        for (const auto& path : {session.home, session.project})
            if (struct statvfs answer{}; statvfs(path.c_str(), &answer) < 0)
                sys::report("cannot reach " + path);
        conclude();
        return 0;
    });
    sys::exit_like(status);
}

void conclude_launch(const Setup& setup, Supervisor& supervisor, const ProjectStore& store,
                     const Placeholders& placeholders, int status) {
    const auto conclude = [&] {
        sys::Strings warnings = store.finish();
        sys::append(warnings, supervisor.conclude());
        if (const std::string note = new_files_in(store, supervisor, setup.session); !note.empty())
            sys::report(note);
        setup.warn(warnings);
        audit::record(audit::Event::session_end, setup.command[0],
                      with_warnings(sys::describe_status(status), warnings));
        if (setup.session.policy.flag("cleanup_materialized_blocked_files"))
            setup.warn(placeholders.remove());
    };
    const sys::Watchdog watchdog(time_to_conclude,
                                 [&] { finish_in_background(setup.session, status, conclude); });
    supervisor.stop_login_sync();
    conclude();
}

} // namespace

Outcome run_sandbox(Setup setup, const std::function<int(const Sandbox&)>& work) try {
    const policy::Session& session = setup.session;
    const policy::Plan& plan = setup.plan;
    std::optional<TemporaryDirectory> temporary;
    if (!plan.temporary_directory.empty())
        temporary.emplace(plan.temporary_directory, session, !setup.step.is_step || setup.step.staged_log);
    const ResourceLimits limits(session.id, plan.limits, plan.own_limits);
    const Placeholders placeholders(session, plan);
    setup.warn(limits.warnings);
    setup.warn(placeholders.notices);
    const ProjectStore store(session, plan);
    setup.warn(store.warnings);

    held::Guard guard(session, plan, work_of(setup.step));
    setup.warn(guard.warnings);

    std::optional<FallbackBackend> fallback;
    Backend& backend =
        setup.native != nullptr ? static_cast<Backend&>(*setup.native) : fallback.emplace(session, plan);
    Supervisor supervisor(session, plan, setup.environment, setup.step, std::move(setup.automounts), guard);
    if (setup.jobs_listener >= 0) supervisor.give_gateway(setup.jobs_listener, Supervisor::Role::jobs);
    std::optional<EgressFilter> filter;
    if (plan.network.capture == policy::Network::Capture::cgroup)
        filter.emplace(setup.egress, session, plan.network, setup.fabric, supervisor);
    Sandbox sandbox{backend, supervisor.build(backend, setup.publications),
                    [&](const auto& fds) { return supervisor.serve_until(fds); }};
    sandbox.join_info.confinement.limits = limits.per_process;

    supervisor.start_granter({session, plan, setup.environment, sandbox.join_info, backend.root.get(),
                              info_of(setup), setup.step.is_step ? setup.step.job : "", setup.step.staged_log,
                              setup.grafter});
    sys::Fd session_info = setup.step.is_step ? sys::Fd() : record_launch(setup);
    const int status = work(sandbox);
    supervisor.end(backend);
    session_info.close();

    if (setup.step.is_step)
        conclude_step(setup, supervisor, store);
    else
        conclude_launch(setup, supervisor, store, placeholders, status);
    return {status, audit::flush_records() && supervisor.has_served()};
} catch (const std::exception&) {
    audit::flush_records();
    throw;
}

} // namespace sandbox
