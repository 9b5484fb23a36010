// A Client is one run of a real Slurm command, outside the sandbox, with a fixed environment.
#pragma once

#include "chaperon/request/caller.hpp"
#include "slurm/job_rows.hpp"
#include "sys/spawn.hpp"

namespace chaperon {

class Client {
public:
    Client(const Caller& caller, const std::string& command, const sys::Strings& arguments = {});

    void add(const sys::Strings& arguments) { sys::append(program.arguments, arguments); }
    void set(const sys::Environment& variables) {
        program.environment.insert(variables.begin(), variables.end());
    }
    // Returns the path by which the client can open FILE, even behind a wrapper that closes its descriptors.
    std::string attach(sys::Fd file);
    // Returns the number that the client has it under.
    int pass(sys::Fd socket);

    // On the caller's stdout and stderr. Returns the wait status.
    int run();

    struct Output {
        int status = 0;
        std::string out, err;
    };
    Output capture();
    // The stdout of a query of our own. If that fails, so does the request, in the client's words.
    std::string query();

    sys::Program program;
    // If this is set, run() gives it each line of the client's stdout as that comes, and the caller gets
    // none.
    std::function<void(const std::string&)> on_line;
    // For a query of our own: it gets none of the caller's signals, and a fatal one ends the request instead.
    bool is_ours = false;
    // The client exits by itself when the stub has gone, so it gets a second before it is signalled. salloc
    // can deadlock in its signal handler, and then keeps its allocation.
    bool ends_by_itself = false;

private:
    // Returns a signal that came first, and that would have ended the client.
    [[nodiscard]] std::optional<int> await_turn() const;
    [[nodiscard]] int receive_signal() const;

    const Caller& caller_;
    bool has_wrapper_ = false;
    std::vector<sys::Fd> attached_, passed_;
};

// For queries of our own. IS_OURS is as in Client.
slurm::Ask asker_for(const Caller& caller, bool is_ours = true);

} // namespace chaperon
