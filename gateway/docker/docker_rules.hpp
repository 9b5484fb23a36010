// The rules for what the sandbox may ask of a Docker engine. Each function throws a sys::Error that says what
// is refused.
#pragma once

#include "policy/plan/plan.hpp"
#include "policy/wire/holder.hpp"

#include <nlohmann/json.hpp>

namespace gateway::docker {

using Json = nlohmann::json;

inline constexpr const char* session_label = "agent-sandbox.session";
// On what is the session's but not the agent's.
inline constexpr const char* holder_label = "agent-sandbox.holder";

enum class Action : std::uint8_t {
    pass,
    info,
    events,
    pull,
    build,
    list_images,
    inspect_image,
    tag_image,
    remove_image,
    list,
    create,
    inspect,
    start,
    copy,
    exec,
    start_exec,
    list_volumes,
    create_volume,
    network
};

// A request's line, judged and taken apart.
struct Call {
    Action action = Action::pass;
    std::string version;                      // like /v1.41, or empty
    std::string collection;                   // like containers
    std::string name;                         // of the one that it is about, if any
    std::string verb;                         // like /start
    std::map<std::string, std::string> query; // a build's several tags are joined by spaces

    [[nodiscard]] std::string target() const;
};
Call parse_call(const std::string& method, const std::string& target);

// The registry's HOST[:PORT] and the rest, of an image's name.
std::pair<std::string, std::string> split_image(const std::string& image);

// Throws unless the engine may fetch from there. It goes wherever a registry sends it, past the network's
// rules.
void judge_registry(const policy::Policy& policy, const std::string& registry);

struct Limits {
    const host::Host& host;
    const policy::Layout& layout;
    const std::vector<policy::Restriction>& restrictions;
    std::string session;
    bool rootless = false;
    // crun makes a bind read-only only after it has made the other mounts' places, which may lie in it.
    bool root_runs_crun = false;
};

struct Bind {
    std::string source, target; // the source is canonical
    bool writable = false;
};

struct Container {
    Json body;                 // without its binds of the host, and without a network
    sys::Strings volumes = {}; // the named ones
    std::vector<Bind> binds = {};
    bool wants_network = false;
    sys::Strings networks = {}, aliases = {};
    std::multimap<std::uint16_t, std::uint16_t> ports =
        {}; // from the container's to the sandbox's, which is 0 for any
};

// Each makes the body that the engine gets.
Container judge_container(const Json& request, const Limits& limits);
Json judge_exec(const Json& request, bool may_name_user);
Json judge_exec_start(const Json& request);
Json judge_volume(const Json& request, const std::string& session);

// The names that an endpoint of a network gives its container.
sys::Strings aliases_in(const Json& endpoint);

// docker_binds.cpp. Its source is canonical.
policy::StagedBind judge_bind(const std::string& source, bool writable, const Limits& limits);

} // namespace gateway::docker
