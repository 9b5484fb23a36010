#include "policy/filesystem.hpp"
#include "sys/error.hpp"
#include "sys/path.hpp"

#include <climits>

namespace policy {

std::optional<Route> follow_pointer(const Host& host, const std::string& file, std::string_view prefix) {
    try {
        if (host.inspect(file).type != FileType::file) return std::nullopt;
        const std::string text = host.read(file, PATH_MAX).value_or("");
        if (!text.starts_with(prefix) || text.find('\0') != std::string::npos) return std::nullopt;
        return resolve(host, sys::under(sys::parent(file), sys::trim(text.substr(prefix.size()))));
    } catch (const sys::Error&) {
        return std::nullopt;
    }
}

// The agent can point the project's .git file anywhere. What it cannot do is make another repository point
// back, so that is the test. The common directory follows from the path, not from the writable commondir.
std::optional<Worktree> find_worktree(const Host& host, const std::string& project) {
    const std::string pointer = sys::under(project, ".git");
    const auto own = follow_pointer(host, pointer, "gitdir: ");
    if (!own || own->type != FileType::directory || sys::leaf(sys::parent(own->path)) != "worktrees")
        return std::nullopt;
    const auto back = follow_pointer(host, sys::under(own->path, "gitdir"), "");
    if (!back || back->path != pointer) return std::nullopt;
    // A link on the way back could be the agent's too, unless it lies outside the project.
    for (const auto& link : back->links)
        if (sys::within(link.path, project)) return std::nullopt;
    const std::string repository = sys::parent(sys::parent(own->path));
    if (host.inspect(sys::under(repository, "HEAD")).type != FileType::file) return std::nullopt;
    return Worktree{repository, own->path};
}

} // namespace policy
