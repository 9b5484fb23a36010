// A view of the host's mounts in which slurmstepd opens the logs of a step that has no job entry, such as one
// that only the node knows to be forced. An earlier job may have left a link to ~/.bashrc at a log's path, so
// no link is followed in the directories that the sandbox can write. No file of the sandbox's is added to the
// view.
#pragma once

#include "sys/process.hpp"
#include "sys/text.hpp"

#include <sys/types.h>

namespace spank {

class LogView {
public:
    // Starts a process that keeps the right to mount, and that alone can hand a view to slurmstepd.
    LogView();

    // Returns why links would be followed, or nothing. The step must then not run.
    [[nodiscard]] std::string make(const sys::Strings& directories) const;

private:
    sys::Child child_;
};

} // namespace spank
