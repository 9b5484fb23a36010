// HTTP to a server that gets a secret is read here, and TLS to it ends here. Each connection of the client's
// has one of its own to the server.
#include "audit/log.hpp"
#include "audit/redaction.hpp"
#include "gateway/credentials/injection.hpp"
#include "gateway/filter/relay.hpp"
#include "gateway/gateway.hpp"
#include "gateway/io/connection.hpp"
#include "policy/config/credentials.hpp"

namespace gateway {
namespace {

using Kind = MessageParser::Kind;
constexpr size_t max_pending = 64, max_echoes = 64, max_exchange_size = 64U << 10;
// A body that is this small, and comes this soon, is sent whole, so that its length can be corrected.
constexpr size_t small_body = 1U << 20;
constexpr Duration small_body_wait{100};

// The one name in a TLS hello, which stays unread. Empty if the client sends anything else, or waits.
Task<std::string> server_name(Socket& client) {
    try {
        for (int round = 0; round < 500; ++round) {
            const std::string waiting = co_await client.read(max_hello_size, Duration(5000), MSG_PEEK);
            Inspector inspector(0);
            const std::vector<policy::Destination> names = inspector.feed(waiting);
            if (!waiting.starts_with('\x16')) break;
            if (inspector.is_done()) co_return names.size() == 1 ? names[0].name : "";
            co_await pause(Duration(10));
        }
    } catch (const std::exception& error) {
        audit::log(audit::Level::debug, error.what());
    }
    co_return "";
}

policy::Destination destination_of(const std::string& server) {
    const auto [host, port] = sys::host_and_port(sys::after(sys::after(server, '/'), '/'));
    return policy::Destination::of(host, port.value_or(0));
}

struct Refusal : sys::Error {
    Refusal(const char* http_status, const std::string& reason) : sys::Error(reason), status(http_status) {}
    const char* status;
};

class Interception {
public:
    // NAME is the server's, as policy::is_among takes it.
    Interception(Gateway& gateway, Socket client, Socket server, std::string name, std::string unread)
        : gateway_(gateway), client_(std::move(client)), server_(std::move(server)), name_(std::move(name)),
          destination_(destination_of(name_)) {
        client_.unread = std::move(unread);
    }

    static Task<> run(std::shared_ptr<Interception> self) {
        std::string refusal;
        const bool has_tls = !self->name_.starts_with(policy::plain_scheme);
        if (has_tls) {
            const Tls ours = self->gateway_.tls.as_server(self->destination_.name);
            co_await self->client_.start_tls(ours);
        }
        try {
            if (has_tls) co_await self->verify_server();
            start(run_inward(self));
            co_return co_await self->pass_requests();
        } catch (const Refusal& error) {
            audit::log(audit::Event::network_denial, self->destination_.name,
                       sys::cat("a request to ", self->destination_.text(), " is refused: ", error.what()));
            if (self->pending_.empty()) refusal = http_failure(error.status, audit::redacted(error.what()));
        } catch (const std::exception& error) {
            audit::log(audit::Level::debug, error.what());
            if (self->server_gone_) co_return; // its last answer is on its way
        }
        self->server_.socket.abort();
        if (refusal.empty()) co_return self->client_.socket.abort();
        co_await self->client_.send_and_close(refusal);
    }

private:
    struct Request {
        bool is_head = false, upgrades = false;
        std::vector<size_t> credentials;
        std::function<void()> on_login_refusal = {};
    };

    static Task<> run_inward(std::shared_ptr<Interception> self) {
        try {
            co_await self->pass_responses();
            self->client_.finish();
        } catch (const std::exception& error) {
            audit::log(audit::Level::debug, error.what());
            if (self->server_.socket.is_aborted()) co_return; // the other direction has dealt with it
            self->client_.socket.abort();
            self->server_.socket.abort();
        }
    }

    Task<> verify_server() {
        try {
            const Tls theirs = gateway_.tls.as_client(destination_.name);
            co_await server_.start_tls(theirs);
        } catch (const std::exception& error) {
            throw Refusal("502 Bad Gateway", sys::cat("cannot verify that the server is ", destination_.name,
                                                      ": ", error.what()));
        }
    }

    void check(const Head& request) const {
        const sys::Strings hosts = request.all("host");
        const auto host = sys::host_and_port(hosts.size() == 1 ? hosts[0] : "");
        const auto named = policy::Destination::of(host.host, 0);
        if (named.name != destination_.name || named.address != destination_.address ||
            host.port.value_or(destination_.port) != destination_.port ||
            !(request.target.starts_with('/') || request.target == "*"))
            throw Refusal("421 Misdirected Request", "the request must have a plain path, and the Host that "
                                                     "TLS named, or that was connected to: " +
                                                         name_);
        if (const std::string method = sys::lower(request.method); method == "trace" || method == "connect")
            throw Refusal("405 Method Not Allowed", request.method + " is not passed to a credential's host");
        // If the server takes an upgrade, whatever follows is no request to it.
        if (pending_.size() >= max_pending || (!pending_.empty() && pending_.back().upgrades) ||
            echoes_.size() > max_echoes)
            throw Refusal("400 Bad Request", "there are too many requests on this connection");
    }

