#include "launcher/oversight/cluster.hpp"

#include "host/this_host.hpp"
#include "policy/config/slurm_clients.hpp"
#include "sys/background_command.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <unistd.h>

namespace oversight {

slurm::Ask find_slurm(std::chrono::seconds timeout) {
    const host::ThisHost host;
    policy::Session clients;
    policy::find_slurm_clients(clients, host, sys::lookup(host.environment, "PATH"),
                               sys::lookup(host.environment, "LD_LIBRARY_PATH"));
    const std::string programs = clients.slurm_programs;
    if (programs.empty()) return {};
    // Variables like SQUEUE_PARTITION would hide jobs.
    sys::Environment site = policy::site_variables(host.environment);
    site["LD_LIBRARY_PATH"] = sys::join(clients.slurm_libraries, ":");
    return [=](sys::Strings words, sys::Environment variables) {
        const std::string command = std::exchange(words[0], sys::under(programs, words[0]));
        variables.insert(site.begin(), site.end());
        sys::BackgroundCommand process(words, variables);
        if (!process.succeeds(timeout)) sys::fail(command, ": ", process.error_text());
        return process.output();
    };
}

std::vector<slurm::JobRow> find_jobs(const slurm::Ask& ask, const Selection& selection) {
    if (!ask) return {};
    const std::string project = selection.project.empty() ? "" : slurm::hash_project(selection.project);
    auto jobs = slurm::queued_jobs(ask, getuid() == 0 ? selection.user : sys::cat(getuid()));
    std::erase_if(jobs, [&](const slurm::JobRow& job) {
        return (job.run.state == slurm::Run::State::ended && job.state != "CG") ||
               (!project.empty() && job.tag.project != project) ||
               (!selection.session.empty() && job.tag.session != selection.session);
    });
    return jobs;
}

} // namespace oversight
