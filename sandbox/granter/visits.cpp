#include "sandbox/granter/visits.hpp"

#include "audit/audit.hpp"
#include "audit/recorder.hpp"
#include "policy/wire/job.hpp"
#include "sandbox/run/command.hpp"
#include "sys/clock.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/signals.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

namespace sandbox {
namespace {

// A socket's path is short, so its directory is named by a descriptor.
sys::Fd listen_in(const std::string& directory, const std::string& name) {
    sys::Fd listener = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
    sys::listen_at(listener.get(), sys::under(sys::fd_path(sys::open_file(directory, O_PATH).get()), name));
    return listener;
}

sys::Fd connect_in(const std::string& directory, const std::string& name) {
    return sys::connect_to(sys::under(sys::fd_path(sys::open_file(directory, O_PATH).get()), name),
                           SOCK_STREAM);
}

// A step's socket is named PROJECT.TIME.STEP.socket. An agent can add a step to another project's job.
std::string prefix_for(const std::string& project) {
    return sys::cat(std::hash<std::string>()(project), ".");
}

JoinInfo visitors_join_info(const Served& served) {
    JoinInfo join_info{{}, visitors_confinement_of(served.plan)};
    join_info.confinement.limits = served.join_info.confinement.limits;
    for (const auto& fd : served.join_info.namespaces)
        join_info.namespaces.push_back(sys::duplicate(fd.get()));
    return join_info;
}

struct Admission {
    std::string refusal;
    Confinement confinement = {};
};

// A visitor gets all that the sandbox has. So one from another session must have been launched with the same.
std::string difference_between(const policy::Session& own, const policy::Session& visitors) {
    if (own.id == visitors.id) return {};
    for (const auto& setting : policy::settings)
        if (setting.name != "sandbox_quiet" && own.policy.texts(setting) != visitors.policy.texts(setting))
            return std::string(setting.name);
    return own.policy.credentials == visitors.policy.credentials ? "" : "credentials";
}

void admit_step(const Served& served, const policy::Session& session, const policy::Session& visitors,
                int connection) {
    if (const std::string setting = difference_between(session, visitors); !setting.empty()) {
        sys::send(connection, Admission{sys::cat("this session cannot look into job ", served.job,
                                                 ", whose own session has another value of ", setting)});
        return;
    }
    audit::record(
        audit::Event::entry, served.job,
        sys::cat("a step of session ", visitors.id, " joins the sandbox of step ", served.plan.inputs.step));
    const JoinInfo join_info = visitors_join_info(served);
    sys::send(connection, Admission{"", join_info.confinement}, sys::numbers_of(join_info.namespaces));
}

// It is one of the sandbox's own, so that tty and tmux find it. Returns the other end.
sys::Fd take_new_terminal(int root) {
    sys::Fd master =
        sys::open_file(sys::fd_path(sys::open_exact(root, "/dev/pts/ptmx").get()), O_RDWR | O_NOCTTY);
    const int locked = 0;
    sys::check(ioctl(master.get(), TIOCSPTLCK, &locked), "cannot open a terminal");
    const sys::Fd slave = sys::checked_fd(ioctl(master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC),
                                          "cannot open a terminal");
    sys::check(ioctl(slave.get(), TIOCSCTTY, 0), "cannot take the terminal");
    for (int fd = 0; fd <= STDERR_FILENO; ++fd) dup2(slave.get(), fd);
    return master;
}

Invocation invocation_for(const Served& served, const Entry& entry) {
    Invocation invocation{entry.directory, entry.command,
                          served.plan.variables.applied_to(served.environment),
                          served.session.policy.texts("sandbox_modules")};
    if (!entry.terminal_type.empty()) invocation.environment["TERM"] = entry.terminal_type;
    const std::string shell = sys::lookup(invocation.environment, "SHELL");
    if (entry.command.empty()) invocation.command = {shell.empty() ? "/bin/sh" : shell};
    if (const policy::Mount* mount = served.plan.layout.mount_of(entry.directory);
        mount == nullptr || !mount->shows_host())
        invocation.directory = served.session.project;
    return invocation;
}

int run_entry(const Served& served, int client) {
    std::vector<sys::Fd> pipes;
    const auto entry = sys::receive<Entry>(client, "enter", &pipes);
    if (served.join_info.namespaces.empty())
        sys::fail("enter needs the native backend, and this session has ",
                  policy::name_of(served.plan.backend));
    const Invocation invocation = invocation_for(served, entry);
    audit::record(audit::Event::entry, invocation.command[0],
                  "the user enters with " + sys::shell_words(invocation.command));
    sys::Fd master = entry.piped.size() <= STDERR_FILENO ? take_new_terminal(served.root) : sys::Fd();
    for (size_t i = 0; i < pipes.size(); ++i) dup2(pipes[i].get(), entry.piped.at(i));
    pipes.clear();
    sys::send(client, EntryReply{}, master ? std::vector{master.get()} : std::vector<int>{});
    master.close();
    (void)sys::receive<bool>(client, "enter"); // the terminal has its size and modes by now
    sys::reset_signals();
    // The relay kills the command when this process has gone.
    const auto wait = [client](std::vector<int> fds) {
        fds.push_back(client);
        const size_t ready = sys::wait_readable(fds).value_or(0);
        if (fds[ready] == client) _exit(0);
        return ready;
    };
    return run_confined(visitors_join_info(served), {[&] { return exec_command(invocation); }, {}}, wait);
}

} // namespace

sys::Fd listen_for_entries(const mailbox::Mailbox& mailbox, const std::string& session) {
    return listen_in(mailbox.directory, session + ".socket");
}

sys::Fd connect_for_entry(const mailbox::Mailbox& mailbox, const std::string& session) {
    return connect_in(mailbox.directory, session + ".socket");
}

sys::Fd listen_for_steps(const Served& served, std::string& path) {
    const policy::PlanInputs& inputs = served.plan.inputs;
    const std::string directory = inputs.shared_scratch ? "." : inputs.temporary_directory;
    if (directory.empty() || served.join_info.namespaces.empty() ||
        !policy::is_from_chaperon(served.environment) || served.environment.contains(policy::visit_variable))
        return {};
    const std::string step = served.is_batch ? "batch" : sys::after(inputs.step, '.');
    const std::string name =
        sys::cat(prefix_for(served.session.project), sys::steady_milliseconds(), ".", step, ".socket");
    path = sys::under(directory, name);
    return listen_in(directory, name);
}

std::optional<Visited> find_step(const std::string& directory, const policy::Session& session,
                                 const std::string& wanted) {
    std::map<unsigned long, std::pair<std::string, sys::Fd>, std::greater<>> steps; // the newest first
    for (const auto& name : sys::list_directory(directory))
        if (const sys::Strings parts = sys::split(name, '.');
            parts.size() == 4 && name.starts_with(prefix_for(session.project)))
            sys::error_of([&] {
                steps.emplace(sys::to_number(parts[1]).value_or(0),
                              std::pair(parts[2], connect_in(directory, name)));
            });
    sys::Strings names;
    int chosen = -1;
    for (const auto& [time, step] : steps) {
        names.push_back(step.first);
        if (step.first == wanted) chosen = step.second.get();
    }
    if (chosen < 0 && sys::to_number(wanted))
        sys::fail("the job has no step ", wanted, " of this project on ", sys::host_name());
    if (steps.empty()) return std::nullopt;
    Visited visited;
    if (steps.size() > 1)
        visited.notice =
            sys::cat("this sees the processes of step ", chosen < 0 ? names[0] : wanted, "; ",
                     policy::visit_variable, " chooses among this node's steps: ", sys::join(names, ", "));
    if (chosen < 0) chosen = steps.begin()->second.second.get();
    sys::send(chosen, session);
    if (!sys::wait_readable({chosen}, std::chrono::seconds(10)))
        sys::fail("the job's sandbox does not answer");
    auto answer = sys::receive<Admission>(chosen, "the job's step", &visited.join_info.namespaces);
    if (!answer.refusal.empty()) sys::fail(answer.refusal);
    visited.join_info.confinement = std::move(answer.confinement);
    return visited;
}

// By way of a process that ends at once, so that the granter has nothing to wait for.
void admit_visitor(const Served& served, const policy::Session& session, const sys::Fd& connection) {
    const auto serve = [&] {
        std::vector<int> kept = sys::numbers_of(served.join_info.namespaces);
        sys::append(kept, {connection.get(), served.root, audit::recorder_socket()});
        sys::detach(kept);
        sys::rename_process("visit");
        if (served.job.empty()) {
            EntryReply reply;
            reply.error = sys::error_of([&] { reply.status = run_entry(served, connection.get()); });
            sys::send(connection.get(), reply);
        } else if (const auto message = sys::receive_message(connection.get())) {
            admit_step(served, session, sys::decode<policy::Session>(message->bytes), connection.get());
        }
        return 0;
    };
    if (connection) sys::wait_for(sys::fork_child([&] { return sys::fork_child(serve) > 0 ? 0 : 1; }));
}

} // namespace sandbox
