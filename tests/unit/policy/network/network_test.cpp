#include "chaperon/commands/mail.hpp"
#include "gateway/filter/inspector.hpp"
#include "gateway/listeners/proxy_request.hpp"
#include "policy/network/closed_hosts.hpp"
#include "policy/network/egress_table.hpp"
#include "policy/plan/explain.hpp"
#include "policy/wire/job.hpp"
#include "slurm/node_list.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

using namespace std::string_literals;

namespace {

// Rules are words. + marks an exception, and ! before that the admin's.
policy::Policy policy_with(const std::string& rules) {
    policy::Policy policy;
    for (const auto& word : sys::words(rules))
        (word.find('+') == std::string::npos ? policy.list("network_blocklist")
                                             : policy.list("network_blocklist_except"))
            .push_back({word.substr(word.find_first_not_of("!+")), "f:1", word.starts_with('!')});
    return policy;
}

bool allows(const std::string& rules, const std::string& host, std::uint16_t port = 443,
            const char* address = nullptr) {
    auto destination = policy::Destination::of(host, port);
    if (address != nullptr) destination.address = sys::ip(address);
    return policy::NetworkRules(policy_with(rules)).blocker(destination) == nullptr;
}

// As the kernel looks it up.
egress_verdict verdict_in(const std::vector<policy::EgressEntry>& table, const sys::IpEndpoint& to) {
    const auto rank = [&](const policy::EgressEntry& it) {
        return std::tuple(to.address.masked(it.bits) == it.address && (it.port == 0 || it.port == to.port),
                          it.port, it.bits);
    };
    return std::ranges::max(table, {}, rank).verdict;
}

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

} // namespace

TEST_CASE("the built-in rules block mail, drop sites, encrypted DNS and link-local addresses") {
    CHECK(allows("", "example.org"));
    for (const char* host :
         {"hooks.slack.com", "a.webhook.office.com", "email.eu-west-1.amazonaws.com", "PasteBin.com.",
          "dns.google", "169.254.169.254", "::ffff:169.254.169.254", "fe80::1", "127.1.2.3", "0.0.0.0", "::"})
        CHECK_MESSAGE(!allows("", host), host);
    for (const std::uint16_t port : {23, 25, 465, 514, 587, 853})
        CHECK_FALSE(allows("", "example.org", port));
}

TEST_CASE("the most specific rule wins, and a tie blocks") {
    CHECK(allows("*.a.org +b.a.org", "b.a.org"));
    CHECK_FALSE(allows("*.a.org +b.a.org", "c.b.a.org"));
    CHECK(allows("*.a.org", "a.org"));
    CHECK_FALSE(allows("+*.a.org *.b.a.org", "c.b.a.org"));
    CHECK_FALSE(allows("A.org. +a.org", "a.org"));
    CHECK(allows("a.org +a.org:443", "a.org"));
    CHECK(allows("10.0.0.0/8 +10.1.0.0/16", "10.1.2.3"));
    CHECK_FALSE(allows("10.0.0.0/8 +10.1.0.0/17", "10.1.128.3"));
    CHECK_FALSE(allows("[2001:db8::/32]:443", "2001:db8::1"));
    CHECK(allows("::/0", "10.1.2.3"));
    CHECK_FALSE(allows("* +443 a.org", "a.org"));
}

TEST_CASE("a blocked port stays blocked unless the exception names it") {
    CHECK_FALSE(allows("+a.org", "a.org", 25));
    CHECK_FALSE(allows("+10.0.0.0/8", "10.0.0.1", 25));
    CHECK(allows("+a.org:25", "a.org", 25, "10.0.0.1"));
}

TEST_CASE("a name and its address must both be allowed") {
    CHECK(allows("* +a.org", "a.org", 443, "10.0.0.1"));
    CHECK(allows("* +10.0.0.0/8", "a.org", 443, "10.0.0.1"));
    CHECK_FALSE(allows("10.0.0.0/8 +a.org", "a.org", 443, "10.0.0.1"));
    CHECK_FALSE(allows("a.org +10.0.0.1", "a.org", 443, "10.0.0.1"));
}

TEST_CASE("no exception of the user's lifts a block of the admin's") {
    const sys::Strings rules =
        sys::words("* *.org *.a.org b.a.org b.a.org:443 443 10.0.0.0/8 10.0.0.1 10.0.0.1:443");
    for (const auto& block : rules)
        for (const auto& exception : rules)
            CHECK_FALSE(allows(sys::cat("!", block, " +", exception), "b.a.org", 443, "10.0.0.1"));
    CHECK(allows("!* !+a.org", "a.org"));
    CHECK_FALSE(allows("!* !+a.org a.org", "a.org"));
}

