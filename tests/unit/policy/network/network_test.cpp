#include "policy/network/closed_hosts.hpp"
#include "policy/network/egress_table.hpp"
#include "policy/plan/explain.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"
#include "tests/unit/network_policy.hpp"

#include <rapidcheck.h>

namespace {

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

TEST_CASE("explain offers an exception only where it would work") {
    policy::Rules rules;
    rules.policy = policy_with("!a.org");
    rules.network.mode = policy::Network::Mode::filtered;
    CHECK(policy::explain_host(rules, "hooks.slack.com").line ==
          R"(network_blocklist_except = ["hooks.slack.com:443"])");
    CHECK(policy::explain_host(rules, "a.org:80").advice == "only the admin can change this");
    CHECK(policy::explain_host(rules, "b.org:80").verdict == "reachable");
}
