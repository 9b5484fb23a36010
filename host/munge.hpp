// Signatures made and checked by the munge daemon at SOCKET, which may be empty for the default.
#pragma once

#include <string>

#include <sys/types.h>

namespace host {

// Returns a munge credential that holds PAYLOAD, and that only this user can decode.
std::string munge_sign(const std::string& payload, const std::string& socket);
// Returns the payload. Throws unless USER signed it.
std::string munge_verify(const std::string& ticket, const std::string& socket, uid_t user);
std::string default_munge_socket();

} // namespace host
