#include "audit/log.hpp"

#include "audit/recorder.hpp"
#include "audit/redaction.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"

#include <filesystem>

#include <fcntl.h>
#include <unistd.h>

namespace audit {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_line_size = 8192;
constexpr std::uintmax_t max_file_size = 10U << 20;
constexpr std::uintmax_t max_total_size = 50U << 20;
constexpr size_t max_files = 200;

struct Log {
    policy::Session session;
    std::string program;
    std::vector<Level> levels;            // that are logged
    std::map<std::string, sys::Fd> files; // by program
};

Log& current() {
    static Log log;
    return log;
}

void remove_old(const std::string& directory, unsigned long days) {
    std::multimap<fs::file_time_type, fs::directory_entry, std::greater<>> newest_first;
    std::error_code gone; // another chaperon may be doing the same
    for (const auto& file : fs::directory_iterator(directory))
        if (file.path().extension() == ".log") newest_first.emplace(file.last_write_time(gone), file);
    std::uintmax_t total = 0;
    size_t count = 0;
    for (const auto& [time, file] : newest_first) {
        if (const auto size = file.file_size(gone); !gone) total += size;
        const auto age =
            std::chrono::floor<std::chrono::days>(fs::file_time_type::clock::now() - time).count();
        if (total > max_total_size || ++count >= max_files ||
            std::cmp_greater_equal(age, std::max(days, 1UL)))
            fs::remove(file, gone);
    }
}

std::string line_of(Level level, const std::string& text) {
    const std::map<Level, const char*> names{
        {Level::debug, "debug"}, {Level::info, "info"}, {Level::warn, "warning"}, {Level::error, "error"}};
    return sys::cat(sys::utc_time(), " ", names.at(level), " [", getpid(), "] ", text, "\n");
}

bool is_full(const sys::Fd& file) {
    return std::cmp_greater_equal(sys::status_of(file.get()).st_size, max_file_size);
}

sys::Fd start_file(const Log& log, const std::string& program) {
    const std::string directory = sys::cat(log.session.state_directory, "/", program);
    const std::string start = sys::cat(directory, "/", sys::host_name(), "_", log.session.id, "_",
                                       sys::before(sys::utc_time(), 'T'));
    sys::Fd file;
    std::string path;
    for (int part = 1; part == 1 || (file && is_full(file)); ++part) {
        path = sys::cat(start, "_", part, ".log");
        file = sys::Fd(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    }
    if (file) return file;
    sys::make_directories(directory, 0700);
    remove_old(directory, log.session.policy.number("chaperon_log_retain_days"));
    file = sys::open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
    if (sys::contains(log.levels, Level::info))
        sys::write_all(file.get(), line_of(Level::info, sys::cat("session ", log.session.id, " in ",
                                                                 sys::printable(log.session.project))));
    return file;
}

} // namespace

void open_log_when_needed(const policy::Session& session, const std::string& program) {
    begin_session(session);
    std::vector levels{Level::error, Level::warn, Level::info,
                       Level::debug}; // as the setting's choices are listed
    levels.resize(1 + policy::strictness(*policy::find_setting("chaperon_log_level"),
                                         session.policy.text("chaperon_log_level")));
    current() = {session, program, levels, {}};
}

void start_log() { keep_record({Record::Kind::log, "", current().program}); }

void write_to_log(const std::string& program, const std::string& line) {
    sys::Fd& file = current().files[program];
    try {
        if (!file || sys::status_of(file.get()).st_nlink == 0 || is_full(file))
            file = start_file(current(), program);
        sys::write_all(file.get(), line);
    } catch (const std::exception&) {
        file.close();
    }
}

void log(Level level, std::string_view message) {
    if (!sys::contains(current().levels, level)) return;
    const std::string text = redacted(std::string(message)); // first, since a cut could halve a secret
    keep_record({Record::Kind::log,
                 line_of(level, sys::printable(text.substr(0, max_line_size)) +
                                    (text.size() > max_line_size ? "..." : "")),
                 current().program});
}

void log(Event event, std::string_view subject, std::string_view message) {
    log(is_denial(event) ? Level::error : Level::info, message);
    record(event, subject, message);
}

} // namespace audit
