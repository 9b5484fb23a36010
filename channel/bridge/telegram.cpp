// Telegram's Bot API, by long polling. https://core.telegram.org/bots/api
#include "channel/bridge/acp.hpp"
#include "channel/bridge/chat.hpp"
#include "sys/clock.hpp"

#include <nlohmann/json.hpp>

namespace channel {
namespace {

using sys::Json;
using namespace std::chrono_literals;
constexpr int poll_seconds = 50, updates_at_once = 20;

// Entities count in units of UTF-16.
size_t units_in(std::string_view text) {
    size_t units = 0;
    for (const unsigned char byte : text) units += size_t{(byte & 0xc0) != 0x80} + size_t{byte >= 0xf0};
    return units;
}

// There is no parse_mode, so no text is markup. In a `pre` entity, Telegram makes no link or command of the
// text either.
Json message_of(const Note& note) {
    Json message{{"chat_id", std::stoull(note.user)},
                 {"text", note.ours},
                 {"link_preview_options", {{"is_disabled", true}}}};
    // Writing it out replaces malformed UTF-8, which must come before the count.
    const std::string trimmed = note.quoted.substr(0, note.quoted.find_last_not_of(" \n") + 1);
    const std::string quoted =
        Json::parse(Json(trimmed).dump(-1, ' ', false, Json::error_handler_t::replace));
    if (!quoted.empty()) {
        message["text"] = note.ours + "\n" + quoted;
        message["entities"].push_back(
            {{"type", "pre"}, {"offset", units_in(note.ours) + 1}, {"length", units_in(quoted)}});
    }
    if (!note.request.empty())
        message["reply_markup"]["inline_keyboard"].push_back(
            Json::array({{{"text", "Allow"}, {"callback_data", "allow " + note.request}},
                         {{"text", "Deny"}, {"callback_data", "deny " + note.request}}}));
    return message;
}

// A cursor is the next update's number, and the time. Telegram keeps updates for a day, and after a week
// without any it numbers them from a random start, so an old cursor counts for nothing.
unsigned long offset_in(const std::string& cursor) {
    constexpr unsigned long two_days = 48UL * 3600;
    const bool is_old = sys::to_number(sys::after(cursor, ' ')).value_or(0) + two_days < sys::seconds_now();
    return is_old ? 0 : sys::to_number(sys::before(cursor, ' ')).value_or(0);
}

// A private chat has the id of its user.
std::optional<Incoming> incoming_in(const Json& update) {
    const bool is_button = update.contains("callback_query");
    const Json& event = member(update, is_button ? "/callback_query" : "/message");
    const Json& chat = member(event, is_button ? "/message/chat" : "/chat");
    Incoming incoming{Incoming::Kind::text, text_at(event, "/from/id"), text_at(event, "/from/first_name"),
                      text_at(event, is_button ? "/data" : "/text")};
    if (!sys::to_number(incoming.user) || text_at(chat, "/type") != "private" ||
        text_at(chat, "/id") != incoming.user)
        return std::nullopt;
    incoming.time = sys::to_number(text_at(event, "/date")).value_or(0);
    if (is_button) {
        incoming.kind = incoming.text.starts_with("allow ") ? Incoming::Kind::allow : Incoming::Kind::deny;
        incoming.text = sys::after(incoming.text, ' ');
    } else if (incoming.text.empty()) {
        incoming.kind = Incoming::Kind::unreadable;
    }
    return incoming;
}

class Telegram final : public Chat {
public:
    Telegram(Post post, std::string token) : post_(std::move(post)), token_(std::move(token)) {}

    Task<Received> receive(std::string cursor, bool waits) override {
        Json parameters{{"timeout", waits ? poll_seconds : 0}, {"limit", updates_at_once}};
        parameters["allowed_updates"] = Json::array({"message", "callback_query"});
        if (const unsigned long offset = offset_in(cursor); offset > 0) parameters["offset"] = offset;
        const Json answer = co_await call("getUpdates", parameters);
        for (const auto& update : member(answer, "/result"))
            if (update.contains("callback_query"))
                gateway::start(acknowledge(text_at(update, "/callback_query/id")));
        co_return read_telegram_updates(answer.dump(), cursor);
    }

    Task<std::string> show(Note note) override {
        Json message = message_of(note);
        if (const auto id = sys::to_number(note.id)) {
            message["message_id"] = *id;
            try {
                co_await call("editMessageText", message);
                co_return note.id;
            } catch (const ChatError& error) {
                if (error.kind != ChatError::Kind::this_call) throw;
                if (sys::includes(error.what(), "not modified")) co_return note.id;
            }
            message.erase("message_id"); // the user has deleted it
        }
        const Json answer = co_await call("sendMessage", message);
        co_return text_at(answer, "/result/message_id");
    }

    [[nodiscard]] Duration interval() const override { return 1s; }

private:
    // A button shows that it is busy until then.
    Task<> acknowledge(std::string query) {
        Json parameters;
        parameters["callback_query_id"] = query;
        co_await call("answerCallbackQuery", parameters);
    }

    Task<Json> call(const char* method, Json parameters) {
        const std::string path = sys::cat("/bot", token_, "/", method);
        const std::string body = parameters.dump();
        const HttpReply reply = co_await post_(path, body, Duration(1s) * (poll_seconds + 20));
        Json answer = sys::parse_object(reply.body).value_or(Json());
        if (member(answer, "/ok") == true) co_return answer;
        // Without this member, the answer is from a proxy or the like.
        if (!answer.contains("ok"))
            sys::fail("the answer, with status ", reply.status, ", is not the Bot API's");
        using enum ChatError::Kind;
        const std::string text =
            sys::replace_all(text_at(answer, "/description"), token_, "TOKEN").substr(0, 300);
        if (reply.status == 401 || reply.status == 404)
            throw ChatError("Telegram does not accept the bot's token: " + text, every_call);
        const unsigned long wait = sys::to_number(text_at(answer, "/parameters/retry_after")).value_or(0);
        throw ChatError("Telegram says: " + text,
                        reply.status == 400 || reply.status == 403 ? this_call : passing,
                        std::chrono::seconds(std::min(wait, 86'400UL)));
    }

    Post post_;
    std::string token_;
};

} // namespace

Received read_telegram_updates(const std::string& body, const std::string& cursor) {
    const Json answer = sys::parse_object(body).value_or(Json());
    if (!member(answer, "/result").is_array()) sys::fail("Telegram's answer has no list of updates");
    Received received;
    for (const auto& update : member(answer, "/result")) {
        const auto id = sys::to_number(text_at(update, "/update_id"));
        if (!id) sys::fail("Telegram's answer has an update without a number");
        const unsigned long next = offset_in(received.cursor.empty() ? cursor : received.cursor);
        received.cursor = sys::cat(std::max(next, *id + 1), " ", sys::seconds_now());
        if (const auto incoming = incoming_in(update); incoming && *id >= next)
            received.messages.push_back(*incoming);
    }
    return received;
}

std::unique_ptr<Chat> make_telegram(Post post, std::string token) {
    return std::make_unique<Telegram>(std::move(post), std::move(token));
}

} // namespace channel
