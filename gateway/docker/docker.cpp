// The sandbox's Docker socket. It takes one request on each connection, and passes on only what it has
// written itself.
#include "audit/log.hpp"
#include "gateway/docker/docker_engine.hpp"
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "host/this_host.hpp"
#include "sys/json.hpp"
#include "sys/mounts.hpp"

#include <fcntl.h>
#include <poll.h>

namespace gateway {
namespace docker {
namespace {

constexpr Duration timeout{30'000};
constexpr size_t max_body_size = 1U << 20;

std::string response_with(unsigned status, const Json& json) {
    const std::string body = json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
    Head head{"", "", status, status < 400 ? "OK" : "Refused"};
    head.fields = {{"Content-Type", "application/json"},
                   {"Content-Length", sys::cat(body.size())},
                   {"Connection", "close"}};
    return head.text() + body;
}

struct Unknown : sys::Error {
    using sys::Error::Error;
};

sys::Strings host_mounts() {
    sys::Strings paths;
    for (auto& mount : sys::own_mount_points()) paths.push_back(std::move(mount.path));
    return paths;
}

Task<> pass_body(Connection& from, MessageParser& parser, const Head& head, Connection& to) {
    while (!parser.is_done()) {
        std::string piece;
        try {
            piece = co_await from.read_body(parser, timeout);
        } catch (const boost::system::system_error&) {
            // A container may be silent for long, and meanwhile its watcher may have gone.
            if (pollfd hung_up{to.socket.get(), 0, 0}; poll(&hung_up, 1, 0) != 0) throw;
        }
        const std::string bytes = head.framed(piece, parser.is_done());
        co_await to.write(bytes);
    }
}

class Exchange {
public:
    Exchange(Gateway& gateway, Socket client)
        : gateway_(gateway), session_(gateway.config.session), engine_(session_), client_(std::move(client)) {
    }

    Task<> run() {
        std::string answer;
        try {
            request_ = co_await client_.read_head(parser_, timeout);
            audit::log(audit::Level::debug, sys::cat("docker: ", request_.method, " ", request_.target));
            call_ = parse_call(request_.method, request_.target);
            co_await find_subject();

            answer = co_await act();
        } catch (const Unknown& error) {
            answer = response_with(404, {{"message", error.what()}});
        } catch (const std::exception& error) {
            if (answered_) throw;
            audit::log(
                audit::Event::docker_denial, request_.target,
                sys::cat("docker: ", request_.method, " ", request_.target, " is refused: ", error.what()));
            answer = response_with(403, {{"message", "agent-sandbox: " + sys::printable(error.what())}});
        }
        hold_.reset();
        if (!answer.empty()) co_await client_.send_and_close(answer);
    }

private:
    Task<Json> inspect(const std::string& collection, const std::string& name) {
        const std::string target =
            sys::cat("/", collection, "/", name, collection == "volumes" ? "" : "/json");
        return engine_.call("GET", target);
    }

    // Another session's container or volume is reported as missing. A name could pass to another container
    // after this check, so the request goes on with the id.
    Task<> find_subject() {
        if (call_.name.empty() || call_.collection == "images") co_return;
        subject_ = co_await inspect(call_.collection, call_.name);
        if (call_.collection == "exec" && subject_.is_object()) {
            const std::string containers = "containers";
            const std::string id = subject_.value("ContainerID", "");
            subject_ = co_await inspect(containers, id);
        }
        if (!engine_.is_ours(subject_))
            throw Unknown(sys::cat("No such ", call_.collection == "volumes" ? "volume" : "container", ": ",
                                   call_.name));
        if (call_.collection == "containers") call_.name = subject_.at("Id");
        if (call_.collection == "volumes") call_.name = subject_.at("Name");
    }

    Task<Json> read_json() {
        const std::string text = co_await client_.read_whole_body(parser_, max_body_size, timeout);
        Json json = Json::parse(text.empty() ? "{}" : text);
        if (!sys::is_shallow(json)) sys::fail("the request is nested too deeply");
        // The body has been read, so the client cannot delay us any more. From now on the clean-up waits for
        // this creation.
        if (!gateway_.docker_open) sys::fail("the session has ended");
        if (call_.action == Action::create || call_.action == Action::create_volume)
            hold_ = gateway_.docker_open;
        co_return json;
    }

    Task<Json> make_volume(Json request) {
        const Json body = judge_volume(request, session_.id);
        const std::string volumes = "volumes";
        const std::string name = body["Name"];
        const std::string text = body.dump();
        Json volume = co_await inspect(volumes, name);
        if (volume.is_null()) volume = co_await engine_.call("POST", "/volumes/create", text);
        if (!engine_.is_ours(volume) || volume["Name"] != name)
            sys::fail("the volume name ", name, " is in use outside this session");
        co_return volume;
    }

    Container judged_container(const Json& request, bool root_runs_crun) {
        const host::ThisHost host;
        const policy::GatewayConfig& config = gateway_.config;
        return judge_container(request, {host, config.layout, config.restrictions, host_mounts(), session_.id,
                                         engine_.is_rootless(), root_runs_crun});
    }

    Task<std::string> create() {
        const Json request = co_await read_json();
        engine_.connect();
        Json info = Json::object();
        if (!engine_.is_rootless()) info = co_await engine_.call("GET", "/info");
        const Container container =
            judged_container(request, info.value("DefaultRuntime", "").ends_with("crun"));
        for (const auto& name : container.volumes) {
            const Json volume = {{"Name", name}};
            co_await make_volume(volume);
        }
        const std::string body = container.body.dump();
        const std::string target = call_.target();
        Json made = co_await engine_.call("POST", target, body);
        if (made.is_null()) throw Unknown("No such image: " + container.body.value("Image", ""));
        if (container.wanted_network)
            made["Warnings"].push_back(
                "agent-sandbox: containers have no network; --network none silences this");
        co_return response_with(201, made);
    }

    // The engine fetches it, so the registry is judged as if the sandbox did.
    Task<> judge_pull() {
        const auto image = split_image(call_.query["fromImage"]);
        if (const std::string& tag = call_.query["tag"];
            !tag.empty() && split_image("a:" + tag).second != "a:" + tag)
            sys::fail("\"", tag, "\" is no tag");
        const auto server =
            sys::host_and_port(image.first == "docker.io" ? "registry-1.docker.io" : image.first);
        const policy::Destination registry = policy::Destination::of(server.host, server.port.value_or(443));
        call_.query["fromImage"] = sys::cat(image.first, "/", image.second);
        if (gateway_.config.network.mode == policy::Network::Mode::open) co_return;
        gateway_.judge.check(registry);
        judge_registry(session_.policy, image.first);
        co_await gateway_.dialler.allowed_addresses(registry);
    }

    // Only what is ours, or harmless.
    Task<std::string> list() {
        const std::string target = call_.target();
        Json all = co_await engine_.call("GET", target);
        Json shown = Json::array();
        for (const auto& thing : call_.action == Action::list_volumes ? all["Volumes"] : all)
            if (engine_.is_ours(thing)) shown.push_back(thing);
        if (call_.action == Action::list_volumes) shown = {{"Volumes", shown}};
        if (call_.action == Action::info) {
            shown = Json::object();
            for (const auto& key :
                 sys::words("ServerVersion OSType OperatingSystem Architecture KernelVersion NCPU MemTotal"))
                shown[key] = all[key];
        }
        co_return response_with(200, shown);
    }

    // The answer, unless that has been sent.
    Task<std::string> act() {
        std::string body;
        if (call_.action == Action::create) co_return co_await create();
        if (call_.action == Action::info || call_.action == Action::list ||
            call_.action == Action::list_volumes)
            co_return co_await list();
        if (call_.action == Action::copy) {
            // The engine would reach into a bind with its own rights.
            for (const auto& mount : subject_["Mounts"])
                if (mount.value("Type", "") == "bind")
                    sys::fail("copying is not allowed for a container with a bind");
        } else {
            const Json request = co_await read_json();
            if (call_.action == Action::create_volume) {
                const Json volume = co_await make_volume(request);
                co_return response_with(201, volume);
            }
            if (call_.action == Action::pull) co_await judge_pull();
            if (call_.action == Action::exec) body = judge_exec(request, engine_.is_rootless()).dump();
            if (call_.action == Action::start_exec) body = judge_exec_start(request).dump();
        }
        co_await forward(body);
        co_return "";
    }

    [[nodiscard]] Head forwarded_head() const {
        Head head{request_.method, call_.target()};
        head.fields = {
            {"Host", "docker"},
            {"Content-Type", call_.action == Action::copy ? "application/x-tar" : "application/json"}};
        if (call_.action == Action::pull && !request_.get("x-registry-auth").empty())
            head.set("x-registry-auth", request_.get("x-registry-auth"));
        if ((call_.verb == "/attach" || call_.action == Action::start_exec) &&
            !request_.get("upgrade").empty())
            sys::append(head.fields, {{"Connection", "Upgrade"}, {"Upgrade", "tcp"}});
        head.chunked = request_.method == "PUT" && !parser_.is_done();
        if (head.chunked) head.set("transfer-encoding", "chunked");
        return head;
    }

    Task<> forward(std::string body) {
        Connection engine(engine_.connect());
        const Head head = forwarded_head();
        co_await engine.ask(head, body);
        if (head.chunked) co_await pass_body(client_, parser_, head, engine);
        MessageParser parser(request_.method == "HEAD" ? MessageParser::Kind::response_to_head
                                                       : MessageParser::Kind::response);
        Head response = co_await engine.read_head(parser);
        // Only after this does the engine take the client's bytes as a container's input, not as a request.
        const bool hijacked = response.status == 101;
        if (!hijacked) response.set("connection", "close");
        answered_ = true;
        const std::string start = response.text() + (hijacked ? engine.unread : "");
        co_await client_.write(start);
        if (!hijacked) co_return co_await pass_body(engine, parser, response, client_);
        co_await engine.write(client_.unread);
        relay(std::move(client_.socket), std::move(engine.socket));
    }

    Gateway& gateway_;
    const policy::Session& session_;
    Engine engine_;
    Connection client_;
    MessageParser parser_{MessageParser::Kind::request};
    Head request_;
    Call call_;
    Json subject_;
    std::shared_ptr<bool> hold_;
    bool answered_ = false;
};

} // namespace
} // namespace docker

Task<> serve_docker(Gateway& gateway, Socket client) {
    docker::Exchange exchange(gateway, std::move(client));
    co_await exchange.run();
}

Task<> clear_docker(Gateway& gateway) {
    const std::weak_ptr<bool> creations = std::exchange(gateway.docker_open, nullptr);
    while (!creations.expired()) co_await pause(Duration(10));
    docker::Engine engine(gateway.config.session);
    co_await engine.clear();
}

} // namespace gateway
