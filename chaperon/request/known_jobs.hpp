// A cache of jobs that were lately found in scope, so that a request which names one need not ask the
// controller whose it is. The chaperon makes it before it forks, and its requests share it.
#pragma once

#include "slurm/tag.hpp"
#include "sys/fd.hpp"

namespace chaperon {

struct KnownJob {
    unsigned long id = 0;
    unsigned long leader = 0; // of its array or heterogeneous job; otherwise its own id
    std::optional<slurm::Tag> tag;
    std::string name = {}, array_index = {};
    bool finished = true;
};

class KnownJobs {
public:
    // It may forget any at any time. A name or comment may have changed since.
    void remember(const KnownJob& job) const;
    [[nodiscard]] std::optional<KnownJob> recall(unsigned long id) const;

private:
    sys::Fd slots_ = sys::memory_file("jobs", "");
};

} // namespace chaperon
