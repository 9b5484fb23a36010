#include "sandbox/supervisor/job_log.hpp"

#include "host/installation.hpp"
#include "sandbox/supervisor/job_failure.hpp"
#include "sys/environment.hpp"
#include "sys/file.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

namespace sandbox {
namespace {

// None unless FD is a terminal's master.
std::optional<unsigned> terminal_number(int fd) {
    unsigned number = 0;
    return ioctl(fd, TIOCGPTN, &number) == 0 ? std::optional(number) : std::nullopt;
}

// That from which to read what is written to the MASTER.
sys::Fd open_other_end(int master) {
    sys::check(unlockpt(master), "cannot unlock the log's terminal");
    sys::Fd end = sys::checked_fd(ioctl(master, TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                                  "cannot open the log's terminal");
    termios modes{};
    tcgetattr(end.get(), &modes);
    cfmakeraw(&modes);
    tcsetattr(end.get(), TCSANOW, &modes);
    return end;
}

void read_available(const sys::Fd& source, const std::function<void(std::string_view)>& take) {
    for (std::string bytes; !(bytes = sys::read_some(source.get())).empty();) take(bytes);
}

// The message has only descriptors, so that it is one datagram. The first is a socket for the answer. Then
// come the log and Slurm's stderr and stdout, or else a file with the reason why there is no log.
std::string ask_supervisor(std::vector<int> fds) {
    auto [answer, supervisors_end] = sys::socket_pair();
    fds.insert(fds.begin(), supervisors_end.get());
    if (const auto given = sys::to_number(sys::variable(log_socket_variable)))
        sys::send_message(sys::Fd(static_cast<int>(*given)).get(), "", fds);
    else
        sys::send_descriptors(inside::log_socket, fds);
    supervisors_end.close();
    return sys::wait_readable({answer.get()}, time_to_report)
               ? sys::read_all(answer.get(), SIZE_MAX, "the supervisor's answer")
               : "";
}

void mask_termination(int how) {
    const sigset_t termination = sys::signal_set({SIGTERM});
    sigprocmask(how, &termination, nullptr);
}

} // namespace

JobLog::JobLog(std::string staging_file, std::function<void(const std::string&)> on_failure)
    : path_(std::move(staging_file)), on_failure_(std::move(on_failure)),
      socket_(sys::unix_socket(SOCK_DGRAM | SOCK_NONBLOCK)) {}

JobLog::~JobLog() { update(); }

void JobLog::finish() {
    if (socket_ && !sys::wait_readable({socket_.get()}, std::chrono::seconds(0))) {
        socket_.close();
        on_failure_("it was ended before it had opened its log");
    }
    update();
}

int JobLog::watched() const {
    if (socket_) return socket_.get();
    return terminal_ ? source_.get() : changes_.get();
}

void JobLog::follow_staging_file() {
    source_ = sys::Fd(open(path_.c_str(), O_RDONLY | O_CLOEXEC));
    if (!source_) return; // Slurm writes to a file that the user has typed
    if (sys::is_same_file(log_.get(), source_.get())) log_.close(); // as with --error=/dev/stderr
    // If the user has no watch to spare, the messages are copied at the end.
    changes_ = sys::Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    inotify_add_watch(changes_.get(), path_.c_str(), IN_MODIFY);
    unlink(path_.c_str()); // now, in case we are killed
}

// Slurm's end of the terminal stays open here too, since its last close would discard what is unread.
void JobLog::follow_terminal(sys::Fd terminal) {
    source_ = open_other_end(terminal.get());
    terminal_ = std::move(terminal);
}

// Only the first message counts, and the entry sends it before anything of the agent's runs.
void JobLog::receive() {
    auto message = sys::receive_message(std::exchange(socket_, {}).get());
    if (message && message->fds.size() == 2) on_failure_(sys::content_of(message->fds[1]));
    if (!message || message->fds.size() != 4) return;
    const sys::Fd& answer = message->fds[0];
    sys::Fd& errors = message->fds[2];
    const int output = message->fds[3].get();
    if (const auto number = terminal_number(output); number && number != terminal_number(errors.get()))
        read_available(open_other_end(output), [&](std::string_view text) {
            send(answer.get(), text.data(), text.size(), MSG_NOSIGNAL);
        });
    log_ = std::move(message->fds[1]);
    terminal_number(errors.get()) ? follow_terminal(std::move(errors)) : follow_staging_file();
    if (log_ && !S_ISREG(sys::status_of(log_.get()).st_mode)) log_.close(); // a pipe could block us
}

void JobLog::update() noexcept try {
    if (socket_) receive();
    read_available(changes_, [](std::string_view /*events*/) {});
    read_available(source_, [this](std::string_view text) { add(text); });
} catch (const std::exception&) {
    log_.close();
}

void JobLog::add(std::string_view line) const noexcept {
    [[maybe_unused]] const auto written = write(log_.get(), line.data(), line.size());
}

void defer_cancellation() { mask_termination(SIG_BLOCK); }

SlurmStreams take_slurm_streams() {
    SlurmStreams streams{sys::duplicate(STDOUT_FILENO), sys::duplicate(STDERR_FILENO)};
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
        if (terminal_number(fd))
            sys::check(dup2(sys::open_file("/dev/null", O_WRONLY).get(), fd), "cannot redirect stdio");
    return streams;
}

void send_job_log(const SlurmStreams& streams) {
    const std::string printed = ask_supervisor({STDERR_FILENO, streams.errors.get(), streams.output.get()});
    (void)!write(STDOUT_FILENO, printed.data(), printed.size());
    mask_termination(SIG_UNBLOCK);
}

void send_job_failure(const std::string& reason) noexcept {
    sys::error_of([&] { ask_supervisor({sys::memory_file("reason", reason).get()}); });
}

} // namespace sandbox
