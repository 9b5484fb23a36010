// The engine behind the sandbox's Docker socket. Each request has a connection of its own.
#pragma once

#include "gateway/docker/docker_rules.hpp"
#include "gateway/io/connection.hpp"

namespace gateway::docker {

class Engine {
public:
    explicit Engine(const policy::Session& session) : session_(session) {}

    // Throws unless it is the user's own or the admin's choice.
    Socket connect();
    // Known once connected.
    [[nodiscard]] bool is_rootless() const { return rootless_; }

    // The JSON in its answer; null if it has no such thing. Throws if it fails otherwise.
    Task<Json> call(std::string method, std::string target, std::string body = {});

    // For a container or a volume.
    [[nodiscard]] bool is_ours(const Json& thing) const;
    // Removes all that is.
    Task<> clear();

private:
    Task<bool> remove(std::string path, bool running);

    const policy::Session& session_;
    bool rootless_ = false;
};

} // namespace gateway::docker
