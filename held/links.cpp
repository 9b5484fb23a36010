#include "held/links.hpp"

#include "held/moves.hpp"
#include "sys/path.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace held {
namespace {

// Each held one costs every launch some looks at files.
constexpr size_t most_users_links = 5000, most_held_links = 200;

} // namespace

JudgedLinks remove_agents_links(Holding& holding, Search& search) {
    JudgedLinks judged;
    const auto& known = holding.state.users_links;
    for (const auto& found : std::exchange(search.links, {})) {
        const std::string& path = found.first;
        const std::string& repository = found.second;
        const Link link = link_at(path);
        if (link.target.empty() || holding.visited.contains(path) || !holding.places.is_in_reach(path))
            continue;
        const std::string key = key_of_link(path, repository);
        if (known.contains(key) && known.at(key) == link.stamp) continue;
        const Owner owner = owner_of(holding, path, link.target, repository);
        if (owner == Owner::user) judged.users_links[key] = link.stamp;
        if (owner != Owner::sandbox || !sys::error_of([&] { remove_file(path, false); }).empty()) continue;
        holding.warnings.insert(
            sys::cat("removed the link ", path, " to ", link.target, ", through which git could write"));
        if (!holding.directory.empty()) judged.held_links[path] = {link.target, repository};
    }
    return judged;
}

void record_links(Holding& holding, const JudgedLinks& links) {
    State& state = holding.state;
    state.users_links = remaining_links(holding);
    for (const auto& [key, stamp] : links.users_links)
        if (state.users_links.size() < most_users_links) state.users_links[key] = stamp;
    // An earlier one at the same path stays, or a sandbox could displace the user's.
    for (const auto& [path, link] : links.held_links)
        if (state.held_links.size() < most_held_links) state.held_links.emplace(path, link);
}

bool is_obsolete(const std::string& path, const HeldLink& link) {
    return !S_ISDIR(type_at(link.repository)) || link_at(path).target == link.target;
}

void restore_link(State& state, const std::string& path, const std::string& target) {
    const auto held = state.held_links.find(path);
    if (held == state.held_links.end()) sys::fail(path, " is no longer held");
    const sys::Fd directory = open_directory(sys::parent(path));
    const std::string name = sys::leaf(path);
    unlinkat(directory.get(), name.c_str(), AT_REMOVEDIR);
    if (symlinkat(target.c_str(), directory.get(), name.c_str()) < 0) {
        if (errno == EEXIST) sys::fail("something else is now at ", path, "; move it away, and accept again");
        sys::fail_errno("cannot make ", path);
    }
    // A sandbox may have swapped it already.
    if (const Link made = link_at(path); made.target == target)
        state.users_links[key_of_link(path, held->second.repository)] = made.stamp;
    state.held_links.erase(held);
}

} // namespace held
