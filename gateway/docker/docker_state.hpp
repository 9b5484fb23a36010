// What the gateway keeps of the session's use of Docker.
#pragma once

#include "gateway/docker/docker_holder.hpp"

namespace gateway::docker {

// One of the agent's containers that has a holder.
struct Member {
    std::shared_ptr<Holder> holder;
    Container container;

    std::string stage = {}; // the directory in which its binds are staged, if they are
    bool is_staged = false;
    std::multimap<std::uint16_t, std::uint16_t> ports = {}; // as they were last published
};

struct State {
    // Null once the session has ended. Whatever is making something in the engine holds a copy.
    std::shared_ptr<bool> open = std::make_shared<bool>();
    std::map<std::string, std::shared_ptr<Member>> members; // by id
    std::map<std::string, Json> networks;                   // by name; they exist only here
    std::map<std::uint16_t, sys::Fd> port_listeners;
    // On the host, and hidden from every sandbox. It is locked, so that janitors remove it only after a
    // crash.
    std::string directory;
    sys::Fd directory_lock;
    bool has_empty_image = false, is_importing = false, builds_are_captured = false;
};

// Makes the state, with its directory, at the first use.
State& state_of(Gateway& gateway);

} // namespace gateway::docker
