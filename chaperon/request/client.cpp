#include "chaperon/request/client.hpp"

#include "audit/log.hpp"
#include "chaperon/failure.hpp"
#include "policy/wire/job.hpp"
#include "sys/path.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr int seconds_to_release = 15;
constexpr std::array fatal = {SIGHUP, SIGINT, SIGTERM};
constexpr std::array relayable = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGWINCH, SIGSTOP, SIGCONT};

// A running client. A wrapper may have the real client as its child, so its whole process group is signalled
// and waited for. Otherwise the child could open an attached descriptor's path after we have reused the
// number.
class Running {
public:
    Running(const sys::Program& program, bool is_wrapper) : is_wrapper_(is_wrapper) {
        if (is_wrapper) sys::check(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot follow the wrapper's children");
        leader_ = sys::spawn(program);
    }

    [[nodiscard]] int watched() const { return children_.get(); }

    void signal(int number) {
        was_signalled_ = true;
        kill(is_wrapper_ ? -leader_ : leader_, number);
    }

    // The wait status, once it has ended. Call it when watched() is readable.
    std::optional<int> reap() {
        sys::read_signal(children_.get());
        int status = 0;
        pid_t ended = 0;
        while ((ended = waitpid(-leader_, &status, WNOHANG)) > 0)
            if (ended == leader_) status_ = status;
        const bool may_have_orphans = was_signalled_ || (status_ && WIFSIGNALED(*status_));
        return ended == 0 && may_have_orphans ? std::nullopt : status_;
    }

    // Ends the client. SIGTERM is sent again each second, since srun loses a signal that comes between its
    // allocation and its step.
    void dismiss(bool ends_by_itself) {
        for (int second = 0; second < seconds_to_release; ++second) {
            if (second > 0 || !ends_by_itself) signal(SIGTERM);
            signal(SIGCONT);
            while (sys::wait_readable({watched()}, std::chrono::seconds(1)))
                if (reap()) return;
        }
        killpg(leader_, SIGKILL);
        while (TEMP_FAILURE_RETRY(waitpid(-leader_, nullptr, 0)) > 0) {
        }
    }

private:
    sys::Fd children_ = sys::watch_signals(sys::signal_set({SIGCHLD}));
    pid_t leader_ = 0;
    std::optional<int> status_;
    bool is_wrapper_, was_signalled_ = false;
};

// The stdout of a client, line by line. A last line may lack its newline.
class LineReader {
public:
    LineReader(const std::function<void(const std::string&)>& on_line, sys::Program& program)
        : on_line_(on_line) {
        if (!on_line) return;
        pipe_ = sys::make_pipe();
        program.fds[STDOUT_FILENO] = pipe_.write.get();
    }

    [[nodiscard]] int watched() const { return pipe_.read.get(); }

    void read() {
        const std::string bytes = sys::read_some(watched());
        if (bytes.empty()) sys::fail_errno("cannot read what Slurm prints");
        rest_ += bytes;
        for (size_t end = 0; (end = rest_.find('\n') + 1) > 0; rest_.erase(0, end))
            on_line_(rest_.substr(0, end));
    }

    void finish() {
        while (pipe_.read && sys::wait_readable({watched()}, std::chrono::seconds(0))) read();
        if (!rest_.empty()) on_line_(rest_);
    }

private:
    const std::function<void(const std::string&)>& on_line_;
    sys::Pipe pipe_;
    std::string rest_;
};

void add_quoting_check(sys::Strings& arguments) {
    const bool can_split = std::ranges::any_of(
        arguments, [](const std::string& word) { return word.find_first_of(" \t\n") != std::string::npos; });
    arguments.insert(arguments.begin() + 1,
                     can_split ? sys::cat(slurm::evaluation_check, " ", slurm::splitting_check)
                               : slurm::evaluation_check);
}

} // namespace

