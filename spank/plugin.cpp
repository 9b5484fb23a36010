// The hooks that Slurm calls. No exception leaves them.
#include "spank/stepd/job_space.hpp"
#include "spank/stepd/remote.hpp"
#include "spank/submit/submitter.hpp"
#include "sys/error.hpp"

#include <unistd.h>

namespace {

// In a daemon, a hook that fails stops it or drains the node.
int logged(const auto& work) noexcept {
    if (const std::string error = sys::error_of(work); !error.empty())
        slurm_error("agent-sandbox: %s", error.c_str());
    return 0;
}

} // namespace

#pragma GCC visibility push(default)
extern "C" {

// What SPANK_PLUGIN() would define, but with external linkage in C++.
extern const char plugin_name[] = "agent_sandbox"; // NOLINT(*-avoid-c-arrays)
extern const char plugin_type[] = "spank";         // NOLINT(*-avoid-c-arrays)
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;

int slurm_spank_init(spank_t handle, int count, char** arguments) {
    const std::span given(arguments, static_cast<size_t>(count));
    switch (spank_context()) {
    case S_CTX_SLURMD:
        return logged([&] {
            spank::JobSpace::open_registry();
            spank::JobSpace::remove_orphans(spank::Site(given).scratch);
        });
    case S_CTX_REMOTE: return spank::register_option(handle);
    case S_CTX_LOCAL:
    case S_CTX_ALLOCATOR:
        if (sys::guarded([&] {
                spank::begin_submission(spank::Site(given));
                return spank::register_option(handle);
            }) != 0)
            _exit(
                // Returning an error would submit the job unconfined, if plugstack.conf calls the plugin
                // optional.
                EXIT_FAILURE);
        return 0;
    default: return 0;
    }
}

int slurm_spank_init_post_opt(spank_t handle, int count, char** arguments) {
    if (spank_context() != S_CTX_REMOTE) return 0;
    return spank::remote::start(handle, {arguments, static_cast<size_t>(count)});
}

int slurm_spank_user_init(spank_t handle, int /*count*/, char** /*arguments*/) {
    return spank::remote::expect_tasks(handle);
}

int slurm_spank_task_init_privileged(spank_t /*handle*/, int /*count*/, char** /*arguments*/) {
    return spank::remote::prepare_entry();
}

int slurm_spank_task_post_fork(spank_t handle, int /*count*/, char** /*arguments*/) {
    return spank::remote::attach_programs(handle);
}

int slurm_spank_task_init(spank_t handle, int /*count*/, char** /*arguments*/) {
    return spank::remote::confine(handle);
}

int slurm_spank_exit(spank_t /*handle*/, int /*count*/, char** /*arguments*/) {
    return spank::remote::finish();
}

int slurm_spank_job_epilog(spank_t handle, int /*count*/, char** /*arguments*/) {
    return logged([&] { spank::JobSpace(handle).remove(); });
}
}
#pragma GCC visibility pop
