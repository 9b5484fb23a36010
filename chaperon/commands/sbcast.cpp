// sbcast is a step with one task on each node, which gets the file on its stdin.
#include "chaperon/commands/broadcast.hpp"
#include "chaperon/commands/commands.hpp"
#include "chaperon/commands/query.hpp"
#include "chaperon/failure.hpp"
#include "chaperon/request/cluster.hpp"
#include "chaperon/scope/scope.hpp"
#include "slurm/node_list.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace chaperon {
namespace {

[[noreturn]] void reject(const std::string& text, int status = 255) {
    throw SlurmError(sys::cat("sbcast: error: ", sys::printable(text), "\n"), status);
}

sys::Fd open_source(const Caller& caller, const std::string& path) try {
    sys::Fd source = caller.open(path, O_RDONLY);
    if (!S_ISREG(sys::status_of(source.get()).st_mode))
        reject(sys::cat("Can't mmap file `", path, "`, No such device."));
    return source;
} catch (const sys::Error& error) {
    if (error.code() == 0) throw;
    reject(sys::cat("Can't open `", path, "`: ", sys::describe_errno(error.code())));
}

sys::Strings ask_queue(const Caller& caller, const sys::Strings& words) {
    return sys::lines(Client(caller, "squeue", sys::concat({"--noheader"}, words)).capture().out);
}

// One for each component of the job, or of the step's job.
sys::Strings rows_of(const Caller& caller, const std::string& reference) {
    if (!job_of(reference)) throw InvalidReference(reference);
    const std::string selected = Scope::of_queue(caller).require(caller, sys::before(reference, '.'));
    return ask_queue(caller, {"--all", "--states=all", "--format=%A %i %t %N", "--jobs=" + selected});
}

// The nodes of each component of the job or step, by its job's id.
std::map<std::string, std::string> nodes_of(const Caller& caller, const std::string& reference,
                                            const sys::Strings& rows) {
    const std::string job = sys::before(reference, '.');
    const auto fail = [&](const char* why) {
        reject(sys::cat("Slurm job ", reference, " lookup error: ", why));
    };
    std::map<std::string, std::string> nodes;
    for (const auto& line : rows) {
        const sys::Strings cells = sys::words(line);
        // The id of an array also finds its other tasks.
        if (cells.size() < 3 || (cells[0] != job && cells[1] != job && !cells[1].starts_with(job + "+")))
            continue;
        if (cells[2] == "PD") fail("Job is pending execution");
        if (cells.size() != 4 || slurm::is_final_state(cells[2]))
            fail("Job/step already completing or completed");
        nodes[cells[0]] = cells[3];
    }
    if (nodes.empty()) fail("Invalid job id specified");
    if (reference == job) return nodes;
    const sys::Strings steps = ask_queue(caller, {"--format=%N", "--steps=" + reference});
    if (steps.empty()) fail("Invalid job id specified");
    return {{nodes.begin()->first, steps[0]}};
}

// Returns the wait status.
int send(const Caller& caller, const policy::Broadcast& file, const sys::Fd& source, const std::string& job,
         const std::string& nodes) {
    const std::string count = std::to_string(slurm::expand_node_list(nodes).size());
    Request request = caller.request;
    request.command = "srun";
    request.arguments = {"--jobid=" + job, "--nodelist=" + nodes, "--nodes=" + count, "--ntasks=" + count};
    sys::append(request.arguments,
                sys::words("--ntasks-per-node=1 --cpus-per-task=1 --overlap --mem=0 --mpi=none "
                           "--chdir=/ --quiet sbcast"));
    std::erase_if(request.environment, [](const auto& it) {
        return it.first.starts_with("SLURM_") || it.first.starts_with("SRUN_") ||
               it.first == policy::visit_variable;
    });
    sys::check(lseek(source.get(), 0, SEEK_SET), "cannot read the file");
    std::vector<sys::Fd> stdio;
    stdio.push_back(sys::duplicate(source.get()));
    for (const char* name : {"stdout", "stderr"}) stdio.push_back(sys::memory_file(name, ""));
    const Caller step(caller, std::move(request), std::move(stdio));
    int status = run_receivers(step, file);
    if (status != 0) caller.print_error(sys::content_of(step.stdio[STDERR_FILENO]));
    sys::Strings lines = sys::lines(sys::content_of(step.stdio[STDOUT_FILENO]));
    std::ranges::sort(lines);
    for (const auto& line : lines) {
        const auto code = sys::to_number(sys::before(line, ' '));
        if (!code || !sys::after(line, ' ').starts_with(policy::broadcast_error)) continue;
        caller.print_error(sys::cat("sbcast: error: ", sys::after(line, ' '), "\n"));
        status = W_EXITCODE(static_cast<int>(*code & 0xff), 0);
    }
    return status;
}

} // namespace

int sbcast(const Caller& caller) {
    const Query query(caller);
    const Options& options = query.options;
    if (query.operands.size() != 2)
        throw SlurmError(sys::cat("Need two file names, have ", query.operands.size(),
                                  " names\nTry \"sbcast --help\" for more information\n"));
    const std::string job = options.value("jobid").value_or(caller.variable("SLURM_JOB_ID"));
    if (job.empty())
        reject("Need a job id to run this command.  Run from within a Slurm job or use the --jobid option.",
               1);
    const sys::Strings rows = rows_of(caller, job);
    if (rows.empty() && options.has("jobid") && !sys::includes(job, '+') && slurm_release(caller) >= 2505)
        reject(sys::cat("Failed to load JobId=", job_of(job).value_or(0), ": 'Invalid job id specified'"), 1);
    if (query.operands[1].empty() || query.operands[1].ends_with('/'))
        reject("Target filename cannot be a directory.", 1);

    const sys::Fd source = open_source(caller, query.operands[0]);
    policy::Broadcast file = describe_broadcast(caller, options, source, "exclude");
    const std::string& sites = caller.context.site.broadcast_directory;
    file.destination = sys::under(sites.empty() ? caller.request.directory : sites, query.operands[1]);
    file.replaces = options.has("force");
    if (!options.has("preserve")) file.accessed = file.modified = 0;
    if (file.size == 0)
        caller.print_error(sys::cat("sbcast: error: Warning: file `", query.operands[0], "` is empty.\n"));
    for (const auto& [id, nodes] : nodes_of(caller, job, rows))
        if (const int status = send(caller, file, source, id, options.value("nodelist").value_or(nodes)))
            return status;
    return 0;
}

} // namespace chaperon