    Task<Request> prepare(Head& head) {
        Request request{head.method == "HEAD", sys::lower(head.get("upgrade")) == "websocket", {}};
        if (!request.upgrades) head.erase("upgrade");
        // No compression, so that an echo can be found.
        head.set("accept-encoding", "identity");
        for (const char* name : {"te", "sec-websocket-extensions"}) head.erase(name);
        const std::string line = sys::cat(
            head.method, " ", name_.starts_with(policy::plain_scheme) ? policy::plain_scheme : "https://",
            head.get("host"), head.target);
        audit::log(audit::Level::debug, line);
        try {
            // The agent can choose what its login file holds. If we replaced that in an answer, it could test
            // guesses at a credential that it has had the server quote.
            Echoes ignored;
            const auto is_for_it = [&](const policy::Credential& it) {
                return !it.is_api_key() && policy::is_among(name_, it.hosts);
            };
            request.on_login_refusal = gateway_.logins.inject(
                head, name_,
                std::ranges::any_of(gateway_.config.session.policy.credentials, is_for_it) ? ignored
                                                                                           : echoes_);
            request.credentials = co_await inject_credentials(head, line);
        } catch (const Forbidden& error) {
            throw Refusal("403 Forbidden", error.what());
        } catch (const sys::Error& error) {
            throw Refusal("502 Bad Gateway", error.what());
        }
        co_return request;
    }

    // Returns the indices of those that it has used.
    Task<std::vector<size_t>> inject_credentials(Head& head, std::string line) {
        const policy::Session& session = gateway_.config.session;
        const Head original = head;
        std::vector<size_t> used;
        for (size_t i = 0; i < session.policy.credentials.size(); ++i) {
            const policy::Credential& credential = session.policy.credentials[i];
            const std::string placeholder = policy::placeholder_of(session, i);
            if (!policy::is_among(name_, credential.hosts) || !mentions(head, placeholder, credential.in_url))
                continue;
            if (credential.is_api_key() && !inject_login(head, placeholder, "", credential.in_url, echoes_))
                continue;
            check_limits(original, credential.requests, credential.name());
            audit::log(audit::Event::credential_use, credential.variables[0],
                       sys::cat(credential.name(), " is used for ", line));
            const std::string secret = co_await gateway_.secrets.get(i);
            if (credential.is_api_key())
                inject_login(head, placeholder, secret, credential.in_url, echoes_);
            else
                inject(head, placeholder, secret, credential.in_url, echoes_);
            used.push_back(i);
        }
        co_return used;
    }

    // It has a connection of its own, so that its outcome is saved even if the client goes.
    Task<> pass_exchange(Head head, std::string body, MessageParser& parser) {
        if (!pending_.empty()) throw Refusal("400 Bad Request", "a login must wait for the earlier answers");
        body += co_await client_.read_whole_body(parser, max_exchange_size);
        if (body.size() > max_exchange_size)
            throw Refusal("400 Bad Request", "the request is too large for a login");
        Response response;
        try {
            response = co_await gateway_.logins.exchange(head, body, name_);
        } catch (const std::exception& error) {
            throw Refusal("502 Bad Gateway", error.what());
        }
        response.body = scrubbed(response.body);
        for (const char* name : {"transfer-encoding", "connection"}) response.head.erase(name);
        response.head.set("content-length", sys::cat(response.body.size()));
        const std::string bytes = scrubbed(response.head.text()) + response.body;
        co_await client_.write(bytes);
    }

    Task<> pass_request() {
        MessageParser parser(Kind::request);
        Head head;
        std::string piece;
        try {
            head = co_await client_.read_head(parser);
            piece = parser.take_body(client_.unread);
        } catch (const sys::Error& error) {
            throw Refusal("400 Bad Request", error.what());
        }
        check(head);
        Request request = co_await prepare(head);
        if (gateway_.logins.may_issue_secret(head, name_))
            co_return co_await pass_exchange(head, piece, parser);
        if (request.upgrades && (head.chunked || head.length.value_or(0) > 0))
            throw Refusal("400 Bad Request", "an upgrade cannot have a body");
        pending_.push_back(std::move(request));
        for (std::string bytes = head.text();; bytes.clear()) {
            bytes += head.framed(piece, parser.is_done());
            server_gone_ = true;
            co_await server_.write(bytes);
            server_gone_ = false;
            if (parser.is_done()) break;
            piece = co_await client_.read_body(parser);
        }
    }

    Task<> pass_requests() {
        while (true) {
            if (client_.unread.empty()) co_await client_.fill();
            if (client_.unread.empty()) co_return server_.finish();
            if (frames_)
                co_await server_.write(std::exchange(client_.unread, {}));
            else
                co_await pass_request();
        }
    }

    [[nodiscard]] std::string scrubbed(const std::string& text) const {
        return Scrubber(echoes_).feed(text, true);
    }

