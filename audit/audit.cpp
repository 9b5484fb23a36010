#include "audit/audit.hpp"

#include "audit/recorder.hpp"
#include "audit/redaction.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

#include <fcntl.h>
#include <nlohmann/json.hpp>
#include <syslog.h>
#include <unistd.h>

namespace audit {
namespace {

constexpr size_t max_text_size = 2048;
// A session that has so many files gets no more for routine events. Its jobs may reach thousands of hosts.
constexpr long max_session_files = 500;
constexpr off_t quota = 2L << 20, max_total_size = 50L << 20;

const char* name_of(Event event) {
    switch (event) {
    case Event::session_start: return "session_start";
    case Event::session_end: return "session_end";
    case Event::job_start: return "job_start";
    case Event::job_end: return "job_end";
    case Event::submission: return "submission";
    case Event::slurm_change: return "slurm_change";
    case Event::slurm_query: return "slurm_query";
    case Event::credential_use: return "credential_use";
    case Event::slurm_denial: return "slurm_denial";
    case Event::budget_denial: return "budget_denial";
    case Event::network_denial: return "network_denial";
    case Event::docker_denial: return "docker_denial";
    case Event::git_denial: return "git_denial";
    case Event::request: return "request";
    case Event::grant: return "grant";
    case Event::request_denial: return "request_denial";
    case Event::entry: return "entry";
    case Event::time_limit: return "time_limit";
    case Event::job_failure: return "job_failure";
    }
    return "unknown";
}

struct Trail {
    std::string directory, session, project, host;
    unsigned long days = 0;
    bool everything = false, to_syslog = false;
};

Trail& current() {
    static Trail trail;
    return trail;
}

std::string line_of(const Trail& trail, const std::string& time, std::string_view event,
                    std::string_view subject, std::string_view text) {
    const auto sanitize = [](std::string_view it) {
        return sys::printable(redacted(std::string(it)).substr(0, max_text_size));
    };
    const nlohmann::ordered_json record{{"v", 1},
                                        {"time", time},
                                        {"event", event},
                                        {"session", trail.session},
                                        {"project", sys::printable(trail.project)},
                                        {"host", trail.host},
                                        {"subject", sanitize(subject)},
                                        {"text", sanitize(text)}};
    return record.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace) + "\n";
}

// Returns its new size.
off_t halve(const Trail& trail, const std::string& path, off_t size) {
    const std::string note = "\n" + line_of(trail, sys::utc_time(), "overflow", sys::leaf(path),
                                            "the end of " + sys::leaf(path) + " is cut off, for room");
    if (std::cmp_less(size, 4 * note.size()) || truncate(path.c_str(), size / 2) < 0) {
        unlink(path.c_str());
        return 0;
    }
    sys::write_all(sys::open_file(path, O_WRONLY | O_APPEND).get(), note);
    return size / 2 + static_cast<off_t>(note.size());
}

// Removes old files. Near the limit on the total size, it also halves the largest file of the largest
// session. So an agent that floods the trail removes neither other sessions' records nor its own earlier
// ones.
void prune(const Trail& trail) {
    std::map<std::string, std::multimap<off_t, std::string>> files;
    std::map<std::string, off_t> sizes;
    off_t total = 0;
    for (const auto& name : sys::list_directory(trail.directory)) {
        const std::string path = sys::under(trail.directory, name);
        const sys::Strings parts = sys::split(name, '_');
        struct stat status{};
        if (parts.size() < 4 || lstat(path.c_str(), &status) < 0) continue;
        if (std::cmp_greater_equal((std::time(nullptr) - status.st_mtime) / 86'400,
                                   std::max(trail.days, 1UL))) {
            unlink(path.c_str());
            continue;
        }
        files[parts[2]].emplace(status.st_size, path);
        sizes[parts[2]] += status.st_size;
        total += status.st_size;
    }
    while (total > max_total_size - quota) {
        auto& [session, size] =
            *std::ranges::max_element(sizes, {}, [](const auto& it) { return it.second; });
        auto largest = files[session].extract(std::prev(files[session].end()));
        const off_t freed = largest.key() - halve(trail, largest.mapped(), largest.key());
        size -= freed;
        total -= freed;
        if (largest.key() -= freed; largest.key() > 0) files[session].insert(std::move(largest));
    }
}

bool is_of_step(Event event) { return event == Event::job_start || event == Event::job_end; }

bool is_of_launch(Event event) { return event == Event::session_start || event == Event::session_end; }

// For each record anew, since the user may have removed the file. Empty if the session gets no more files.
sys::Fd open_for(const Trail& trail, Event event, const std::string& time) {
    const std::string own = sys::cat("_", trail.session, "_");
    const std::string path = sys::cat(
        trail.directory, "/", sys::before(time, 'T'), "_", sys::replace_all(trail.host, "_", "-"),
        is_of_launch(event) ? "_all_session" : own + (is_of_step(event) ? "job" : name_of(event)), ".jsonl");
    if (sys::Fd file(open(path.c_str(), O_RDWR | O_APPEND | O_CLOEXEC)); file) return file;
    if ((is_of_step(event) || event == Event::slurm_query) &&
        std::ranges::count_if(sys::list_directory(trail.directory), [&](const auto& name) {
            return sys::includes(name, own);
        }) >= max_session_files)
        return {};
    sys::make_directories(trail.directory, 0700);
    return sys::open_file(path, O_RDWR | O_APPEND | O_CREAT, 0600);
}

// A full disk may have cut the last record short. Each close reports what a file server has refused.
void append(const sys::Fd& file, off_t size, const std::string& lines) {
    char last = '\n';
    if (size > 0) (void)!pread(file.get(), &last, 1, size - 1);
    sys::write_all(file.get(), last == '\n' ? lines : "\n" + lines);
    sys::check(close(sys::duplicate(file.get()).release()), "cannot write the audit trail");
}

void send_to_syslog(Event event, const std::string& lines) {
    openlog("agent-sandbox", LOG_PID, LOG_USER);
    for (const auto& line : sys::lines(lines))
        syslog(LOG_USER | (is_denial(event) ? LOG_WARNING : LOG_INFO), "%s", line.c_str());
}

} // namespace

