// Work in a directory that is already open, and that an agent may be changing. Nothing here follows a link.
#pragma once

#include "sys/file.hpp"

namespace sys {

// Makes it if it is missing. Throws if another user could be in it.
Fd open_private_directory(const std::string& path);

// None if it is missing.
std::optional<struct stat> status_in(int directory, const std::string& name);
// Sorted, without "." and "..".
Strings names_in(int directory);
// None if it is missing. Throws if it is no regular file, or larger than LIMIT.
std::optional<std::string> read_in(int directory, const std::string& name, size_t limit);

// Opens the directory at PATH below ROOT, and makes whatever is missing with mode 0700.
Fd make_exact(int root, const std::string& path);
Fd make_exact(const std::string& path);

// Renames NAME, so that something else can take its place and nothing is lost. Returns the new name.
std::string move_aside(int directory, const std::string& name);
// Removes NAME and all below it, whatever its depth and modes. Returns whether it has gone.
bool remove_tree(int directory, const std::string& name);

// The lock NAME.lock, which is a directory. That works across NFS clients, and Claude Code locks its files in
// the same way. One that is held for more than ten seconds counts as abandoned.
class FileLock {
public:
    FileLock(int directory, const std::string& name);
    FileLock(const FileLock&) = delete;
    FileLock& operator=(const FileLock&) = delete;
    ~FileLock();

private:
    int directory_;
    std::string name_;
};

} // namespace sys
