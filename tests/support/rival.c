/* A SPANK plugin that takes every task back to slurmstepd's mount namespace. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <slurm/spank.h>

SPANK_PLUGIN(rival, 1)

static int mounts = -1;

int slurm_spank_init(spank_t handle, int count, char** arguments) {
    mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return 0;
}

int slurm_spank_task_init_privileged(spank_t handle, int count, char** arguments) {
    return setns(mounts, CLONE_NEWNS);
}
