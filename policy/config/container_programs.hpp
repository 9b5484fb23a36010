// The search for Apptainer and Singularity.
#pragma once

#include "host/host.hpp"
#include "sys/path.hpp"

namespace policy {

inline constexpr std::array container_commands = {"apptainer", "singularity"};

// The first of each that SEARCH_PATH has.
inline sys::Strings find_container_programs(const host::Host& host, const std::string& search_path) {
    sys::Strings found;
    for (const char* name : container_commands)
        for (const auto& directory : sys::split(search_path, ':'))
            if (std::string path = sys::tidy(sys::under(directory, name));
                directory.starts_with('/') && host.try_resolve(path).is_program()) {
                found.push_back(std::move(path));
                break;
            }
    return found;
}

// The modules of those names, which the user may load only inside or in a job's script.
inline sys::Strings find_container_modules(const host::Host& host) {
    sys::Strings found;
    for (const auto& directory : sys::split(sys::lookup(host.environment, "MODULEPATH"), ':'))
        for (const char* name : {"apptainer", "Apptainer", "singularity", "Singularity"})
            if (std::string path = sys::tidy(sys::under(directory, name));
                directory.starts_with('/') && host.try_resolve(path).exists())
                found.push_back(std::move(path));
    return found;
}

} // namespace policy
