#include "sandbox/supervisor/new_links.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"

#include <filesystem>

namespace sandbox {
namespace {

// The first link below DIRECTORY that has changed since TIME; empty if none.
// Throws if any of it cannot be examined, since a program can still open what lies there.
std::string find_newer(const std::string& directory, const timespec& time) {
    namespace fs = std::filesystem;
    const auto check = [](int code, const std::string& path) {
        if (code != 0 && code != ENOENT && code != ENOTDIR)
            sys::fail(path, " cannot be examined: ", sys::describe_errno(code));
    };
    std::error_code error;
    std::error_code ignored;
    sys::Strings below;
    for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
         entry.increment(error)) {
        const bool is_link = entry->is_symlink(ignored);
        if (!is_link && entry->is_directory(ignored)) below.push_back(entry->path());
        if (!is_link) continue;
        if (struct stat status{}; lstat(entry->path().c_str(), &status) < 0)
            check(errno, entry->path());
        else if (std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >=
                 std::tie(time.tv_sec, time.tv_nsec))
            return entry->path();
    }
    check(error.value(), directory);
    for (const auto& path : below)
        if (std::string found = find_newer(path, time); !found.empty()) return found;
    return {};
}

} // namespace

sys::Strings new_links_in(const sys::Strings& directories, const timespec& since) {
    sys::Strings warnings;
    for (const auto& directory : directories) {
        std::string link;
        if (const std::string error = sys::error_of([&] { link = find_newer(directory, since); });
            !error.empty())
            warnings.push_back("there may be a new link among the agent's files: " + error);
        if (!link.empty())
            warnings.push_back(link + " is a new link, which the agent would follow outside the sandbox; "
                                      "remove it, and any like it");
    }
    return warnings;
}

} // namespace sandbox
