// The first task to arrive starts a detached supervisor, and the others find it by a socket in the user's
// own directory in /tmp, or else in the state directory. Both are hidden from every sandbox, whereas an agent
// could claim an abstract socket's name and hand out the host's namespaces.
#include "sandbox/job_entry/wrapper.hpp"

#include "host/this_host.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/wire/job.hpp"
#include "policy/wire/ticket.hpp"
#include "sandbox/backends/backend_choice.hpp"
#include "sandbox/backends/temporary_directory.hpp"
#include "sandbox/granter/visits.hpp"
#include "sandbox/run/inside.hpp"
#include "sandbox/supervisor/job_failure.hpp"
#include "sandbox/supervisor/lifecycle.hpp"
#include "sandbox/supervisor/supervisor.hpp"
#include "slurm/node_list.hpp"
#include "sys/directory.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"
#include "sys/watchdog.hpp"

#include <thread>

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sandbox {
namespace {

struct JoinReply {
    std::string error;
    Confinement confinement;
};

// The ports of slurmstepd's PMIx server, whose address is like tcp4://127.0.0.1:PORT.
std::vector<std::uint16_t> pmix_ports(const sys::Environment& environment) {
    std::set<std::uint16_t> ports;
    for (const auto& [name, value] : environment)
        if (name.starts_with("PMIX_SERVER_URI"))
            ports.insert(sys::to_port(value.substr(value.rfind(':') + 1)).value_or(0));
    ports.erase(0);
    return {ports.begin(), ports.end()};
}

// TMPDIR is left out of the plan's variables. The entry chooses it inside, where it can try the site's
// directory.
sys::Environment without_temporary_directory(sys::Environment environment) {
    environment.erase("TMPDIR");
    return environment;
}

// MPI needs the host's network, and so do steps that reach each other. A job on one node has a namespace
// where nothing else can capture its traffic.
policy::Captures captures_for(const std::string& node_list) {
    const bool can_broker = seccomp::can_notify(seccomp::Tracer::namespace_owner);
    const sys::Strings nodes = slurm::expand_node_list(node_list);
    const bool own_namespace = !can_broker && std::set(nodes.begin(), nodes.end()).size() == 1;
    return {own_namespace, own_namespace, can_broker};
}

// Whether the user has a socket of that NAME in /tmp.
bool has_socket(const std::string& name) {
    struct stat status{};
    return lstat(sys::under(host::roots_directory(getuid()), name).c_str(), &status) == 0 &&
           status.st_uid == getuid() && S_ISSOCK(status.st_mode);
}

// Another user may have taken the name in /tmp. An earlier task's socket of that NAME decides, since /tmp may
// have filled or emptied meanwhile.
sys::Fd socket_directory(const policy::Session& session, const std::string& name) {
    sys::Fd directory;
    sys::error_of([&] { directory = sys::open_private_directory(host::roots_directory(getuid())); });
    if (directory &&
        (sys::status_in(directory.get(), name) ||
         (has_room("/tmp") && access(sys::under(session.jobs_directory(), name).c_str(), F_OK) < 0)))
        return directory;
    sys::make_directories(session.jobs_directory(), 0700);
    return sys::open_file(session.jobs_directory(), O_PATH);
}

class Wrapper {
public:
    Wrapper(policy::Session session, const sys::Strings& arguments, bool batch)
        : command_{host::own_program("entry")},
          step_{variable("SLURM_JOB_ID"), true, batch, batch || !sys::includes(variable("SLURM_GTIDS"), ','),
                policy::node_list_of(environment_, batch)},
          session_(std::move(session)) {
        inputs_.terminal = own_terminal();
        inputs_.readable = command_;
        if (batch) inputs_.readable.push_back(arguments[1]);
        sys::append(command_, arguments);
        inputs_.writable = {variable("PMIX_SERVER_TMPDIR"), variable("PALS_SPOOL_DIR")};
        inputs_.step = sys::cat(step_.job, ".", batch ? "batch" : variable("SLURM_STEP_ID"));
        inputs_.slurm_ports = pmix_ports(environment_);
        inputs_.captures = captures_for(step_.nodes);
        // bwrap hides and protects the same files as the native backend.
        inputs_.weakest_backend =
            session_.backend == policy::BackendKind::native ? policy::BackendKind::bwrap : session_.backend;
        const std::string name = sys::cat(step_.job, ".", getppid(), ".", sys::host_name(), ".socket");
        // An earlier task's socket shows that the native backend works here, which spares each task a trial.
        choose_backend(session_.policy,
                       !step_.one_task && has_socket(name) ? std::nullopt : obstacle_to_native(), inputs_);
        inputs_.one_task = step_.one_task || !is_native();
        inputs_.site_variables = environment_;
        if (!policy::relocates(inputs_.backend)) {
            inputs_.temporary_directory = temporary_path(step_.job);
            inputs_.lacks_room = inputs_.temporary_directory.empty();
        }
        if (step_.one_task || !is_native()) return;
        directory_ = socket_directory(session_, name);
        socket_path_ = sys::under(sys::fd_path(directory_.get()), name);
    }

    [[nodiscard]] bool is_native() const { return inputs_.backend == policy::BackendKind::native; }

    // Inside the native sandbox.
    [[nodiscard]] int exec_entry(const policy::Variables& variables) const {
        leave_proof(variables);
        return exec_command({"/", command_, variables.applied_to(environment_)});
    }

    // With another backend each task has a sandbox of its own.
    int run_alone(std::vector<int> inherited) {
        mailbox::apply_later_denials(session_);
        const policy::Plan plan =
            policy::make_plan(session_, host::ThisHost(environment_), host::this_installation(), inputs_);
        const auto work = [&](const Sandbox& sandbox) {
            Invocation invocation{"/", command_, plan.variables.applied_to(environment_)};
            const sys::Fd proof(inherited.emplace_back(leave_proof(plan.variables)));
            const sys::Fd log =
                step_.staged_log ? sys::connect_to(plan.root + inside::log_socket, SOCK_DGRAM) : sys::Fd();
            if (log)
                invocation.environment[log_socket_variable] = sys::cat(inherited.emplace_back(log.get()));
            return sandbox.run(invocation, inherited);
        };
        return run_sandbox({session_, plan, environment_, step_}, work).status;
    }

    // The sandbox of the job's step that this one is to look into, if any.
    [[nodiscard]] std::optional<Visited> step_to_visit() const {
        const std::string wanted = variable(policy::visit_variable);
        if (wanted.empty() || step_.staged_log || inputs_.lacks_room) return std::nullopt;
        return find_step(inputs_.temporary_directory, session_, wanted);
    }

    // The connection keeps the sandbox alive.
    std::pair<sys::Fd, JoinInfo> join() {
        constexpr int attempts = 500;
        for (int attempt = 0; attempt < attempts; ++attempt) {
            sys::Fd connection = connect();
            auto message = connection ? sys::receive_message(connection.get()) : std::nullopt;
            if (message) {
                auto reply = sys::decode<JoinReply>(message->bytes);
                if (!reply.error.empty()) sys::fail(reply.error);
                return {std::move(connection),
                        JoinInfo{std::move(message->fds), std::move(reply.confinement)}};
            }
            // The supervisor is not listening yet, or has just seen its last task leave.
            std::this_thread::sleep_for(std::chrono::milliseconds(10));
        }
        sys::fail("cannot reach this step's sandbox through ",
                  sys::read_link(sys::fd_path(directory_.get())).value_or(""));
    }

private:
    [[nodiscard]] std::string variable(const char* name) const { return sys::lookup(environment_, name); }

    sys::Fd connect() {
        if (step_.one_task) return start_supervisor({});
        try {
            const sys::Fd listener = sys::unix_socket(SOCK_STREAM);
            sys::listen_at(listener.get(), socket_path_);
            return start_supervisor(listener);
        } catch (const sys::Error& error) {
            if (error.code() != EADDRINUSE) throw;
        }
        try {
            return sys::connect_to(socket_path_, SOCK_STREAM);
        } catch (const sys::Error&) {
            return {};
        }
    }

    sys::Fd start_supervisor(const sys::Fd& listener) {
        // It is detached so that it outlasts the signals that end a job, and can copy Slurm's last messages
        // to the log.
        sys::Child starter = sys::fork_connected([&](int task) {
            sys::detach({task, listener.get(), directory_.get()});
            sys::fork_child([&] { return supervise(sys::Fd(task), listener); });
            return 0;
        });
        sys::wait_for(starter.process);
        return std::move(starter.socket);
    }

    // As in a launch, each way to capture the network is tried with a new keeper. TASK is told if a mount is
    // hung.
    policy::Plan plan_natively(std::unique_ptr<NativeBackend>& native, const sys::Fd& task) {
        while (true) {
            native = std::make_unique<NativeBackend>(NativeBackend::Privilege::user_namespace);
            const host::ThisHost host(
                without_temporary_directory(environment_),
                [&](const std::string& error) { sys::send(task.get(), JoinReply{error, {}}); });
            policy::Plan plan = policy::make_plan(session_, host, host::this_installation(), inputs_);
            if (native->open_network(plan.network, inputs_.captures)) return plan;
        }
    }

    int supervise(sys::Fd first, const sys::Fd& listener) {
        sys::rename_process("agent-sandbox");
        std::vector<sys::Fd> tasks;
        tasks.push_back(std::move(first));
        try {
            mailbox::apply_later_denials(session_);
            std::unique_ptr<NativeBackend> native;
            const policy::Plan plan = plan_natively(native, tasks[0]);
            run_sandbox({session_, plan, environment_, step_, native.get()},
                        [&](const Sandbox& sandbox) { return serve(sandbox, tasks, listener); });
        } catch (const std::exception& error) {
            if (listener) unlink(socket_path_.c_str());
            for (const auto& task : tasks) sys::send(task.get(), JoinReply{error.what(), {}});
        }
        return 0;
    }

    // Serves until the last task shuts down its socket. That task stays connected, and so waits for the log
    // to be complete.
    int serve(const Sandbox& sandbox, std::vector<sys::Fd>& tasks, const sys::Fd& listener) const {
        const auto reply = [&] {
            sys::send_if_open(tasks.back().get(), JoinReply{"", sandbox.join_info.confinement},
                              sys::numbers_of(sandbox.join_info.namespaces));
        };
        reply();
        while (true) {
            std::vector<int> watched = sys::numbers_of(tasks);
            watched.insert(watched.begin(), listener.get());
            if (const size_t ready = sandbox.serve_until(watched); ready == 0) {
                tasks.push_back(sys::accept_from(listener.get()));
                reply();
            } else if (tasks.size() > 1) {
                tasks.erase(tasks.begin() + static_cast<long>(ready) - 1);
            } else {
                break;
            }
        }
        if (listener) unlink(socket_path_.c_str());
        return 0;
    }

    sys::Strings command_;
    sys::Environment environment_ = sys::current_environment();
    Step step_;
    policy::Session session_;
    policy::PlanInputs inputs_;
    sys::Fd directory_;
    std::string socket_path_;
};

int run_natively(Wrapper& wrapper, const std::vector<int>& inherited, mode_t agents_umask) {
    auto visited = wrapper.step_to_visit();
    if (visited && !visited->notice.empty() && sys::variable("SLURM_LOCALID") == "0")
        sys::report(visited->notice);
    const auto joined = visited ? std::pair(sys::Fd(), std::move(visited->join_info)) : wrapper.join();
    const JoinInfo& join_info = joined.second;
    const Command command{[&] {
                              umask(agents_umask);
                              return wrapper.exec_entry(join_info.confinement.variables);
                          },
                          inherited};
    const int status =
        run_confined(join_info, command, [](const auto& fds) { return sys::wait_readable(fds).value_or(0); });
    if (joined.first) sys::shut_down_and_wait(joined.first.get(), std::chrono::seconds(5));
    return status;
}

} // namespace

int run_wrapped(const sys::Strings& arguments, mode_t agents_umask) {
    std::vector<int> inherited;
    if (const auto pmi = sys::to_number(sys::variable("PMI_FD"))) inherited.push_back(static_cast<int>(*pmi));
    try {
        Wrapper wrapper(policy::redeem_ticket(sys::variable(policy::ticket_variable), host::ThisHost()),
                        arguments, arguments[0] == "batch");
        return wrapper.is_native() ? run_natively(wrapper, inherited, agents_umask)
                                   : wrapper.run_alone(inherited);
    } catch (const std::exception& error) {
        if (arguments[0] == "batch") report_unstarted(error.what());
        throw;
    }
}

// The reason may be that the ticket is not valid, or that the home directory does not answer.
void report_unstarted(const std::string& reason) {
    const sys::Watchdog watchdog(time_to_report, [&] { sys::report(reason); });
    const host::ThisHost host;
    policy::Session session;
    session.state_directory = host.account.home + "/.local/state/agent-sandbox";
    sys::error_of([&] { session = policy::redeem_ticket(sys::variable(policy::ticket_variable), host); });
    if (session.slurm_programs.empty()) session.slurm_programs = policy::find_slurm_programs(host, "");
    report_job_failure(session, host.environment, sys::variable("SLURM_JOB_ID"), reason);
}

} // namespace sandbox
