#include "gateway/docker/docker_holder.hpp"

#include "gateway/docker/docker_state.hpp"
#include "host/installation.hpp"
#include "sys/path.hpp"
#include "sys/socket.hpp"

#include <unistd.h>

namespace gateway::docker {
namespace {

constexpr Duration timeout{30'000};

// It has no files of its own, so that nothing of the agent's is in it, and runs on the host's libraries.
Json description_of(const std::string& image, const std::string& directory, const std::string& socket,
                    bool stages) {
    sys::Strings binds{sys::cat(host::own_program("holder"), ":", policy::holder_program, ":ro"),
                       sys::cat(directory, ":", policy::holder_directory, ":ro")};
    for (const char* libraries : {"/usr", "/lib", "/lib64"})
        if (access(libraries, F_OK) == 0) binds.push_back(sys::cat(libraries, ":", libraries, ":ro"));
    sys::Strings capabilities{"NET_ADMIN", "NET_RAW"};
    sys::Strings options{"no-new-privileges", "label=disable"};
    if (stages) {
        binds.push_back(sys::cat("/proc:", policy::holder_proc, ":ro"));
        sys::append(capabilities, {"SYS_ADMIN", "SYS_CHROOT", "SYS_PTRACE"});
        sys::append(options, {"apparmor=unconfined", "seccomp=unconfined"});
    }
    return {{"Image", image},
            {"Cmd", sys::Strings{policy::holder_program, sys::under(policy::holder_directory, socket)}},
            {"HostConfig",
             {{"NetworkMode", "none"},
              {"AutoRemove", true},
              {"Binds", binds},
              {"CapAdd", capabilities},
              {"SecurityOpt", options}}}};
}

// In 198.19.252.0/22, which is kept for benchmarks and so is nobody's.
sys::IpAddress free_address(const ContainerNetwork& network) {
    for (unsigned number = 2; number < 1023; ++number)
        if (const sys::IpAddress address =
                sys::ip(sys::cat("198.19.", 252 + (number >> 8), ".", number & 255).c_str());
            !network.members.contains(address))
            return address;
    sys::fail("the session has too many containers");
}

} // namespace

Holder::~Holder() {
    inside->holder.close();
    for (const auto& listener : listeners_) shutdown(listener.get(), SHUT_RDWR); // its task then ends
    if (!address) return;
    gateway_.containers.members.erase(*address);
    std::erase_if(gateway_.containers.names, [&](const auto& it) { return it.second == address; });
}

// No name that the agent gives can become this one, since a tag of its own has a registry after the prefix.
Task<std::string> Holder::empty_image(Engine& engine) {
    State& state = state_of(gateway_);
    const std::string name = engine.tag_prefix() + "empty";
    while (state.is_importing) co_await pause(Duration(20));
    if (state.has_empty_image) co_return name;
    state.is_importing = true;
    const std::shared_ptr<bool> done(&state.is_importing, [](bool* flag) { *flag = false; });
    const std::string target = "/images/create?fromSrc=-&repo=" + sys::percent_encoded(name);
    const std::string archive(1024, '\0');
    co_await engine.work(target, archive);
    state.has_empty_image = true;
    co_return name;
}

Task<> Holder::start(Engine& engine, std::string host_name, bool stages) {
    const std::string image = co_await empty_image(engine);
    const State& state = state_of(gateway_);
    const std::string name = sys::random_token();
    sys::Fd socket = sys::unix_socket(SOCK_STREAM | SOCK_NONBLOCK);
    sys::listen_at(socket.get(), sys::under(sys::fd_path(state.directory_lock.get()), name));
    Socket listener(std::move(socket));

    Json description = description_of(image, state.directory, name, stages);
    description["Hostname"] = host_name;
    description["Labels"][holder_label] = gateway_.config.session.id;
    const std::string body = description.dump();
    const Json made = co_await engine.call("POST", "/containers/create", body);
    id = made.at("Id");
    const std::string starting = sys::cat("/containers/", id, "/start");
    co_await engine.call("POST", starting);
    co_await listener.readable(timeout);
    inside->is_container = true;
    inside->holder = sys::accept_from(listener.get());
    unlinkat(state.directory_lock.get(), name.c_str(), 0);
    network_namespace = sys::receive_message(inside->holder.get()).value_or(sys::Message{}).bytes;
}

void Holder::capture() {
    const sys::IpAddress chosen = free_address(gateway_.containers);
    listeners_ = inside->ask_holder({policy::HolderRequest::Kind::capture, chosen.text()});
    address = chosen;
    gateway_.containers.members[chosen] = inside;
    for (const auto& listener : listeners_)
        gateway::start(serve_captured(gateway_, Socket(sys::duplicate(listener.get())), inside));
}

} // namespace gateway::docker
