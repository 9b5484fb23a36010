#include "audit/redaction.hpp"
#include "gateway/credentials/injection.hpp"
#include "policy/wire/ticket.hpp"
#include "tests/unit/failure_of.hpp"
#include "tests/unit/fake_host.hpp"

#include <rapidcheck.h>

namespace {

using Kind = gateway::MessageParser::Kind;
constexpr const char* section = "[[credential]]\nhosts = ['a.test']\nenv = 'KEY'\n";

policy::Session session_with(FakeHost& host, const std::string& config) {
    host.add_file(FakeHost::user_file, config);
    return host.load();
}

gateway::Head request_from(std::string bytes) {
    return gateway::MessageParser(Kind::request).take_head(bytes).value_or(gateway::Head{});
}

} // namespace

TEST_CASE("a malformed credential is an error that names the cause") {
    for (const auto& [config, cause] : std::map<std::string, const char*>{
             {"[credential]\nenv = 'A'", "double brackets"},
             {"[[credential]]\nenv = 'A'", "needs hosts and env"},
             {"[[credential]]\nenv = 'A'\nhosts = ['*']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['*.com']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['10.0.0.1']", "must be a name"},
             {"[[credential]]\nenv = 'A'\nhosts = ['https://a.test']", "must be a name"},
             {"[[credential]]\nenv = 'A B'\nhosts = ['a.test']", "no name of a variable"},
             {"credentials = ['gitlab']", "choose from github"},
             {sys::cat(section, "from_file = '/a'\nfrom_command = 'b'"), "only one of"},
             {sys::cat(section, "from_file = 'relative'"), "absolute path"},
             {sys::cat(section, "home_access = 'read'"), "settings stand above it"},
             {sys::cat(section, "oauth = {token_file = '/a', token_url = 'http://a.test'}"), "https://"}}) {
        FakeHost host;
        const std::string& text = config;
        CHECK_FAILS(session_with(host, text), cause);
    }
}

TEST_CASE("a credential is for its hosts and ports alone") {
    FakeHost host;
    const auto credential =
        session_with(host,
                     "[[credential]]\nhosts = ['A.test.', '*.b.test:8443']\nenv = 'KEY'\nfrom_file = '/k'")
            .policy.credentials.at(0);
    CHECK(credential.is_for("a.test", 443));
    CHECK(credential.is_for("x.b.test", 8443));
    for (const char* name : {"xa.test", "x.a.test", "a.test.evil", "b.test", "xb.test"}) {
        CHECK_FALSE(credential.is_for(name, 443));
        CHECK_FALSE(credential.is_for(name, 8443));
    }
    CHECK_FALSE(credential.is_for("a.test", 80));
}

TEST_CASE("a section replaces the preset for its variable, and a ticket carries it without any secret") {
    FakeHost host;
    host.environment["GH_TOKEN"] = host.environment["HF_TOKEN"] = "made-up-secret-value";
    policy::Session session =
        session_with(host, "credentials = ['github', 'huggingface']\nsandbox_env = ['A=$HF_TOKEN']\n"
                           "[[credential]]\npreset = 'github'\nfrom_file = '~/key'");
    session.id = "abc";
    REQUIRE(session.policy.credentials.size() == 2);
    CHECK(session.policy.credential_in("GITHUB_TOKEN")->from == "/home/alice/key");
    CHECK(policy::decode_session(policy::encode_session(session)) == session);
    CHECK(policy::encode_session(session).find("made-up") == std::string::npos);
}

TEST_CASE("log lines lose known secrets, and the values of fields that are named like one") {
    audit::keep_out_of_logs("known-value");
    for (const auto& [line, expected] : std::map<std::string, std::string>{
             {"a known-value b", "a [REDACTED] b"},
             {"GET /a?api_key=abc&page=2", "GET /a?api_key=[REDACTED]&page=2"},
             {"Authorization: Bearer abc def", "Authorization: Bearer [REDACTED] def"},
             {R"({"access_token": "abc"})", R"({"access_token": "[REDACTED]"})"},
             {"srun 'tool' '--token' 'abc' 'x'", "srun 'tool' '--token' '[REDACTED]' 'x'"},
             {"the token has run out", "the token has run out"}})
        CHECK(audit::redacted(line) == expected);
}

