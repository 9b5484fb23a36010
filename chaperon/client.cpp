#include "chaperon/client.hpp"

#include "chaperon/failure.hpp"
#include "policy/job.hpp"
#include "policy/log.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

constexpr int seconds_to_release = 15;
constexpr std::array fatal = {SIGHUP, SIGINT, SIGTERM};
constexpr std::array relayable = {SIGHUP,  SIGINT,  SIGQUIT,  SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGWINCH, SIGSTOP, SIGCONT};

std::optional<int> reap(pid_t child, const sys::Fd& children) {
    sys::read_signal(children.get());
    int status = 0;
    return waitpid(child, &status, WNOHANG) == child ? std::optional(status) : std::nullopt;
}

// More than once, since srun loses a signal that comes between its allocation and its step.
void dismiss(pid_t child, const sys::Fd& children, bool ends_by_itself) {
    for (int second = 0; second < seconds_to_release; ++second) {
        if (second > 0 || !ends_by_itself) kill(child, SIGTERM);
        kill(child, SIGCONT);
        while (sys::wait_readable({children.get()}, std::chrono::seconds(1)))
            if (reap(child, children)) return;
    }
    killpg(child, SIGKILL);
    sys::wait_for(child);
}

} // namespace

Client::Client(const Caller& caller, const std::string& command) : caller_(caller) {
    const Context& context = caller.context;
    program.path = sys::under(context.session.slurm_programs, command);
    program.arguments = {command};
    program.environment = context.site_variables;
    set({{"PATH", policy::default_path},
         {"HOME", context.account.home},
         {"SHELL", context.account.shell},
         {"USER", context.account.name},
         {"LOGNAME", context.account.name},
         {policy::client_variable, "1"}});
    program.fds = {-1, caller.stdio[STDOUT_FILENO].get(), caller.stdio[STDERR_FILENO].get()};
}

std::string Client::attach(sys::Fd file) {
    program.fds.push_back(file.get());
    attached_.push_back(std::move(file));
    return sys::fd_path(static_cast<int>(program.fds.size()) - 1);
}

int Client::hear_signal() const {
    const int signal = sys::receive<int>(caller_.socket(), "the stub");
    if (is_ours && sys::contains(fatal, signal)) sys::fail("interrupted");
    return is_ours ? 0 : signal;
}

std::optional<int> Client::await_turn() const {
    const auto turn =
        std::chrono::steady_clock::now() +
        (caller_.context.pace ? caller_.context.pace->take_turn() : std::chrono::milliseconds());
    for (auto now = std::chrono::steady_clock::now(); now < turn; now = std::chrono::steady_clock::now()) {
        if (!sys::wait_readable({caller_.socket()}, std::chrono::ceil<std::chrono::milliseconds>(turn - now)))
            continue;
        if (const int signal = hear_signal(); sys::contains(fatal, signal)) return signal;
    }
    return std::nullopt;
}

int Client::run() {
    if (const auto signal = await_turn()) return *signal;
    policy::log(policy::Level::debug, "running " + sys::shell_words(program.arguments));
    const sys::Fd children = sys::watch_signals(sys::signal_set({SIGCHLD}));
    const pid_t child = sys::spawn(program);
    attached_.clear();
    try {
        while (true) {
            if (sys::wait_readable({children.get(), caller_.socket()}) == 0) {
                if (const auto status = reap(child, children)) return *status;
            } else if (const int signal = hear_signal(); sys::contains(relayable, signal)) {
                kill(child, signal);
            }
        }
    } catch (const std::exception&) {
        dismiss(child, children, ends_by_itself);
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

Ask asker_for(const Caller& caller) {
    return [&caller](const sys::Strings& words, const sys::Environment& variables) {
        Client client(caller, words.at(0));
        client.add({words.begin() + 1, words.end()});
        client.set(variables);
        client.is_ours = true;
        return client.query();
    };
}

} // namespace chaperon
