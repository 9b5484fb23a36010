#include "sandbox/run/command.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/spawn.hpp"

#include <unistd.h>

namespace sandbox {
namespace {

// Takes the modules in $1, and then the command.
constexpr const char* module_loader = R"(
for init in "${MODULESHOME:-/nonexistent}/init/bash" /etc/profile.d/lmod.sh /usr/share/lmod/lmod/init/bash; do
    declare -F module >/dev/null || [[ ! -r $init ]] || source "$init"
done
if ! declare -F module >/dev/null; then
    echo "agent-sandbox: sandbox_modules needs Lmod, which is not visible inside; add it to readonly_mounts" >&2
    exit 125
fi
read -ra wanted <<<"$1"
module load "${wanted[@]}" >&2 </dev/null || { echo "agent-sandbox: cannot load sandbox_modules: $1" >&2; exit 125; }
shift
exec -- "$@"
)";

} // namespace

sys::Strings with_modules(const sys::Strings& modules, sys::Strings command) {
    if (!modules.empty())
        command.insert(command.begin(), {"/bin/bash", "--norc", "-c", module_loader, "agent-sandbox",
                                         sys::join(modules, " ")});
    return command;
}

int exec_command(const Invocation& invocation) {
    auto [directory, command, environment, modules, denied_to_owner] = invocation;
    umask(umask(0) | denied_to_owner);
    sys::check(chdir(directory.c_str()), "cannot enter ", directory);
    // A $PWD that goes through a link is kept where it still leads here.
    if (!sys::is_same_file(sys::lookup(environment, "PWD"), ".")) environment["PWD"] = directory;
    const sys::Strings arguments = with_modules(modules, command);
    const int code = sys::execute(arguments, environment);
    if (code != ENOENT) {
        sys::report(sys::cat("cannot run ", arguments[0], ": ", sys::describe_errno(code)));
        return 126;
    }
    sys::report(sys::cat(arguments[0], ": not found in the sandbox; if it exists outside, `agent-sandbox "
                                       "explain PATH` says how to grant it"));
    return 127;
}

std::string own_terminal() {
    for (int fd = 0; fd <= STDERR_FILENO; ++fd)
        if (const char* name = ttyname(fd)) return name;
    return {};
}

} // namespace sandbox
