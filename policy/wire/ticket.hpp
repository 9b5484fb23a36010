// A ticket carries a session to a job. Its munge signature shows that the job's own user made it outside
// any sandbox, since no sandbox can reach munge. For sites without munge, see ticket_key.hpp.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"
#include "slurm/site.hpp"

namespace policy {

inline constexpr size_t max_ticket_size = size_t{96} << 10;

// The signed part, and its validated reading.
std::string encode_session(Session session);
Session decode_session(std::string_view payload);

std::string issue_ticket(Session session, const slurm::Site& site, const sys::Account& account);

// Checks the signature, and holds the session to this host's admin file.
Session redeem_ticket(const std::string& ticket, const host::Host& host);

} // namespace policy
