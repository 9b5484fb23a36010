#include "gateway/credentials/injection.hpp"
#include "sys/error.hpp"
#include "tests/unit/failure_of.hpp"

#include <rapidcheck.h>

TEST_CASE("a login goes only where it is the whole of what authenticates a request") {
    gateway::Head request{"GET", "/PLACE?a=PLACE&key=PLACE"};
    request.fields = {{"Authorization", "bearer eyJ.claims.PLACE"},
                      {"X-Api-Key", "guessPLACE"},
                      {"Version", "PLACE"},
                      {"api-key", "PLACE,"}};
    gateway::Echoes echoes;
    CHECK(gateway::inject_login(request, "PLACE", "none", true, echoes));
    CHECK(request.text() ==
          "GET /PLACE?a=PLACE&key=none HTTP/1.1\r\nAuthorization: Bearer none\r\nX-Api-Key: none\r\n"
          "Version: PLACE\r\napi-key: PLACE,\r\n\r\n");
    CHECK(echoes.empty());
}

namespace {

using Kind = gateway::MessageParser::Kind;

gateway::Head request_from(std::string bytes) {
    return gateway::MessageParser(Kind::request).take_head(bytes).value_or(gateway::Head{});
}

} // namespace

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
