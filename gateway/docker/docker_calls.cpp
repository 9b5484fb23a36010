// The endpoints of the Docker API that the sandbox may use.
#include "gateway/docker/docker_rules.hpp"
#include "sys/error.hpp"

namespace gateway::docker {
namespace {

struct Endpoint {
    std::string_view method, path; // * stands for a name
    std::string_view parameters = {};
    Action action = Action::pass;
};

// Pushing, loading and BuildKit's sessions are absent: the engine would fetch and send for the agent, or
// replace an image that the user runs outside.
constexpr auto endpoints = std::to_array<Endpoint>({
    {"GET", "_ping"},
    {"HEAD", "_ping"},
    {"GET", "version"},
    {"GET", "info", "", Action::info},
    {"GET", "events", "since until filters", Action::events},
    {"GET", "images/json", "all digests filters shared-size manifests identity", Action::list_images},
    {"GET", "images/*/json", "manifests platform", Action::inspect_image},
    {"GET", "images/*/history", "platform", Action::inspect_image},
    {"POST", "images/*/tag", "repo tag force", Action::tag_image},
    {"DELETE", "images/*", "force noprune", Action::remove_image},
    {"POST", "build",
     "t dockerfile q nocache pull rm forcerm buildargs labels target networkmode version memory memswap "
     "shmsize",
     Action::build},
    {"GET", "networks", "filters", Action::network},
    {"POST", "networks/create", "", Action::network},
    {"GET", "networks/*", "verbose scope", Action::network},
    {"DELETE", "networks/*", "", Action::network},
    {"POST", "networks/*/connect", "", Action::network},
    {"POST", "networks/*/disconnect", "", Action::network},
    {"POST", "images/create", "fromImage tag platform", Action::pull},
    {"GET", "containers/json", "all filters limit size", Action::list},
    {"POST", "containers/create", "name platform", Action::create},
    {"GET", "containers/*/json", "size", Action::inspect},
    {"GET", "containers/*/logs", "follow stdout stderr since until timestamps tail"},
    {"GET", "containers/*/stats", "stream one-shot"},
    {"POST", "containers/*/start", "detachKeys", Action::start},
    {"POST", "containers/*/stop", "t signal"},
    {"POST", "containers/*/restart", "t signal", Action::start},
    {"POST", "containers/*/rename", "name"},
    {"POST", "containers/*/pause"},
    {"POST", "containers/*/unpause"},
    {"POST", "containers/*/kill", "signal"},
    {"POST", "containers/*/wait", "condition"},
    {"POST", "containers/*/resize", "h w"},
    {"POST", "containers/*/attach", "detachKeys logs stream stdin stdout stderr"},
    {"POST", "containers/*/exec", "", Action::exec},
    {"DELETE", "containers/*", "v force"},
    {"HEAD", "containers/*/archive", "path", Action::copy},
    {"GET", "containers/*/archive", "path", Action::copy},
    {"PUT", "containers/*/archive", "path noOverwriteDirNonDir copyUIDGID", Action::copy},
    {"POST", "exec/*/start", "", Action::start_exec},
    {"POST", "exec/*/resize", "h w"},
    {"GET", "exec/*/json"},
    {"GET", "volumes", "filters", Action::list_volumes},
    {"POST", "volumes/create", "", Action::create_volume},
    {"GET", "volumes/*"},
    {"DELETE", "volumes/*", "force"},
});

// It starts with a letter or digit, and may have MARKS after that.
bool is_word(std::string_view text, std::string_view marks) {
    return !text.empty() && text[0] != '_' && sys::is_name_character(text[0]) && sys::is_made_of(text, marks);
}

bool matches(const Endpoint& endpoint, std::string_view path, Call& call) {
    const size_t star = endpoint.path.find('*');
    const std::string_view before = endpoint.path.substr(0, star);
    if (star == std::string_view::npos) {
        call.collection = before;
        return path == before;
    }
    const std::string_view after = endpoint.path.substr(star + 1);
    if (!path.starts_with(before) || !path.ends_with(after) || path.size() < endpoint.path.size())
        return false;
    const std::string name(path.substr(before.size(), path.size() - before.size() - after.size()));
    if (before == "images/") split_image(name);
    if (before != "images/" && !is_word(name, ".-")) return false;
    call = {{}, call.version, std::string(before.substr(0, before.size() - 1)), name, std::string(after), {}};
    return true;
}

void read_query(Call& call, std::string_view query, const sys::Strings& allowed) {
    for (const auto& item : sys::split(query, '&')) {
        const size_t equals = std::min(item.find('='), item.size());
        const std::string key = item.substr(0, equals);
        const std::string value =
            sys::percent_decoded(sys::replace_all(item.substr(std::min(equals + 1, item.size())), "+", " "));
        if (key == "t" && call.action == Action::build)
            call.query[key] += " " + value;
        else if (sys::contains(allowed, key))
            call.query[key] = value;
        else if (!value.empty() && !sys::is_one_of(value, "0 null [] {}"))
            sys::fail("the parameter ", key, " is not allowed");
    }
}

} // namespace

std::string Call::target() const {
    std::string text = sys::cat(version, "/", collection, name.empty() ? "" : "/", name, verb);
    char separator = '?';
    for (const auto& [key, value] : query)
        for (const auto& each :
             key == "t" && action == Action::build ? sys::words(value) : sys::Strings{value})
            text += sys::cat(std::exchange(separator, '&'), key, "=", sys::percent_encoded(each));
    return text;
}

Call parse_call(const std::string& method, const std::string& target) {
    const size_t mark = std::min(target.find('?'), target.size());
    std::string path = sys::percent_decoded(target.substr(0, mark));
    Call call;
    if (path.starts_with("/v1.")) call.version = path.substr(0, path.find_first_not_of("0123456789", 4));
    path.erase(0, call.version.size());
    for (const auto& endpoint : endpoints) {
        if (endpoint.method != method || !path.starts_with('/') ||
            !matches(endpoint, std::string_view(path).substr(1), call))
            continue;
        call.action = endpoint.action;
        read_query(call, std::string_view(target).substr(std::min(mark + 1, target.size())),
                   sys::words(endpoint.parameters));
        return call;
    }
    sys::fail(method, " ", path, " is not allowed",
              sys::is_one_of(path, "/session /grpc")
                  ? ": BuildKit cannot be filtered, so keep DOCKER_BUILDKIT=0"
                  : "");
}

void judge_registry(const policy::Policy& policy, const std::string& registry) {
    sys::Strings known = sys::words(
        "docker.io ghcr.io quay.io nvcr.io gcr.io registry.k8s.io public.ecr.aws mcr.microsoft.com");
    sys::append(known, policy.texts("network_blocklist_except"));
    if (!sys::contains(known, registry))
        sys::fail(registry,
                  " is not a well-known registry; to pull from it, name it in network_blocklist_except");
}

// Podman would take a name like oci:/home for a file of the host's.
std::pair<std::string, std::string> split_image(const std::string& image) {
    sys::Strings parts = sys::split(image, '/');
    std::string registry = "docker.io";
    if (parts.size() > 1 && (parts[0].find_first_of(".:") != std::string::npos || parts[0] == "localhost")) {
        registry = parts[0];
        parts.erase(parts.begin());
    }
    const auto server = sys::host_and_port(registry);
    bool valid = !parts.empty() && is_word(server.host, ".-") && !sys::contains(server.host, '_') &&
                 !registry.ends_with(':');
    for (const auto& part : parts) valid = valid && is_word(part, &part == &parts.back() ? ".-:@" : ".-");
    if (!valid) sys::fail("\"", image, "\" is no name of an image");
    return {registry, sys::join(parts, "/")};
}

} // namespace gateway::docker