TEST_CASE("a name is looked up only if some port of it is allowed") {
    CHECK(policy::NetworkRules(policy_with("* +a.org:22")).lookup_blocker("a.org") == nullptr);
    CHECK(policy::NetworkRules(policy_with("* +a.org:22")).lookup_blocker("b.org") != nullptr);
    CHECK(policy::NetworkRules(policy_with("!* +a.org:22")).lookup_blocker("a.org") != nullptr);
}

TEST_CASE("a rule that cannot be parsed is an error, and one without effect a warning") {
    for (const char* text : {"https://a.org", "a.org:0", "a.org:http", "70000", "10.0.0.0/33", "10.0.*",
                             "300.1.1.1", ".a.org", "[::1", ":80"}) {
        FakeHost host;
        host.add_file(FakeHost::user_file, sys::cat("network_blocklist = ['", text, "']"));
        CHECK_FAILS(host.load(), "sandbox.toml:1: ");
    }
    for (const char* rules : {"!*.a.org +b.a.org", "a.org +a.org", "+localhost"}) {
        sys::Strings warnings;
        policy::plan_network(policy_with(rules), {}, warnings);
        CHECK_MESSAGE(warnings.size() == 1, rules);
    }
}

TEST_CASE("each fallback moves only its own way") {
    const auto mode = [](const char* fallback, const std::string& rules, policy::Captures captures) {
        policy::Policy policy = policy_with(rules);
        policy.list("network_filter_fallback")[0] = {fallback, "file:1"};
        sys::Strings warnings;
        std::string name = "refused";
        failure_of([&] { name = policy::plan_network(policy, captures, warnings).mode_name(); });
        return name;
    };
    CHECK(mode("strict", "", {false, false, true}) == "filtered");
    CHECK(mode("open", "", {true, false, false}) == "open");
    CHECK(mode("stricter", "", {true, false, false}) == "proxied");
    CHECK(mode("open", "!a.org", {true, false, false}) == "proxied");
    CHECK(mode("strict", "", {true, false, false}) == "refused");
    CHECK(mode("stricter", "", {false, false, false}) == "refused");
}

TEST_CASE("by default nothing falls to a more open mode, also with a ticket that holds the first release's "
          "default") {
    policy::Policy policy;
    sys::Strings warnings;
    for (const char* fallback : {"stricter", "open"}) {
        policy.list("network_filter_fallback")[0].text = fallback;
        CHECK(policy::plan_network(policy, {true, false, false}, warnings).mode_name() == "proxied");
        CHECK_FAILS(policy::plan_network(policy, {false, false, false}, warnings),
                    R"(set network_filter_fallback = "open")");
    }
    CHECK(policy::Policy().text("network_filter_fallback") == "stricter");
}

TEST_CASE("a server on the launch's host is closed unless it is published, or a rule is for it alone") {
    policy::Network network{policy::Network::Mode::filtered};
    network.launch_addresses = {"10.1.0.9"};
    network.published = {8786};
    const auto is_closed = [&](const char* rules, std::uint16_t port) {
        return policy::ClosedHosts(network, {})
            .closes({"login", sys::ip("10.1.0.9"), port}, policy::NetworkRules(policy_with(rules)));
    };
    for (const char* rules : {"", "+8888", "+10.0.0.0/8", "+log*", "+login:80"})
        CHECK_MESSAGE(is_closed(rules, 8888), rules);
    for (const char* rules : {"+login", "+login:8888", "+10.1.0.9", "+10.0.0.0/8:8888"})
        CHECK_FALSE_MESSAGE(is_closed(rules, 8888), rules);
    CHECK_FALSE(is_closed("", 8786));
    const auto table =
        policy::egress_table(policy::NetworkRules(policy_with("")), network, {{}, {}, {"10.1.0.0/16"}});
    CHECK(verdict_in(table, {sys::ip("10.1.0.9"), 8888}) == EGRESS_BY_NAME);
    CHECK(verdict_in(table, {sys::ip("10.1.0.9"), 8786}) == EGRESS_DIRECT);
}

