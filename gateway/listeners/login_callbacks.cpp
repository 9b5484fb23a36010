// A login in a browser ends with a request to a port on localhost, where the agent waits. The sandbox has a
// loopback of its own, so for a while the gateway listens on that port of the host's.
//
// The agent chooses the port, and a browser sends the cookies of all localhost's servers to any of them. So
// only the request's path and query go in, and nothing of the agent's comes out.
#include "audit/log.hpp"
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "gateway/io/connection.hpp"

namespace gateway {
namespace {

constexpr Duration timeout{30'000}, time_to_log_in{15 * 60'000};
constexpr size_t max_ports = 8, max_redirects = 3;

using Listener = std::shared_ptr<Socket>;

// Returns the status. An agent may have the browser fetch a second page before it goes on.
Task<unsigned> deliver(Gateway& gateway, std::uint16_t port, std::string target) {
    for (size_t round = 0;; ++round) {
        Socket socket = co_await dial_inside(gateway, port);
        Connection agent(std::move(socket));
        Head request{"GET", target};
        request.set("Host", sys::cat("localhost:", port));
        const std::string no_body;
        co_await agent.ask(request, no_body);
        MessageParser parser(MessageParser::Kind::response);
        const Head response = co_await agent.read_head(parser, timeout);
        const std::string location = response.get("location");
        const auto [authority, rest] = split_url(location);
        target = authority.empty() ? location : rest;
        if (round == max_redirects || !target.starts_with('/') || sys::includes(target, ' ') ||
            (!authority.empty() && sys::host_and_port(authority).port != port))
            co_return response.status;
    }
}

Task<> serve_browser(Gateway& gateway, Socket socket, std::uint16_t port, Listener listener) {
    if (!is_own_user(socket)) co_return socket.abort();
    Connection browser(std::move(socket));
    MessageParser parser(MessageParser::Kind::request);
    const Head request = co_await browser.read_head(parser, timeout);
    std::string answer = http_failure("404 Not Found", "this port only takes the end of an agent's login");
    if (request.method == "GET" && request.target.starts_with('/') &&
        sys::before(request.target, '?').ends_with("callback") && sys::includes(request.target, "state=")) {
        try {
            const unsigned status = co_await deliver(gateway, port, request.target);
            if (status < 400) listener->abort();
            answer =
                status < 400
                    ? http_failure("200 OK", "the agent has got your login; go back to its terminal")
                    : http_failure("400 Bad Request", "the agent has refused the login; see its terminal");
        } catch (const std::exception&) {
            answer = http_failure("502 Bad Gateway", "the agent no longer waits for a login");
        }
    }
    co_await browser.send_and_close(answer);
}

Task<> await_browser(Gateway& gateway, std::uint16_t port, Listener listener) {
    for (const auto end = Clock::now() + time_to_log_in; Clock::now() < end;) {
        co_await listener->readable(time_to_log_in);
        if (sys::Fd client(accept4(listener->get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)); client)
            start(serve_browser(gateway, Socket(std::move(client)), port, listener));
    }
}

void open_port(Gateway& gateway, std::uint16_t port) {
    static std::map<std::uint16_t, std::weak_ptr<Socket>> open;
    std::erase_if(open, [](const auto& it) { return it.second.expired(); });
    if (open.contains(port)) return;
    if (open.size() == max_ports) sys::fail("too many logins are waiting for a browser");
    const auto listener =
        std::make_shared<Socket>(sys::ip_listener({sys::ip("127.0.0.1"), port}, SOCK_STREAM));
    open[port] = listener;
    audit::log(audit::Level::info,
               sys::cat("port ", port, " of the host's loopback waits for the end of a login"));
    start(await_browser(gateway, port, listener));
}

} // namespace

// The opener sends a port, and gets the error if there is one.
Task<> serve_opener(Gateway& gateway, Socket opener) {
    const std::string request = co_await opener.read_head(timeout);
    const auto port = sys::to_port(sys::trim(request));
    const std::string error = port ? sys::error_of([&] { open_port(gateway, *port); }) : "that is no port";
    co_await opener.write(error);
}

} // namespace gateway
