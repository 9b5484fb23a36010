#include "snapshot/listing.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"

#include <cstring>

namespace snapshot {

const Entry* Directory::find(const std::string& name) const {
    const auto found = std::ranges::lower_bound(entries, name, {}, &Entry::name);
    return found != entries.end() && found->name == name ? &*found : nullptr;
}

const Directory* find_directory(const Listing& listing, const std::string& path) {
    const auto found = listing.find(path);
    return found == listing.end() ? nullptr : &found->second;
}

const Entry* find_entry(const Listing& listing, const std::string& path) {
    const Directory* directory = find_directory(listing, directory_of(path));
    return directory == nullptr ? nullptr : directory->find(sys::leaf(path));
}

std::string path_in(const std::string& directory, const std::string& name) {
    return directory.empty() ? name : sys::cat(directory, "/", name);
}

std::string directory_of(const std::string& path) {
    return sys::includes(path, '/') ? path.substr(0, path.rfind('/')) : "";
}

bool is_git_path(const std::string& path) {
    return path.starts_with('/') || sys::includes("/" + path, "/.git/");
}

std::string in_git_directory(const std::string& path) {
    const std::string whole = "/" + path;
    const size_t git = whole.rfind(".git/");
    std::string rest = git == std::string::npos ? sys::leaf(path) : whole.substr(git + strlen(".git/"));
    if (git != std::string::npos && !sys::is_one_of(sys::before(rest, '/'), "modules worktrees")) return rest;
    size_t start = std::string::npos;
    for (const char* part : {"/objects/", "/logs/", "/refs/", "/hooks/", "/info/", "/reftable/"})
        start = std::min(start, whole.find(part, git == std::string::npos ? 0 : git));
    return start == std::string::npos ? sys::leaf(path) : whole.substr(start + 1);
}

bool is_git_object(const std::string& path) {
    const std::string name = is_git_path(path) ? in_git_directory(path) : "";
    return name.starts_with("objects/") && !name.ends_with("alternates");
}

Tree::Tree(Scope scope) : scope_(std::move(scope)), project_(sys::open_exact(scope_.project)) {}

sys::Fd Tree::open(const std::string& path) const {
    return path.starts_with('/') ? sys::open_exact(path) : sys::open_exact(project_.get(), path);
}

} // namespace snapshot
