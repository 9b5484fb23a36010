#include "gateway/docker/docker_engine.hpp"

#include "audit/log.hpp"
#include "sys/socket.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace gateway::docker {
namespace {

constexpr Duration timeout{60'000};
constexpr size_t max_answer_size = 64U << 20;

} // namespace

Socket Engine::connect() {
    const policy::Value& named = session_.policy.value("docker_socket");
    std::string path = named.text;
    if (path.empty()) {
        const std::string directory = host::runtime_directory(getuid());
        path = directory + "/docker.sock";
        if (access(path.c_str(), F_OK) < 0) path = directory + "/podman/podman.sock";
        if (access(path.c_str(), F_OK) < 0)
            sys::fail("there is no engine in ", directory,
                      "; start rootless Docker or `podman system service`, or set docker_socket");
    }
    sys::Fd socket = sys::connect_to(path, SOCK_STREAM);
    ucred peer{};
    socklen_t size = sizeof peer;
    sys::check(getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size), "cannot identify the engine");
    rootless_ = peer.uid == getuid() && peer.uid != 0;
    if (!rootless_ && (!named.admin || named.text.empty()))
        sys::fail(path, " is not a rootless engine of yours, so only the admin's docker_socket can name it");
    fcntl(socket.get(), F_SETFL, O_NONBLOCK);
    return Socket(std::move(socket));
}

// Empty if it has no such thing.
Task<std::string> Engine::exchange(std::string method, std::string target, std::string body, Duration limit) {
    Connection connection(connect());
    Head request{method, target};
    request.fields = {
        {"Host", "docker"},
        {"Content-Type", body.empty() || body.starts_with('{') ? "application/json" : "application/x-tar"}};
    co_await connection.ask(request, body);
    MessageParser parser(MessageParser::Kind::response);
    const Head response = co_await connection.read_head(parser, limit);
    const std::string text = co_await connection.read_whole_body(parser, max_answer_size, limit);
    if (response.status >= 300 && response.status != 404)
        sys::fail("the engine answered ", response.status, ": ", sys::trim(text));
    co_return response.status == 404 ? "" : text;
}

Task<Json> Engine::call(std::string method, std::string target, std::string body) {
    const std::string text = co_await exchange(method, target, body, timeout);
    Json answer;
    if (!text.empty()) answer = Json::parse(text);
    co_return answer;
}

Task<> Engine::work(std::string target, std::string body) {
    const std::string text = co_await exchange("POST", target, body, 10 * timeout);
    if (text.empty()) sys::fail("the engine has found nothing");
    for (const auto& line : sys::lines(text)) {
        const Json json = Json::parse(line, nullptr, false);
        if (json.contains("errorDetail")) sys::fail(sys::trim(json["errorDetail"].value("message", "")));
        if (json.contains("error")) sys::fail(sys::trim(json.value("error", "")));
    }
}

Task<> Engine::await_removal(std::string id) {
    const std::string wait = sys::cat("/containers/", id, "/wait?condition=removed");
    const std::string inspection = sys::cat("/containers/", id, "/json");
    const std::string post = "POST";
    while (true) {
        try {
            co_await exchange(post, wait, {}, {});
            const Json container = co_await call("GET", inspection);
            if (container.is_null()) co_return;
        } catch (const std::exception& error) {
            audit::log(audit::Level::debug, error.what());
        }
        co_await pause(Duration(1000));
    }
}

bool Engine::is_ours(const Json& thing, const char* label) const {
    const Json::json_pointer pointer(sys::cat(thing.contains("Labels") ? "" : "/Config", "/Labels/", label));
    return thing.contains(pointer) && thing[pointer] == session_.id;
}

Task<bool> Engine::remove(std::string path, bool running) {
    const std::string kill = path + "/kill";
    const std::string removal = path + "?force=1&v=1";
    try {
        if (running) co_await call("POST", kill); // Podman would give it ten seconds to end
    } catch (const std::exception& error) {
        audit::log(audit::Level::debug, error.what());
    }
    try {
        co_await call("DELETE", removal);
    } catch (const std::exception& error) {
        audit::log(audit::Level::error, sys::cat("cannot remove ", path, ": ", error.what()));
        co_return false;
    }
    co_return true;
}

std::string Engine::filter_for(const char* label) const {
    return "filters=" + sys::percent_encoded(sys::cat(R"({"label":[")", label, "=", session_.id, R"("]})"));
}

// A few at a time, since the agent decides how long the whole list is.
Task<> Engine::clear_containers(const char* label) {
    const std::string containers = "/containers/json?all=1&limit=8&" + filter_for(label);
    // One that the engine is removing by itself cannot be removed, and is waited for.
    for (int failures = 0; failures < 50;) {
        bool more = false;
        const Json listed = co_await call("GET", containers);
        for (const auto& container : listed) {
            const std::string path = "/containers/" + container.value("Id", "");
            const bool running = container.value("State", "") == "running";
            if (!is_ours(container, label)) continue;
            more = true;
            const bool is_removed = co_await remove(path, running);
            failures += is_removed ? 0 : 1;
            if (!is_removed) co_await pause(Duration(100));
        }
        if (!more) break;
    }
}

// Removing an image takes its unnamed parents with it.
Task<> Engine::clear_images() {
    const Json listed = co_await call("GET", "/images/json");
    for (const auto& image : listed) {
        sys::Strings names;
        for (const auto& tag : image.value("RepoTags", Json()))
            if (tag != "<none>:<none>") names.push_back(tag);
        if (names.empty() && (is_ours(image) || is_ours(image, holder_label)))
            names.push_back(image.value("Id", ""));
        else
            std::erase_if(names, [&](const std::string& it) { return !it.starts_with(tag_prefix()); });
        for (const auto& name : names) {
            const std::string path = "/images/" + name;
            co_await remove(path, false);
        }
    }
}

Task<> Engine::clear() {
    co_await clear_containers(session_label);
    co_await clear_containers(holder_label);
    co_await clear_images();
    const std::string volumes = "/volumes?" + filter_for(session_label);
    Json listed = co_await call("GET", volumes);
    for (const auto& volume : listed["Volumes"]) {
        const std::string path = "/volumes/" + volume.value("Name", "");
        if (is_ours(volume)) co_await remove(path, false);
    }
}

} // namespace gateway::docker
