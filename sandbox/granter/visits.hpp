// A visitor is a command that joins a running sandbox: one of `agent-sandbox enter`, or a step that is to
// look at its job's processes. It comes by a socket that no sandbox can see.
#pragma once

#include "mailbox/mailbox.hpp"
#include "sandbox/granter/granter.hpp"

namespace sandbox {

// What `enter` sends. A pipe is attached for each of stdio that is not to be a terminal. The granter starts
// the command, which so has the session's cgroup and limits.
struct Entry {
    sys::Strings command; // empty for a shell
    std::string directory, terminal_type;
    std::vector<int> piped; // their numbers
};
// The first answer has the other end of the terminal attached, if there is one. The second has the wait
// status.
struct EntryReply {
    std::string error;
    int status = 0;
};

sys::Fd listen_for_entries(const mailbox::Mailbox& mailbox, const std::string& session);
sys::Fd connect_for_entry(const mailbox::Mailbox& mailbox, const std::string& session);

// In the directory that the steps of a job share on a node. Sets the socket's PATH.
sys::Fd listen_for_steps(const Served& served, std::string& path);

struct Visited {
    JoinInfo join_info;
    std::string notice; // if the job has other steps here
};
// The sandbox of the project's step that is WANTED, as policy::visit_variable names it. None if the job has
// no step of the project's on this node.
std::optional<Visited> find_step(const std::string& directory, const policy::Session& session,
                                 const std::string& wanted);

// SESSION has the live grants.
void admit_visitor(const Served& served, const policy::Session& session, const sys::Fd& connection);

} // namespace sandbox
