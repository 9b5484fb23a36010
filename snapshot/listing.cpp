#include "snapshot/listing.hpp"

#include "sys/file.hpp"
#include "sys/path.hpp"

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

bool is_git_object(const std::string& path) {
    const size_t git = ("/" + path).find("/.git/");
    return git != std::string::npos && path.find("/objects/", git) != std::string::npos &&
           path.find("/refs/", git) == std::string::npos;
}

Tree::Tree(Scope scope) : scope_(std::move(scope)), project_(sys::open_exact(scope_.project)) {}

sys::Fd Tree::open(const std::string& path) const {
    return path.starts_with('/') ? sys::open_exact(path) : sys::open_exact(project_.get(), path);
}

} // namespace snapshot