bool is_denial(Event event) {
    using enum Event;
    return event == slurm_denial || event == budget_denial || event == network_denial ||
           event == docker_denial || event == git_denial || event == request_denial;
}

bool write_to_trail(Event event, const std::string& time, const std::string& line) try {
    const Trail& trail = current();
    const sys::Fd file = open_for(trail, event, time);
    const off_t size = file ? sys::status_of(file.get()).st_size : quota;
    if (size >= quota && !is_of_launch(event)) return true;
    const off_t after = size + static_cast<off_t>(line.size());
    const std::string overflow =
        after < quota || is_of_launch(event)
            ? ""
            : line_of(trail, time, "overflow", name_of(event),
                      "no more of these are recorded today for this session and host");
    append(file, size, line + overflow);
    if (trail.to_syslog) send_to_syslog(event, overflow);
    if (size == 0 || size / (quota / 8) != after / (quota / 8)) sys::error_of([&] { prune(trail); });
    return true;
} catch (const sys::Error&) {
    return false;
}

// Past the quota, all but queries still go there, since syslog has limits of its own.
void copy_to_syslog(Event event, const std::string& line) {
    static off_t queries = 0;
    if (event == Event::slurm_query) queries += static_cast<off_t>(line.size());
    if (event == Event::slurm_query && queries > quota) return;
    if (current().to_syslog) send_to_syslog(event, line);
}

void give_up_on(Event event, const std::string& line) {
    if (!current().to_syslog && event != Event::slurm_query) send_to_syslog(event, line);
}

void begin_session(const policy::Session& session) {
    Trail& trail = current();
    std::tie(trail.session, trail.project) = std::tie(session.id, session.project);
    trail.directory = trail_directory(session.state_directory);
    trail.host = sys::host_name();
    trail.days = session.policy.number("chaperon_log_retain_days");
    trail.to_syslog = session.policy.flag("audit_syslog");
    trail.everything =
        trail.to_syslog || sys::is_one_of(session.policy.text("chaperon_log_level"), "info debug");
}

void record(Event event, std::string_view subject, std::string_view text) noexcept {
    sys::error_of([&] {
        const Trail& trail = current();
        const bool is_kept = trail.everything || is_denial(event) || event == Event::request ||
                             event == Event::grant || event == Event::job_failure;
        if (trail.session.empty() || !is_kept) return;
        const std::string time = sys::utc_time();
        keep_record(
            {Record::Kind::audit, line_of(trail, time, name_of(event), subject, text), "", event, time});
    });
}

} // namespace audit
