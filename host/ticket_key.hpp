// Where Slurm runs without munge, a ticket proves that it is the user's by holding a key that only they can
// read, outside any sandbox.
#pragma once

#include "host/host.hpp"

namespace host {

// It follows from the account alone, since a forged ticket or job could name any other place.
std::string ticket_key_directory(const sys::Account& account);

// Makes it at the first use. Empty on a host that has no home directory to keep it in.
std::string own_ticket_key(const sys::Account& account);

// Throws if KEY is not the user's. A host that cannot see the directory has nothing to compare it with.
void check_ticket_key(const std::string& key, const Host& host);

} // namespace host
