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
constexpr std::chrono::seconds time_to_flush{2}, time_to_retry{1};

int& own_socket() {
    static int socket = -1;
    return socket;
}

// Writes records, and keeps those of the audit trail for which there is no room yet.
class Writer {
public:
    Writer() = default;
    Writer(const Writer&) = delete;
    Writer& operator=(const Writer&) = delete;
    ~Writer() {
        retry();
        for (const auto& record : refused_) give_up_on(record.event, record.line);
    }

    void write(const Record& record) {
        if (record.kind == Record::Kind::log) write_to_log(record.program, record.line);
        if (record.kind == Record::Kind::flush) retry();
        if (record.kind != Record::Kind::audit) return;
        copy_to_syslog(record.event, record.line);
        if (write_to_trail(record.event, record.time, record.line) || sizes_[record.event] >= max_backlog)
            return;
        sizes_[record.event] += record.line.size();
        refused_.push_back(record);
    }

    void retry() {
        for (; !refused_.empty(); refused_.pop_front()) {
            const Record& record = refused_.front();
            if (!write_to_trail(record.event, record.time, record.line)) return;
            sizes_[record.event] -= record.line.size();
        }
    }

    [[nodiscard]] bool has_refused() const { return !refused_.empty(); }

private:
    std::deque<Record> refused_;
    std::map<Event, size_t> sizes_;
};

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

    // Whether take() has an answer within that time.
    bool await(std::chrono::seconds time) {
        std::unique_lock lock(mutex_);
        return changed_.wait_for(lock, time, [&] { return is_closed_ || !records_.empty(); });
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

// Returns whether the supervisor has asked for a flush, which is the last thing that it does.
bool write_all_from(int socket) {
    bool is_flushed = false;
    Backlog backlog;
    const std::jthread writing([&] {
        Writer writer;
        while (const auto record = backlog.take()) {
            writer.write(*record);
            if (record->kind == Record::Kind::flush) send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            while (writer.has_refused() && !backlog.await(time_to_retry)) writer.retry();
        }
    });
    std::array<char, max_record_size> bytes; // NOLINT(*-member-init): untouched pages cost nothing
    sys::guarded([&] {
        for (ssize_t size = 0;
             (size = TEMP_FAILURE_RETRY(recv(socket, bytes.data(), bytes.size(), 0))) > 0;) {
            auto record = sys::decode<Record>({bytes.data(), static_cast<size_t>(size)});
            is_flushed = is_flushed || record.kind == Record::Kind::flush;
            backlog.add(std::move(record));
        }
    });
    backlog.close();
    return is_flushed;
}

int serve(const policy::Session& session, const std::string& job, int socket) {
    sys::detach({socket});
    sys::check(chdir("/"), "cannot enter /");
    umask(077);
    sys::raise_soft_limits();
    sys::rename_process("recorder");
    open_log_when_needed(session, "recorder");
    if (!write_all_from(socket) && !job.empty())
        record(Event::job_failure, job,
               sys::cat("a step of job ", job, " has lost its sandbox, whose supervisor was killed"));
    return 0;
}

bool send_to_recorder(const Record& record) {
    const std::string bytes = sys::encode(record);
    const int socket = own_socket();
    return socket >= 0 && bytes.size() <= max_record_size &&
           TEMP_FAILURE_RETRY(send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL)) > 0;
}

} // namespace

void start_recorder(const policy::Session& session, const std::string& job) {
    own_socket() =
        sys::fork_connected([&](int socket) { return serve(session, job, socket); }, SOCK_SEQPACKET)
            .socket.release();
}

int recorder_socket() { return own_socket(); }

void use_recorder(int socket) {
    own_socket() = socket;
    fcntl(socket, F_SETFD, FD_CLOEXEC);
}

void keep_record(const Record& record) {
    if (send_to_recorder(record)) return;
    static std::mutex mutex;
    const std::scoped_lock lock(mutex);
    Writer().write(record);
}

bool flush_records() {
    if (!send_to_recorder({Record::Kind::flush})) return true;
    if (!sys::wait_readable({own_socket()}, time_to_flush)) return false;
    char byte = 0;
    recv(own_socket(), &byte, 1, MSG_DONTWAIT);
    return true;
}

} // namespace audit
