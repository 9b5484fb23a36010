// All that the bridge can ask of the runner. Each kind of call has its lane, which is a socket and a thread,
// so that a slow call holds up no other kind.
#pragma once

#include "sys/text.hpp"

namespace channel {

struct Call {
    enum class Kind : std::uint8_t {
        // On the local lane.
        launch, // starts the agent; the reply has a socket for its stdin and stdout, and one for its stderr
        end,    // ends it; for good if words[0] is "last"; the text says how it ended
        save,   // stores words[0] as the state
        look,   // the text is the launch's session, once that is known; the requests are the project's
        allow,  // answers the request words[0]
        deny,
        // On the network lane.
        dial, // the reply has a connection to the chat service
        // On the lane for commands.
        jobs,    // the project's batch jobs
        outcome, // what accounting says of the job words[0]; empty if it does not know yet
        changes, // of the session words[0]
        stop,    // the sessions that the words name, and their jobs
    };
    Kind kind = Kind::look;
    sys::Strings words = {};
};

struct Request {
    std::string id, session, text;
};

// An array or a heterogeneous job is one job.
struct Job {
    std::string id, session, name;
    std::string state; // with the run time
    bool has_ended = true;
    bool is_array = false;
};

struct Reply {
    std::string text = {};
    std::vector<Request> requests = {};
    std::vector<Job> jobs = {};
    std::string error = {};
    bool is_stopped = false; // for look: by `agent-sandbox stop`, or by session_max_time
};

struct Lanes {
    int local, network, commands;
};

} // namespace channel
