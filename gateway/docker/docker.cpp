// The sandbox's Docker socket. It takes one request on each connection, and passes on only what it has
// written itself.
#include "audit/log.hpp"
#include "gateway/docker/docker_build.hpp"
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "host/paths.hpp"
#include "sys/directory.hpp"
#include "sys/file.hpp"
#include "sys/json.hpp"
#include "sys/path.hpp"
#include "sys/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>

namespace gateway {
namespace docker {
namespace {

constexpr Duration timeout{30'000};
constexpr size_t max_body_size = 1U << 20;

std::string response_with(unsigned status, const Json& json) {
    const std::string body =
        json.is_null() ? "" : json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
    Head head{"", "", status, status < 400 ? "OK" : "Refused"};
    head.fields = {{"Content-Type", "application/json"},
                   {"Content-Length", sys::cat(body.size())},
                   {"Connection", "close"}};
    return head.text() + body;
}

using Filter = std::function<std::string(std::string)>;

Task<> pass_body(Connection& from, MessageParser& parser, const Head& head, Connection& to,
                 Filter filter = {}) {
    while (!parser.is_done()) {
        std::string piece;
        try {
            piece = co_await from.read_body(parser, timeout);
        } catch (const boost::system::system_error&) {
            // A container may be silent for long, and meanwhile its watcher may have gone.
            if (pollfd hung_up{to.socket.get(), 0, 0}; poll(&hung_up, 1, 0) != 0) throw;
        }
        const std::string bytes = head.framed(filter ? filter(piece) : piece, parser.is_done());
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
        if (call_.name.empty() || sys::is_one_of(call_.collection, "images networks")) co_return;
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
        // A volume without a name has no label, so nothing could find it afterwards.
        if (call_.collection == "containers" && request_.method == "DELETE") call_.query["v"] = "1";
    }

    Task<Json> read_json() {
        const std::string text = co_await client_.read_whole_body(parser_, max_body_size, timeout);
        Json json = Json::parse(text.empty() ? "{}" : text);
        if (!sys::is_shallow(json)) sys::fail("the request is nested too deeply");
        // The body has been read, so the client cannot delay us any more. From now on the clean-up waits for
        // this creation.
        hold();
        co_return json;
    }

    void hold() {
        const std::shared_ptr<bool>& open = state_of(gateway_).open;
        if (!open) sys::fail("the session has ended");
        if (sys::contains(std::array{Action::create, Action::create_volume, Action::tag_image}, call_.action))
            hold_ = open;
    }

    // Only what is ours, or harmless.
    Task<std::string> list() {
        const std::string target = call_.target();
        Json all = co_await engine_.call("GET", target);
        Json shown = Json::array();
        for (const auto& thing : call_.action == Action::list_volumes ? all["Volumes"] : all)
            if (engine_.is_ours(thing)) shown.push_back(thing);
        for (auto& thing : shown) containers_.describe(thing, true);
        if (call_.action == Action::list_volumes) shown = {{"Volumes", shown}};
        if (call_.action == Action::info) {
            shown = Json::object();
            for (const auto& key :
                 sys::words("ServerVersion OSType OperatingSystem Architecture KernelVersion NCPU MemTotal"))
                shown[key] = all[key];
        }
        co_return images_response(shown);
    }

    [[nodiscard]] std::string images_response(const Json& json) const {
        return response_with(200, Json::parse(images_.with_plain_tags(
                                      json.dump(-1, ' ', false, Json::error_handler_t::replace))));
    }

    Task<std::string> answer_about_network(Json request) {
        std::string container;
        if (!call_.verb.empty()) {
            const std::string containers = "containers";
            const std::string name =
                parse_call("DELETE", "/containers/" + request.value("Container", "")).name;
            const Json found = co_await inspect(containers, name);
            if (engine_.is_ours(found)) container = found.at("Id");
        }
        const Json answer = answer_network_call(gateway_, request_.method, call_, request, container);
        if (request_.method == "DELETE") co_return response_with(204, answer);
        co_return response_with(request_.method == "POST" && call_.name.empty() ? 201 : 200, answer);
    }

    // Empty for a call that goes on to the engine.
    Task<std::string> answer_about_image() {
        if (call_.action == Action::list_images) {
            const Json images = co_await images_.list(call_);
            co_return response_with(200, images);
        }
        if (call_.action == Action::remove_image) {
            const Json removed = co_await images_.remove(call_.name);
            co_return response_with(200, removed);
        }
        if (call_.action == Action::tag_image) {
            co_await images_.tag(call_);
            co_return response_with(201, nullptr);
        }
        if (call_.action == Action::pull) {
            co_await images_.judge_pull(call_);
            co_return "";
        }
        const Images::Found found = co_await images_.get(call_.name);
        if (call_.verb == "/json") co_return response_with(200, found.image);
        call_.name = found.name;
        const std::string target = call_.target();
        Json history = co_await engine_.call("GET", target);
        for (auto& step : history) step.erase("Tags");
        co_return response_with(200, history);
    }

    // Empty for a call that goes on to the engine.
    Task<std::string> answer_ourselves(Json request) {
        if (call_.collection.starts_with("images")) co_return co_await answer_about_image();
        Json made;
        switch (call_.action) {
        case Action::info:
        case Action::list:
        case Action::list_volumes: co_return co_await list();
        case Action::network: co_return co_await answer_about_network(request);
        case Action::inspect: containers_.describe(subject_, false); co_return images_response(subject_);
        case Action::start:
            co_await containers_.start(call_, subject_);
            co_return response_with(204, nullptr);
        case Action::create: made = co_await containers_.create(call_, request); break;
        case Action::create_volume: made = co_await containers_.make_volume(request); break;
        default: co_return "";
        }
        co_return response_with(201, made);
    }

    // The answer, unless that has been sent.
    Task<std::string> act() {
        std::string body;
        if (call_.action == Action::copy) {
            // The engine would reach into it with its own rights.
            if (containers_.has_bind(subject_, false))
                sys::fail("copying is not allowed for a container with a bind");
        } else if (call_.action == Action::build) {
            hold();
            co_await build_.prepare(call_, client_, parser_);
        } else {
            const Json request = co_await read_json();
            std::string answer = co_await answer_ourselves(request);
            if (!answer.empty()) co_return answer;
            if (call_.action == Action::exec)
                body = judge_exec(request, engine_.is_rootless() && !containers_.has_bind(subject_, true))
                           .dump();
            if (call_.action == Action::start_exec) body = judge_exec_start(request).dump();
        }
        co_await forward(body);
        co_return "";
    }

    // Events come a line each, and those of other sessions are left out.
    [[nodiscard]] Filter filter_for_answer() const {
        if (call_.action == Action::build)
            return [this](const std::string& piece) { return images_.with_plain_tags(piece); };
        if (call_.action != Action::events) return {};
        return [this, rest = std::string()](const std::string& piece) mutable {
            rest += piece;
            std::string shown;
            const size_t end = rest.rfind('\n') + 1;
            for (const auto& line : sys::lines(rest.substr(0, end)))
                if (const Json event = Json::parse(line, nullptr, false);
                    event.is_object() &&
                    engine_.is_ours(
                        {{"Labels",
                          event.value("Actor", Json::object()).value("Attributes", Json::object())}}))
                    shown += images_.with_plain_tags(line) + "\n";
            rest.erase(0, end);
            return shown;
        };
    }

    Task<> send_context(Connection& engine) const {
        co_await engine.write(build_.front);
        std::string piece(size_t{1} << 16, '\0');
        for (off_t at = 0; at < sys::status_of(build_.context.get()).st_size;) {
            const ssize_t size = sys::check(pread(build_.context.get(), piece.data(), piece.size(), at),
                                            "cannot read the build's context");
            const std::string bytes = piece.substr(0, static_cast<size_t>(size));
            co_await engine.write(bytes);
            co_await yield();
            at += size;
        }
    }

    [[nodiscard]] Head forwarded_head() const {
        Head head{request_.method, call_.target()};
        head.fields = {{"Host", "docker"},
                       {"Content-Type", call_.action == Action::copy || build_.context ? "application/x-tar"
                                                                                       : "application/json"}};
        if (call_.action == Action::pull && !request_.get("x-registry-auth").empty())
            head.set("x-registry-auth", request_.get("x-registry-auth"));
        if ((call_.verb == "/attach" || call_.action == Action::start_exec) &&
            !request_.get("upgrade").empty())
            sys::append(head.fields, {{"Connection", "Upgrade"}, {"Upgrade", "tcp"}});
        if (build_.context)
            head.set("content-length",
                     sys::cat(std::ssize(build_.front) + sys::status_of(build_.context.get()).st_size));
        head.chunked = request_.method == "PUT" && !parser_.is_done();
        if (head.chunked) head.set("transfer-encoding", "chunked");
        return head;
    }

    Task<> forward(std::string body) {
        std::shared_ptr<void> staged;
        if (call_.verb == "/attach" && !subject_.at("State").value("Running", false))
            staged = co_await containers_.stage(call_.name);
        Connection engine(engine_.connect());
        const Head head = forwarded_head();
        co_await engine.ask(head, body);
        if (build_.context) co_await send_context(engine);
        if (head.chunked) co_await pass_body(client_, parser_, head, engine);
        MessageParser parser(request_.method == "HEAD" ? MessageParser::Kind::response_to_head
                                                       : MessageParser::Kind::response);
        Head response = co_await engine.read_head(parser);
        staged.reset();
        // Only after this does the engine take the client's bytes as a container's input, not as a request.
        const bool hijacked = response.status == 101;
        if (!hijacked) response.set("connection", "close");
        const Filter filter = response.chunked ? filter_for_answer() : Filter();
        if (call_.action == Action::events && response.status == 200 && !filter)
            sys::fail("the engine sends its events in a form that cannot be filtered");
        answered_ = true;
        const std::string start = response.text() + (hijacked ? engine.unread : "");
        co_await client_.write(start);
        if (!hijacked) co_return co_await pass_body(engine, parser, response, client_, filter);
        co_await engine.write(client_.unread);
        relay(std::move(client_.socket), std::move(engine.socket));
    }

    Gateway& gateway_;
    const policy::Session& session_;
    Engine engine_;
    Images images_{gateway_, engine_};
    Containers containers_{gateway_, engine_};
    Build build_{gateway_, engine_};
    Connection client_;
    MessageParser parser_{MessageParser::Kind::request};
    Head request_;
    Call call_;
    Json subject_;
    std::shared_ptr<bool> hold_;
    bool answered_ = false;
};

Task<> kill_container(Gateway& gateway, std::string id, std::shared_ptr<bool> /*held meanwhile*/) {
    Engine engine(gateway.config.session);
    co_await engine.kill(id);
}

Task<> await_release(std::weak_ptr<bool> held) {
    while (!held.expired()) co_await pause(Duration(10));
}

} // namespace

State& state_of(Gateway& gateway) {
    if (gateway.docker) return *gateway.docker;
    const auto state = std::make_shared<State>();
    const std::string roots = host::roots_directory(getuid());
    sys::open_private_directory(roots);
    state->directory = sys::cat(roots, "/", sys::random_token(), "@", sys::host_name());
    state->directory_lock = sys::open_private_directory(state->directory);
    flock(state->directory_lock.get(), LOCK_SH);
    gateway.docker = state;
    return *state;
}

} // namespace docker

Task<> serve_docker(Gateway& gateway, Socket client) {
    docker::Exchange exchange(gateway, std::move(client));
    co_await exchange.run();
}

Task<> clear_docker(Gateway& gateway) {
    docker::State& state = docker::state_of(gateway);
    const std::weak_ptr<bool> creations = std::exchange(state.open, nullptr);
    co_await docker::await_release(creations);
    // Those that can have binds end first and together, before the guard does.
    auto held = std::make_shared<bool>();
    for (const auto& member : state.members) start(docker::kill_container(gateway, member.first, held));
    const std::weak_ptr<bool> kills = std::exchange(held, nullptr);
    co_await docker::await_release(kills);
    docker::Engine engine(gateway.config.session);
    sys::remove_tree(sys::open_exact(sys::parent(state.directory)).get(), sys::leaf(state.directory));
    co_await engine.clear();
}

} // namespace gateway
