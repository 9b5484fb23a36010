#include "gateway/gateway.hpp"
#include "sys/namespaces.hpp"
#include "sys/socket.hpp"

#include <sched.h>

namespace gateway {

sys::Fd Inside::socket(const std::function<sys::Fd()>& make) const {
    return sys::socket_in(user_namespace, network_namespace, make);
}

} // namespace gateway
