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
    }
    return "unknown";
}

struct Trail {
    std::string directory, session, project, host;
    unsigned long days = 0;
    bool everything = false, to_syslog = false;
    std::map<Event, std::pair<std::string, sys::Fd>> files;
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

sys::Fd open_for(const Trail& trail, const std::string& name) {
    const std::string path = sys::under(trail.directory, name);
    if (sys::Fd file(open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)); file) return file;
    sys::make_directories(trail.directory, 0700);
    return sys::open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
}

void send_to_syslog(const Trail& trail, Event event, const std::string& lines) {
    for (const auto& line : trail.to_syslog ? sys::lines(lines) : sys::Strings{})
        syslog(LOG_USER | (is_denial(event) ? LOG_WARNING : LOG_INFO), "%s", line.c_str());
}

} // namespace

bool is_denial(Event event) {
    using enum Event;
    return event == slurm_denial || event == budget_denial || event == network_denial ||
           event == docker_denial || event == git_denial || event == request_denial;
}

void write_to_trail(Event event, const std::string& time, std::string line) {
    Trail& trail = current();
    const char* kind = name_of(event);
    const bool is_shared = event == Event::session_start || event == Event::session_end;
    const std::string name =
        sys::cat(sys::before(time, 'T'), "_", sys::replace_all(trail.host, "_", "-"), "_",
                 is_shared ? "all_session" : sys::cat(trail.session, "_", kind), ".jsonl");
    auto& [open_name, file] = trail.files[event];
    off_t size = 0;
    try {
        if (open_name != name) file = open_for(trail, name);
        open_name = name;
        size = sys::status_of(file.get()).st_size;
        // Past the quota, all but queries still go to syslog, which has limits of its own.
        if (size >= quota && event == Event::slurm_query) return;
        if (size >= quota && !is_shared) {
            send_to_syslog(trail, event, line);
            return;
        }
        const off_t after = size + static_cast<off_t>(line.size());
        if (after >= quota && !is_shared)
            line += line_of(trail, time, "overflow", kind,
                            "no more of these are recorded today for this session and host");
        sys::write_all(file.get(), line);
        if (size == 0 || size / (quota / 8) != after / (quota / 8)) prune(trail);
    } catch (const sys::Error&) {
        open_name.clear();
    }
    send_to_syslog(trail, event, line);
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
    if (trail.to_syslog) openlog("agent-sandbox", LOG_PID, LOG_USER);
}

void record(Event event, std::string_view subject, std::string_view text) noexcept {
    sys::error_of([&] {
        const Trail& trail = current();
        const bool is_kept =
            trail.everything || is_denial(event) || event == Event::request || event == Event::grant;
        if (trail.session.empty() || !is_kept) return;
        const std::string time = sys::utc_time();
        keep_record(
            {Record::Kind::audit, line_of(trail, time, name_of(event), subject, text), "", event, time});
    });
}

} // namespace audit
