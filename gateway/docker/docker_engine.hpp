// The engine behind the sandbox's Docker socket. Each request has a connection of its own.
#pragma once

#include "gateway/docker/docker_rules.hpp"
#include "gateway/io/connection.hpp"

namespace gateway::docker {

// The engine has no such thing, as far as the session can tell.
struct Unknown : sys::Error {
    using sys::Error::Error;
};

class Engine {
public:
    explicit Engine(const policy::Session& session) : session_(session) {}

    // Throws unless it is the user's own or the admin's choice.
    Socket connect();
    // Known once connected.
    [[nodiscard]] bool is_rootless() const { return rootless_; }

    // The JSON in its answer; null if it has no such thing. Throws if it fails otherwise.
    Task<Json> call(std::string method, std::string target, std::string body = {});
    // For a POST whose answer is at most a stream of lines, such as a pull. Throws Unknown, or the error in a
    // line.
    Task<> work(std::string target, std::string body = {});
    // Returns when the container has been removed.
    Task<> await_removal(std::string id);

    // For a container, a volume or an image.
    [[nodiscard]] bool is_ours(const Json& thing, const char* label = session_label) const;
    // The images that the session builds or tags are kept under this, so that none replaces one of the
    // user's.
    [[nodiscard]] std::string tag_prefix() const {
        return sys::cat("localhost/agent-sandbox-", session_.id, "/");
    }
    // Ends the container at once. Podman would give one that is removed ten seconds.
    Task<> kill(std::string id);
    // Removes all that is the session's.
    Task<> clear();

private:
    Task<std::string> exchange(std::string method, std::string target, std::string body, Duration limit);
    Task<> clear_containers(const char* label);
    Task<bool> clear_images();
    Task<> clear_volumes();
    [[nodiscard]] std::string filter_for(const char* label) const;
    Task<bool> remove(std::string path);

    const policy::Session& session_;
    bool rootless_ = false;
};

} // namespace gateway::docker
