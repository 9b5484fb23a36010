#include "gateway/filter/inspector.hpp"
#include "gateway/filter/judge.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/network_policy.hpp"

#include <rapidcheck.h>

using namespace std::string_literals;

namespace {

using Mode = policy::Network::Mode;

sys::Strings claims(const sys::Strings& pieces) {
    gateway::Inspector inspector(443);
    sys::Strings found;
    for (const auto& piece : pieces)
        for (const auto& claim : inspector.feed(piece)) found.push_back(claim.text());
    return found;
}

std::string sized(size_t width, const std::string& bytes) {
    return std::string(width - 1, '\0') + static_cast<char>(bytes.size()) + bytes;
}

gateway::Judge judge_with(const std::string& rules, Mode mode = Mode::filtered) {
    const policy::GatewayConfig config{
        .session = {policy_with(rules)}, .network = {mode}, .job_nodes = {"N1"}};
    return {config, {{sys::ip("10.0.0.1")}, {"lab.test"}, "# a comment\n203.0.113.9 Listed.org # another\n"}};
}

sys::IpEndpoint web(const char* address) { return {sys::ip(address), 443}; }

} // namespace

TEST_CASE("a name is found however its bytes are split") {
    const std::string hello =
        "\1" + sized(3, std::string(34, 'r') + sized(1, "") + sized(2, "cc") + sized(1, "z") +
                            sized(2, "\0\7"s + sized(2, "x") + "\0\0"s +
                                         sized(2, sized(2, '\0' + sized(2, "Evil.org")))));
    std::string records;
    for (const char byte : hello) records += "\x16\3\1" + sized(2, {byte});
    const sys::Strings streams = {
        "\x16\3\1" + sized(2, hello),
        records,
        "\r\nGET / HTTP/1.1\r\nHOST:\t evil.org.:1\r\n\r\n",
        sys::cat("GET /", std::string(5000, 'a'), " HTTP/1.1\nHost:", std::string(5000, ' '), "evil.org\n\n"),
        "GET http://user@evil.org/ HTTP/1.1\r\n",
        "CONNECT evil.org:443 HTTP/1.1\r\n"};
    CHECK(rc::check([&] {
        const std::string stream = *rc::gen::elementOf(streams);
        const size_t cut = *rc::gen::inRange<size_t>(0, stream.size());
        RC_ASSERT(claims({stream.substr(0, cut), stream.substr(cut)}) == sys::Strings{"evil.org:443"});
    }));
    CHECK(claims({"SSH-2.0-x\r\nHost: evil.org\r\n"}).empty());
    CHECK(claims({"PUT / HTTP/1.1\r\n\r\nhost: in.the.body\n"}).empty());
    CHECK_FAILS(claims({sys::cat("GET http://a.org:", std::string(2000, 'x'), "@evil.org/ HTTP/1.1\r\n")}),
                "too long");
}

TEST_CASE("an upload's body is not searched if its end is certain, and the next request is") {
    const std::string inner = "GET http://body.org/ HTTP/1.1\r\nX: 123456789012345678901234567\r\n\r\n";
    const std::string next = "GET / HTTP/1.1\r\nHost: next.org\r\n\r\n";
    REQUIRE(inner.size() == 0x41);
    const sys::Strings uploads{
        "PUT / HTTP/1.1\r\nContent-Length: 65\r\n\r\n" + inner,
        sys::cat("POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n41\r\n", inner, "\r\n0\r\n\r\n")};
    CHECK(rc::check([&] {
        const std::string stream = sys::cat(*rc::gen::elementOf(uploads), *rc::gen::elementOf(uploads), next);
        const size_t cut = *rc::gen::inRange<size_t>(0, stream.size());
        RC_ASSERT(claims({stream.substr(0, cut), stream.substr(cut)}) == sys::Strings{"next.org:443"});
    }));
    for (const char* head :
         {"GET / HTTP/1.1\r\nContent-Length: 65", "PUT / HTTP/1.1\r\nA: b\nContent-Length: 65",
          "PUT / HTTP/1.1\r\nA: b\r\n Content-Length: 65",
          "PUT / HTTP/1.1\r\nContent-Length: 65\r\nTransfer-Encoding: x",
          "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked"})
        CHECK(claims({sys::cat(head, "\r\n\r\n", inner)}) == sys::Strings{"body.org:443"});
    CHECK(gateway::Inspector(80, /*leads_to_proxy=*/true).feed(uploads[0]).size() == 1);
}

