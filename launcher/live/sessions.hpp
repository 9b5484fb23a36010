// The user's running sessions on all hosts with their requests, and the sending of a decision to one.
#pragma once

#include "launcher/arguments.hpp"
#include "mailbox/mailbox.hpp"

namespace launcher {

// One request, with all the sandboxes of a session that have made it.
struct Waiting : mailbox::Request {
    std::vector<mailbox::Presence> askers;
    std::string file; // of the first

    // For the user, in a few lines.
    [[nodiscard]] std::string text() const;
};

class Sessions {
public:
    Sessions();

    // Oldest first.
    [[nodiscard]] std::vector<Waiting> waiting() const;
    // The one that --session names. Otherwise one of the project's: the latest of those that are PREFERRED,
    // or else the latest launch. Outside any such project, the only preferred one. Empty if there is none.
    [[nodiscard]] std::string choose(const Arguments& arguments, const sys::Strings& preferred = {}) const;
    // The launch, or else a job; null if neither is running.
    [[nodiscard]] const mailbox::Presence* find(const std::string& session) const;

    // Sends the decision to all of the session's sandboxes. Returns what came of it in the ASKERS, or with
    // none, in the launch. A denial must hold in all.
    [[nodiscard]] mailbox::Result decide(const std::string& session, mailbox::Decision decision,
                                         const std::vector<mailbox::Presence>& askers) const;

    mailbox::Mailbox mailbox;

private:
    std::vector<mailbox::Presence> sandboxes_;
};

} // namespace launcher
