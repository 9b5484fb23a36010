#include "gateway/io/inside.hpp"

#include "sys/namespaces.hpp"
#include "sys/socket.hpp"
#include "sys/socket_table.hpp"

namespace gateway {

using Kind = policy::HolderRequest::Kind;

sys::Fd Inside::socket(const sys::IpAddress& family, int type) const {
    if (is_container) return std::move(ask_holder({Kind::socket, family.text(), 0, type}).at(0));
    return sys::socket_in(user_namespace, network_namespace,
                          [&] { return sys::ip_socket(family.family(), type); });
}

sys::Fd Inside::reply_socket(const sys::IpEndpoint& from) const {
    if (is_container)
        return std::move(ask_holder({Kind::reply_socket, from.address.text(), from.port}).at(0));
    return sys::socket_in(user_namespace, network_namespace,
                          [&] { return sys::ip_listener(from, SOCK_DGRAM, true); });
}

bool Inside::has_listener(const sys::IpEndpoint& endpoint) const {
    if (!socket_finder) socket_finder = sys::socket_in(user_namespace, network_namespace, sys::socket_finder);
    return sys::inode_at(endpoint, {}, socket_finder).has_value();
}

// A late answer would be taken for that of the next request, so the holder is then ended.
std::vector<sys::Fd> Inside::ask_holder(const policy::HolderRequest& request) const {
    sys::send(holder.get(), request);
    if (!sys::wait_readable({holder.get()}, std::chrono::seconds(20))) shutdown(holder.get(), SHUT_RDWR);
    auto reply = sys::receive_message(holder.get());
    if (!reply || !reply->bytes.empty()) sys::fail(reply ? reply->bytes : "the container's holder has ended");
    return std::move(reply->fds);
}

} // namespace gateway
