// The setting `ide`. An editor tells Claude Code where it listens by a file ~/.claude/ide/PORT.lock.
#pragma once

#include "host/host.hpp"
#include "policy/model/session.hpp"

namespace policy {

// The origin of the exceptions for the editors' ports. They are not for jobs, which run on other hosts.
inline constexpr const char* editor_origin = "the setting ide";

// Adds those exceptions, for the editors that have the project open.
void open_editor_ports(Session& session, const host::Host& host, sys::Strings& warnings);

// The files of those editors, by their paths, as the sandbox is to have them.
std::map<std::string, std::string> editor_files(const Session& session, const host::Host& host);

} // namespace policy
