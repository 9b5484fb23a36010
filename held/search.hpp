// The search of a project for git repositories, at any depth. git obeys the config of each, also when it only
// looks at one from the repository around it.
#pragma once

#include "held/places.hpp"
#include "held/state.hpp"

#include <chrono>
#include <set>

namespace held {

class Search {
public:
    // In a linked worktree, it searches the repository too. It stays out of blocked directories. DIRECTORY is
    // that of the held changes.
    Search(const std::string& project, const Places& places, std::string directory);

    // Goes on for about that long.
    void advance(std::chrono::milliseconds time);
    [[nodiscard]] bool is_done() const { return pending_.empty(); }

    std::map<std::string, std::string>
        links;                 // each among git's own files, with the git directory that it is in
    sys::Strings repositories; // each git directory, and each .git that is a file or a link
    std::set<std::string> warnings;
    std::string index_stamp; // at the start; empty if the index names no repository

private:
    struct Place {
        std::string path;
        std::string repository = {}; // the git directory of which it is a part, if any
    };
    void visit(const Place& place);
    void add_repositories(const std::string& path, const sys::Fd& directory, bool has_git, bool is_bare);

    const Places& places_;
    std::vector<Place> pending_;
    std::string directory_;
    std::chrono::steady_clock::duration spent_{};
};

// Searching takes a hundredth of the time at most, for all of a project's sandboxes together. This is how
// long they are still to wait.
std::chrono::milliseconds pause_after_search(const std::string& directory);

// Whether the top of the project shows any sign that a search could find something new: a directory that has
// changed since START, or a repository that the state does not know.
bool may_have_new_repository(const std::string& project, const Places& places, const State& state,
                             std::uint64_t start);

} // namespace held
