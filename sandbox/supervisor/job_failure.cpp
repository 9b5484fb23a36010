#include "sandbox/supervisor/job_failure.hpp"

#include "audit/audit.hpp"
#include "policy/config/slurm_clients.hpp"
#include "slurm/job_rows.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {
namespace {

constexpr size_t max_files = 100, max_note_size = 400;
constexpr std::string_view note_start = "agent-sandbox: ";

// The reason may hold the agent's text, and the site's scripts get the comment. So it loses what they could
// take for an escape, and what could make it a tag.
std::string note_for(const std::string& reason) {
    std::string note = sys::cat(note_start, sys::printable(reason));
    std::ranges::replace(note, '\\', '?');
    return sys::replace_all(note, slurm::tag_prefix, "?").substr(0, max_note_size);
}

// Returns the session that the job's tag names.
std::string add_to_comment(const policy::Session& session, sys::Environment environment,
                           const std::string& job, const std::string& note) {
    environment["LD_LIBRARY_PATH"] = sys::join(session.slurm_libraries, ":");
    const auto run = [&](const sys::Strings& words) {
        return sys::run_and_capture(
            {sys::cat(session.slurm_programs, "/", words[0]), words, environment, {-1, sys::captured, -1}});
    };
    const std::string mark = slurm::fresh_mark();
    const std::string format = sys::cat("--Format=JobID:", mark, ",JobArrayID:", mark, ",Comment:", mark);
    for (const auto& row :
         slurm::rows_of(run({"squeue", "--noheader", "--all", "--jobs=" + job, format}).text, mark, 3)) {
        if (sys::trim(row[0]) != job) continue;
        // A job that was requeued may have an earlier note.
        std::string comment(sys::trim(row[2] == "(null)" ? "" : row[2].substr(0, row[2].find(note_start))));
        comment += comment.empty() ? note : " " + note;
        // By its index, since the id of an array's last task stands for all of them.
        const sys::Strings update{"scontrol", "update", "JobId=" + row[1],
                                  "Comment=" + comment.substr(0, slurm::max_tag_size)};
        if (run(update).status != 0) run(update); // it waits only five seconds for accounting
        return slurm::read_tag(slurm::find_tag(comment)).value_or(slurm::Tag{}).session;
    }
    return {};
}

void leave_file(const policy::Session& session, const std::string& job, const std::string& reason) {
    sys::make_directories(session.jobs_directory(), 0700);
    const sys::Fd directory = sys::open_file(session.jobs_directory(), O_PATH);
    std::multimap<time_t, std::string> by_age;
    for (const auto& name : sys::names_in(directory.get()))
        if (const auto status = name.ends_with(".log") ? sys::status_in(directory.get(), name) : std::nullopt)
            by_age.emplace(status->st_mtime, name);
    for (; by_age.size() >= max_files; by_age.erase(by_age.begin()))
        unlinkat(directory.get(), by_age.begin()->second.c_str(), 0);
    sys::write_all(sys::open_file(session.job_file(job), O_WRONLY | O_CREAT | O_TRUNC, 0600).get(),
                   sys::cat(note_start, sys::printable(reason), "\n"));
}

} // namespace

void report_job_failure(policy::Session session, const sys::Environment& environment, const std::string& job,
                        const std::string& reason) noexcept {
    if (!sys::to_number(job)) return;
    sys::error_of([&] {
        const std::string tagged =
            add_to_comment(session, policy::site_variables(environment), job, note_for(reason));
        if (session.id.empty() && sys::is_made_of(tagged)) session.id = tagged;
    });
    sys::error_of([&] {
        if (session.id.empty()) session.id = sys::random_token();
        audit::begin_session(session);
        audit::record(audit::Event::job_failure, job, sys::cat("job ", job, " did not start: ", reason));
    });
    sys::error_of([&] { leave_file(session, job, reason); });
}

} // namespace sandbox
