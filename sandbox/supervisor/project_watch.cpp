#include "sandbox/supervisor/project_watch.hpp"

#include "host/this_host.hpp"
#include "policy/plan/mounts/protected_paths.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"

#include <filesystem>

namespace sandbox {
namespace {

// Empty if it is missing. It holds the change time, which no program can set.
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
// Throws if any of it cannot be examined, since a program can still open what lies there.
std::string find_newer(const std::string& directory, const timespec& time, bool links_only) {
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
        if (links_only && !is_link) continue;
        if (struct stat status{}; lstat(entry->path().c_str(), &status) < 0)
            check(errno, entry->path());
        else if (std::tie(status.st_ctim.tv_sec, status.st_ctim.tv_nsec) >=
                 std::tie(time.tv_sec, time.tv_nsec))
            return entry->path();
    }
    check(error.value(), directory);
    for (const auto& path : below)
        if (std::string found = find_newer(path, time, links_only); !found.empty()) return found;
    return {};
}

void attempt(sys::Strings& warnings, const char* context, const auto& look) {
    if (const std::string error = sys::error_of(look); !error.empty())
        warnings.push_back(sys::cat(context, ": ", error));
}

} // namespace

ProjectWatch::ProjectWatch(const policy::Session& session, const policy::Plan& plan)
    : session_(session), plan_(plan) {
    (void)clock_gettime(CLOCK_REALTIME, &start_);
    for (const auto& [path, is_there] : plan.protected_paths) stamps_[path] = is_there ? stamp_of(path) : "";
}

sys::Strings ProjectWatch::warnings() const {
    std::map<std::string, std::string> stamps = stamps_;
    sys::Strings warnings;
    const host::ThisHost host;
    attempt(warnings, "cannot look for new protected_paths", [&] {
        for (const auto& it : policy::protected_paths(session_, host)) stamps.emplace(it.path, "");
    });
    for (const auto& stamp : stamps)
        attempt(warnings, "one of protected_paths may have changed", [&] {
            const auto& [path, before] = stamp;
            if (host.inspect(path).type == host::FileType::missing) return;
            const std::string now = stamp_of(path);
            if (now.empty()) sys::fail_errno(path, " cannot be examined");
            if (now != before || !find_newer(path, start_, false).empty())
                warnings.push_back(
                    sys::cat(path, before.empty() ? " has appeared" : " has changed",
                             ", and can run code outside the sandbox; read it before you work there"));
        });

    for (const auto& directory : plan_.agent_state)
        attempt(warnings, "there may be a new link among the agent's files", [&] {
            if (const std::string link = find_newer(directory, start_, true); !link.empty())
                warnings.push_back(link + " is a new link, which the agent would follow outside the sandbox; "
                                          "remove it, and any like it");
        });
    return warnings;
}

} // namespace sandbox
