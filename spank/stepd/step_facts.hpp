// The facts that Slurm gives about the step that slurmstepd is starting. Root reads them.
#pragma once

#include "spank/slurm.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"

namespace spank {

void get_item(spank_t handle, spank_item_t item, auto*... values) {
    if (spank_get_item(handle, item, values...) != ESPANK_SUCCESS)
        sys::fail("Slurm would not tell item ", static_cast<int>(item), " of the step");
}

template <class T = std::uint32_t>
T item_of(spank_t handle, spank_item_t item) {
    T value{};
    get_item(handle, item, &value);
    return value;
}

bool is_batch(spank_t handle);
bool is_extern(spank_t handle);
sys::Environment environment_of(spank_t handle);
// The primary group comes first.
std::vector<gid_t> groups_of(spank_t handle);
// Empty unless it is the batch step.
std::string script_of(spank_t handle);

struct JobRecord {
    std::string partition, account;
    bool is_tagged = false; // by a chaperon
    std::string directory;
};
// One request to the controller. Newer slurmstepds allow none once they have dropped root.
JobRecord ask_controller(spank_t handle);

// The same for any job. None if it is being ended, or is waiting to run again.
std::optional<bool> has_ended(std::uint32_t job);

} // namespace spank
