#include "channel/bridge/acp.hpp"
#include "channel/bridge/chat.hpp"
#include "channel/bridge/state.hpp"
#include "policy/config/channel.hpp"
#include "tests/unit/failure_of.hpp"

#include <rapidcheck.h>

namespace {

using channel::AcpClient;
using Kind = channel::AcpEvent::Kind;

std::string result(int id, const std::string& json) {
    return sys::cat(R"({"id":)", id, R"(,"result":)", json, "}\r\n");
}

policy::Channel channel_in(const std::string& text) {
    const policy::Layer layer = policy::parse_toml(text, "f");
    return policy::read_channel(layer.channel.value_or(policy::Section{}), {policy::Author::user, "/h", {}});
}

} // namespace

TEST_CASE("a [channel] section is read as people save it, and a bad one names its fault") {
    const policy::Channel channel =
        channel_in("\xef\xbb\xbf[Channel]\r\nKind = \"Telegram\"\r\nallowed_users = [5000000000, "
                   "\"7\"]\r\nfrom_file = \"~/t\"\r\napi_url = \"http://a:1/b/\"\r\n");
    CHECK(std::tie(channel.kind, channel.allowed_users, channel.from, channel.api_url) ==
          std::tuple("telegram", sys::Strings{"5000000000", "7"}, "/h/t", "http://a:1/b"));
    for (const auto& [line, error] :
         std::map<std::string, std::string>{{"allowed_users = [-5]", "takes numeric ids"},
                                            {"allowed_users = \"5\"", "must be a list"},
                                            {"kind = \"irc\"", "kind must be"},
                                            {"from_command = \"x\"", "only one of"},
                                            {"api_url = \"https://u:p@a\"", "api_url must be"},
                                            {"snapshot = \"on\"", "settings stand above it"}}) {
        const std::string text = "[channel]\nfrom_file = \"/t\"\n" + line;
        CHECK(sys::includes(sys::error_of([&] { channel_in(text); }), error));
    }
}

TEST_CASE("a conversation that cannot be resumed gives way to a new one, and says why") {
    AcpClient client("/p", "old");
    client.take(result(1, R"({"protocolVersion":1,"agentCapabilities":{"loadSession":true}})"));
    CHECK(sys::includes(client.output, "session/load"));
    client.take("{\"id\":2,\"error\":{\"message\":\"gone\"}}\n");
    const auto events = client.take(result(3, R"({"sessionId":"new"})"));
    REQUIRE(events.size() == 1);
    CHECK((events[0].kind == Kind::ready && events[0].text == "gone" && client.conversation() == "new"));
}

TEST_CASE("an agent of another version of the protocol is not used") {
    AcpClient client("/p", "");
    CHECK(client.take(result(1, R"({"protocolVersion":2})")).at(0).kind == Kind::failed);
    CHECK_FALSE(client.is_idle());
}

TEST_CASE("after a cancel, a permission question is not answered with yes") {
    AcpClient client("/p", "");
    client.take(result(1, R"({"protocolVersion":1})") + result(2, R"({"sessionId":"s"})"));
    client.prompt("go");
    const std::string question =
        R"({"id":0,"method":"session/request_permission","params":{"options":[{"kind":"allow_once","optionId":"y"}]}})"
        "\n";
    client.take(question);
    CHECK(sys::includes(std::exchange(client.output, {}), R"("optionId":"y")"));
    client.cancel();
    client.take(question);
    CHECK(sys::includes(client.output, R"("outcome":"cancelled")"));
}

TEST_CASE(
    "an answer reaches the chat whole, in pages that are whole characters, however it is cut into pieces") {
    CHECK(rc::check([] {
        const auto piece = rc::gen::element<std::string>("a", " ", "\n", "é", "😀", "word ");
        channel::Outbox outbox;
        std::string whole;
        for (const auto& text : *rc::gen::container<sys::Strings>(piece)) {
            const std::string repeated = sys::join(sys::Strings(*rc::gen::inRange<size_t>(1, 900), text), "");
            outbox.add_to_answer("1", repeated);
            whole += repeated;
        }
        std::string shown;
        for (const auto& note : outbox.notes) {
            RC_ASSERT(note.quoted.size() <= channel::Outbox::page_size && sys::is_utf8(note.quoted));
            shown += note.quoted;
        }
        RC_ASSERT(shown == whole);
    }));
}

TEST_CASE("a request overtakes a long answer, and is not sent once it is withdrawn") {
    channel::Outbox outbox;
    outbox.add_to_answer("1", std::string(100'000, 'a'));
    outbox.say("1", "request", "path", "token");
    CHECK(outbox.next()->request == "token");
    outbox.withdraw("token");
    CHECK(outbox.next()->is_answer);
    outbox.drop_backlog();
    CHECK(outbox.next() == nullptr);
}

TEST_CASE("an update that comes again is not heard again, but an old cursor hides none") {
    const std::string body =
        R"({"result":[{"update_id":7,"message":{"from":{"id":1},"chat":{"id":1,"type":"private"},"text":"a"}}]})";
    const channel::Received first = channel::read_telegram_updates(body, "");
    CHECK((first.messages.size() == 1 && first.cursor.starts_with("8 ")));
    CHECK(channel::read_telegram_updates(body, "900 1000000000").messages.size() == 1);
    CHECK(channel::read_telegram_updates(body, first.cursor).messages.empty());
}

// Never change this text.
TEST_CASE("a version 1 state of a channel opens") {
    const auto state = channel::State::from("agent-sandbox channel 1\n"
                                            "103:1:82:4213:10:2:434:next3:run40:37:34:2:426:Agent:2:hi1:r1:"
                                            "11:01:91:31:21:a1:c6:1:s1:t1:s7:2:121:11:n1:4");
    CHECK(std::tie(state.cursor, state.user, state.running, state.agent, state.conversation) ==
          std::tuple("8", "42", "run", "a", "c"));
    CHECK(std::tie(state.prompts.front().user, state.prompts.front().text) == std::tuple("43", "next"));
    const channel::Note& note = state.outbox.notes.front();
    CHECK(std::tie(note.user, note.ours, note.quoted, note.request, note.is_answer, note.is_open, note.id,
                   note.version,
                   note.shown_version) == std::tuple("42", "Agent:", "hi", "r", true, false, "9", 3, 2));
    CHECK(std::tie(state.sessions, state.first_session, state.jobs.at("12"), state.news, state.wakeups) ==
          std::tuple(sys::Strings{"s", "t"}, "s", true, "n", 4));
    CHECK_THROWS(channel::State::from("agent-sandbox channel 2\n0:"));
}
