// An agent's program is readable wherever it is installed, and so is what it needs to start.
#include "policy/plan/mounts/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <ranges>

namespace policy {
namespace {

bool has(const host::Host& host, const std::string& directory, const char* name) {
    return host.inspect(sys::under(directory, name)).type != host::FileType::missing;
}

// The tree that npm, conda, pipx or the like has made around the file; else the file.
std::string installation_of(const host::Host& host, const std::string& file) {
    const std::string modules = "/node_modules";
    const std::string prefix = sys::parent(sys::parent(file));
    if (const size_t at = file.find(modules + "/"); at != std::string::npos)
        return file.substr(0, at) + modules;
    const bool is_python = sys::leaf(file).starts_with("python") && has(host, prefix, "include") &&
                           has(host, prefix, "lib") && sys::leaf(prefix) != ".local";
    const bool is_prefix = has(host, prefix, "conda-meta") || has(host, prefix, "pyvenv.cfg") || is_python;
    return sys::leaf(sys::parent(file)) == "bin" && is_prefix ? prefix : file;
}

void expose(Planning& planning, const Agent& agent, const std::string& program, int depth = 0) {
    auto& [session, host, plan, table, homes] = planning;
    const host::Route route = host.resolve(program);
    const auto is_writable = [&](const std::string& step) {
        return planning.table.is(step, Mount::Kind::writable);
    };
    // If this sandbox could change the way to the program, an earlier one may have, so nothing is granted for
    // it.
    if (!route.is_program() || std::ranges::any_of(route.steps, is_writable)) return;
    const std::string tree = installation_of(host, route.path);
    const auto holds_home = [&](const std::string& home) { return sys::within(home, tree); };
    // An agent of another project may have made the link. So it counts only if it lies in PREFIX/bin, and
    // leads to something under that PREFIX.
    const auto leaves_prefix = [&](const host::Route::Link& link) {
        const std::string directory = sys::parent(link.path);
        const std::string prefix = sys::parent(directory);
        return could_be_project(planning, directory) &&
               !(sys::leaf(directory) == "bin" && could_be_project(planning, prefix) &&
                 sys::within(tree, prefix));
    };
    if (!table.shows_host(route.path)) {
        if (host::is_reserved(tree) || std::ranges::any_of(homes, holds_home) ||
            std::ranges::any_of(route.links, leaves_prefix)) {
            plan.warnings.push_back(
                sys::cat(program, " leads to ", route.path,
                         ", which is not granted; if you trust it, add it to readonly_mounts"));
            return;
        }
        table.put(host.resolve(tree), Mount::Kind::read_only, Reason("the program of " + agent.name));
    }
    table.keep_links(route);
    if (depth > 0) return;
    if (!agent.node.empty() && tree.ends_with("/node_modules")) expose(planning, agent, agent.node, 1);
    if (tree != route.path && has(host, tree, "pyvenv.cfg")) expose(planning, agent, tree + "/bin/python", 1);
}

// A script that adds the profile's arguments. It is first on PATH, so an agent that is started from a shell
// or a job gets them too.
std::string starter_of(const Agent& agent) {
    std::string script = "#!/bin/sh\n";
    for (const auto& [words, unless] : std::views::reverse(agent.arguments)) {
        sys::Strings patterns;
        for (const auto& word : unless) patterns.push_back(sys::shell_quote(word) + "*");
        if (!patterns.empty())
            script += sys::cat("(for word; do case $word in ", sys::join(patterns, "|"),
                               ") exit ;; esac; done; exit 1) ||\n");
        script += sys::cat("set -- ", sys::shell_words(words), " \"$@\"\n");
    }
    return sys::cat(script, "exec ", sys::shell_quote(agent.program), " \"$@\"\n");
}

} // namespace

void add_agent_programs(Planning& planning) {
    for (const auto& agent : planning.session.agents) {
        if (agent.program.empty()) continue;
        expose(planning, agent, agent.program);
        if (!agent.arguments.empty())
            planning.table.put({Mount::Kind::text, sys::under(inside::programs, agent.name),
                                starter_of(agent), Reason("the profile of " + agent.name)});
    }
}

} // namespace policy
