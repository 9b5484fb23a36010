// A doorbell is a TCP port by which a process on another host wakes a granter, which then looks in the
// mailbox. Nothing is read from a connection, so whoever rings can do no more than that.
#pragma once

#include "sys/fd.hpp"
#include "sys/text.hpp"

namespace mailbox {

struct Address {
    sys::Strings hosts; // numeric
    std::uint16_t port = 0;
    std::string token; // is sent to whoever rings, since another program may have the port by then
};

class Doorbell {
public:
    explicit Doorbell(std::string token);

    [[nodiscard]] int watched() const { return listener_.get(); }
    // Runs LOOK, and then tells those who had rung before that.
    void answer(const std::function<void()>& look) const;

    Address address;

private:
    sys::Fd listener_;
};

enum class Heard : std::uint8_t { yes, nobody_there, unknown };
// Rings them all at once, and waits until each has answered or the time is up.
std::vector<Heard> ring(const std::vector<Address>& doorbells, std::chrono::milliseconds timeout);

} // namespace mailbox
