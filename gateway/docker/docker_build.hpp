// A build, made ready for the engine: its context has a Dockerfile that we have written, its images are
// there, and its steps have the session's network.
#pragma once

#include "gateway/docker/docker_containers.hpp"
#include "gateway/docker/dockerfile.hpp"
#include "gateway/io/connection.hpp"

namespace gateway::docker {

class Build {
public:
    Build(Gateway& gateway, Engine& engine) : gateway_(gateway), engine_(engine), images_(gateway, engine) {}

    // Reads the context from the client, and rewrites the call.
    Task<> prepare(Call& call, Connection& client, MessageParser& parser);

    // Together, a tar archive: our files, and then the client's.
    std::string front;
    sys::Fd context;

private:
    [[nodiscard]] sys::Fd new_file() const;
    Task<> receive(Connection& client, MessageParser& parser);
    [[nodiscard]] Task<std::string> read_member(std::string name) const;
    Task<Dockerfile::Base> base_for(std::string image, bool pulls);
    Task<> add_dockerfile(std::string name, std::string text, std::string ignored);
    Task<> choose_network(Call& call);
    Task<> check_network(Call call);

    Gateway& gateway_;
    Engine& engine_;
    Images images_;
    Holder holder_{gateway_};
    bool is_podman_ = false;
};

} // namespace gateway::docker
