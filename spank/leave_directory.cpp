// A library that the plugin preloads into a site's TaskEpilog. Slurm starts that outside the sandbox, in the
// job's working directory, where an interpreter would find the agent's modules. A job from the chaperon gives
// Slurm "/" for its directory, but a plugin cannot change that of a job which the node forces.
#include <cstdlib>

#include <unistd.h>

namespace {

[[gnu::constructor]] void leave_directory() {
    if (chdir("/") < 0) _exit(EXIT_FAILURE);
    unsetenv("LD_PRELOAD");
}

} // namespace
