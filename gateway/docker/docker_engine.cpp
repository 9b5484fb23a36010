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

Task<Json> Engine::call(std::string method, std::string target, std::string body) {
    Connection connection(connect());
    Head request{method, target};
    request.fields = {{"Host", "docker"}, {"Content-Type", "application/json"}};
    co_await connection.ask(request, body);
    MessageParser parser(MessageParser::Kind::response);
    const Head response = co_await connection.read_head(parser, timeout);
    const std::string text = co_await connection.read_whole_body(parser, max_answer_size, timeout);
    if (response.status >= 300 && response.status != 404)
        sys::fail("the engine answered ", response.status, ": ", sys::trim(text));
    Json answer;
    if (response.status != 404 && !text.empty()) answer = Json::parse(text);
    co_return answer;
}

bool Engine::is_ours(const Json& thing) const {
    const Json::json_pointer label(
        sys::cat(thing.contains("Labels") ? "" : "/Config", "/Labels/", session_label));
    return thing.contains(label) && thing[label] == session_.id;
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

// A few at a time, since the agent decides how long the whole list is.
Task<> Engine::clear() {
    const std::string filter = "filters=" + sys::percent_encoded(sys::cat(R"({"label":[")", session_label,
                                                                          "=", session_.id, R"("]})"));
    const std::string containers = "/containers/json?all=1&limit=8&" + filter;
    const std::string volumes = "/volumes?" + filter;
    for (bool more = true; std::exchange(more, false);) {
        const Json listed = co_await call("GET", containers);
        for (const auto& container : listed) {
            const std::string path = "/containers/" + container.value("Id", "");
            const bool running = container.value("State", "") == "running";
            if (is_ours(container)) more |= co_await remove(path, running);
        }
    }
    Json listed = co_await call("GET", volumes);
    for (const auto& volume : listed["Volumes"]) {
        const std::string path = "/volumes/" + volume.value("Name", "");
        if (is_ours(volume)) co_await remove(path, false);
    }
}

} // namespace gateway::docker
