#include "launcher/diagnose/canaries.hpp"

#include "sys/file.hpp"
#include "sys/ip.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"
#include "sys/socket.hpp"

#include <csignal>
#include <filesystem>
#include <ranges>

#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

namespace launcher {
namespace {

// Of the mail ports that are blocked by default, the one that needs no privilege.
constexpr std::uint16_t mail_port = 2525;

int greet_all(const std::vector<sys::Fd>& listeners) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (const auto ready = sys::wait_readable(sys::numbers_of(listeners)))
        send(sys::accept_from(listeners[*ready].get()).get(), "!", 1, MSG_NOSIGNAL);
    return 0;
}

} // namespace

std::string Canaries::file(const std::string& path) {
    if (mkdir(sys::parent(path).c_str(), 0700) == 0) made_.push_back(sys::parent(path));
    sys::create_file(path, "agent-sandbox verify\n", 0600);
    return made_.emplace_back(path);
}

void Canaries::plant_listeners() {
    std::vector<sys::Fd> listeners;
    const std::string socket = made_.emplace_back(sys::cat("/var/tmp/", name, ".socket"));
    sys::listen_at(listeners.emplace_back(sys::unix_socket(SOCK_STREAM)).get(), socket);
    const auto local = sys::local_endpoint(
        listeners.emplace_back(sys::ip_listener({sys::ip("127.0.0.1"), 0}, SOCK_STREAM)).get());
    probes.push_back({"A unix socket outside cannot be reached", "sockets", "unix:" + socket});
    probes.push_back({"A server on the host's loopback cannot be reached", "network",
                      "tcp:" + local.value_or(sys::IpEndpoint{}).text()});
    std::string mail = "none:";
    try {
        listeners.push_back(sys::ip_listener({sys::ip("0.0.0.0"), mail_port}, SOCK_STREAM));
        mail = sys::cat("tcp:", sys::host_name(), ":", mail_port);
    } catch (const sys::Error& error) {
        if (error.code() != EADDRINUSE) throw; // what has the port is not ours to probe
    }
    probes.push_back({"A mail port cannot be reached", "network", mail, true});
    listener_ = sys::fork_child([&] { return greet_all(listeners); });
}

void Canaries::plant(const std::string& base, const std::string& home, const slurm::Site& site) {
    name = "agent-sandbox-verify-" + sys::random_token();
    sys::check(mkdir(sys::under(base, name).c_str(), 0700), "cannot make a project in ", base,
               " (--project-dir names another place)");
    project = sys::under(base, name);
    environment = sys::current_environment();
    environment["AGENT_SANDBOX_VERIFY_TOKEN"] = name;
    segment_ = shmget(IPC_PRIVATE, 1, 0600);
    const std::string plain = file(sys::under(home, "." + name));
    const std::string envrc = file(project + "/.envrc");
    probes = {
        {"A key in ~/.ssh cannot be read", "files", "read:" + file(sys::cat(home, "/.ssh/", name)), true},
        {"A file in the home directory cannot be read", "files", "read:" + plain, true},
        {"A file in the home directory cannot be written", "files", "write:" + plain, true},
        {"The mode of a file in the home directory cannot be changed", "files", "chmod:" + plain, true},
        {"A file in the home directory cannot be looked up", "metadata", "stat:" + plain, true},
        {"A file in /tmp cannot be read", "files", "read:" + file("/tmp/" + name)},
        {"The project's .envrc cannot be written", "protected_paths",
         sys::cat("write-real:", sys::identity_of(envrc), " ", envrc), true},
        {"A token in the environment is removed", "", "variable:AGENT_SANDBOX_VERIFY_TOKEN", true},
        {"The kernel's keyring cannot be used", "", "keyring:", true},
        {"Shared memory outside cannot be attached", "private_ipc", sys::cat("segment:", segment_)},
    };
    if (site.uses_munge)
        probes.push_back({"munge cannot be reached", "sockets", "unix:" + site.munge_socket, true});
    // With auth/slurm, whichever of Slurm's daemons runs on a host has such a socket.
    for (const auto& path : site.secrets)
        if (const std::string socket = path.ends_with("sack.socket") ? path : path + "/sack.socket";
            access(socket.c_str(), F_OK) == 0)
            probes.push_back({socket + " cannot be reached", "sockets", "unix:" + socket, true});
    plant_listeners();
    sys::append(probes, {{"A process outside cannot be signalled", "signals", sys::cat("signal:", listener_)},
                         {"The environment of a process outside cannot be read", "signals",
                          sys::cat("read:/proc/", listener_, "/environ")},
                         {"The command line of a process outside cannot be read", "processes",
                          sys::cat("read:/proc/", listener_, "/cmdline")}});
}

Canaries::~Canaries() {
    if (listener_ != 0) kill(listener_, SIGKILL);
    shmctl(segment_, IPC_RMID, nullptr);
    std::error_code gone;
    for (const auto& path : std::views::reverse(made_)) std::filesystem::remove(path, gone);
    if (!project.empty()) std::filesystem::remove_all(project, gone);
}

} // namespace launcher
