#include "channel/bridge/service.hpp"

#include "gateway/io/connection.hpp"
#include "policy/config/credentials.hpp"

#include <unistd.h>

namespace channel {

ServiceUrl::ServiceUrl(const std::string& url) : has_tls(url.starts_with("https://")) {
    const std::string rest = url.substr(url.find("//") + 2);
    authority = sys::before(rest, '/');
    path = rest.substr(authority.size());
    const sys::HostAndPort server = sys::host_and_port(authority);
    if (server.host.empty()) sys::fail("api_url names no host");
    host = policy::plain_name(server.host);
    destination = policy::Destination::of(server.host, server.port.value_or(has_tls ? 443 : 80));
}

Service::Service(ServiceUrl url, int lane, sys::Environment environment) : url_(std::move(url)), lane_(lane) {
    if (!url_.has_tls) return;
    // OpenSSL would otherwise look in a directory when it needs a certificate.
    for (const char* bundle : policy::system_bundles)
        if (access(bundle, R_OK) == 0) environment.emplace("SSL_CERT_FILE", bundle);
    tls_.emplace(std::move(environment)).as_client(url_.host);
}

Task<HttpReply> Service::post(std::string path, std::string json, Duration timeout) {
    constexpr size_t max_size = 4U << 20;
    std::vector<sys::Fd> fds;
    const sys::Strings none;
    co_await lane_.call(Call::Kind::dial, none, &fds);
    gateway::Connection connection{gateway::Socket(std::move(fds.at(0)))};
    if (tls_) {
        const gateway::Tls client = tls_->as_client(url_.host);
        co_await connection.start_tls(client);
    }
    gateway::Head request{"POST", url_.path + path};
    request.set("host", url_.authority);
    request.set("content-type", "application/json");
    co_await connection.ask(request, json);
    gateway::MessageParser parser(gateway::MessageParser::Kind::response);
    const gateway::Head head = co_await connection.read_head(parser, timeout);
    std::string body = co_await connection.read_whole_body(parser, max_size, timeout);
    co_return HttpReply{head.status, std::move(body)};
}

} // namespace channel
