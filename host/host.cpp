#include "host/host.hpp"

#include "sys/error.hpp"
#include "sys/path.hpp"

#include <utility>

namespace host {

Route Host::resolve(const std::string& path) const {
    constexpr size_t max_links = 40; // as in the kernel
    Route route;
    route.path = route.last_found = "/";
    std::string pending = path;
    for (size_t start = 0; (start = pending.find_first_not_of('/', start)) != std::string::npos;) {
        const std::string_view entry_name =
            std::string_view(pending).substr(start, pending.find('/', start) - start);
        start += entry_name.size();
        if (entry_name == ".") continue;
        if (route.exists() && route.type != FileType::directory) route.type = FileType::missing;
        std::string next = entry_name == ".." ? sys::parent(route.path) : sys::under(route.path, entry_name);
        if (!route.exists()) {
            route.path = std::move(next);
            continue;
        }
        const Entry entry = inspect(next);
        route.steps.push_back(next);
        if (entry.type == FileType::link && route.links.size() < max_links) {
            route.links.push_back({next, entry.target});
            if (entry.target.starts_with('/')) route.path = route.last_found = "/";
            pending.replace(0, std::exchange(start, 0), entry.target);
            continue;
        }
        route.path = std::move(next);
        route.type = entry.type == FileType::link ? FileType::missing : entry.type;
        if (route.exists())
            std::tie(route.last_found, route.owner, route.mode) =
                std::tie(route.path, entry.owner, entry.mode);
    }
    return route;
}

Route Host::try_resolve(const std::string& path) const try {
    return resolve(path);
} catch (const sys::Error&) {
    return {.path = path, .type = FileType::missing};
}

sys::Strings Host::expand_pattern(const std::string& pattern, const std::string& base) const {
    sys::Strings paths{base};
    for (const auto& part : sys::components(pattern)) {
        sys::Strings longer;
        for (const auto& directory : paths) {
            if (part.find_first_of("*?[") == std::string::npos) {
                longer.push_back(sys::under(directory, part));
                continue;
            }
            for (const auto& entry_name : list(directory))
                if (sys::glob_matches(part, entry_name)) longer.push_back(sys::under(directory, entry_name));
        }
        paths = std::move(longer);
    }
    return paths;
}

std::map<std::string, FileType> Host::list_types(const std::string& path) const {
    std::map<std::string, FileType> types;
    for (const auto& entry : list(path)) types[entry] = inspect(sys::under(path, entry)).type;
    return types;
}

} // namespace host
