// What is at one protected path: a file, a link, or the files and links in a directory. An agent may be
// changing it, so no link is followed.
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

#include <sys/stat.h>

namespace held {

// The record of accepted files holds these, so append only.
struct File {
    mode_t mode = 0;
    std::string bytes;      // or a link's target
    std::string stamp = {}; // of the file that was read; empty if a further change might not show in it

    // Of the mode, only the type and the owner's right to execute count.
    bool operator==(const File& other) const {
        return ((mode ^ other.mode) & (S_IFMT | S_IXUSR)) == 0 && bytes == other.bytes;
    }
};

// By what follows the protected path: empty, or as in "/commands/run.md".
using Files = std::map<std::string, File>;

std::optional<File> find_file(const Files& files, const std::string& name);
void set_file(Files& files, const std::string& name, const std::optional<File>& file);
// The names at which the two differ.
sys::Strings differing(const Files& one, const Files& other);

inline constexpr size_t max_size = size_t{8} << 20; // of all that is at one protected path

struct Reading {
    Files files;
    std::map<std::string, std::uint64_t> change_times; // in nanoseconds since 1970
    bool has_other_names = false;                      // a file has a second hard link
};

// A file whose stamp is in KNOWN is not read again. Throws if there is too much, or something else, like a
// FIFO.
Reading read_files(const std::string& path, const Files& known = {});

// Whether read_files for the protected path ITEM takes in the PATH below it.
bool is_part_of(const std::string& item, const std::string& path);

// A file on which another is mounted must exist, and keep its inode. So one that counts as missing is empty
// and has the sticky bit, and changes are written in place.
inline constexpr mode_t absent_mode = S_ISVTX | 0644;
bool counts_as_missing(const struct stat& status);

// Each makes the directories on the way, and clears what is in the file's place.
void write_in_place(const std::string& path, const File& file);
void write_anew(const std::string& path, const File& file);
// It stays as a file that counts as missing if IS_MOUNTED.
void remove_file(const std::string& path, bool is_mounted);

// Makes it if it is missing, and opens it up if an agent has closed it.
sys::Fd open_directory(const std::string& path);
// The S_IFMT bits of what is at PATH itself; 0 if there is nothing.
mode_t type_at(const std::string& path);

struct Link {
    std::string target;
    std::string stamp; // differs for a link that has been made again, even with the same target
};
// PATH may be longer than PATH_MAX. Both members are empty if there is no link.
Link link_at(const std::string& path);

// Unlike an inode's number, this is not used again for a later file. Empty if there is none at PATH.
std::string lasting_identity(const std::string& path);
std::string lasting_identity(const sys::Fd& found);

std::uint64_t change_time_of(const struct stat& status);

} // namespace held
