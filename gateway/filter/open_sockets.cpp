#include "gateway/filter/open_sockets.hpp"

#include "sys/file.hpp"

namespace gateway {
namespace {

constexpr size_t max_names = 64;

// Whatever is reading or writing the socket gets ECONNRESET, and ends the client's side in turn.
void disconnect(int socket) {
    const sockaddr nowhere{AF_UNSPEC, {}};
    if (connect(socket, &nowhere, sizeof nowhere) < 0) shutdown(socket, SHUT_RDWR);
}

} // namespace

void OpenSockets::note(int socket, const policy::Destination& destination) {
    Use& use = uses_[socket];
    if (std::string identity = sys::identity_of(socket); use.identity != identity)
        use = {std::move(identity), {}};
    // The host may have been denied while the connection was being made.
    if (use.destinations.emplace(destination.name, destination).second &&
        (use.destinations.size() > max_names || judge_.blocks(destination)))
        disconnect(socket);
}

void OpenSockets::end_blocked() const {
    for (const auto& [socket, use] : uses_)
        if (sys::identity_of(socket) == use.identity &&
            std::ranges::any_of(use.destinations, [&](const auto& it) { return judge_.blocks(it.second); }))
            disconnect(socket);
}

} // namespace gateway
