// Each body is built anew from the fields that are allowed. Clients send the others too, so those may be
// there if they are empty.
#include "gateway/docker/docker_rules.hpp"
#include "sys/error.hpp"

namespace gateway::docker {
namespace {

bool is_empty(const Json& value) {
    if (value.is_structured()) return std::ranges::all_of(value, is_empty);
    return value.is_null() || value == false || value == 0 ||
           (value.is_string() && value.get_ref<const std::string&>().empty());
}

Json allowed_part(const Json& object, std::string_view allowed) {
    if (!object.is_object() && !object.is_null())
        sys::fail("a JSON object is expected, not ", object.type_name());
    const sys::Strings keys = sys::words(allowed);
    Json part = Json::object();
    for (const auto& member : object.items()) {
        if (sys::contains(keys, member.key()))
            part[member.key()] = member.value();
        else if (!is_empty(member.value()))
            sys::fail(member.key(), " is not allowed");
    }
    return part;
}

Json take(Json& object, const char* key) {
    Json value = object.value(key, Json());
    object.erase(key);
    return value;
}

std::string text_of(const Json& value) { return value.is_null() ? "" : value.get<std::string>(); }

// Podman joins these with punctuation, and splits them again.
std::string plain_path(const std::string& path) {
    if (!path.starts_with('/') || path.find_first_of(":,\"") != std::string::npos ||
        sys::printable(path) != path)
        sys::fail("\"", path, "\" must be an absolute path without colons, commas or quotes");
    return path;
}

// Podman fills in a bare name from its own environment.
void drop_bare_variables(Json& body) {
    sys::Strings entries;
    for (const auto& entry : take(body, "Env"))
        if (sys::includes(text_of(entry), '=')) entries.push_back(text_of(entry));
    body["Env"] = entries;
}

void label(Json& body, const std::string& session) {
    // Podman joins each into KEY=VALUE, and splits that again.
    for (const auto& member : body["Labels"].items())
        if (sys::includes(member.key(), '=')) sys::fail("the label ", member.key(), " is not allowed");
    body["Labels"][session_label] = session;
}

class Mounts {
public:
    explicit Mounts(const Limits& limits) : limits_(limits) {}

    void add_bind(const std::string& text) {
        const sys::Strings parts = sys::split(text, ':');
        const sys::Strings options = parts.size() == 3 ? sys::split(parts[2], ',') : sys::Strings{};
        if (parts.size() < 2 || parts.size() > 3 || !std::ranges::all_of(options, [](const std::string& it) {
                return sys::is_one_of(it, "ro rw z Z cached delegated consistent");
            }))
            sys::fail("\"", text, "\" must be SOURCE:TARGET, with no option but ro, rw, z or Z");
        wants_label |= sys::contains(options, "z") || sys::contains(options, "Z");
        add(parts[0], parts[1], !sys::contains(options, "ro"));
    }

    void add_mount(const Json& request) {
        Json mount = allowed_part(request, "Type Source Target ReadOnly Consistency BindOptions");
        allowed_part(mount["BindOptions"], "CreateMountpoint");
        const std::string type = text_of(mount["Type"]);
        const std::string source = text_of(mount["Source"]);
        if (type == "tmpfs")
            add_tmpfs(text_of(mount["Target"]), mount["ReadOnly"] == true ? "ro" : "");
        else if (type == (source.starts_with('/') ? "bind" : "volume"))
            add(source, text_of(mount["Target"]), mount["ReadOnly"] != true);
        else
            sys::fail("a mount of the type \"", type, "\" from \"", source, "\" is not allowed");
    }

    void add_tmpfs(const std::string& target, const std::string& options) {
        for (const auto& option : sys::split(options, ','))
            if (!sys::contains(sys::words("ro rw exec noexec nosuid nodev size mode"),
                               sys::before(option, '=')) ||
                sys::includes(option, ':'))
                sys::fail("the tmpfs option ", option, " is not allowed");
        tmpfs[plain_path(target)] = options;
    }

    sys::Strings binds, volumes;
    std::vector<Bind> host_binds;
    Json tmpfs = Json::object();
    bool wants_label = false;

private:
    void add(std::string source, const std::string& target, bool writable) {
        if (source.starts_with('/')) {
            host_binds.push_back(
                {plain_path(judge_bind(source, writable, limits_).source), plain_path(target), writable});
            return;
        }
        source = volumes.emplace_back(judge_volume({{"Name", source}}, limits_.session)["Name"]);
        binds.push_back(sys::cat(source, ":", plain_path(target), writable ? ":rw" : ":ro"));
    }

