// What an agent finds in its private directory besides mounts: its instructions, and the way to an editor.
#include "policy/config/editors.hpp"
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

namespace policy {
namespace {

using Kind = Mount::Kind;
constexpr size_t max_instructions_size = size_t{1} << 20;

std::string common_instructions(const Planning& planning, const host::Installation& installation) {
    const Session& session = planning.session;
    sys::Strings writable{session.project};
    for (const auto& path : session.policy.texts("extra_writable_paths"))
        if (planning.table.is(planning.host.resolve(path).path, Kind::writable)) writable.push_back(path);
    if (session.policy.text("home_access") == "write") writable.push_back(session.home);
    const std::string text =
        planning.host.read(installation.profiles + "/instructions.txt", max_instructions_size).value_or("");
    const char* home =
        planning.plan.store.home.empty()
            ? "What you write to /tmp, or elsewhere in the home directory, is thrown away or refused."
            : "The home directory is this project's own: it lasts and is shared with your jobs, but it is "
              "not the user's, so put results in the project. What you write to /tmp is thrown away.";
    return sys::replace_all(sys::replace_all(text, "{home}", home), "{writable}",
                            sys::printable(sys::join(writable, ", ")));
}

// The user's own text comes first. If the user has no such file, only the profile's first one is made.
void add_instructions(Planning& planning, const Agent& agent, const std::string& text) {
    const Reason reason(sys::cat("the instructions for ", agent.name));
    planning.table.put(
        {Kind::text, sys::cat(inside::directory, "/agents/", agent.name, ".md"), text, reason});
    for (const auto& name : agent.instruction_files) {
        const HomeFile file = find_home_file(planning, name);
        const bool has_own = file.source.is_file() && file.readable;
        const Mount* above = planning.table.mount_of(sys::parent(file.place));
        // Where the directory is the host's, the user's file stays as it is.
        if (above == nullptr || !above->is_private() || planning.table.is_hidden(file.place) ||
            planning.table.is(file.place, Kind::writable) || (!has_own && name != agent.instruction_files[0]))
            continue;
        const std::string own =
            has_own ? planning.host.read_exact(file.source.path, max_instructions_size) + "\n\n" : "";
        planning.table.put({Kind::text, file.place, own + text, reason, true});
    }
}

} // namespace

void add_agent_files(Planning& planning, const host::Installation& installation) {
    const Session& session = planning.session;
    const std::string common = session.agents.empty() ? "" : common_instructions(planning, installation);
    for (const auto& agent : session.agents)
        add_instructions(planning, agent,
                         agent.instructions.empty() ? common : sys::cat(common, "\n", agent.instructions));
    for (const auto& [path, text] : editor_files(session, planning.host))
        if (planning.table.is_private(path))
            planning.table.put({Kind::text, path, text, reason_of("ide", session.policy.value("ide")), true});
    for (const auto& name : session.policy.texts("home_writable"))
        if (sys::within_any(name, session.policy.texts("agent_private_dirs")))
            planning.plan.agent_state.push_back(sys::under(session.home, name));
}

} // namespace policy
