#include "gateway/listeners/proxy_request.hpp"
#include "sys/error.hpp"
#include "tests/unit/failure_of.hpp"

using namespace std::string_literals;

TEST_CASE("a request to the proxy stays one request") {
    const auto request = [](const std::string& line) {
        return gateway::ProxyRequest("GET http://a.org/b HTTP/1.1\r\nHost: c\r\n" + line + "\r\n\r\n");
    };
    CHECK(request("X-A: b").next_head("") ==
          "GET http://a.org/b HTTP/1.1\r\nHost: a.org\r\nX-A: b\r\nConnection: close\r\n\r\n");
    for (const auto& line : sys::split("CONNECT b.org:443 HTTP/1.1,Host : b,: b,X: a\rY: b,X: a\nY: b", ','))
        CHECK_FAILS(request(line), "malformed");
    for (const auto& line : sys::split(" ,\t, Host: b,Content-Length: 1\r\nContent-Length: 1", ','))
        CHECK_FAILS(request(line), "framing is ambiguous");
    CHECK_FAILS(request("\r\nGET http://b.org/ HTTP/1.1"), "no HTTP request");
    CHECK(request("Proxy-Authorization: a\r\nUpgrade: b\r\naccept-encoding: gzip").next_head("c") ==
          "GET http://a.org/b HTTP/1.1\r\nHost: a.org\r\nProxy-Authorization: c\r\nUpgrade: b\r\n"
          "accept-encoding: identity\r\nConnection: upgrade\r\n\r\n");
}

TEST_CASE("a SOCKS request names a host or an address") {
    CHECK(gateway::parse_socks_request("\5\1\0\3\5A.org\1\273"s).text() == "a.org:443");
    CHECK(gateway::parse_socks_request("\5\1\0\1\12\0\0\1\0P"s).text() == "10.0.0.1:80");
    CHECK_FAILS(gateway::parse_socks_request("\5\1\0\3\3a\nb\0P"s), "not a host name");
    CHECK_FAILS(gateway::parse_socks_request("\5\1\0\2\0"s), "unknown kind");
}