    const Limits& limits_;
};

void add_ports(const Json& bindings, Container& container) {
    for (const auto& binding : bindings.items()) {
        const auto port = sys::to_port(sys::before(binding.key(), '/'));
        if (!port || (sys::includes(binding.key(), '/') && !binding.key().ends_with("/tcp")))
            sys::fail("the port ", binding.key(), " is not allowed: only TCP can be published");
        for (const auto& place : binding.value()) {
            const std::string outer = text_of(place.value("HostPort", Json()));
            if (!outer.empty() && outer != "0" && !sys::to_port(outer))
                sys::fail("\"", outer, "\" is no port; name one, or none");
            container.ports.emplace(*port, sys::to_port(outer).value_or(0));
        }
    }
}

Json judge_host_config(const Json& request, Mounts& mounts, Container& container) {
    Json config = allowed_part(
        request,
        "Binds Mounts Tmpfs NetworkMode RestartPolicy MemorySwappiness AutoRemove CapDrop ConsoleSize "
        "CpuPeriod CpuQuota CpuShares Init Memory MemoryReservation MemorySwap NanoCpus PidsLimit "
        "ReadonlyRootfs ShmSize PortBindings");
    add_ports(take(config, "PortBindings"), container);
    for (const auto& bind : take(config, "Binds")) mounts.add_bind(text_of(bind));
    for (const auto& mount : take(config, "Mounts")) mounts.add_mount(mount);
    const Json tmpfs = take(config, "Tmpfs");
    for (const auto& member : tmpfs.items()) mounts.add_tmpfs(member.key(), text_of(member.value()));
    if (const std::string policy = text_of(take(config, "RestartPolicy")["Name"]);
        !policy.empty() && policy != "no")
        sys::fail("RestartPolicy is not allowed: containers end with the session");
    const std::string network = text_of(config["NetworkMode"]);
    container.wants_network = network != "none";
    if (container.wants_network)
        container.networks.push_back(network.empty() || network == "default" ? "bridge" : network);
    config.update({{"NetworkMode", "none"},
                   {"Binds", mounts.binds},
                   {"Tmpfs", mounts.tmpfs},
                   {"SecurityOpt", sys::Strings{"no-new-privileges"}}});
    // The engine would relabel the host's files. Instead SELinux leaves this container alone.
    if (mounts.wants_label && !mounts.host_binds.empty()) config["SecurityOpt"].push_back("label=disable");
    return config;
}

// With an engine that is not rootless, any other user in the container is that user of the host. With one
// that is, it could write files that the user, and so the guard, cannot move.
void hold_to_own_user(Container& container, const Limits& limits) {
    Json& body = container.body;
    if (!limits.rootless && !container.binds.empty()) {
        const std::string self = sys::cat(limits.host.account.uid, ":", limits.host.account.gid);
        if (text_of(body["User"]) != self)
            sys::fail("this engine is not rootless, so a container with a bind needs --user ", self);
        body["HostConfig"]["CapDrop"] = sys::Strings{"ALL"};
    } else if (std::ranges::any_of(container.binds, &Bind::writable)) {
        if (const std::string user = text_of(body["User"]);
            !user.empty() && !sys::is_one_of(user, "0 0:0 root root:root"))
            sys::fail("a container with a writable bind runs as its root, which is you with a rootless "
                      "engine; leave out --user");
        body["User"] = "0:0";
        for (const char* capability : {"CHOWN", "SETUID"})
            body["HostConfig"]["CapDrop"].push_back(capability);
    }
}

} // namespace

Container judge_container(const Json& request, const Limits& limits) {
    Container container{allowed_part(
        request, "Image Cmd Entrypoint Env User WorkingDir Hostname Labels Tty OpenStdin StdinOnce "
                 "AttachStdin AttachStdout AttachStderr StopSignal StopTimeout NetworkDisabled "
                 "Volumes HostConfig ExposedPorts Healthcheck NetworkingConfig")};
    Json& body = container.body;
    split_image(text_of(body["Image"]));
    drop_bare_variables(body);
    label(body, limits.session);
    for (const auto& member : body["Volumes"].items()) plain_path(member.key());
    Mounts mounts(limits);
    body["HostConfig"] = judge_host_config(body["HostConfig"], mounts, container);
    body.erase("ExposedPorts");
    if (take(body, "NetworkDisabled") == true) container.wants_network = false;
    const Json endpoints = allowed_part(take(body, "NetworkingConfig"), "EndpointsConfig")["EndpointsConfig"];
    for (const auto& endpoint : endpoints.items()) {
        if (!sys::is_one_of(endpoint.key(), "default none") &&
            !sys::contains(container.networks, endpoint.key()))
            container.networks.push_back(endpoint.key());
        sys::append(container.aliases, aliases_in(endpoint.value()));
    }
    container.binds = mounts.host_binds;
    container.volumes = mounts.volumes;
    hold_to_own_user(container, limits);
    return container;
}

sys::Strings aliases_in(const Json& endpoint) {
    Json part = allowed_part(endpoint, "Aliases NetworkID");
    sys::Strings aliases;
    for (const auto& alias : part["Aliases"]) aliases.push_back(text_of(alias));
    return aliases;
}

Json judge_exec(const Json& request, bool may_name_user) {
    Json body = allowed_part(
        request,
        sys::cat("Cmd Env WorkingDir Tty AttachStdin AttachStdout AttachStderr Detach DetachKeys ConsoleSize",
                 may_name_user ? " User" : ""));
    drop_bare_variables(body);
    return body;
}

Json judge_exec_start(const Json& request) { return allowed_part(request, "Detach Tty ConsoleSize"); }

Json judge_volume(const Json& request, const std::string& session) {
    Json body = allowed_part(request, "Name Driver Labels");
    if (const std::string driver = text_of(take(body, "Driver")); !driver.empty() && driver != "local")
        sys::fail("the volume driver ", driver, " is not allowed");
    if (text_of(body["Name"]).empty()) body["Name"] = sys::random_token();
    if (const std::string name = body["Name"]; parse_call("GET", "/volumes/" + name).name != name)
        sys::fail("\"", name, "\" is no name of a volume");
    label(body, session);
    return body;
}

} // namespace gateway::docker
