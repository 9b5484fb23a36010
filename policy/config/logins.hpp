// Which of the agents' logins and API keys stay outside, and which servers get them.
#pragma once

#include "host/host.hpp"
#include "policy/config/layer.hpp"
#include "policy/model/session.hpp"

namespace policy {

// Reads an [[agent.login]] section.
Login read_login(const Section& section);

// When all layers are merged and the credentials resolved. Each API key that would have been passed in
// becomes a credential. COMMAND is the launch's.
void resolve_logins(Session& session, const host::Host& host, const std::string& command);

// For a session whose network has turned out to be open. Returns false if nothing has changed.
bool let_logins_inside(Session& session);

// For a login or key that would have stayed outside by default.
std::string why_inside(const Session& session);

} // namespace policy
