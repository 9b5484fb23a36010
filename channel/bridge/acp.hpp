// The client's end of the Agent Client Protocol, version 1: JSON-RPC, one message on a line. Nothing here
// reads or writes a socket. It offers the agent no file or terminal methods, and answers its permission
// questions with yes.
#pragma once

#include "sys/json_text.hpp"

#include <cstdint>
#include <map>
#include <vector>

namespace channel {

struct AcpEvent {
    enum class Kind : std::uint8_t {
        ready,      // the text is empty, or says why the conversation could not be resumed
        text,       // a piece of the answer
        tool,       // the title of a tool call
        turn_ended, // the text is the stop reason
        turn_failed,
        malformed, // a message was skipped
        failed,    // the agent cannot be used
    };
    Kind kind;
    std::string text;
};

class AcpClient {
public:
    static constexpr size_t max_line_size = size_t{8} << 20;

    // An empty CONVERSATION starts a new one.
    AcpClient(std::string directory, std::string conversation);

    std::vector<AcpEvent> take(std::string_view bytes);
    // Only while it is idle.
    void prompt(const std::string& text);
    void cancel();

    [[nodiscard]] bool is_idle() const { return phase_ == Phase::idle; }
    [[nodiscard]] bool is_working() const { return phase_ == Phase::working; }
    [[nodiscard]] const std::string& conversation() const { return conversation_; }

    std::string output; // for the agent's stdin

private:
    enum class Phase : std::uint8_t { initializing, resuming, opening, idle, working, failed };

    void take_line(const std::string& line);
    void take_request(const sys::Json& message);
    void take_update(const sys::Json& update);
    void take_tool_call(const sys::Json& update, bool is_new);
    void take_result(const sys::Json& result);
    void take_error(const std::string& text);
    void open(Phase phase, const char* method);
    void call(Phase phase, const char* method, const sys::Json& parameters);
    void send(sys::Json message);
    void skip(const std::string& why);

    std::string directory_, conversation_, line_, not_resumed_;
    Phase phase_ = Phase::initializing;
    unsigned long last_id_ = 0, skipped_ = 0;
    bool is_oversized_ = false, is_cancelled_ = false, has_prompted_ = false;
    std::vector<AcpEvent> events_;
    std::map<std::string, std::string> unfinished_titles_; // by the tool call's id
};

// A member of any JSON value, by a pointer like "/a/b". The first is null and the second empty if there is no
// such thing. The text of a whole number is its digits.
const sys::Json& member(const sys::Json& json, const char* pointer);
std::string text_at(const sys::Json& json, const char* pointer);

} // namespace channel
