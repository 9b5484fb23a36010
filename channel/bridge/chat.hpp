// A chat service. Another one is a file like telegram.cpp, and a name in policy/config/channel.cpp.
#pragma once

#include "channel/bridge/outbox.hpp"
#include "gateway/io/io.hpp"
#include "gateway/io/message.hpp"

namespace channel {

using gateway::Duration;
using gateway::Task;

// From a private chat.
struct Incoming {
    enum class Kind : std::uint8_t { text, allow, deny, unreadable };
    Kind kind = Kind::unreadable;
    std::string user, name;
    std::string text;       // for a button, its Note::request
    unsigned long time = 0; // in seconds since 1970
};

struct Received {
    std::vector<Incoming> messages;
    std::string cursor;
};

// Any other exception is a fault of the network, and the call is tried again.
struct ChatError : sys::Error {
    enum class Kind : std::uint8_t { passing, this_call, every_call };
    ChatError(const std::string& message, Kind what, Duration time = {})
        : sys::Error(message), kind(what), wait(time) {}
    Kind kind;
    Duration wait; // the least before the next call
};

class Chat {
public:
    virtual ~Chat() = default;

    // What has come after the CURSOR, which also lets the service forget all before that. It WAITS a while
    // for something.
    virtual Task<Received> receive(std::string cursor, bool waits) = 0;
    // Sends the note, or updates its message if it has an id. Returns the id.
    virtual Task<std::string> show(Note note) = 0;
    // The least time between two calls of show.
    [[nodiscard]] virtual Duration interval() const = 0;
};

struct HttpReply {
    unsigned status = 0;
    std::string body;
};
// Posts JSON to a path below the service's URL.
using Post = std::function<Task<HttpReply>(std::string path, std::string json, Duration timeout)>;

inline constexpr const char* telegram_url = "https://api.telegram.org";
std::unique_ptr<Chat> make_telegram(Post post, std::string token);
// Throws if it is not an answer to getUpdates.
Received read_telegram_updates(const std::string& body, const std::string& cursor);

} // namespace channel
