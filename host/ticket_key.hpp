// The key that takes the place of munge's signature, where Slurm runs without munge. Only the user can read
// it, and only outside a sandbox, so a ticket that holds it is the user's.
#pragma once

#include "host/host.hpp"

namespace host {

// The path comes from passwd alone. A forged ticket or job could name a directory with another key.
std::string ticket_key_directory(const sys::Account& account);

// Makes it at the first use. Empty on a host that has no home directory to keep it in.
std::string own_ticket_key(const sys::Account& account);

// Throws if KEY is not the user's. A host that cannot see the directory has nothing to compare it with.
void check_ticket_key(const std::string& key, const Host& host);

} // namespace host
