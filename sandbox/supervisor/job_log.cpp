#include "sandbox/supervisor/job_log.hpp"

#include "host/installation.hpp"
#include "sandbox/supervisor/job_failure.hpp"
#include "sys/environment.hpp"
#include "sys/file.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <array>

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

namespace sandbox {
namespace {

bool is_terminal_master(int fd) {
    unsigned number = 0;
    return ioctl(fd, TIOCGPTN, &number) == 0;
}

// A message has only descriptors, so that it is one datagram: the log and perhaps the terminal, or else a
// file with the reason why there is no log, and a pipe that the supervisor closes when it has reported that.
void send_to_supervisor(const std::vector<int>& fds) {
    if (const auto given = sys::to_number(sys::variable(log_socket_variable)))
        sys::send_message(sys::Fd(static_cast<int>(*given)).get(), "", fds);
    else
        sys::send_descriptors(inside::log_socket, fds);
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
    source_ = sys::open_file(path_, O_RDONLY);
    if (sys::is_same_file(log_.get(), source_.get())) log_.close(); // as with --error=/dev/stderr
    // If the user has no watch to spare, the messages are copied at the end.
    changes_ = sys::Fd(inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
    inotify_add_watch(changes_.get(), path_.c_str(), IN_MODIFY);
    unlink(path_.c_str()); // now, in case we are killed
}

// Slurm's end of the terminal stays open here too, since its last close would discard what is unread.
void JobLog::follow_terminal(sys::Fd terminal) {
    sys::check(unlockpt(terminal.get()), "cannot unlock the log's terminal");
    source_ =
        sys::checked_fd(ioctl(terminal.get(), TIOCGPTPEER, O_RDONLY | O_NOCTTY | O_NONBLOCK | O_CLOEXEC),
                        "cannot open the log's terminal");
    termios modes{};
    tcgetattr(source_.get(), &modes);
    cfmakeraw(&modes);
    tcsetattr(source_.get(), TCSANOW, &modes);
    terminal_ = std::move(terminal);
}

void JobLog::update() noexcept try {
    if (socket_) {
        // Only the first message counts, and the entry sends it before anything of the agent's runs.
        auto message = sys::receive_message(std::exchange(socket_, {}).get());
        if (!message || message->fds.empty()) return;
        if (message->fds.size() > 1 && S_ISFIFO(sys::status_of(message->fds[1].get()).st_mode)) {
            on_failure_(sys::content_of(message->fds[0]));
            return;
        }
        log_ = std::move(message->fds[0]);
        message->fds.size() > 1 ? follow_terminal(std::move(message->fds[1])) : follow_staging_file();
        if (log_ && !S_ISREG(sys::status_of(log_.get()).st_mode)) log_.close(); // a pipe could block us
    }
    std::array<char, 4096> bytes{};
    [[maybe_unused]] const auto events = read(changes_.get(), bytes.data(), bytes.size());
    for (ssize_t size = 0; (size = read(source_.get(), bytes.data(), bytes.size())) > 0;)
        add({bytes.data(), static_cast<size_t>(size)});
} catch (const std::exception&) {
    log_.close();
}

void JobLog::add(std::string_view line) const noexcept {
    [[maybe_unused]] const auto written = write(log_.get(), line.data(), line.size());
}

void defer_cancellation() { mask_termination(SIG_BLOCK); }

sys::Fd take_log_terminal() {
    sys::Fd terminal;
    for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
        if (!is_terminal_master(fd)) continue;
        terminal = sys::duplicate(fd);
        sys::check(dup2(sys::open_file("/dev/null", O_WRONLY).get(), fd), "cannot redirect stdio");
    }
    return terminal;
}

void send_job_log(int log, const sys::Fd& terminal) {
    send_to_supervisor(terminal ? std::vector{log, terminal.get()} : std::vector{log});
    mask_termination(SIG_UNBLOCK);
}

void send_job_failure(const std::string& reason) noexcept {
    sys::error_of([&] {
        sys::Pipe reported = sys::make_pipe();
        send_to_supervisor(
            {sys::memory_file("reason", reason).get(), std::exchange(reported.write, {}).get()});
        sys::wait_readable({reported.read.get()}, time_to_report);
    });
}

} // namespace sandbox
