#include "launcher/snapshots.hpp"

#include "held/index_marks.hpp"
#include "host/this_host.hpp"
#include "launcher/project_use.hpp"
#include "policy/config/profiles.hpp"
#include "policy/model/store.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "snapshot/request.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/spawn.hpp"

#include <csignal>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace launcher {
namespace {

using snapshot::Request;

// The snapshotter stops by itself after four seconds, unless a file server keeps it waiting.
constexpr std::chrono::seconds longest_wait{10};

Request request_for(const Prepared& prepared, Request::Verb verb, const std::string& session) {
    const policy::Plan& plan = prepared.plan;
    if (plan.store.directory.empty())
        sys::fail(policy::store_base(prepared.session), " cannot be written; set homes_dir to another place");
    snapshot::Scope scope{prepared.session.project};
    if (const auto worktree = policy::find_worktree(host::ThisFilesystem(), scope.project))
        std::tie(scope.repository, scope.worktree) = std::tie(worktree->repository, worktree->own);
    for (const auto& rule : plan.restrictions)
        if (rule.hidden) scope.hidden.push_back(rule.path);
    return {verb, scope, policy::snapshots_in(plan.store.directory), session};
}

void run_snapshotter(const Request& request) {
    const sys::Fd input = sys::memory_file("request", sys::encode(request));
    sys::Pipe ended = sys::make_pipe();
    // Huge pages spare it thousands of page faults.
    const pid_t child = sys::spawn({host::own_program("snapshotter"),
                                    {"snapshotter"},
                                    {{"GLIBC_TUNABLES", "glibc.malloc.hugetlb=1"}},
                                    {input.get(), ended.write.get(), STDERR_FILENO}});
    ended.write.close();
    if (!sys::wait_readable({ended.read.get()}, longest_wait)) {
        kill(child, SIGKILL);
        sys::fail("it took more than ", longest_wait.count(), " seconds");
    }
    if (char line = 0; read(ended.read.get(), &line, 1) != 1)
        sys::fail("it ended with ", sys::describe_status(sys::wait_for(child)));
}

std::string path_in_project(const std::string& typed, const std::string& project) {
    const std::string path = typed_path(typed, project);
    if (!sys::within(path, project)) sys::fail(typed, " is not in the project ", project);
    return path.substr(std::min(path.size(), project.size() + 1));
}

[[noreturn]] void exec_snapshotter(const Request& request) {
    sys::check(dup2(sys::memory_file("request", sys::encode(request)).get(), STDIN_FILENO),
               "cannot pass the request");
    sys::Environment environment;
    if (const char* zone = getenv("TZ")) environment["TZ"] = zone;
    errno = sys::execute({host::own_program("snapshotter")}, environment);
    sys::fail_errno("cannot run the snapshotter");
}

// Gives the FILES a change time within a lease, by setting their access time. That follows no link and reads
// nothing. All other files must stay outside the lease, and some clocks tick only every two seconds.
void date_as_sandboxes(held::Leases& leases, const std::string& project,
                       const snapshot::RestoredFiles& files) {
    const auto latest = std::chrono::steady_clock::now() + std::chrono::seconds(3);
    for (const auto restored = leases.now();
         leases.now() == restored && std::chrono::steady_clock::now() < latest;)
        std::this_thread::sleep_for(std::chrono::milliseconds(5));
    leases.open({});
    const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
    for (const auto& [path, time] : files)
        if (const sys::Fd directory = sys::try_open_exact(sys::parent(sys::under(project, path))))
            utimensat(directory.get(), sys::leaf(path).c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    leases.close();
}

// A snapshot may hold a hook that a sandbox had planted and no guard had seen yet. By its new change time it
// would pass for the user's. So each file that dated from a sandbox's time gets such a time again. Until then
// the whole undo counts as a sandbox, in case it is killed.
void oversee_undo(const Prepared& prepared, int snapshotter) {
    const auto message = sys::receive_message(snapshotter);
    if (!message) return;
    auto files = sys::decode<snapshot::RestoredFiles>(sys::content_of(message->fds.at(0)));
    held::Holding holding(prepared.session, prepared.plan);
    std::erase_if(files, [&](const auto& it) { return !holding.leases.was_in_use_at(it.second); });
    if (files.empty() || prepared.session.policy.list("protected_paths").empty()) {
        sys::send_message(snapshotter, "");
        return;
    }
    held::Leases whole_undo(holding.directory, prepared.session.project);
    sys::with_context("nothing was undone", [&] { whole_undo.open({}); });
    sys::send_message(snapshotter, "");
    while (!sys::wait_readable({snapshotter}, std::chrono::seconds(30))) whole_undo.refresh();
    date_as_sandboxes(holding.leases, prepared.session.project, files);
    whole_undo.cancel();
    (void)std::signal(SIGINT, SIG_DFL);
    holding.reconcile_everywhere();
    held::mark_changes(holding, [](const held::Change&) { return true; });
    report_all(holding.take_warnings());
}

} // namespace

void take_snapshot(const Prepared& prepared, const policy::Launch& launch) {
    const policy::Session& session = prepared.session;
    const std::string& setting = session.policy.text("snapshot");
    if (setting == "off" || (setting == "auto" && policy::launched_agent(session, launch.command) == nullptr))
        return;
    const std::string error = sys::error_of([&] {
        Request request = request_for(prepared, Request::Verb::take, session.id);
        request.command = sys::leaf(launch.command);
        request.quiet = session.policy.flag("sandbox_quiet");
        run_snapshotter(request);
    });
    if (error.empty()) return;
    if (setting == "on") sys::fail("nothing was run, since there is no snapshot: ", error);
    report_all({"this session cannot be undone, since there is no snapshot: " + error});
}

void compare_or_undo(const Prepared& prepared, const Arguments& arguments) {
    const bool is_undo = arguments.action == Arguments::Action::undo;
    Request request =
        request_for(prepared, is_undo ? Request::Verb::undo : Request::Verb::changes, arguments.operand);
    std::tie(request.patch, request.json) = std::tie(arguments.patch, arguments.json);
    for (const auto& path : arguments.paths)
        request.paths.push_back(path_in_project(path, request.scope.project));
    if (sys::contains(request.paths, "")) request.paths.clear();
    if (!is_undo) exec_snapshotter(request);
    if (request.paths.empty())
        require_unused(prepared,
                       "end it first, as with `agent-sandbox stop --project .`, or name the paths to undo");

    const sys::Child child = sys::fork_connected([&](int launcher) -> int {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        sys::check(dup2(launcher, snapshot::launcher_fd), "cannot pass the request");
        fcntl(snapshot::launcher_fd, F_SETFD, 0);
        exec_snapshotter(request);
    });
    for (const int signal : {SIGINT, SIGHUP})
        (void)std::signal(signal, SIG_IGN); // the terminal sends the child these too
    oversee_undo(prepared, child.socket.get());
    sys::exit_like(sys::wait_for(child.process));
}

} // namespace launcher
