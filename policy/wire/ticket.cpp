#include "policy/wire/ticket.hpp"

#include "host/munge.hpp"
#include "host/ticket_key.hpp"
#include "policy/config/admin.hpp"
#include "policy/config/config.hpp"
#include "policy/config/editors.hpp"
#include "policy/config/slurm_clients.hpp"
#include "policy/network/network.hpp"
#include "sys/path.hpp"
#include "sys/record.hpp"

namespace policy {
namespace {

constexpr std::string_view header = "agent-sandbox ticket ";
constexpr std::string_view version = "1\n";
constexpr std::string_view unsigned_prefix = "UNSIGNED:", keyed_prefix = "KEYED:";

// The settings that every node knows. A ticket holds these even at their defaults, since an older release may
// have weaker ones. Never add to this list.
constexpr const char* first_release_settings =
    "allowed_project_parents home_access home_readonly home_writable home_seeded_files readonly_mounts "
    "extra_writable_paths denied_writable_paths extra_blocked_paths blocked_files protected_paths "
    "cleanup_materialized_blocked_files devices devices_blacklist bind_dev_pts blocked_env_vars "
    "blocked_env_patterns allowed_env_vars sandbox_env sandbox_modules sandbox_backend bwrap firejail "
    "memory_limit cpu_limit pids_limit private_tmp private_ipc filter_passwd sandbox_nproc_limit "
    "blocked_syscalls allowed_syscalls sandbox_quiet network_filter_mode network_filter_fallback "
    "network_blocklist network_blocklist_except network_upstream_proxy network_upstream_bypass "
    "network_mail_block credentials docker docker_socket slurm_scope slurm_max_jobs slurm_max_cpu_hours "
    "slurm_max_gpu_hours slurm_max_time slurm_partitions slurm_accounts slurm_requests_per_minute "
    "slurm_cache_seconds slurm_site_options accept_unsigned_tickets chaperon_log_level "
    "chaperon_log_retain_days audit_syslog enabled_agents suppress_agent_warnings locked agent_private_dirs "
    "agent_login_files agent_state_files";

// The members of a session that an older node can do without. The first release refuses a member that it does
// not know, so they travel as entries of source_environment, where it takes any name.
constexpr std::string_view optional_prefix = "AGENT_SANDBOX_SESSION_";

void for_each_optional(Session& session, const auto& visit) {
    visit(sys::cat(optional_prefix, "ADDRESSES"), session.launch_addresses);
    visit(sys::cat(optional_prefix, "PUBLISHED"), session.published);
    visit(sys::cat(optional_prefix, "BACKEND"), session.backend);
    visit(sys::cat(optional_prefix, "WRAPPERS"), session.slurm_wrappers);
    visit(sys::cat(optional_prefix, "LIBRARIES"), session.slurm_libraries);
    visit(sys::cat(optional_prefix, "TOOLCHAINS"), session.toolchains);
    visit(sys::cat(optional_prefix, "CONVERSATIONS"), session.conversations);
    visit(sys::cat(optional_prefix, "LINKS"), session.granted_links);
    visit(sys::cat(optional_prefix, "DECISION"), session.last_decision);
    visit(sys::cat(optional_prefix, "CONTAINERS"), session.container_programs);
    visit(sys::cat(optional_prefix, "LAUNCH_PORT"), session.launch_port);
    visit(sys::cat(optional_prefix, "LAUNCH_KEY"), session.launch_key);
    visit(sys::cat(optional_prefix, "SAVED_KEYS"), session.saved_keys);
    visit(sys::cat(optional_prefix, "LOGINS"), session.logins);
    visit(sys::cat(optional_prefix, "CHANNEL"), session.channel);
}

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
                  " bytes; shorten the lists in the config, as by a pattern for many blocked files");
}

void check_paths(const Session& session) {
    sys::Strings paths{session.project, session.home, session.config_directory, session.state_directory,
                       session.entry};
    for (const auto& more :
         {session.container_programs, session.own_files, session.slurm_wrappers, session.slurm_libraries})
        sys::append(paths, more);
    for (const auto& path : {session.slurm_programs, session.toolchains.cache})
        if (!path.empty()) paths.push_back(path);
    for (const auto& values : {session.toolchains.paths, session.toolchains.settings_files})
        for (const auto& value : values) paths.push_back(value.text);
    for (const auto& link : session.granted_links) paths.push_back(link.first);
    for (const auto& agent : session.agents) {
        if (sys::includes(agent.name, '/')) sys::fail("the job's ticket holds a malformed agent name");
        for (const auto& path : {agent.program, agent.node})
            if (!path.empty()) paths.push_back(path);
    }
    for (const auto& path : paths)
        if (!path.starts_with('/') || path != sys::tidy(path) || sys::includes(path, '\0'))
            sys::fail("the job's ticket holds a malformed path");
}

} // namespace

std::string encode_session(Session session) {
    // Only the launch uses these.
    for (const Key key : {Key("snapshot"), Key("sessions_limit"), Key("session_max_time"), Key("ide")})
        session.policy.list(key) = Policy().list(key);
    std::erase_if(session.policy.list("network_blocklist_except"),
                  [](const Value& it) { return it.origin == editor_origin; });
    for (auto& agent : session.agents) agent.runs.clear();
    session.policy.drop_defaults_except(sys::words(first_release_settings));
    for_each_optional(session, [&](const std::string& name, auto& member) {
        session.source_environment[name] = sys::encode(std::exchange(member, {}));
    });
    return sys::cat(header, version, sys::encode(session, sys::Encoding::shortest));
}

Session decode_session(std::string_view payload) {
    if (!payload.starts_with(header)) sys::fail("the job's ticket is not an agent-sandbox ticket");
    payload.remove_prefix(header.size());
    if (!payload.starts_with(version))
        sys::fail("the job's ticket comes from a newer agent-sandbox; upgrade this host");
    auto session = sys::decode<Session>(payload.substr(version.size()));
    for_each_optional(session, [&]<class T>(const std::string& name, T& member) {
        if (session.source_environment.contains(name))
            member = sys::decode<T>(session.source_environment[name]);
    });
    std::erase_if(session.source_environment,
                  [](const auto& it) { return it.first.starts_with(optional_prefix); });
    session.policy.validate();
    check_paths(session);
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
    sys::Strings repeated; // the submitter has seen these warnings
    if (admin) enforce(session.policy, *admin, repeated);
    find_slurm_clients(session, host, client_search_path(session), sys::join(session.slurm_libraries, ":"));
    return session;
}

} // namespace policy
