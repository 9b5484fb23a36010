#include "spank/stepd/step_facts.hpp"

#include "policy/wire/job.hpp"

#include <memory>
#include <span>

#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>

namespace spank {
namespace {

using Jobs = std::unique_ptr<job_info_msg_t, decltype(&slurm_free_job_info_msg)>;

// Null, with errno, if there is no answer. For an array's id, the answer has its other tasks too.
Jobs load_job(std::uint32_t id) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(26, 5, 0)
    slurm_step_id_t wanted = SLURM_STEP_ID_INITIALIZER;
    wanted.job_id = id;
#else
    const std::uint32_t wanted = id;
#endif
    job_info_msg_t* answer = nullptr;
    const bool is_loaded = slurm_load_job(&answer, wanted, SHOW_ALL | SHOW_LOCAL) == SLURM_SUCCESS;
    return {is_loaded ? answer : nullptr, slurm_free_job_info_msg};
}

} // namespace

bool is_batch(spank_t handle) { return item_of(handle, S_JOB_STEPID) == SLURM_BATCH_SCRIPT; }

bool is_extern(spank_t handle) { return item_of(handle, S_JOB_STEPID) == SLURM_EXTERN_CONT; }

sys::Environment environment_of(spank_t handle) {
    return sys::to_environment(item_of<char**>(handle, S_JOB_ENV));
}

std::vector<gid_t> groups_of(spank_t handle) {
    gid_t* others = nullptr;
    int count = 0;
    get_item(handle, S_JOB_SUPPLEMENTARY_GIDS, &others, &count);
    std::vector<gid_t> groups{item_of<gid_t>(handle, S_JOB_GID)};
    groups.insert(groups.end(), others, others + count);
    return groups;
}

std::string script_of(spank_t handle) {
    int count = 0;
    char** arguments = nullptr;
    get_item(handle, S_JOB_ARGV, &count, &arguments);
    return is_batch(handle) && count > 0 ? arguments[0] : "";
}

JobRecord ask_controller(spank_t handle) {
    const std::uint32_t id = item_of(handle, S_JOB_ID);
    const Jobs answer = load_job(id);
    if (!answer)
        sys::fail("cannot ask the controller whether job ", id, " must be confined: ", slurm_strerror(errno));
    const auto text = [](const char* value) { return value == nullptr ? "" : value; };
    for (const auto& job : std::span(answer->job_array, answer->record_count))
        if (job.job_id == id)
            return {text(job.partition), text(job.account),
                    sys::cat(text(job.comment), text(job.cluster_features)).find(slurm::tag_family) !=
                        std::string::npos,
                    text(job.work_dir)};
    sys::fail("the controller does not know job ", id);
}

std::optional<bool> has_ended(std::uint32_t job) {
    const Jobs answer = load_job(job);
    if (!answer && errno == ESLURM_INVALID_JOB_ID) return true;
    if (!answer) sys::fail("cannot ask the controller about job ", job, ": ", slurm_strerror(errno));
    for (const auto& record : std::span(answer->job_array, answer->record_count)) {
        const std::uint32_t state = record.job_state & JOB_STATE_BASE;
        if (record.job_id != job) continue;
        if (state == JOB_PENDING || (record.job_state & JOB_COMPLETING) != 0) return std::nullopt;
        return state > JOB_SUSPENDED;
    }
    return true;
}

} // namespace spank
