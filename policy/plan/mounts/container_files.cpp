// The files that containers need, or the commands that say why there can be none.
#include "host/paths.hpp"
#include "policy/config/container_programs.hpp"
#include "policy/plan/containers.hpp"
#include "policy/plan/mounts/filesystem.hpp"

namespace policy {
namespace {

void add_refusal(Planning& planning, const std::string& command, const std::string& why) {
    const std::string message = sys::cat("agent-sandbox: ", command, " cannot run in this sandbox: ", why);
    planning.table.put({Mount::Kind::text, sys::under(inside::programs, command),
                        sys::cat("#!/bin/sh\necho ", sys::shell_quote(message), " >&2\nexit 126\n"),
                        "agent-sandbox itself"});
}

} // namespace

void add_container_files(Planning& planning, const PlanInputs& inputs) {
    auto& [session, host, plan, table, homes] = planning;
    if (std::ranges::any_of(session.agents, [](const Agent& it) { return !it.program.empty(); }) ||
        host.resolve("/usr/bin/bwrap").exists())
        add_refusal(planning, "bwrap",
                    "bubblewrap needs pivot_root, which would get around the sandbox's mounts. If it is for "
                    "an agent's own sandbox, turn that off; this one confines it already");
    if (!plan.allows_mounts) {
        if (!container_programs_of(session, host, inputs).empty())
            for (const char* command : container_commands)
                add_refusal(planning, command, obstacle_to_containers(session, host, inputs));
        return;
    }
    const Reason reason = reason_of("containers", session.policy.value("containers"));
    // A system's package has an empty directory here, on which each container's root is put together.
    for (const char* command : container_commands)
        for (const char* state : {"/var/lib", "/var", "/var/local"})
            if (const host::Route route = host.try_resolve(sys::cat(state, "/", command, "/mnt/session"));
                route.is_directory() && !table.shows_host(route.path))
                table.put(route, Mount::Kind::sealed, reason);
    if (host.resolve("/dev/fuse").mode == 0666) add_optional_device(planning, "/dev/fuse", reason);
}

} // namespace policy