TEST_CASE("no cut of a stream lets an echo through") {
    CHECK(rc::check([] {
        const auto part = rc::gen::element<std::string>("sec", "secret", "s", "ret", " ", "secsecret");
        const std::string text = sys::join(*rc::gen::container<sys::Strings>(part), "");
        gateway::Scrubber scrubber(gateway::Echoes{{"secret", "PLACE"}});
        std::string result;
        for (size_t at = 0, size = 0; at < text.size(); at += size) {
            size = *rc::gen::inRange<size_t>(1, 9);
            result += scrubber.feed(text.substr(at, size), false);
        }
        RC_ASSERT(result + scrubber.feed("", true) == sys::replace_all(text, "secret", "PLACE"));
    }));
}

TEST_CASE("what is held back does not tell whether a guess begins the secret") {
    const auto passed = [](const char* text) {
        return gateway::Scrubber(gateway::Echoes{{"secret", "P"}}).feed(text, false);
    };
    CHECK(passed("a sec") == passed("a xyz"));
    CHECK(passed("data: {}\n\n") == "data: {}\n\n");
}

TEST_CASE("of two echoes that start together, the longer is replaced") {
    CHECK(gateway::Scrubber(gateway::Echoes{{"abc", "1"}, {"abcdef", "2"}}).feed("abcdef abc", true) ==
          "2 1");
}

TEST_CASE("a WebSocket's frame is scrubbed however it is cut, and passed on at its end") {
    const std::string header("\x81\x7e\x00\x80", 4);
    const std::string padding(122, 'x');
    const std::string frames = "\x81\x06secret" + header + padding + "secret";
    for (size_t cut = 0; cut < frames.size(); ++cut) {
        gateway::FrameScrubber scrubber(gateway::Echoes{{"secret", "P"}});
        const std::string first = scrubber.feed(frames.substr(0, cut));
        CHECK(first + scrubber.feed(frames.substr(cut)) ==
              sys::cat("\x81\x06P-----", header, padding, "P-----"));
    }
}

TEST_CASE("a chunked body may arrive a byte at a time") {
    gateway::MessageParser parser(Kind::request);
    std::string bytes = "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n";
    REQUIRE(parser.take_head(bytes));
    for (const char byte : std::string("0\r\n\r\n"))
        for (bytes += byte; const int again : {0, 1}) CHECK_MESSAGE(parser.take_body(bytes).empty(), again);
    CHECK(parser.is_done());
}

TEST_CASE("a secret is encoded for the URL, and never enters Host") {
    gateway::Head head =
        request_from("GET /botP/x?k=P HTTP/1.1\r\nHost: P\r\nAuthorization: Basic dTpQ\r\nKey: P\r\n\r\n");
    gateway::Echoes echoes;
    gateway::inject(head, "P", "1:a/b", true, echoes);
    CHECK(head.text() == "GET /bot1:a%2Fb/x?k=1:a%2Fb HTTP/1.1\r\nHost: P\r\nAuthorization: Basic "
                         "dToxOmEvYg==\r\nKey: 1:a/b\r\n\r\n");
    CHECK(echoes.at("dToxOmEvYg==") == "dTpQ");
}

TEST_CASE("framing that two readers could see differently is refused") {
    CHECK(request_from("POST / HTTP/1.1\r\nContent-Length: 5\r\n\r\n").length == 5);
    for (const char* fields :
         {"Content-Length: 5\r\nTransfer-Encoding: chunked",
          "Transfer-Encoding: chunked\r\nContent-Length: 5", "Content-Length: 5\r\nContent-Length: 5",
          "Content-Length: 5, 5", "Content-Length: +5", "Content-Length : 5",
          "Transfer-Encoding: gzip, chunked", "Transfer-Encoding: xchunked", "Transfer-Encoding:\r\n chunked",
          "A: b\nContent-Length: 5", "A: b\rContent-Length: 5"})
        CHECK_MESSAGE(
            !failure_of([&] { request_from(sys::cat("POST / HTTP/1.1\r\n", fields, "\r\n\r\n")); }).empty(),
            fields);
}
