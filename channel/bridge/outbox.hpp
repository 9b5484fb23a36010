// The messages that have yet to reach the chat, or to be completed there.
#pragma once

#include "sys/text.hpp"

#include <list>

namespace channel {

// One message of the chat. The state holds these, so only append members.
struct Note {
    std::string user;
    std::string ours;         // never holds text of the agent's
    std::string quoted;       // is shown as a block of plain text
    std::string request = {}; // the token for the buttons that answer one
    bool is_answer = false;
    bool is_open = false; // the answer may grow
    std::string id = {};  // the chat service's, once it is sent
    unsigned long version = 1, shown_version = 0;
};

class Outbox {
public:
    // In bytes, which leaves room for our own words in a message of 4,096 characters.
    static constexpr size_t page_size = 3500;

    // Long text takes several messages.
    void say(const std::string& user, const std::string& ours, std::string_view quoted = {},
             const std::string& request = {});
    void add_to_answer(const std::string& user, std::string_view text);
    // On a line of its own, and cut to a short one.
    void add_tool_call(const std::string& user, std::string_view title);
    void close_answer();
    // If the agent's answers are far ahead of the chat, the rest of them is not sent.
    void drop_backlog();
    void withdraw(const std::string& request);

    // Removes the notes that are done, and returns the one to send or update now; null if none. It stays
    // valid until the next call. Our own notes overtake a long answer.
    Note* next();

    std::list<Note> notes;
};

} // namespace channel
