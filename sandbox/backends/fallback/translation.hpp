// The command lines that have bwrap or firejail build a plan's sandbox. The keeper's own command follows
// them.
#pragma once

#include "sandbox/backends/native/root.hpp"

namespace sandbox {

// The keeper program's socket, and the first of any other descriptors.
inline constexpr int keeper_socket = 3;

struct Translation {
    sys::Strings words;
    std::vector<sys::Fd> descriptors = {}; // they follow the keeper's socket
};

// The plan's root has the text files and the ENDPOINTS.
Translation for_bwrap(const std::string& program, const policy::Plan& plan, const policy::Layout& layout,
                      const std::vector<Endpoint>& endpoints);
// Writes a profile in the plan's root.
Translation for_firejail(const std::string& program, const policy::Plan& plan, const policy::Layout& layout,
                         const std::string& home);

} // namespace sandbox