TEST_CASE("an address is judged by the names that led to it, from DNS or from the hosts file") {
    gateway::Judge judge = judge_with("evil.org listed.org");
    CHECK(judge.check_address(web("203.0.113.1")).name.empty());
    judge.remember("good.org", sys::ip("203.0.113.1"));
    CHECK(judge.check_address(web("203.0.113.1")).name == "good.org");
    judge.remember("evil.org", sys::ip("203.0.113.1"));
    const policy::Destination shared = judge.check_address(web("203.0.113.1"));
    CHECK(shared.name == "good.org");
    CHECK_FAILS(judge.check_sent_name(policy::Destination::of("evil.org", 443), shared),
                "evil.org:443 at 203.0.113.1 is denied by evil.org in");
    const sys::IpEndpoint ssh{sys::ip("203.0.113.1"), 22};
    CHECK_FAILS(judge.check_address(ssh), "evil.org:22 at 203.0.113.1 is denied");
    judge.remember("good.org", ssh.address);
    CHECK(judge.check_address(ssh).name == "good.org");
    CHECK_FAILS(judge.check_address(web("203.0.113.9")), "listed.org:443 at 203.0.113.9 is denied");
    judge.remember("good.org", sys::ip("203.0.113.9"));
    CHECK_FAILS(judge.check_address(web("203.0.113.9")), "listed.org:443 at 203.0.113.9 is denied");
    CHECK_FAILS(judge.check_address({policy::sinkhole, 443}), "its name is denied");
}

TEST_CASE(
    "under an allow-list, one allowed name of an address is enough, but the client may not send another") {
    gateway::Judge judge = judge_with("* +good.org");
    judge.remember("other.org", sys::ip("203.0.113.1"));
    CHECK_FAILS(judge.check_address(web("203.0.113.1")), "is denied by * in");
    judge.remember("good.org", sys::ip("203.0.113.1"));
    const policy::Destination connection = judge.check_address(web("203.0.113.1"));
    CHECK(connection.name == "good.org");
    CHECK_FAILS(judge.check_sent_name(policy::Destination::of("other.org", 443), connection),
                "other.org:443");
    CHECK(judge.is_search_guess("good.org.lab.test"));
    CHECK_FALSE(judge.is_search_guess("other.org"));
}

TEST_CASE("each mode allows only its own ways out, and a job can always look up its nodes") {
    for (const Mode mode : {Mode::filtered, Mode::proxied, Mode::isolated}) {
        const gateway::Judge judge = judge_with("", mode);
        const auto is_denied = [](const auto& action) {
            return sys::includes(failure_of(action), "network_filter_mode");
        };
        CHECK(is_denied([&] { judge.check_lookup("a.org"); }) == (mode != Mode::filtered));
        CHECK(is_denied([&] { (void)judge.check_address(web("203.0.113.1")); }) == (mode != Mode::filtered));
        CHECK(is_denied([&] { judge.check(policy::Destination::of("a.org", 443)); }) ==
              (mode == Mode::isolated));
        CHECK_NOTHROW(judge.check_lookup("n1.lab.test"));
    }
}

TEST_CASE("a server on the gateway's own host is closed unless a rule names it") {
    CHECK_FAILS(judge_with("").check_address(web("10.0.0.1")), policy::ClosedHosts::rule);
    CHECK(judge_with("+10.0.0.1:443").check_address(web("10.0.0.1")).port == 443);
}
