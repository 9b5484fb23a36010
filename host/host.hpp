// The interface through which loading and planning learn about a machine. They ask nothing else, so tests can
// give them an invented machine.
#pragma once

#include "host/paths.hpp"
#include "sys/account.hpp"
#include "sys/environment.hpp"
#include "sys/ip.hpp"

#include <optional>

namespace host {

enum class FileType : std::uint8_t { missing, directory, file, link, device, other, forbidden };

struct Entry {
    FileType type = FileType::missing; // forbidden if the directory above cannot be searched
    std::string target = {};           // of a link
    uid_t owner = 0;
    mode_t mode = 0755;
};

// A resolved path, with the directories and links that were passed on the way.
struct Route {
    struct Link {
        std::string path, target;
    };
    std::string path; // canonical; if it is missing, where it would be
    FileType type = FileType::directory;
    std::string last_found; // the deepest part of `path` that exists
    sys::Strings steps;     // every directory and link on the way
    std::vector<Link> links;
    uid_t owner = 0; // this and the mode are those of last_found
    mode_t mode = 0;

    [[nodiscard]] bool is_file() const { return type == FileType::file; }
    [[nodiscard]] bool is_directory() const { return type == FileType::directory; }
    [[nodiscard]] bool is_missing() const { return type == FileType::missing; }
    [[nodiscard]] bool is_program() const { return is_file() && (mode & 0111) != 0; }
    [[nodiscard]] bool exists() const { return type != FileType::missing && type != FileType::forbidden; }
};

class Host {
public:
    virtual ~Host() = default;

    // Does not follow a final link.
    [[nodiscard]] virtual Entry inspect(const std::string& path) const = 0;
    // None if it is missing. Throws if it is unreadable, no regular file, or larger than LIMIT.
    [[nodiscard]] virtual std::optional<std::string> read(const std::string& path, size_t limit) const = 0;
    // The same for a canonical path that an agent may be changing: a link that is there by now is an error.
    [[nodiscard]] virtual std::string read_exact(const std::string& path, size_t limit) const = 0;
    // Sorted names. A missing directory is empty.
    [[nodiscard]] virtual sys::Strings list(const std::string& path) const = 0;
    // The same, with what each is.
    [[nodiscard]] virtual std::map<std::string, FileType> list_types(const std::string& path) const;
    [[nodiscard]] virtual bool can_write(const std::string& path) const = 0;
    // Of its network interfaces.
    [[nodiscard]] virtual std::vector<sys::IpAddress> addresses() const = 0;

    [[nodiscard]] Route resolve(const std::string& path) const;
    // For a path that is only granted if it is there. What cannot be looked up counts as missing, since
    // another project's sandbox may have made a link on the way lead to a name that is too long.
    [[nodiscard]] Route try_resolve(const std::string& path) const;
    // The paths below BASE that a shell pattern names. Parts without a wildcard need not exist.
    [[nodiscard]] sys::Strings expand_pattern(const std::string& pattern,
                                              const std::string& base = "/") const;

    sys::Account account;
    std::vector<sys::Group> groups;
    sys::Environment environment;
    std::string name, kernel_release;
    std::string admin_directory;
    std::string munge_socket; // the one that is built into the munge library
};

} // namespace host
