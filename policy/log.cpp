#include "policy/log.hpp"

#include "policy/redaction.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process.hpp"

#include <filesystem>

#include <spdlog/fmt/chrono.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/basic_file_sink.h>
#include <unistd.h>

namespace policy {
namespace {

namespace fs = std::filesystem;

constexpr size_t max_line_size = 8192;
constexpr std::uintmax_t max_file_size = 10U << 20;
constexpr std::uintmax_t max_total_size = 50U << 20;

struct Log {
    Session session;
    std::string program, path;
    Level level = Level::error;
    std::optional<spdlog::logger> logger;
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
    for (const auto& [time, file] : newest_first) {
        if (const auto size = file.file_size(gone); !gone) total += size;
        const auto age =
            std::chrono::floor<std::chrono::days>(fs::file_time_type::clock::now() - time).count();
        if (total > max_total_size || std::cmp_greater_equal(age, std::max(days, 1UL)))
            fs::remove(file, gone);
    }
}

} // namespace

void open_log_when_needed(const Session& session, const std::string& program) {
    audit_session(session);
    const size_t verbosity =
        strictness(*find_setting("chaperon_log_level"), session.policy.text("chaperon_log_level"));
    current() = {session, program, "", static_cast<Level>(static_cast<size_t>(Level::error) - verbosity), {}};
}

void tend_log() noexcept {
    auto& [session, program, path, level, logger] = current();
    if (program.empty()) return;
    try {
        if (std::error_code gone; logger && fs::file_size(path, gone) < max_file_size) return;
        const std::string directory = sys::cat(session.state_directory, "/", program);
        sys::make_directories(directory, 0700);
        remove_old(directory, session.policy.number("chaperon_log_retain_days"));
        path = fmt::format("{}/{}_{}_{:%Y%m%dT%H%M%SZ}.log", directory, sys::host_name(), getpid(),
                           fmt::gmtime(std::time(nullptr)));
        logger.emplace(program, std::make_shared<spdlog::sinks::basic_file_sink_st>(path));
        logger->set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l [%P] %v", spdlog::pattern_time_type::utc);
        logger->set_level(spdlog::level::trace);
        logger->flush_on(spdlog::level::trace);
        if (level <= Level::info)
            logger->info("session {} in {}", session.id, sys::printable(session.project));
    } catch (const std::exception&) {
        logger.reset();
    }
}

void log(Level level, std::string_view message) {
    constexpr std::array levels = {spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                                   spdlog::level::err};
    if (level < current().level) return;
    tend_log();
    const std::string line = redacted(std::string(message)); // first, since a cut could halve a secret
    if (auto& logger = current().logger)
        logger->log(levels.at(static_cast<size_t>(level)), "{}{}",
                    sys::printable(line.substr(0, max_line_size)), line.size() > max_line_size ? "..." : "");
}

void log(Event event, std::string_view subject, std::string_view message) {
    log(event >= Event::slurm_denial ? Level::error : Level::info, message);
    audit(event, subject, message);
}

} // namespace policy
