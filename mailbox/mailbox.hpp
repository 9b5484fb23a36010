// The mailbox is a directory by which the user's commands and the sandboxes' granters reach each other, on
// all hosts that share the home directory. No sandbox can see it, so a decision in it is the user's.
//
//     SESSION.SANDBOX.presence         a sandbox that can be reached; its granter keeps the file locked
//     SESSION.SANDBOX.NUMBER.request   what it waits for
//     SESSION.NUMBER.decision          an answer, for all sandboxes of the session
//     SESSION.SANDBOX.NUMBER.result    what came of that in one of them
//     SESSION.socket                   for `enter`
//
// These are a stored format: only append members.
#pragma once

#include "mailbox/doorbell.hpp"
#include "policy/plan/live_grants.hpp"
#include "policy/wire/session_info.hpp"
#include "sys/record.hpp"

namespace mailbox {

struct Presence {
    policy::SessionInfo info;
    std::string host;
    std::string job; // empty for the launch
    pid_t supervisor = 0;
    Address doorbell; // its token names the sandbox

    [[nodiscard]] std::string name() const { return sys::cat(info.session, ".", doorbell.token); }
    // As in "job 12 on n1".
    [[nodiscard]] std::string place() const {
        return job.empty() ? host : sys::cat("job ", job, " on ", host);
    }
};

struct Request {
    policy::Target target;
    std::string asked; // the target in the agent's words
    std::string why;
    sys::Strings notes;
    unsigned long time = 0; // in seconds since 1970
};

struct Decision {
    enum class Kind : std::uint8_t { allow = 0, deny = 1, stop = 2 };
    Kind kind = Kind::deny;
    policy::Target target = {};
    bool is_saved = false;
    sys::Strings awaited = {}; // the names of the sandboxes that are to leave a result
};

struct Result {
    bool is_done = false;
    bool needs_launch = false; // no rule is against the grant, but it cannot be added to a running sandbox
    std::string text;
};

class Mailbox {
public:
    explicit Mailbox(const std::string& state_directory) : directory(state_directory + "/sessions") {}

    // Sorted. Listing also makes NFS forget that a name was missing.
    [[nodiscard]] sys::Strings names(const std::string& prefix, std::string_view suffix) const;
    // In one step. With a shared lock on the file, for as long as the descriptor is open.
    sys::Fd put(const std::string& name, const std::string& bytes) const; // NOLINT(*-nodiscard)
    void remove(const std::string& name) const;
    // None if it has gone, or a later release has written it.
    template <class T>
    [[nodiscard]] std::optional<T> get(const std::string& name) const {
        std::optional<T> record;
        sys::error_of([&] { record = sys::decode<T>(read(name)); });
        return record;
    }

    // Those that are running, oldest first. The files of the others are removed.
    [[nodiscard]] std::vector<Presence> sandboxes() const;
    // The session's by their numbers, which rise.
    [[nodiscard]] sys::Strings decisions(const std::string& session) const {
        return names(session + ".", ".decision");
    }
    // Leaves the decision for a session, and wakes ALL its sandboxes. Returns the results of those that are
    // AWAITED.
    [[nodiscard]] std::vector<Result> deliver(Decision decision, const std::vector<Presence>& all,
                                              const std::vector<Presence>& awaited) const;

    std::string directory;

private:
    [[nodiscard]] std::string read(const std::string& name) const;
    [[nodiscard]] bool is_locked(const std::string& name) const;
    void remove_old() const;
    // Returns its number.
    [[nodiscard]] unsigned long add(const std::string& session, const Decision& decision) const;
};

// Of a decision, from its file's name.
unsigned long number_in(const std::string& name);

// Whether the session has a host that the user may take back.
bool has_live_hosts(const policy::Session& session);
// For a job that starts: takes back the hosts that were denied while it waited in the queue.
void apply_later_denials(policy::Session& session);

} // namespace mailbox
