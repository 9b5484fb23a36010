// Opening, reading and writing files, also by paths that an agent may be changing.
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

#include <sys/stat.h>

namespace sys {

Fd open_file(const std::string& path, int flags, mode_t mode = 0);
// These follow links, so they are not for a path that an agent can change.
std::string read_file(const std::string& path, size_t limit = SIZE_MAX);
// Empty if it cannot be opened.
std::string read_if_able(const std::string& path);
// For the kernel's control files. Returns whether the kernel took it.
bool write_control(const std::string& path, std::string_view text);

struct stat status_of(int fd);
// A file's device and inode numbers. Empty if there is no such file. A link is followed.
std::string identity_of(const std::string& path);
std::string identity_of(int fd);
bool is_same_file(const auto& one, const auto& other) {
    const std::string identity = identity_of(one);
    return !identity.empty() && identity == identity_of(other);
}
// It differs once the file has been changed or replaced.
std::string stamp_of(const struct stat& status);

// An O_PATH descriptor for PATH below ROOT. No link is followed on the way, so a path that was canonical
// when it was planned cannot be redirected afterwards. A final link is an error unless LINK_OK.
Fd open_exact(int root, const std::string& path, bool link_ok = false);
Fd open_exact(const std::string& path);
// Empty where that would throw.
Fd try_open_exact(const std::string& path);

// The content of what open_exact has found, which must be a regular file. Errors name WHAT.
std::string read_regular(const Fd& found, size_t limit, std::string_view what);

// Puts a file at NAME in one step, whatever was there.
void replace_file(int directory, const std::string& name, std::string_view content, mode_t mode = 0600);
// Writes a file that must not exist yet. Returns false if it does.
bool create_file(const std::string& path, std::string_view content, mode_t mode);
void make_directories(const std::string& path, mode_t mode);

// Sorted, without "." and "..". A missing directory is empty.
Strings list_directory(const std::string& path);
// The same, with the S_IFMT bits of each. Those are 0 on a file system that does not tell.
std::map<std::string, mode_t> list_modes(const std::string& path);
std::optional<std::string> read_link(const std::string& path);
std::string current_directory();
// $PWD, with its links, if that leads to the working directory. Throws if an interactive shell's $PWD has
// been redirected, as by swapping a link.
std::string shell_directory();

} // namespace sys
