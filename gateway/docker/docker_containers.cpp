#include "gateway/docker/docker_containers.hpp"

#include "host/paths.hpp"
#include "host/this_host.hpp"
#include "policy/config/credentials.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/namespaces.hpp"
#include "sys/path.hpp"

#include <fcntl.h>

namespace gateway::docker {
namespace {

using Kind = policy::HolderRequest::Kind;

Task<> forget_when_removed(Gateway& gateway, std::string id) {
    Engine engine(gateway.config.session);
    co_await engine.await_removal(id);
    State& state = state_of(gateway);
    const auto address = state.members.at(id)->holder->address;
    std::erase_if(gateway.containers.published, [&](const auto& it) {
        if (it.second.address != address) return false;
        shutdown(state.port_listeners[it.first].get(), SHUT_RDWR);
        state.port_listeners.erase(it.first);
        return true;
    });
    state.members.erase(id);
}

} // namespace

sys::Environment proxy_variables(const Gateway& gateway) {
    sys::Environment variables =
        policy::network_variables(gateway.config.session.policy, {gateway.config.network.mode});
    std::erase_if(variables, [](const auto& it) { return it.second.empty(); });
    return variables;
}

Task<Limits> Containers::limits(const host::Host& host) {
    engine_.connect();
    Json info = Json::object();
    if (!engine_.is_rootless()) info = co_await engine_.call("GET", "/info");

    const policy::GatewayConfig& config = gateway_.config;
    co_return Limits{host,
                     config.layout,
                     config.restrictions,
                     config.session.id,
                     engine_.is_rootless(),
                     info.value("DefaultRuntime", "").ends_with("crun")};
}

Task<Json> Containers::make_volume(Json request) {
    const Json body = judge_volume(request, gateway_.config.session.id);
    const std::string name = body["Name"];
    const std::string target = "/volumes/" + name;
    const std::string text = body.dump();
    Json volume = co_await engine_.call("GET", target);
    if (volume.is_null()) volume = co_await engine_.call("POST", "/volumes/create", text);
    if (!engine_.is_ours(volume) || volume["Name"] != name)
        sys::fail("the volume name ", name, " is in use outside this session");
    co_return volume;
}

// Returns why the container gets no network, if it does not. Throws if its binds cannot be had.
Task<std::string> Containers::connect(Member& member, bool stages) {
    Json& body = member.container.body;
    const std::string host_name = body.value("Hostname", "");
    try {
        member.holder = std::make_shared<Holder>(gateway_);
        co_await member.holder->start(engine_, host_name, stages);
    } catch (const std::exception& error) {
        member.holder.reset();
        if (stages) sys::fail("a bind needs a helper that this engine cannot run: ", error.what());
        co_return sys::cat("this engine cannot run the container that holds it: ", error.what());
    }
    if (!member.container.wants_network) co_return "";
    const std::string failure = sys::error_of([&] { member.holder->capture(); });
    if (!failure.empty()) co_return failure;
    body.erase("Hostname"); // Docker takes the holder's
    body["HostConfig"]["NetworkMode"] = "container:" + member.holder->id;
    add_environment(body);
    give_names(gateway_, member, {host_name});
    co_return "";
}

// The agent's own values come later, and win.
void Containers::add_environment(Json& body) const {
    sys::Environment variables = proxy_variables(gateway_);
    if (const std::string& authority = gateway_.tls.authority; !authority.empty()) {
        std::string bundle;
        for (const char* path : policy::system_bundles)
            if (bundle.empty()) bundle = sys::read_if_able(path);
        sys::create_file(bundle_path(),
                         sys::cat(bundle, "\n", authority.substr(authority.find("-----BEGIN CERTIFICATE"))),
                         0644);
        chmod(bundle_path().c_str(), 0644);
        body["HostConfig"]["Binds"].push_back(sys::cat(bundle_path(), ":", inside::authority, ":ro"));
        for (const char* name : policy::trust_variables) variables[name] = inside::authority;
    }
    body["Env"] = sys::concat(sys::to_entries(variables), body["Env"].get<sys::Strings>());
}

// While the host has the staged mounts, the user cannot replace the files under them. So they are there only
// while the engine makes or starts the container, which then has its own copy. The binds are judged again
// each time.
Task<std::shared_ptr<void>> Containers::stage(std::shared_ptr<Member> member) {
    if (member->stage.empty()) co_return nullptr;
    while (member->is_staged) co_await pause(Duration(20));
    member->is_staged = true;
    std::shared_ptr<void> staged(member.get(), [member](void*) {
        sys::error_of([&] { member->holder->inside->ask_holder({Kind::unstage}); });
        member->is_staged = false;
    });
    const host::ThisFilesystem host;
    const Limits present = co_await limits(host);
    policy::HolderRequest request{.kind = Kind::stage, .directory = member->stage};
    for (const auto& bind : member->container.binds) {
        policy::StagedBind& added =
            request.binds.emplace_back(judge_bind(bind.source, bind.writable, present));
        if (!host.resolve(added.source).exists()) sys::make_exact(added.source);
        added.identity = sys::identity_of(sys::open_exact(added.source).get());
    }
    member->holder->inside->ask_holder(request);
    co_return staged;
}

Task<std::shared_ptr<void>> Containers::stage(std::string id) {
    if (!state_.members.contains(id)) co_return nullptr;
    co_return co_await stage(state_.members.at(id));
}

Task<Json> Containers::create(Call call, Json request) {
    host::ThisFilesystem host;
    host.account = sys::current_account();
    const Limits present = co_await limits(host);
    const auto member = std::make_shared<Member>(Member{nullptr, judge_container(request, present)});
    Container& container = member->container;
    for (auto& network : container.networks) network = network_name(state_, network);
    Images images(gateway_, engine_);
    const std::string image_name = container.body["Image"];
    const Images::Found image = co_await images.get(image_name);
    Images::check_variables(image);
    container.body["Image"] = image.name;
    for (const auto& name : container.volumes) {
        const Json volume = {{"Name", name}};
        co_await make_volume(volume);
    }

    const bool stages = !container.binds.empty();
    std::string warning;
    if (container.wants_network || stages) warning = co_await connect(*member, stages);
    // A janitor must never find the project mounted in our directory. Only a rootless engine's mounts are its
    // own.
    if (stages)
        member->stage = sys::cat(engine_.is_rootless() ? state_.directory + "/" : "/run/agent-sandbox-binds-",
                                 sys::random_token());
    for (const auto& bind : container.binds)
        container.body["HostConfig"]["Binds"].push_back(sys::cat(member->stage, "/", policy::finished_stage,
                                                                 "/", &bind - container.binds.data(), ":",
                                                                 bind.target, bind.writable ? ":rw" : ":ro"));

    const auto staged = co_await stage(member);
    const std::string body = container.body.dump();
    const std::string target = call.target();
    Json made = co_await engine_.call("POST", target, body);
    if (made.is_null()) throw Unknown("No such image: " + image_name);
    if (!warning.empty())
        made["Warnings"].push_back("agent-sandbox: the container has no network: " + sys::printable(warning));
    if (!member->holder) co_return made;
    const std::string id = made.at("Id");
    state_.members[id] = member;
    give_names(gateway_, *member, sys::concat(container.aliases, {id.substr(0, 12)}));
    gateway::start(forget_when_removed(gateway_, id));
    co_return made;
}

// On the host's network, the broker sends the sandbox's connections to the gateway once anything listens
// there.
std::uint16_t Containers::listen_on(std::uint16_t port) {
    using Role = policy::GatewayConfig::Role;
    const Inside& inside = *gateway_.inside;
    const auto make = [&] { return sys::ip_listener({sys::ip("127.0.0.1"), port}, SOCK_STREAM); };
    sys::Fd listener = inside.network_namespace < 0
                           ? make()
                           : sys::socket_in(inside.user_namespace, inside.network_namespace, make);
    const std::uint16_t chosen = sys::local_endpoint(listener.get()).value_or(sys::IpEndpoint{}).port;
    state_.port_listeners[chosen] = sys::duplicate(listener.get());
    gateway::start(serve_listener(gateway_, Socket(std::move(listener)),
                                  inside.network_namespace < 0 ? Role::container_port : Role::captured,
                                  gateway_.inside));
    return chosen;
}

// A port stays with its container until that is removed, or another asks for it while it is not running.
Task<> Containers::publish(Member& member) {
    const std::optional<sys::IpAddress> address = member.holder->address;
    if (!address) co_return;
    if (member.ports.empty()) member.ports = member.container.ports;
    auto& published = gateway_.containers.published;
    for (auto& [inner, outer] : member.ports) {
        const auto owns_it = [&, port = outer](const auto& it) {
            return published.contains(port) && it.second->holder->address == published[port].address;
        };
        if (const auto owner = std::ranges::find_if(state_.members, owns_it);
            owner != state_.members.end() && owner->second.get() != &member) {
            const std::string target = sys::cat("/containers/", owner->first, "/json");
            const Json other = co_await engine_.call("GET", target);
            if (other.is_object() && other.at("State").value("Running", false))
                sys::fail("the port ", outer, " is already allocated");
        }
        if (!published.contains(outer)) outer = listen_on(outer);
        published[outer] = {*address, inner};
    }
}

Task<> Containers::start(Call call, Json subject) {
    std::shared_ptr<void> staged;
    if (const auto found = state_.members.find(call.name); found != state_.members.end()) {
        const std::shared_ptr<Member> member = found->second;
        give_names(gateway_, *member, {sys::after(subject.value("Name", ""), '/')});
        co_await publish(*member);
        staged = co_await stage(member);
    }
    const std::string target = call.target();
    co_await engine_.work(target);
}

void Containers::describe(Json& container, bool is_listed) const {
    const auto found = state_.members.find(container.value("Id", ""));
    if (found == state_.members.end()) return;
    const Member& member = *found->second;
    for (auto& mount : container["Mounts"])
        if (const std::string source = mount.value("Source", "");
            !member.stage.empty() && source.starts_with(member.stage + "/"))
            mount["Source"] = member.container.binds.at(std::stoul(sys::leaf(source))).source;
    if (!member.holder->address) return;
    Json& settings = container["NetworkSettings"] = {{"Networks", Json::object()}, {"Ports", Json::object()}};
    for (const auto& name : member.container.networks)
        settings["Networks"][name] = {
            {"NetworkID", state_.networks.contains(name) ? state_.networks.at(name)["Id"] : ""},
            {"IPAddress", member.holder->address->text()},
            {"Aliases", member.container.aliases}};
    Json listed = Json::array();
    for (const auto& [inner, outer] : member.ports) {
        settings["Ports"][sys::cat(inner, "/tcp")].push_back(
            {{"HostIp", "127.0.0.1"}, {"HostPort", sys::cat(outer)}});
        listed.push_back(
            {{"IP", "127.0.0.1"}, {"PrivatePort", inner}, {"PublicPort", outer}, {"Type", "tcp"}});
    }
    if (is_listed) container["Ports"] = listed;
    container["HostConfig"]["NetworkMode"] =
        member.container.networks.empty() ? "bridge" : member.container.networks[0];
}

bool Containers::has_bind(const Json& subject, bool writable_only) const {
    const Json mounts = subject.value("Mounts", Json());
    return std::ranges::any_of(mounts, [&](const Json& it) {
        return it.value("Type", "") == "bind" && it.value("Source", "") != bundle_path() &&
               (!writable_only || it.value("RW", true));
    });
}

} // namespace gateway::docker
