// What the launcher asks of the snapshotter, which reads it from stdin.
#pragma once

#include "sys/text.hpp"

#include <map>

namespace snapshot {

// The files that snapshots of a project are about.
struct Scope {
    std::string project;
    // For a linked worktree: the repository, and the worktree's own directory in it.
    std::string repository, worktree;
    sys::Strings hidden; // from the sandbox, so they are not copied either
};

struct Request {
    enum class Verb : std::uint8_t { take, changes, undo };
    Verb verb = Verb::take;
    Scope scope;
    std::string store;        // the directory of the project's snapshots
    std::string session;      // empty for the latest
    std::string command = {}; // for which a snapshot is taken
    sys::Strings paths = {};  // to undo, relative to the project; empty for all
    bool patch = false, json = false, quiet = false;
};

// Before an undo restores anything, it sends a file on this socket, and waits for an answer. The file has the
// change time that each file to restore had in the snapshot.
inline constexpr int launcher_fd = 3;
using RestoredFiles = std::map<std::string, std::uint64_t>;

} // namespace snapshot
