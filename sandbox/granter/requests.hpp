// A sandbox's connections to its request socket, and the requests that wait for the user.
#pragma once

#include "policy/wire/request.hpp"
#include "sandbox/granter/grants.hpp"

#include <deque>
#include <list>

namespace sandbox {

class Requests {
public:
    using Time = std::chrono::steady_clock::time_point;

    // What it needs of the granter.
    struct Calls {
        std::function<void()> catch_up; // with the decisions so far
        std::function<std::string()>
            announce; // makes sure that the sandbox can be reached, and returns its name
        std::function<void()> ring;
    };
    Requests(int listener, const mailbox::Mailbox& mailbox, Grants& grants, Calls calls)
        : listener_(listener), mailbox_(mailbox), grants_(grants), calls_(std::move(calls)) {}

    [[nodiscard]] std::vector<sys::Watch> watches();
    [[nodiscard]] bool are_waiting() const { return !waiting_.empty(); }
    // Answers those that the decision has settled.
    void answer(const mailbox::Decision& decision, const mailbox::Result& result);
    // Ends the connections whose time is up at NOW, and returns the next such time.
    std::optional<Time> expire(Time now);

private:
    struct Connection {
        sys::Fd socket;
        Time deadline;
        std::string file = {}; // of the request that it waits for
    };

    void accept();
    void read(Connection& connection);
    void take(Connection& connection, const policy::Request& request);
    [[nodiscard]] std::string file(const policy::Request& request, mailbox::Request examined);
    // Closes the connection. A request that nobody waits for any more is withdrawn, for that reason.
    void leave(Connection& connection, const std::string& reason);

    int listener_;
    const mailbox::Mailbox& mailbox_;
    Grants& grants_;
    Calls calls_;
    std::list<Connection> connections_;
    std::map<std::string, mailbox::Request> waiting_; // by file
    std::deque<Time> recent_;
    unsigned long count_ = 0;
};

} // namespace sandbox
