// `agent-sandbox request`, and the other question that a program inside has for its granter.
#include "policy/wire/request.hpp"

#include "host/paths.hpp"
#include "host/this_host.hpp"
#include "launcher/live/commands.hpp"
#include "sandbox/run/inside.hpp"
#include "sys/json_text.hpp"
#include "sys/socket.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

namespace launcher {
namespace {

sys::Fd send_request(const policy::Request& request) {
    const std::string bytes = sys::encode(request);
    if (bytes.size() > policy::max_request_size) sys::fail("the target is too long");
    sys::Fd granter = sys::connect_to(inside::find(inside::request_socket), SOCK_SEQPACKET);
    send(granter.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); // if this fails, the reply says why
    return granter;
}

} // namespace

int request(const Arguments& arguments) {
    using Kind = policy::Request::Kind;
    if (!sandbox::is_inside_sandbox())
        sys::fail("request works only inside a sandbox; outside, use `agent-sandbox allow`");
    policy::Request wanted{Kind::repository, arguments.target, arguments.write,
                           arguments.why.substr(0, policy::max_reason_size), arguments.seconds};
    if (!looks_like_repository(arguments.target))
        wanted.kind = looks_like_host(arguments.target) ? Kind::host : Kind::path;
    if (wanted.kind == Kind::host && arguments.write)
        sys::fail("--write goes with a path; for a file of that name, write ./", arguments.target);
    if (wanted.kind == Kind::path)
        wanted.target = host::ThisFilesystem().try_resolve(full_path(arguments.target)).path;
    const sys::Fd granter = send_request(wanted);
    if (!sys::wait_readable({granter.get()}, std::chrono::seconds(1)) && !arguments.json)
        sys::report("waiting for the user, who answers outside with `agent-sandbox requests --follow`");
    const auto reply = sys::receive<policy::Reply>(granter.get(), "the sandbox's granter");
    if (arguments.json)
        sys::write_all(STDOUT_FILENO,
                       sys::to_text({{"granted", reply.granted}, {"text", sys::printable(reply.text)}}, 2));
    else
        sys::report(reply.text);
    return reply.granted ? 0 : 1;
}

policy::Rules current_rules() {
    std::vector<sys::Fd> changed;
    sys::error_of([&] {
        const sys::Fd granter = send_request({policy::Request::Kind::rules});
        if (sys::wait_readable({granter.get()}, std::chrono::seconds(2)))
            sys::receive<policy::Reply>(granter.get(), "the granter", &changed);
    });
    return changed.empty() ? sandbox::rules_inside()
                           : sys::decode<policy::Rules>(sys::content_of(changed[0]));
}

} // namespace launcher
