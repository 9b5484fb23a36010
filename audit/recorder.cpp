#include "audit/recorder.hpp"

#include "audit/log.hpp"
#include "sys/process.hpp"
#include "sys/signals.hpp"
#include "sys/socket.hpp"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace audit {
namespace {

constexpr size_t max_record_size = 128U << 10;
// For each program's log and each kind of event, so that a flood of one loses none of the others. It is more
// than their files may hold.
constexpr size_t max_backlog = 12U << 20;
constexpr std::chrono::seconds time_to_flush{2};

int& own_socket() {
    static int socket = -1;
    return socket;
}

void write_record(const Record& record) {
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    if (record.kind == Record::Kind::audit) write_to_trail(record.event, record.time, record.line);
    if (record.kind == Record::Kind::log) write_to_log(record.program, record.line);
}

// The records that have been received and not yet written.
class Backlog {
public:
    void add(Record record) {
        const std::scoped_lock lock(mutex_);
        if (size_of(record) >= max_backlog && record.kind != Record::Kind::flush) return;
        size_of(record) += record.line.size();
        records_.push_back(std::move(record));
        changed_.notify_one();
    }

    void close() {
        const std::scoped_lock lock(mutex_);
        is_closed_ = true;
        changed_.notify_one();
    }

    // None once it is closed and empty.
    std::optional<Record> take() {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [&] { return is_closed_ || !records_.empty(); });
        if (records_.empty()) return std::nullopt;
        Record record = std::move(records_.front());
        records_.pop_front();
        size_of(record) -= record.line.size();
        return record;
    }

private:
    size_t& size_of(const Record& record) { return sizes_[{record.program, record.event}]; }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<Record> records_;
    std::map<std::pair<std::string, Event>, size_t> sizes_;
    bool is_closed_ = false;
};

int serve(const policy::Session& session, int socket) {
    sys::detach({socket});
    sys::check(chdir("/"), "cannot enter /");
    umask(077);

    sys::raise_soft_limits();
    sys::rename_process("recorder");
    open_log_when_needed(session, "recorder");

    Backlog backlog;
    const std::jthread writer([&] {
        while (const auto record = backlog.take()) {
            write_record(*record);
            if (record->kind == Record::Kind::flush) send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        }
    });
    std::array<char, max_record_size> bytes; // NOLINT(*-member-init): untouched pages cost nothing
    sys::guarded([&] {
        for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(recv(socket, bytes.data(), bytes.size(), 0))) > 0;)
            backlog.add(sys::decode<Record>({bytes.data(), static_cast<size_t>(size)}));
    });
    backlog.close();
    return 0;
}

bool send_to_recorder(const Record& record) {
    const std::string bytes = sys::encode(record);
    const int socket = own_socket();
    return socket >= 0 && bytes.size() <= max_record_size &&
           TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL)) > 0;
}

} // namespace

void start_recorder(const policy::Session& session) {
    own_socket() = sys::fork_connected([&](int socket) { return serve(session, socket); }, SOCK_SEQPACKET)
                       .socket.release();
}

int recorder_socket() { return own_socket(); }

void use_recorder(int socket) {
    own_socket() = socket;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
}

void keep_record(const Record& record) {
    if (!send_to_recorder(record)) write_record(record);
}

bool flush_records() {
    if (!send_to_recorder({Record::Kind::flush})) return true;
    if (!sys::wait_readable({own_socket()}, time_to_flush)) return false;
    char byte = 0;
    recv(own_socket(), &byte, 1, MSG_DONTWAIT);
    return true;
}

} // namespace audit
