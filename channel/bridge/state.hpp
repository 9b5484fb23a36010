// What a channel keeps for its next start. This is a stored format: only append members.
#pragma once

#include "channel/bridge/outbox.hpp"
#include "sys/record.hpp"

#include <map>

namespace channel {

struct Prompt {
    std::string user, text;
};

struct State {
    static constexpr std::string_view header = "agent-sandbox channel 1\n";

    std::string cursor; // the chat service's mark for what has been received
    std::string user;   // whose prompt was the last, and who gets all that answers no message
    std::list<Prompt> prompts;
    std::string running; // the prompt that the agent has been given, and has not finished
    Outbox outbox;
    std::string agent, conversation;  // the command, and its id for the conversation
    sys::Strings sessions;            // of the latest launches
    std::string first_session;        // of the conversation
    std::map<std::string, bool> jobs; // by id, whether its end has been reported
    std::string news;                 // of jobs, which the agent has yet to hear
    unsigned long wakeups = 0;        // prompts of ours since the user's last

    [[nodiscard]] std::string bytes() const { return sys::cat(header, sys::encode(*this)); }
    static State from(std::string_view bytes) {
        if (bytes.empty()) return {};
        if (!bytes.starts_with(header)) sys::fail("it is damaged, or comes from a newer agent-sandbox");
        return sys::decode<State>(bytes.substr(header.size()));
    }
};

} // namespace channel