TEST_CASE("the kernel's table agrees with the rules") {
    const sys::Strings hosts =
        sys::words("* a.org 10.0.0.0/8 10.1.0.0/16 10.1.0.0 10.1.0.7 0.0.0.0/0 [::/0] [fd00::/8] [fd00::1]");
    const sys::Strings addresses = sys::words(
        "10.0.0.0 10.1.0.0 10.1.0.1 10.1.0.7 10.2.0.1 9.9.9.9 :: fd00:: fd00::1 2001::1 127.0.0.1");
    CHECK(rc::check([&] {
        std::string text;
        for (int count = *rc::gen::inRange(0, 8); count > 0; --count)
            text += sys::cat(*rc::gen::element("", "+", "!", "!+"), *rc::gen::elementOf(hosts),
                             *rc::gen::element(" ", ":25 ", ":443 "));
        const policy::NetworkRules rules(policy_with(text));
        const auto table = policy::egress_table(rules, {policy::Network::Mode::filtered},
                                                {{}, {sys::ip("10.1.0.7")}, {"10.1.0.0/16"}});
        for (const auto& host : addresses)
            for (const std::uint16_t port : {25, 80, 443}) {
                const sys::IpAddress address = sys::ip(host.c_str());
                const egress_verdict verdict = verdict_in(table, {address, port});
                const bool is_named =
                    rules.names_server({"", address, port}) && rules.blocker({"", address, port}) == nullptr;
                const egress_verdict on_node =
                    address.is_loopback() && !is_named ? EGRESS_LOCAL : EGRESS_DIRECT;
                if (address.is_loopback() || host == "10.1.0.7")
                    RC_ASSERT(verdict ==
                              (rules.port_blocker({"", address, port}) == nullptr ? on_node : EGRESS_DENIED));
                else if (rules.blocker({"", address, port}) == nullptr)
                    RC_ASSERT(verdict == (host.starts_with("10.1.") ? EGRESS_DIRECT : EGRESS_RELAYED));
                else if (rules.blocker({"a.org", address, port}) == nullptr)
                    RC_ASSERT(verdict == EGRESS_BY_NAME);
                else
                    RC_ASSERT(verdict == EGRESS_DENIED || verdict == EGRESS_BY_NAME);
            }
    }));
}

TEST_CASE("node lists expand as Slurm's do, and an agent's list does not count") {
    CHECK(slurm::expand_node_list("gpu[08-10,7],big,,r[1-2]n[1-2]-ib") ==
          sys::words("gpu08 gpu09 gpu10 gpu7 big r1n1-ib r1n2-ib r2n1-ib r2n2-ib"));
    CHECK(slurm::expand_node_list("").empty());
    for (const char* list : {"n[2-1]", "n[1", "n[a]", "n[0-999999999]", "n[1-9999]m[1-9999]"})
        CHECK_FAILS(slurm::expand_node_list(list), "node list");
    sys::Environment environment{{"SLURM_JOB_NODELIST", "claimed"}, {"SLURM_STEP_NODELIST", "step"}};
    CHECK(policy::node_list_of(environment, false) == "claimed,step");
    environment.insert({{"AGENT_SANDBOX_JOB_0", "x"}, {policy::nodes_variable, "true"}});
    CHECK(policy::node_list_of(environment, false) == "step,true");
    CHECK(policy::node_list_of(environment, true) == "claimed");
}

TEST_CASE("explain offers an exception only where it would work") {
    policy::Rules rules;
    rules.policy = policy_with("!a.org");
    rules.network.mode = policy::Network::Mode::filtered;
    CHECK(policy::explain_host(rules, "hooks.slack.com").line ==
          R"(network_blocklist_except = ["hooks.slack.com:443"])");
    CHECK(policy::explain_host(rules, "a.org:80").advice == "only the admin can change this");
    CHECK(policy::explain_host(rules, "b.org:80").verdict == "reachable");
}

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
    CHECK(request("Proxy-Authorization: a\r\nUpgrade: b").next_head("c") ==
          "GET http://a.org/b HTTP/1.1\r\nHost: a.org\r\nProxy-Authorization: c\r\nUpgrade: b\r\nConnection: "
          "upgrade\r\n\r\n");
}

TEST_CASE("a SOCKS request names a host or an address") {
    CHECK(gateway::parse_socks_request("\5\1\0\3\5A.org\1\273"s).text() == "a.org:443");
    CHECK(gateway::parse_socks_request("\5\1\0\1\12\0\0\1\0P"s).text() == "10.0.0.1:80");
    CHECK_FAILS(gateway::parse_socks_request("\5\1\0\3\3a\nb\0P"s), "not a host name");
    CHECK_FAILS(gateway::parse_socks_request("\5\1\0\2\0"s), "unknown kind");
}

TEST_CASE("Slurm's mail goes only where the sandbox could send the same text") {
    const auto check = [](const std::string& config, const std::string& addresses) {
        FakeHost host;
        host.add_file(FakeHost::user_file, config + "\nnetwork_blocklist_except = ['lab.org', '*.Uni.edu']");
        chaperon::check_mail(host.load().policy, addresses);
    };
    CHECK_NOTHROW(check("", "a@other.org"));
    CHECK_FAILS(check("", "a@other.org@lab.org"), "plain address");
    for (const auto& config : sys::split("network_blocklist = ['*'],network_filter_mode = 'isolated'", ',')) {
        CHECK_NOTHROW(check(config, "alice,a@Lab.org,b@cs.uni.edu"));
        CHECK_FAILS(check(config, "alice,a@other.org"), "network's rules");
    }
}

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
