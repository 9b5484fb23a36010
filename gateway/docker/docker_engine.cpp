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
    if (response.status < 300 || response.status == 304) co_return text;
    const Json error = Json::parse(text, nullptr, false);
    const std::string message = error.is_object() ? error.value("message", text) : text;
    if (response.status == 404) throw Unknown(message);
    sys::fail("the engine answered ", response.status, ": ", sys::trim(message));
}

Task<Json> Engine::call(std::string method, std::string target, std::string body) {
    Json answer;
    try {
        const std::string text = co_await exchange(method, target, body, timeout);
        if (!text.empty()) answer = Json::parse(text);
    } catch (const Unknown&) {
        answer = nullptr;
    }
    co_return answer;
}

Task<> Engine::work(std::string target, std::string body) {
    const std::string text = co_await exchange("POST", target, body, 10 * timeout);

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
        } catch (const Unknown&) {
            co_return;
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

Task<> Engine::kill(std::string id) {
    const std::string target = sys::cat("/containers/", id, "/kill");
    try {
        co_await call("POST", target);
    } catch (const std::exception& error) {
        audit::log(audit::Level::debug, error.what());
    }
}

Task<bool> Engine::remove(std::string path) {
    const std::string removal = path + "?force=1&v=1";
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

// One at a time, since the agent decides how long the whole list is.
Task<> Engine::clear_containers(const char* label) {
    const std::string target = "/containers/json?all=1&limit=1&" + filter_for(label);
    for (int failures = 0; failures < 50;) {
        const Json listed = co_await call("GET", target);
        if (listed.empty() || !is_ours(listed[0], label)) break;
        const std::string id = listed[0].at("Id");
        if (listed[0].value("State", "") == "running") co_await kill(id);
        const std::string path = "/containers/" + id;
        const bool is_removed = co_await remove(path);
        if (is_removed) continue;
        ++failures; // the engine may be removing it by itself
        co_await pause(Duration(100));
    }
}

// Returns whether there were any. Removing an image takes its unnamed parents with it.
Task<bool> Engine::clear_images() {
    bool has_found = false;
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
            co_await remove(path);
            has_found = true;
        }
    }
    co_return has_found;
}

Task<> Engine::clear_volumes() {
    const std::string volumes = "/volumes?" + filter_for(session_label);
    Json listed = co_await call("GET", volumes);
    for (const auto& volume : listed["Volumes"]) {
        const std::string path = "/volumes/" + volume.value("Name", "");
        if (is_ours(volume)) co_await remove(path);
    }
}

Task<> Engine::clear() {
    co_await clear_containers(session_label);
    co_await clear_containers(holder_label);
    co_await clear_volumes();
    // A container that is no longer listed may hold its image a little longer.
    for (int round = 0; round < 5; ++round) {
        const bool has_found = co_await clear_images();
        if (!has_found) break;
        co_await pause(round * Duration(200));
    }
}

} // namespace gateway::docker
