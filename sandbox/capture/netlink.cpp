#include "sandbox/capture/netlink.hpp"

#include "sys/error.hpp"
#include "sys/fd.hpp"

#include <arpa/inet.h>
#include <linux/netlink.h>

namespace sandbox::netlink {

std::string attribute(std::uint16_t type, std::string_view value) {
    std::string result =
        sys::cat(bytes(nlattr{static_cast<std::uint16_t>(sizeof(nlattr) + value.size()), type}), value);
    result.resize(NLMSG_ALIGN(result.size()));
    return result;
}

std::string nested(std::uint16_t type, std::string_view attributes) {
    return attribute(type | NLA_F_NESTED, attributes);
}

std::string text(std::uint16_t type, std::string_view value) {
    return attribute(type, sys::cat(value, '\0'));
}

std::string number(std::uint16_t type, std::uint32_t value) { return attribute(type, bytes(htonl(value))); }

std::string message(std::uint16_t type, std::uint16_t flags, std::string_view body) {
    const nlmsghdr header{static_cast<std::uint32_t>(sizeof(nlmsghdr) + body.size()), type,
                          static_cast<std::uint16_t>(flags | NLM_F_REQUEST), 0, 0};
    return sys::cat(bytes(header), body);
}

// The kernel has done the work by the time that send returns, and answers only with errors.
void request(int protocol, std::string_view messages, std::string_view what) {
    const sys::Fd socket = sys::checked_fd(::socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol), what);
    sys::check(send(socket.get(), messages.data(), messages.size(), 0), what);
    struct {
        nlmsghdr header;
        nlmsgerr failure;
    } reply{};
    if (recv(socket.get(), &reply, sizeof reply, MSG_DONTWAIT) < 0) return;
    errno = -reply.failure.error;
    sys::fail_errno(what);
}

} // namespace sandbox::netlink
