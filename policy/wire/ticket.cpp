#include "policy/wire/ticket.hpp"

#include "host/ticket_key.hpp"
#include "policy/config/admin.hpp"
#include "policy/config/config.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/network/network.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

#include <memory>

#include <munge.h>
#include <unistd.h>

namespace policy {
namespace {

constexpr std::string_view header = "agent-sandbox ticket ";
constexpr std::string_view version = "1\n";
constexpr std::string_view unsigned_prefix = "UNSIGNED:", keyed_prefix = "KEYED:";

using MungeContext = std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)>;

MungeContext munge_context(const std::string& socket) {
    MungeContext context(munge_ctx_create(), munge_ctx_destroy);
    if (!context) throw std::bad_alloc();
    if (!socket.empty() && munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str()) != EMUNGE_SUCCESS)
        sys::fail("munge cannot use the socket ", socket);
    return context;
}

std::string verify(const std::string& ticket, const Host& host) {
    const auto context = munge_context(inspect_slurm_site(host).munge_socket);
    void* payload = nullptr;
    int size = 0;
    uid_t signer = 0;
    const munge_err_t error = munge_decode(ticket.c_str(), context.get(), &payload, &size, &signer, nullptr);
    const std::unique_ptr<void, decltype(&free)> owner(payload, free);
    // A job may start weeks after its ticket was made, and each of its steps presents it again.
    if (error != EMUNGE_SUCCESS && error != EMUNGE_CRED_EXPIRED && error != EMUNGE_CRED_REPLAYED &&
        error != EMUNGE_CRED_REWOUND)
        sys::fail("the job's ticket is not valid: munge says: ", munge_strerror(error));
    if (signer != host.account.uid || payload == nullptr)
        sys::fail("the job's ticket was made by another user");
    return {static_cast<const char*>(payload), static_cast<size_t>(size)};
}

std::string payload_of(const std::string& ticket, const Host& host, bool accepts_unsigned) {
    if (ticket.starts_with(unsigned_prefix)) {
        if (!accepts_unsigned)
            sys::fail("the job's ticket is unsigned, and this host's admin file does not set "
                      "accept_unsigned_tickets");
        return sys::from_base64(std::string_view(ticket).substr(unsigned_prefix.size()));
    }
    if (!ticket.starts_with(keyed_prefix)) return verify(ticket, host);
    const sys::Strings parts = sys::split(ticket, ':');
    if (parts.size() != 3 || inspect_slurm_site(host).uses_munge)
        sys::fail("the job's ticket is not signed with munge, which this host's Slurm uses");
    check_ticket_key(parts[1], host);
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

std::string issue_ticket(Session session, const SlurmSite& site, const sys::Account& account) {
    forget_proxy_password(session.policy);
    const std::string payload = encode_session(session);
    std::string ticket;
    if (session.policy.flag("accept_unsigned_tickets")) {
        ticket = sys::cat(unsigned_prefix, sys::to_base64(payload));
    } else if (!site.uses_munge) {
        ticket = sys::cat(keyed_prefix, own_ticket_key(account), ":", sys::to_base64(payload));
    } else {
        // Only the user can decode it, so Slurm's daemons would not take a leaked one as proof of identity.
        const auto context = munge_context(site.munge_socket);
        char* credential = nullptr;
        munge_err_t error = munge_ctx_set(context.get(), MUNGE_OPT_UID_RESTRICTION, getuid());
        if (error == EMUNGE_SUCCESS) error = munge_ctx_set(context.get(), MUNGE_OPT_TTL, 1);
        if (error == EMUNGE_SUCCESS)
            error =
                munge_encode(&credential, context.get(), payload.data(), static_cast<int>(payload.size()));
        const std::unique_ptr<char, decltype(&free)> owner(credential, free);
        if (error != EMUNGE_SUCCESS)
            sys::fail("cannot sign the job's ticket: munge says: ", munge_strerror(error));
        ticket = credential;
    }
    check_size(ticket);
    return ticket;
}

Session redeem_ticket(const std::string& ticket, const Host& host) {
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