    Task<std::string> small_body_of(const Head& head, MessageParser& parser) {
        std::string body = parser.take_body(server_.unread);
        const auto deadline = Clock::now() + small_body_wait;
        try {
            while (!parser.is_done() && head.length.value_or(SIZE_MAX) <= small_body &&
                   Clock::now() < deadline)
                body += co_await server_.read_body(parser, small_body_wait);
        } catch (const boost::system::system_error&) {
            co_return body; // the time is up
        }
        co_return body;
    }

    Task<> pass_response() {
        const Request request = pending_.front();
        MessageParser parser(request.is_head ? Kind::response_to_head : Kind::response);
        Head head = co_await server_.read_head(parser);
        if (head.status == 101 && !request.upgrades) sys::fail("the server has switched protocols unasked");
        if (head.status == 101) frames_.emplace(echoes_);
        if (head.status == 401) request.on_login_refusal();
        if (head.status == 401)
            for (const size_t index : request.credentials) gateway_.secrets.mark_refused(index);
        std::string piece = co_await small_body_of(head, parser);
        if (parser.is_done() && head.length && !piece.empty())
            head.set("content-length", sys::cat(scrubbed(piece).size()));
        Scrubber scrubber(echoes_, head.length && !parser.is_done());
        for (std::string bytes = scrubbed(head.text());; bytes.clear()) {
            bytes += head.framed(scrubber.feed(piece, parser.is_done()), parser.is_done());
            co_await client_.write(bytes);
            if (parser.is_done()) break;
            piece = co_await server_.read_body(parser);
        }
        if (head.status >= 200) pending_.pop_front();
    }

    Task<> pass_responses() {
        while (true) {
            if (server_.unread.empty()) co_await server_.fill();
            if (server_.unread.empty() || pending_.empty()) co_return;
            if (!frames_) {
                co_await pass_response();
                continue;
            }
            const std::string bytes = frames_->feed(std::exchange(server_.unread, {}));
            co_await client_.write(bytes);
        }
    }

    Gateway& gateway_;
    Connection client_, server_;
    std::string name_;
    policy::Destination destination_;
    std::deque<Request> pending_; // sent, and not yet answered in full
    Echoes echoes_ = gateway_.secrets.echoes(name_);
    std::optional<FrameScrubber> frames_; // after an upgrade
    bool server_gone_ = false;
};

// Those of all credentials and logins that have that port.
sys::Strings servers_on(const Gateway& gateway, std::uint16_t port) {
    sys::Strings servers;
    for (const auto& credential : gateway.config.session.policy.credentials)
        sys::append(servers, credential.hosts);
    for (const auto& login : gateway.config.logins) sys::append(servers, login.hosts);
    std::erase_if(servers, [ending = sys::cat(":", port)](const auto& it) { return !it.ends_with(ending); });
    return servers;
}

// No certificate shows who a plain server is, so the connection must lead to an address of its name.
Task<std::string> plain_server_at(sys::Strings servers, policy::Destination connected) {
    for (const auto& server : servers) {
        if (!server.starts_with(policy::plain_scheme)) continue;
        const policy::Destination wanted = destination_of(server);
        std::vector<sys::IpAddress> addresses;
        if (connected.address) addresses = co_await Dialler::addresses_of(wanted);
        if (connected.address ? sys::contains(addresses, *connected.address) : connected.name == wanted.name)
            co_return server;
    }
    co_return "";
}

Task<> choose(Gateway& gateway, Socket client, Dialler::Outbound outbound, sys::Strings servers,
              std::string unread) {
    policy::Destination named = outbound.destination;
    const policy::Destination connected{named.name, outbound.is_by_name ? std::nullopt : named.address,
                                        named.port};
    std::string server = co_await plain_server_at(servers, connected);
    if (server.empty() && unread.empty()) {
        named.name = co_await server_name(client);
        if (!named.name.starts_with('.') && sys::is_made_of(named.name, ".-"))
            server = sys::cat(named.name, ":", named.port);
    } else {
        named.name = destination_of(server).name;
    }
    if (!policy::is_among(server, servers)) {
        co_await outbound.socket.write(unread);
        co_return relay_outward(gateway, std::move(client), std::move(outbound), unread);
    }
    gateway.judge.check_sent_name(named, outbound.destination);
    for (const auto& destination : {outbound.destination, named})
        gateway.open_sockets.note(outbound.socket.get(), destination);
    const auto interception = std::make_shared<Interception>(gateway, std::move(client),
                                                             std::move(outbound.socket), server, unread);
    co_await Interception::run(interception);
}

} // namespace

bool is_plain_server(const Gateway& gateway, const policy::Destination& destination) {
    return sys::contains(servers_on(gateway, destination.port),
                         sys::cat(policy::plain_scheme, destination.text()));
}

void pass_outward(Gateway& gateway, Socket client, Dialler::Outbound outbound, std::string unread) {
    if (sys::Strings servers = servers_on(gateway, outbound.destination.port);
        outbound.gets_secrets && !servers.empty())
        start(choose(gateway, std::move(client), std::move(outbound), std::move(servers), std::move(unread)));
    else
        relay_outward(gateway, std::move(client), std::move(outbound));
}

} // namespace gateway
