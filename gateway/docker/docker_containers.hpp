// The making and starting of containers, with their networks, ports and binds.
#pragma once

#include "gateway/docker/docker_images.hpp"
#include "gateway/docker/docker_state.hpp"

namespace gateway::docker {

class Containers {
public:
    Containers(Gateway& gateway, Engine& engine)
        : gateway_(gateway), engine_(engine), state_(state_of(gateway)) {}

    Task<Json> create(Call call, Json request);
    // Or restarts it. SUBJECT is the container, as the engine describes it.
    Task<> start(Call call, Json subject);
    // Its binds are in place for as long as the result lives. Podman also mounts them when a client attaches.
    Task<std::shared_ptr<void>> stage(std::string id);
    Task<Json> make_volume(Json request);
    // Writes our network and ports into the engine's description, which is an entry of a list if it
    // IS_LISTED.
    void describe(Json& container, bool is_listed) const;
    [[nodiscard]] bool has_bind(const Json& subject, bool writable_only) const;

private:
    Task<Limits> limits(const host::Host& host);
    Task<std::string> connect(Member& member, bool stages);
    void add_environment(Json& body) const;
    Task<std::shared_ptr<void>> stage(std::shared_ptr<Member> member);
    Task<> publish(Member& member);
    [[nodiscard]] std::uint16_t listen_on(std::uint16_t port);
    [[nodiscard]] std::string bundle_path() const { return state_.directory + "/authority.pem"; }

    Gateway& gateway_;
    Engine& engine_;
    State& state_;
};

// The variables by which programs in a container or a build find the gateway, where they must use it as a
// proxy.
sys::Environment proxy_variables(const Gateway& gateway);

// docker_networks.cpp. Networks are only names here: all the session's containers reach each other.
Json answer_network_call(Gateway& gateway, const std::string& method, const Call& call, const Json& body,
                         const std::string& container);
// The name of the one with that name or id. Throws if there is none.
std::string network_name(const State& state, const std::string& name);
void give_names(Gateway& gateway, const Member& member, const sys::Strings& names);

} // namespace gateway::docker
