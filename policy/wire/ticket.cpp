#include "policy/wire/ticket.hpp"

#include "host/munge.hpp"
#include "host/ticket_key.hpp"
#include "policy/config/admin.hpp"
#include "policy/config/config.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/network/network.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

#include <memory>

#include <unistd.h>

namespace policy {
namespace {

constexpr std::string_view header = "agent-sandbox ticket ";
constexpr std::string_view version = "1\n";
constexpr std::string_view unsigned_prefix = "UNSIGNED:", keyed_prefix = "KEYED:";

std::string payload_of(const std::string& ticket, const host::Host& host, bool accepts_unsigned) {
    if (ticket.starts_with(unsigned_prefix)) {
        if (!accepts_unsigned)
            sys::fail("the job's ticket is unsigned, and this host's admin file does not set "
                      "accept_unsigned_tickets");
        return sys::from_base64(std::string_view(ticket).substr(unsigned_prefix.size()));
    }
    if (!ticket.starts_with(keyed_prefix))
        return host::munge_verify(ticket, slurm::inspect_site(host).munge_socket, host.account.uid);
    const sys::Strings parts = sys::split(ticket, ':');
    if (parts.size() != 3 || slurm::inspect_site(host).uses_munge)
        sys::fail("the job's ticket is not signed with munge, which this host's Slurm uses");
    host::check_ticket_key(parts[1], host);
    return sys::from_base64(parts[2]);
}

void check_size(const std::string& ticket) {
    if (ticket.size() > max_ticket_size)
        sys::fail("the job's ticket is larger than the limit of ", max_ticket_size,
                  " bytes; shorten the lists in the config");
}

} // namespace

std::string encode_session(const Session& session) { return sys::cat(header, version, sys::encode(session)); }

Session decode_session(std::string_view payload) {
    if (!payload.starts_with(header)) sys::fail("the job's ticket is not an agent-sandbox ticket");
    payload.remove_prefix(header.size());
    if (!payload.starts_with(version))
        sys::fail("the job's ticket comes from a newer agent-sandbox; upgrade this host");
    auto session = sys::decode<Session>(payload.substr(version.size()));
    session.policy.validate();
    sys::Strings paths{session.project, session.home, session.config_directory, session.state_directory,
                       session.entry};
    for (const auto& more : {session.own_files, session.slurm_wrappers, session.slurm_libraries})
        sys::append(paths, more);
    if (!session.slurm_programs.empty()) paths.push_back(session.slurm_programs);
    for (const auto& agent : session.agents) {
        if (agent.name.find('/') != std::string::npos)
            sys::fail("the job's ticket holds a malformed agent name");
        for (const auto& path : {agent.program, agent.node})
            if (!path.empty()) paths.push_back(path);
    }
    for (const auto& path : paths)
        if (!path.starts_with('/') || path != sys::tidy(path) || path.find('\0') != std::string::npos)
            sys::fail("the job's ticket holds a malformed path");
    if (!std::ranges::all_of(session.launch_addresses,
                             [](const auto& text) { return sys::IpAddress::parse(text).has_value(); }))
        sys::fail("the job's ticket holds a malformed address");
    if (session.id.empty() || !sys::is_made_of(session.id))
        sys::fail("the job's ticket holds a malformed session id");
    return session;
}

std::string issue_ticket(Session session, const slurm::Site& site, const sys::Account& account) {
    forget_proxy_password(session.policy);
    const std::string payload = encode_session(session);
    std::string ticket;
    if (session.policy.flag("accept_unsigned_tickets")) {
        ticket = sys::cat(unsigned_prefix, sys::to_base64(payload));
    } else if (!site.uses_munge) {
        ticket = sys::cat(keyed_prefix, host::own_ticket_key(account), ":", sys::to_base64(payload));
    } else {
        ticket = host::munge_sign(payload, site.munge_socket);
    }
    check_size(ticket);
    return ticket;
}

Session redeem_ticket(const std::string& ticket, const host::Host& host) {
    if (ticket.empty())
        sys::fail("the job has no ticket; submit it from inside agent-sandbox, or with --agent-sandbox");
    check_size(ticket);
    const auto admin = load_admin_policy(host);
    Session session =
        decode_session(payload_of(ticket, host, admin && admin->flag("accept_unsigned_tickets")));
    sys::Strings repeated; // the submitter has seen these
    if (admin) enforce(session.policy, *admin, repeated);
    find_slurm_clients(session, host, client_search_path(session), sys::join(session.slurm_libraries, ":"));
    return session;
}

} // namespace policy
