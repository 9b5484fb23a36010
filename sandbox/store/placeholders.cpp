#include "sandbox/store/placeholders.hpp"

#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/path.hpp"

#include <ranges>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

namespace sandbox {
namespace {

// Follows no link, because a running sandbox may be writing in these directories.
void create(const policy::Creation& creation, sys::Strings& made) {
    // A placeholder in a shared project must not lock the user's colleagues out.
    const mode_t mode = creation.placeholder ? 0777 : 0700;
    sys::Fd directory = sys::open_file("/", O_PATH);
    std::string path;
    for (const auto& name : sys::components(creation.path)) {
        path += "/" + name;
        const bool is_file = path == creation.path && !creation.directory;
        if (faccessat(directory.get(), name.c_str(), F_OK, 0) < 0) {
            const int result = is_file ? mknodat(directory.get(), name.c_str(), S_IFREG | 0666, 0)
                                       : mkdirat(directory.get(), name.c_str(), mode);
            if (result < 0 && errno != EEXIST) sys::fail_errno("cannot create ", path);
            if (result == 0 && creation.placeholder) made.push_back(path);
        }
        directory = sys::open_exact(directory.get(), name);
    }
}

bool remove_if_empty(const std::string& path) {
    const sys::Fd directory = sys::open_exact(sys::parent(path));
    const std::string name = sys::leaf(path);
    struct stat status{};
    if (fstatat(directory.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) < 0) return errno == ENOENT;
    if (S_ISDIR(status.st_mode)) return unlinkat(directory.get(), name.c_str(), AT_REMOVEDIR) == 0;
    return S_ISREG(status.st_mode) && status.st_size == 0 && unlinkat(directory.get(), name.c_str(), 0) == 0;
}

void remove_all(const sys::Strings& placeholders, sys::Strings& warnings) {
    for (const auto& path : std::views::reverse(placeholders)) {
        const std::string error = sys::error_of([&] {
            if (!remove_if_empty(path)) sys::fail("it is no longer empty");
        });
        if (!error.empty()) warnings.push_back(sys::cat("kept ", path, ": ", error));
    }
}

} // namespace

Placeholders::Placeholders(const policy::Session& session, const policy::Plan& plan)
    : lock_(open(session.home.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    flock(lock_.get(), LOCK_SH | LOCK_NB);

    sys::Strings made;
    sys::Strings failures;
    for (const auto& creation : plan.creations)
        if (const std::string error = sys::error_of([&] { create(creation, made); });
            !error.empty() && creation.required)
            failures.push_back(error);
    if (!failures.empty()) {
        remove_all(made, notices);
        sys::fail("a path must exist to be blocked: ", sys::join(failures, "; "),
                  "; create it, or take it out of the config");
    }
    for (const auto& path : made) {
        notices.push_back(sys::cat("created the empty placeholder ", path, ", so that it can be blocked"));
        const auto is_admins = [&](const policy::Restriction& rule) {
            return rule.admin && sys::within(rule.path, path);
        };
        if (std::ranges::none_of(plan.restrictions, is_admins)) removable_.push_back(path);
    }
}

// Removing a mount point detaches the mount in every other sandbox, which could then write there. So nothing
// is removed while another sandbox holds the lock.
sys::Strings Placeholders::remove() const {
    sys::Strings warnings;
    if (removable_.empty() || flock(lock_.get(), LOCK_EX | LOCK_NB) == 0)
        remove_all(removable_, warnings);
    else
        warnings.push_back(
            sys::cat("kept ", sys::join(removable_, ", "), ": another sandbox of yours may be running"));
    return warnings;
}

} // namespace sandbox