Client::Client(const Caller& caller, const std::string& command, const sys::Strings& arguments)
    : caller_(caller) {
    const Context& context = caller.context;
    const policy::Session& session = context.session;
    // A command that the user has typed has been through the wrapper already.
    const std::string wrapper = context.by_hand ? "" : policy::wrapper_for(session, command);
    program.path = wrapper.empty() ? sys::under(session.slurm_programs, command) : wrapper;
    has_wrapper_ = !wrapper.empty();
    program.arguments = sys::concat({command}, arguments);
    program.environment = context.site_variables;
    if (!session.slurm_libraries.empty()) set({{"LD_LIBRARY_PATH", sys::join(session.slurm_libraries, ":")}});
    // A wrapper may look for the real command there.
    set({{"PATH", sys::cat(wrapper.empty() ? "" : session.slurm_programs + ":", host::default_path)},
         {"HOME", context.account.home},
         {"SHELL", context.account.shell},
         {"USER", context.account.name},
         {"LOGNAME", context.account.name},
         {policy::client_variable, "1"}});
    program.fds = {-1, caller.stdio[STDOUT_FILENO].get(), caller.stdio[STDERR_FILENO].get()};
}

std::string Client::attach(sys::Fd file) {
    return sys::cat("/proc/", getpid(), "/fd/", attached_.emplace_back(std::move(file)).get());
}

int Client::pass(sys::Fd socket) {
    program.fds.push_back(passed_.emplace_back(std::move(socket)).get());
    return static_cast<int>(program.fds.size()) - 1;
}

int Client::receive_signal() const {
    const int signal = sys::receive<int>(caller_.socket(), "the stub");
    if (is_ours && sys::contains(fatal, signal)) sys::fail("interrupted");
    return is_ours ? 0 : signal;
}

std::optional<int> Client::await_turn() const {
    const auto turn = std::chrono::steady_clock::now() + caller_.context.rate_limiter.take_turn();
    for (auto now = std::chrono::steady_clock::now(); now < turn; now = std::chrono::steady_clock::now()) {
        if (!sys::wait_readable({caller_.socket()}, std::chrono::ceil<std::chrono::milliseconds>(turn - now)))
            continue;
        if (const int signal = receive_signal(); sys::contains(fatal, signal)) return signal;
    }
    return std::nullopt;
}

int Client::run() {
    if (const auto signal = await_turn()) return *signal;
    audit::log(audit::Level::debug, "running " + sys::shell_words(program.arguments));
    if (has_wrapper_) add_quoting_check(program.arguments);
    LineReader lines(on_line, program);
    Running running(program, has_wrapper_);
    passed_.clear();
    try {
        while (true) {
            const auto ready = sys::wait_readable({running.watched(), caller_.socket(), lines.watched()});
            if (ready == 0) {
                if (const auto status = running.reap()) {
                    lines.finish();
                    return *status;
                }
            } else if (ready == 2) {
                lines.read();
            } else if (const int signal = receive_signal(); sys::contains(relayable, signal)) {
                running.signal(signal);
            }
        }
    } catch (const std::exception&) {
        running.dismiss(ends_by_itself);
        throw;
    }
}

Client::Output Client::capture() {
    const sys::Fd out = sys::memory_file("stdout", "");
    const sys::Fd err = sys::memory_file("stderr", "");
    program.fds[STDOUT_FILENO] = out.get();
    program.fds[STDERR_FILENO] = err.get();
    const int status = run();
    return {status, sys::content_of(out), sys::content_of(err)};
}

std::string Client::query() {
    Output output = capture();
    if (output.status != 0)
        throw SlurmError(output.err, WIFEXITED(output.status) ? WEXITSTATUS(output.status) : 1);
    return std::move(output.out);
}

slurm::Ask asker_for(const Caller& caller, bool is_ours) {
    return [&caller, is_ours](const sys::Strings& words, const sys::Environment& variables) {
        Client client(caller, words.at(0), {words.begin() + 1, words.end()});
        client.set(variables);
        client.is_ours = is_ours;
        return client.query();
    };
}

} // namespace chaperon
