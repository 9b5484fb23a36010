// A listing is the state of a project's files at one time. Snapshots hold it, so it is a stored format:
// append only. Its paths are relative to the project, whose own is empty; those of a worktree's repository
// are absolute.
#pragma once

#include "snapshot/request.hpp"
#include "sys/fd.hpp"

#include <sys/stat.h>

namespace snapshot {

// Where the store has a file's bytes.
struct Content {
    std::string hash; // SHA-256; empty if the file has not been read
    std::string pack; // empty if it is not stored
    std::uint64_t offset = 0;
    bool operator==(const Content&) const = default;
};

struct Entry {
    std::string name;
    mode_t mode = 0; // 0 for a path that is hidden from the sandbox, which snapshots leave alone
    gid_t group = 0;
    std::uint64_t size = 0, inode = 0, change_time = 0; // the time is in nanoseconds
    Content content = {};
    std::string target = {}; // of a link
    sys::Strings acls = {};  // those of acl_attributes, or none if it has neither
    bool is_recent = false;  // it had just changed, so a further change may not show in its time
    bool has_acls = false;   // they have been read
    bool operator==(const Entry&) const = default;

    [[nodiscard]] bool is_file() const { return S_ISREG(mode); }
    [[nodiscard]] bool is_directory() const { return S_ISDIR(mode); }
    [[nodiscard]] bool is_stored() const { return !is_file() || size == 0 || !content.pack.empty(); }
    [[nodiscard]] bool has_stamp_of(const Entry& other) const {
        return std::tie(mode, size, inode, change_time) ==
               std::tie(other.mode, other.size, other.inode, other.change_time);
    }
};

inline constexpr std::array acl_attributes{"system.posix_acl_access", "system.posix_acl_default"};

struct Directory {
    std::vector<Entry> entries; // sorted by name; the project has one for itself, named "."
    bool is_complete = false;
    bool operator==(const Directory&) const = default;

    // Null if there is none.
    [[nodiscard]] const Entry* find(const std::string& name) const;
};

// A directory that can be rebuilt has an entry in its parent, but is not among these.
using Listing = std::map<std::string, Directory>;

// Null if it is not listed.
const Directory* find_directory(const Listing& listing, const std::string& path);
const Entry* find_entry(const Listing& listing, const std::string& path);

std::string path_in(const std::string& directory, const std::string& name);
std::string directory_of(const std::string& path);
// Whether the path lies in a directory named .git, or in a worktree's repository.
bool is_git_path(const std::string& path);
// What follows the git directory in such a path, without those of worktrees and submodules.
std::string in_git_directory(const std::string& path);
// Whether it lies among such a directory's objects, which refs and commits may need and which never change.
bool is_git_object(const std::string& path);

// Opens the paths of a listing. No link is followed.
class Tree {
public:
    explicit Tree(Scope scope);

    // An O_PATH descriptor. Throws if the path is missing, or if it or a part of it is a link.
    [[nodiscard]] sys::Fd open(const std::string& path) const;
    [[nodiscard]] const Scope& scope() const { return scope_; }

private:
    Scope scope_;
    sys::Fd project_;
};

} // namespace snapshot
