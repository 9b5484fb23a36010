#include "sandbox/job_log.hpp"

#include "policy/installation.hpp"
#include "sys/environment.hpp"
#include "sys/file.hpp"
#include "sys/socket.hpp"

#include <array>

#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <unistd.h>

namespace sandbox {

JobLog::JobLog(std::string staging_file)
    : path_(std::move(staging_file)), changes_(inotify_init1(IN_CLOEXEC | IN_NONBLOCK)),
      socket_(sys::unix_socket(SOCK_DGRAM | SOCK_NONBLOCK)) {}

JobLog::~JobLog() { update(); }

void JobLog::update() noexcept {
    try {
        if (socket_) {
            // Only the first message counts, and the entry sends it before anything of the agent's runs.
            auto message = sys::receive_message(std::exchange(socket_, {}).get());
            if (!message || message->fds.empty()) return;
            staged_ = sys::open_file(path_, O_RDONLY);
            // A pipe could block us for ever. With --error=/dev/stderr, it is the staging file itself.
            const struct stat given = sys::status_of(message->fds[0].get());
            const struct stat staged = sys::status_of(staged_.get());
            const bool usable =
                S_ISREG(given.st_mode) && (given.st_dev != staged.st_dev || given.st_ino != staged.st_ino);
            log_ = usable ? std::move(message->fds[0]) : sys::open_file("/dev/null", O_WRONLY);
            // If the user has no watch to spare, the messages are copied at the end.
            inotify_add_watch(changes_.get(), path_.c_str(), IN_MODIFY);
            unlink(path_.c_str()); // now, in case we are killed
        }
        std::array<char, 4096> events{};
        [[maybe_unused]] const auto count = read(changes_.get(), events.data(), events.size());
        if (log_) sys::write_all(log_.get(), sys::read_all(staged_.get(), SIZE_MAX, path_));
    } catch (const std::exception&) {
        log_.close();
    }
}

void JobLog::add(std::string_view line) const noexcept {
    [[maybe_unused]] const auto written = write(log_.get(), line.data(), line.size());
}

void send_job_log(int log) {
    if (const auto given = sys::to_number(sys::lookup(sys::current_environment(), log_socket_variable)))
        sys::send_message(sys::Fd(static_cast<int>(*given)).get(), "", {log});
    else
        sys::send_descriptor(policy::inside::log_socket, log);
}

} // namespace sandbox
