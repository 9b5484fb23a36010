// The images that a session sees: those that it has built, and those from a registry that it may pull from.
#pragma once

#include "gateway/docker/docker_engine.hpp"
#include "gateway/gateway.hpp"

namespace gateway::docker {

class Images {
public:
    Images(Gateway& gateway, Engine& engine) : gateway_(gateway), engine_(engine) {}

    struct Found {
        std::string name; // by which the engine knows it
        Json image;       // as the session may see it; null if it is not there
    };
    Task<Found> find(std::string name);
    // The same, but it throws Unknown.
    Task<Found> get(std::string name);
    // Throws if the engine would fill in the image's variables from its own, as Podman does for a bare name.
    static void check_variables(const Found& found);
    Task<Json> list(Call call);
    Task<> tag(Call call);
    Task<Json> remove(std::string name);
    // The engine fetches it, so the registry is judged as if the sandbox did. Writes the name out in full.
    Task<> judge_pull(Call& call);
    Task<> pull(std::string name);

    // Where the engine keeps a name that the session gives.
    [[nodiscard]] std::string own_tag(const std::string& name) const;
    // TEXT from the engine, with those names as the session gave them.
    [[nodiscard]] std::string with_plain_tags(const std::string& text) const;

private:
    [[nodiscard]] bool may_pull(const std::string& name) const;
    // Removes the names that the session may not see. Returns whether it may see the image.
    bool filter(Json& image) const;
    Task<> refuse_to_replace(std::string name);

    Gateway& gateway_;
    Engine& engine_;
};

} // namespace gateway::docker
