// Asio's event loop and coroutines, over plain descriptors. Everything runs on one thread.
#pragma once

#include "sys/ip.hpp"

#include <functional>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

namespace gateway {

template <class T = void>
using Task = boost::asio::awaitable<T>;
using Duration = std::chrono::milliseconds;

// Runs TASK beside the others. An exception ends only that task.
void start(Task<> task);
// For as long as there are tasks.
void run();
Task<> pause(Duration time);
// Lets the others have a turn.
Task<> yield();
// Runs WORK on another thread. It must not throw.
Task<> off_thread(std::function<void()> work);

// What connect would have failed with: ECONNREFUSED, unless the error has an errno of its own.
int errno_of(const std::exception& error);

class Socket {
public:
    explicit Socket(sys::Fd socket);

    [[nodiscard]] int get() { return descriptor_.native_handle(); }

    // Each throws when the time is up, or after cancel(). Zero is for ever.
    Task<> readable(Duration timeout = {});
    Task<> writable(Duration timeout = {});
    // Ends what waits for it now and later, and makes the peer see a reset.
    void abort();
    [[nodiscard]] bool is_aborted() const { return aborted_; }

    // Empty at the end. FLAGS may hold MSG_PEEK.
    Task<std::string> read(size_t most, Duration timeout, int flags = 0);
    Task<std::string> read_exactly(size_t size, Duration timeout);
    // Up to and including the first empty line, and no further.
    Task<std::string> read_head(Duration timeout);
    Task<> write(std::string bytes);
    Task<> connect(sys::IpEndpoint destination, Duration timeout = {});
    Task<Socket> accept();

private:
    Task<> wait(boost::asio::posix::descriptor_base::wait_type type, Duration timeout);

    boost::asio::posix::stream_descriptor descriptor_;
    bool aborted_ = false;
};

// For a connection over a loopback, where BBR's pacing costs a third of the speed.
void stop_pacing(Socket& socket);

struct Datagram {
    sys::IpEndpoint from, to; // the second is known only to a socket that asks for original destinations
    std::string bytes;
};
// None if there is none waiting.
std::optional<Datagram> receive_datagram(int socket);

// Sends a last message, and closes without a reset, which could make the peer discard that.
Task<> send_and_close(Socket& client, std::string message);

} // namespace gateway
