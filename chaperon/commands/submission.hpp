// A Submission builds the real command line for sbatch, srun or salloc: the tag, the job's description and
// the ticket.
#pragma once

#include "chaperon/budget/budget.hpp"
#include "policy/wire/job.hpp"
#include "slurm/tag.hpp"

namespace chaperon {

// The word between the components of a heterogeneous job.
inline constexpr const char* separator = ":";

// The options that the caller's environment holds.
Options ambient_options(const Caller& caller);
// One component's options from the front of the command line's WORDS, which keeps the rest.
Options take_options(const Caller& caller, sys::Strings& words);
// The same from a script's directives, which are never trusted.
Options take_directives(const Caller& caller, sys::Strings& words);
// Whether WORDS went on with a separator, which is then removed.
bool take_separator(sys::Strings& words);

class Submission {
public:
    explicit Submission(const Caller& caller);

    // Where the component runs. Denies a directory that the job's sandbox would not have.
    [[nodiscard]] std::string directory_of(const Options& options) const;
    struct StreamFile {
        std::string pattern;
        bool for_slurm =
            false; // the user has typed a file that the sandbox lacks, so the entry cannot open it
    };
    // Where the component's STREAM goes on the nodes. Denies a log that would fail, or vanish with the job's
    // sandbox.
    [[nodiscard]] StreamFile file_for(const Options& options, const std::string& stream,
                                      const std::string& given) const;
    [[nodiscard]] bool appends(const Options& options) const;

    // Starts the next component on the real command line. TAG has what to display; the scope is filled in
    // here, and the whole is returned.
    slurm::Tag add_component(const Options& options, const std::string& directory, slurm::Tag tag);
    void name_component(const std::string& name);
    // Sends JOB and a ticket along, in the client's environment.
    void attach_job(policy::Job job);

    // Within the budgets, unless it only adds a step to a job. Returns the wait status.
    int run();

    Client client;
    std::string default_name; // of the job, if no option names it
    bool may_exec = true;     // otherwise see last_exec.cpp

private:
    std::string attach_host_file(const std::string& path, bool trusted);

    const Caller& caller_;
    std::vector<ComponentRequest> requests_;
};

} // namespace chaperon
