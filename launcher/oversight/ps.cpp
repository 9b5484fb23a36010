#include "launcher/oversight/cluster.hpp"
#include "launcher/oversight/sessions.hpp"
#include "slurm/time.hpp"
#include "sys/account.hpp"
#include "sys/clock.hpp"
#include "sys/error.hpp"
#include "sys/fd.hpp"
#include "sys/process.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace oversight {
namespace {

using Json = nlohmann::ordered_json;

std::string table_of(const Json& rows, const char* otherwise) {
    if (rows.empty()) return sys::cat(otherwise, "\n");
    sys::Strings lines(rows.size() + 1);
    for (const auto& column : rows[0].items()) {
        sys::Strings cells{sys::upper(column.key())};
        for (const auto& row : rows) {
            const Json& cell = row[column.key()];
            cells.push_back(sys::printable(cell.is_string() ? cell.get<std::string>() : cell.dump()));
        }
        const size_t width = std::ranges::max(cells, {}, &std::string::size).size() + 2;
        for (size_t i = 0; i < cells.size(); ++i) lines[i] += sys::padded(cells[i], width);
    }
    std::string text;
    for (const auto& line : lines) text += sys::cat(sys::trim(line), "\n");
    return text;
}

} // namespace

int print_running_jobs(const std::string& project) {
    for (const auto& job : find_jobs(find_slurm(std::chrono::seconds(60)), {"", project}))
        if (job.run.state != slurm::Run::State::pending)
            sys::write_all(STDOUT_FILENO, sys::cat(job.run.id, "\n"));
    return 0;
}

int print_running(const Selection& selection) {
    const auto now = sys::seconds_now();
    Json sessions = Json::array();
    const auto add = [&](const Running& it, const std::string& host) {
        sessions.push_back({{"session", it.session},
                            {"user", it.user},
                            {"pid", it.process},
                            {"age", slurm::format_time(now - std::min(now, it.start))},
                            {"host", host},
                            {"project", it.project},
                            {"command", it.command}});
    };
    for (const auto& it : find_sessions(selection)) add(it, sys::host_name());
    for (const auto& it : find_sessions_elsewhere(selection))
        add({it.info, it.supervisor, sys::current_account().name}, it.host);
    Json jobs = Json::array();
    const std::string failure = sys::error_of([&] {
        for (const auto& it : find_jobs(find_slurm(std::chrono::seconds(60)), selection))
            jobs.push_back({{"job", it.run.id},
                            {"user", it.user},
                            {"session", it.tag.session},
                            {"state", it.state},
                            {"tasks", it.run.tasks},
                            {"cpus", it.run.cpus},
                            {"gpus", it.run.gpus},
                            {"name", it.name},
                            {"directory", it.directory}});
    });
    const Json both{{"sessions", sessions}, {"jobs", jobs}};
    // Other hosts are seen through the home directory, so root sees only this one.
    std::string text = table_of(sessions, getuid() == 0 ? "No sessions on this host."
                                                        : "No sessions on this host or another.");
    if (failure.empty()) text += "\n" + table_of(jobs, "No sandboxed jobs.");
    sys::write_all(STDOUT_FILENO,
                   selection.json ? both.dump(2, ' ', true, Json::error_handler_t::replace) + "\n" : text);
    if (!failure.empty()) sys::fail("cannot list the jobs: ", failure);
    return 0;
}

} // namespace oversight
