#include "policy/wire/egress_requests.hpp"

#include "sys/error.hpp"

#include <cstring>

#include <sys/socket.h>
#include <unistd.h>

namespace policy {

void send_request(int socket, const EgressRequest& request) {
    sys::check(TEMP_FAILURE_RETRY(send(socket, &request, sizeof request, MSG_NOSIGNAL)),
               "cannot reach the network's BPF maps");
}

std::optional<egress_endpoint> take_pass(int socket, const egress_flow& flow) {
    send_request(socket, {.flow = flow});
    // An earlier gateway may have died before it read its answer.
    for (EgressRequest answer; TEMP_FAILURE_RETRY(recv(socket, &answer, sizeof answer, 0)) == sizeof answer;)
        if (std::memcmp(&answer.flow, &flow, sizeof flow) == 0)
            return answer.value == 0 ? std::nullopt : std::optional(answer.destination);
    sys::fail("cannot use the network's BPF maps");
}

} // namespace policy
