#include "sandbox/project_watch.hpp"

#include "policy/protected_paths.hpp"
#include "policy/this_host.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"

#include <filesystem>

namespace sandbox {
namespace {

// Empty if it is missing. No program can set a change time.
std::string stamp_of(const std::string& path) {
    std::string stamp;
    struct stat status{};
    if (lstat(path.c_str(), &status) < 0) return stamp;
    if (S_ISLNK(status.st_mode)) {
        stamp = sys::stamp_of(status);
        if (stat(path.c_str(), &status) < 0) return stamp;
    }
    return stamp + sys::stamp_of(status);
}

// The first thing below DIRECTORY that has changed since TIME; empty if none. Only at exit is a tree scanned.
std::string find_newer(const std::string& directory, const timespec& time, bool links_only) {
    namespace fs = std::filesystem;
    std::error_code error;
    for (fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied,
                                                error);
         !error && entry != end(entry); entry.increment(error)) {
        std::error_code gone;
        if (struct stat status{};
            (!links_only || entry->is_symlink(gone)) && lstat(entry->path().c_str(), &status) == 0 &&
            std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >= std::tie(time.tv_sec, time.tv_nsec))
            return entry->path();
    }
    return {};
}

} // namespace

ProjectWatch::ProjectWatch(const policy::Session& session, const policy::Plan& plan)
    : session_(session), plan_(plan) {
    (void)clock_gettime(CLOCK_REALTIME, &start_);
    for (const auto& path : plan.protected_paths) stamps_[path] = stamp_of(path);
}

sys::Strings ProjectWatch::changes() const {
    std::map<std::string, std::string> stamps = stamps_;
    sys::Strings warnings;
    try {
        const policy::ThisHost host;
        for (const auto& it : policy::protected_paths(session_, host))
            if (host.inspect(it.path).type != policy::FileType::missing) stamps.emplace(it.path, "");
    } catch (const sys::Error& error) {
        warnings.push_back(sys::cat("cannot look for new protected_paths: ", error.what()));
    }
    for (const auto& [path, before] : stamps) {
        const std::string now = stamp_of(path);
        if (now.empty() && errno == EACCES)
            warnings.push_back(sys::cat(path, " is one of protected_paths, and cannot be examined"));
        else if (!now.empty() && (now != before || !find_newer(path, start_, false).empty()))
            warnings.push_back(
                sys::cat(path, before.empty() ? " has appeared" : " has changed",
                         ", and can run code outside the sandbox; read it before you work there"));
    }
    for (const auto& directory : plan_.agent_state)
        if (const std::string link = find_newer(directory, start_, true); !link.empty())
            warnings.push_back(link + " is a new link, which the agent would follow outside the sandbox; "
                                      "remove it, and any like it");
    return warnings;
}

} // namespace sandbox
