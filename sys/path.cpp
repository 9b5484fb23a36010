#include "sys/path.hpp"

#include "sys/error.hpp"

namespace sys {

Strings components(std::string_view path) {
    Strings names;
    names.reserve(static_cast<size_t>(std::ranges::count(path, '/')) + 1);
    for (size_t size = 0; !path.empty(); path.remove_prefix(std::min(size + 1, path.size()))) {
        size = std::min(path.find('/'), path.size());
        if (size > 0 && path.substr(0, size) != ".") names.emplace_back(path.substr(0, size));
    }
    return names;
}

std::string tidy(std::string_view path) {
    if (!includes(path, "//") && !includes(path, "./") && !path.ends_with('/') && !path.ends_with('.'))
        return std::string(path);
    return cat(path.starts_with('/') ? "/" : "", join(components(path), "/"));
}

std::string under(std::string_view directory, std::string_view path) {
    if (path.starts_with('/')) return std::string(path);
    std::string joined;
    joined.reserve(directory.size() + 1 + path.size());
    joined += directory;
    if (!directory.ends_with('/')) joined += '/';
    joined += path;
    return joined;
}

std::string parent(std::string_view path) {
    const size_t slash = path.rfind('/');
    if (slash == std::string_view::npos) return ".";
    return std::string(path.substr(0, std::max<size_t>(slash, 1)));
}

std::string leaf(std::string_view path) { return std::string(path.substr(path.rfind('/') + 1)); }

bool within(std::string_view path, std::string_view directory) {
    const size_t size = directory.size();
    if (size == 0 || path.size() < size) return false;
    return (path.size() == size || path[size] == '/' || (size == 1 && directory[0] == '/')) &&
           path.starts_with(directory);
}

bool within_any(std::string_view path, const Strings& directories) {
    return std::ranges::any_of(directories, [&](const auto& directory) { return within(path, directory); });
}

std::string name_for(std::string_view path) {
    constexpr size_t longest = 200;
    Strings names = components(path);
    for (auto& name : names)
        name = replace_all(replace_all(replace_all(name, "%", "%25"), "+", "%2B"), "=", "%3D");
    const std::string flat = join(names, "+");
    std::string result = flat.substr(0, longest);
    for (size_t at = longest; at < flat.size(); at += longest) result += "=/=" + flat.substr(at, longest);
    return result;
}

} // namespace sys
