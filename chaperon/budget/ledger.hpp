// A Ledger records what a project's jobs have reserved and used. Slurm's answers override it. It adds the
// jobs that Slurm has forgotten, and those that it does not know yet. Nothing here asks Slurm or reads a
// clock.
#pragma once

#include "slurm/job_rows.hpp"

namespace chaperon {

// What one component of a submission may take.
struct Grant {
    unsigned long tasks = 0;
    unsigned long cpus = 0, gpus = 0, seconds = 0; // of each
};

struct Usage {
    double jobs = 0, cpu_hours = 0, gpu_hours = 0;

    void add(const Grant& grant, bool counts_as_jobs);
};

// This is a stored format: add to the end only.
struct Ledger {
    struct Entry {
        unsigned long reserved = 0; // when
        Grant grant;
        std::map<std::string, slurm::Run> runs = {}; // by id and start
        unsigned long lost = 0;                      // when Slurm was first found not to know all its tasks
        unsigned long requeued = 0; // the job whose next run it reserves, while the last run is ending

        [[nodiscard]] unsigned long unknown_tasks() const;
    };
    std::map<std::string, Entry> entries; // by the reservation in the tag

    // Takes in all that the controller knows of the project. Returns since when accounting should be asked
    // about what it no longer knows, if anything.
    std::optional<unsigned long> observe(const std::vector<slurm::JobRow>& queue, unsigned long now);
    void settle(const std::vector<slurm::JobRow>& accounted);
    // Over the 24 hours before NOW, and all that is still to come.
    [[nodiscard]] Usage usage(unsigned long now) const;
    // What the jobs with that id or leader take each time that they run.
    [[nodiscard]] std::vector<std::pair<slurm::Run, Grant>> grants_of(unsigned long job) const;
};

std::string write_ledger(const Ledger& ledger);
Ledger read_ledger(std::string_view text);

} // namespace chaperon
