/* A second SPANK plugin, as a site might have. Its argument says what it does to each task.
 *
 *     move      as root, takes it to slurmstepd's mount namespace
 *     helper    as root, runs /shared/site/helper
 *     daemon    as the user, starts a process that stays
 *     renewer   does that once for the step, before the tasks are forked
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <slurm/spank.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

SPANK_PLUGIN(rival, 1)

static int mounts = -1;

int slurm_spank_init(spank_t handle, int count, char** arguments) {
    mounts = open("/proc/self/ns/mnt", O_RDONLY | O_CLOEXEC);
    return 0;
}

int slurm_spank_task_init_privileged(spank_t handle, int count, char** arguments) {
    if (strcmp(arguments[0], "move") == 0) return setns(mounts, CLONE_NEWNS);
    return strcmp(arguments[0], "helper") == 0 ? -system("/shared/site/helper") : 0;
}

int slurm_spank_user_init(spank_t handle, int count, char** arguments) {
    if (strcmp(arguments[0], "renewer") != 0 || fork() != 0) return 0;
    if (setresuid(geteuid(), geteuid(), geteuid()) == 0) execl("/bin/sleep", "sleep", "1", NULL);
    _exit(1);
}

int slurm_spank_task_init(spank_t handle, int count, char** arguments) {
    return strcmp(arguments[0], "daemon") == 0 ? -system("/bin/sleep 5 >/dev/null 2>&1 & /bin/sleep 0.2") : 0;
}
