// The API of networks, answered without the engine.
#include "gateway/docker/docker_containers.hpp"
#include "sys/clock.hpp"

namespace gateway::docker {
namespace {

constexpr size_t max_networks = 100, max_names = 10'000;

Json network_with(const std::string& name, const Json& labels) {
    return {{"Name", name},
            {"Id", sys::random_token() + sys::random_token() + sys::random_token() + sys::random_token()},
            {"Created", sys::utc_time()},
            {"Scope", "local"},
            {"Driver", "bridge"},
            {"IPAM", {{"Driver", "default"}}},
            {"Containers", Json::object()},
            {"Options", Json::object()},
            {"Labels", labels.is_object() ? labels : Json::object()}};
}

// Clients send either a list or a set.
bool matches(const Json& network, const std::string& key, const Json& filter) {
    size_t count = 0;
    for (const auto& item : filter.items()) {
        const std::string value = filter.is_array() ? item.value().get<std::string>() : item.key();
        if (key == "label") {
            const auto label = network["Labels"].find(sys::before(value, '='));
            count += label != network["Labels"].end() &&
                             (!sys::includes(value, '=') || *label == sys::after(value, '='))
                         ? 1
                         : 0;
        } else {
            std::string part = value;
            std::erase_if(part, [](char c) { return c == '^' || c == '$'; });
            count += sys::includes(network.value(key == "id" ? "Id" : "Name", ""), part) ? 1 : 0;
        }
    }
    return key == "label" ? count == filter.size() : count > 0;
}

Json list(const State& state, const std::string& text) {
    const Json filters = Json::parse(text.empty() ? "{}" : text);
    Json shown = Json::array();
    for (const auto& [name, network] : state.networks) {
        bool is_shown = true;
        for (const auto& filter : filters.items())
            is_shown = is_shown && matches(network, filter.key(), filter.value());
        if (is_shown) shown.push_back(network);
    }
    return shown;
}

Json create(State& state, const Json& body) {
    const std::string name = body.value("Name", "");
    if (parse_call("GET", "/networks/" + name).name != name || sys::is_one_of(name, "host none default"))
        sys::fail("\"", name, "\" is no name of a network");
    if (body.value("Internal", false) ||
        !sys::is_one_of(body.value("Driver", "").empty() ? "bridge" : body.value("Driver", ""),
                        "bridge default"))
        sys::fail("only a plain bridge is allowed: all the session's containers reach each other, and what "
                  "its rules allow");
    if (state.networks.contains(name) || state.networks.size() >= max_networks)
        sys::fail("the network ", name, " exists already, or there are too many");
    state.networks[name] = network_with(name, body.value("Labels", Json()));
    return {{"Id", state.networks[name]["Id"]}, {"Warning", ""}};
}

} // namespace

std::string network_name(const State& state, const std::string& name) {
    if (name == "bridge" || state.networks.contains(name)) return name;
    for (const auto& [known, network] : state.networks)
        if (name.size() >= 12 && network.value("Id", "").starts_with(name)) return known;
    sys::fail("NetworkMode ", name, " is not allowed: the session has no such network");
}

void give_names(Gateway& gateway, const Member& member, const sys::Strings& names) {
    auto& known = gateway.containers.names;
    const std::optional<sys::IpAddress> address = member.holder->address;
    for (const auto& name : names) {
        if (!address || name.empty() || known.size() >= max_names) continue;
        // The latest comes first, as when compose has replaced a container.
        std::erase_if(known, [&](const auto& it) {
            return it.first == policy::plain_name(name) && it.second == address;
        });
        known.emplace_hint(known.lower_bound(policy::plain_name(name)), policy::plain_name(name), *address);
    }
}

Json answer_network_call(Gateway& gateway, const std::string& method, const Call& call, const Json& body,
                         const std::string& container) {
    State& state = state_of(gateway);
    state.networks.try_emplace("bridge", network_with("bridge", {}));
    if (call.name.empty())
        return method == "POST" ? create(state, body)
                                : list(state, call.query.contains("filters") ? call.query.at("filters") : "");
    std::string name;
    if (!sys::error_of([&] { name = network_name(state, call.name); }).empty())
        throw Unknown(sys::cat("network ", call.name, " not found"));
    if (method == "GET") return state.networks.at(name);
    if (method == "DELETE") {
        state.networks.erase(name);
        return nullptr;
    }
    if (!state.members.contains(container) || !state.members[container]->holder->address)
        sys::fail("the container was made without a network");
    Member& member = *state.members[container];
    std::erase(member.container.networks, name);
    if (call.verb == "/disconnect") return nullptr;
    member.container.networks.push_back(name);
    give_names(gateway, member, aliases_in(body.value("EndpointConfig", Json())));
    return nullptr;
}

} // namespace gateway::docker
