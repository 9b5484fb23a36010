#include "host/project_servers.hpp"

#include "host/installation.hpp"
#include "sys/environment.hpp"
#include "sys/error.hpp"
#include "sys/file.hpp"
#include "sys/process_tree.hpp"
#include "sys/socket_table.hpp"

#include <unistd.h>

namespace host {
namespace {

// A sandbox that sees the host's root has only its variables to tell it by.
bool is_in_project(const std::string& process, const std::string& project) try {

    // Its root may be a FUSE file system that never answers, so only its table of mounts is read.
    if (sys::includes(sys::read_file(process + "/mountinfo"), sys::cat(" ", project_marker(project), " ")))
        return true;
    const sys::Environment environment = sys::parse_environment(sys::read_file(process + "/environ"));
    return environment.contains(inside::root_variable) &&
           sys::lookup(environment, "SANDBOX_PROJECT_DIR") == project;
} catch (const sys::Error&) {
    return false; // it has gone
}

} // namespace

std::string project_marker(const std::string& project) {
    return sys::cat(inside::directory, "/project.", std::hash<std::string>()(project));
}

// A container has a root of its own, without the marker, but descends from a process that has it.
std::vector<pid_t> project_processes(const std::string& project) {
    std::vector<pid_t> all;
    std::multimap<pid_t, pid_t> children;
    for (const auto& name : sys::list_directory("/proc")) {
        const auto id = static_cast<pid_t>(sys::to_number(name).value_or(0));
        if (struct stat status{};
            id == 0 || stat(("/proc/" + name).c_str(), &status) < 0 || status.st_uid != getuid())
            continue;
        if (is_in_project("/proc/" + name, project))
            all.push_back(id);
        else
            children.emplace(sys::parent_of(id), id);
    }
    for (size_t i = 0; i < all.size(); ++i)
        for (auto node = children.extract(all[i]); node; node = children.extract(all[i]))
            all.push_back(node.mapped());
    return all;
}

// /proc/net/tcp can miss a row, so the kernel is also asked which listener it would choose. With SO_REUSEPORT
// several listeners share the connections, so all those on the port must be our own.
Listener listener_at(const sys::IpEndpoint& destination,
                     const std::function<bool(const std::string&)>& is_own) {
    Listener found = Listener::none;
    sys::Strings own;
    for (const auto& socket : sys::tcp_sockets(destination.port)) {
        if (!socket.listening) continue;
        if (!is_own(socket.inode)) return Listener::foreign;
        own.push_back(socket.inode);
        if (socket.local.address == destination.address || socket.local.address.is_unspecified() ||
            destination.address.is_unspecified())
            found = Listener::own;
    }
    const auto chosen = sys::inode_at(destination);
    return chosen && !sys::contains(own, *chosen) && !is_own(*chosen) ? Listener::foreign : found;
}

Listener listener_for_project(const sys::IpEndpoint& destination, const std::string& project) {
    return listener_at(destination, [&](const std::string& inode) {
        return sys::holder_of(inode, project_processes(project)).has_value();
    });
}

} // namespace host
