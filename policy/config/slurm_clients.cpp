#include "policy/config/slurm_clients.hpp"

#include "sys/path.hpp"

namespace policy {
namespace {

// Whether the route leads to that TYPE of file, through nothing that the user can change.
bool is_site_owned(const host::Host& host, const host::Route& route, host::FileType type) {
    return route.type == type && std::ranges::none_of(route.steps, [&](const std::string& path) {
               const host::Entry entry = host.inspect(path);
               return host.account.uid != 0 && (entry.owner == host.account.uid || host.can_write(path));
           });
}

sys::Strings directories_in(const host::Host& host, const std::string& list) {
    sys::Strings directories = sys::split(list, ':');
    std::erase_if(directories, [&](const std::string& directory) {
        return !directory.starts_with('/') || sys::within(directory, inside::directory) ||
               sys::within(directory, host.account.home);
    });
    return directories;
}

sys::Strings program_directories(const host::Host& host, const std::string& search_path) {
    return directories_in(host, search_path + ":/usr/local/bin:/usr/bin");
}

// The program that a shell would find, or empty if that is the REAL client. A link is not followed, since a
// wrapper may act by the name that it was started under.
std::string find_wrapper(const host::Host& host, const sys::Strings& directories, const std::string& real) {
    for (const auto& directory : directories) {
        const host::Route route = host.try_resolve(sys::under(directory, sys::leaf(real)));
        if (!is_site_owned(host, route, host::FileType::file) || !route.is_program()) continue;
        return route.path == host.resolve(real).path
                   ? ""
                   : sys::under(host.resolve(directory).path, sys::leaf(real));
    }
    return {};
}

} // namespace

std::string find_slurm_programs(const host::Host& host, const std::string& search_path) {
    for (const auto& directory : program_directories(host, search_path)) {
        const host::Route route = host.try_resolve(sys::under(directory, "sbatch"));
        // A directory of wrappers lacks the other commands.
        if (is_site_owned(host, route, host::FileType::file) && sys::leaf(route.path) == "sbatch" &&
            host.resolve(sys::parent(route.path) + "/scontrol").exists())
            return sys::parent(route.path);
    }
    return {};
}

void find_slurm_clients(Session& session, const host::Host& host, const std::string& search_path,
                        const std::string& library_path) {
    session.slurm_programs = find_slurm_programs(host, search_path);
    session.slurm_wrappers = session.slurm_libraries = {};
    if (session.slurm_programs.empty()) return;
    const sys::Strings directories = program_directories(host, search_path);
    for (const char* command : {"sbatch", "srun", "salloc"})
        if (const std::string wrapper =
                find_wrapper(host, directories, sys::under(session.slurm_programs, command));
            !wrapper.empty())
            session.slurm_wrappers.push_back(wrapper);
    if (session.slurm_programs == "/usr/bin") return; // a distribution's build finds its own libraries
    for (const auto& directory : directories_in(host, library_path))
        if (const host::Route route = host.try_resolve(directory);
            is_site_owned(host, route, host::FileType::directory))
            session.slurm_libraries.push_back(route.path);
}

std::string client_search_path(const Session& session) {
    std::string path;
    for (const auto& wrapper : session.slurm_wrappers) path += sys::parent(wrapper) + ":";
    return path + session.slurm_programs;
}

std::string wrapper_for(const Session& session, std::string_view command) {
    for (const auto& wrapper : session.slurm_wrappers)
        if (sys::leaf(wrapper) == command) return wrapper;
    return {};
}

sys::Environment site_variables(sys::Environment environment) {
    std::erase_if(environment, [](const auto& variable) {
        return !sys::is_one_of(variable.first, "SLURM_CONF SLURM_CONF_SERVER SLURM_SACK_SOCKET");
    });
    return environment;
}

} // namespace policy
