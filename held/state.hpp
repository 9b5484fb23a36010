// The directory `held` in a project's store. It is a stored format:
//
//     state              a header line, and a State
//     copies/NAME        the sandboxes' version of a protected path, which is the agent's to write
//     rejected/TIME-*/   versions that were rejected or replaced, until the logs' retention ends
//     git-runs           see index_marks.hpp
//     next-search        see search.hpp
//     leases/, ended/    see leases.hpp
#pragma once

#include "held/files.hpp"

namespace held {

// Append only, to each.
struct Item {
    Files accepted;
    bool is_too_large = false; // the user's own is, so it is only kept read-only
    Files previous =
        {}; // of each accepted file, the version that the user has replaced by `review` or during a session
    sys::Strings unreviewed_urls = {}; // of a git config: those that a sandbox has added as harmless
    bool operator==(const Item&) const = default;
};

// See links.hpp.
struct HeldLink {
    std::string target;
    std::string repository; // the git directory that it was in
};

struct State {
    std::map<std::string, Item> items; // by their canonical paths
    sys::Strings repositories;         // each git directory and .git file that a search has found
    std::string searched_index;        // the stamp that git's index had at that search

    std::map<std::string, Files> shown; // both versions of each change that `review` has last shown
    // See moves.hpp. Each key starts with a git directory's lasting_identity.
    std::map<std::string, std::uint64_t> checked_directories = {};
    // The stamp of each link among git's files that a search has taken for the user's, by its key_of_link.
    std::map<std::string, std::string> users_links = {};
    std::map<std::string, HeldLink> held_links = {}; // by their paths
};

// Empty if there is none yet. Throws if it is damaged.
State read_state(const std::string& directory);
void write_state(const std::string& directory, const State& state);

} // namespace held
