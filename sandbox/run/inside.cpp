#include "sandbox/run/inside.hpp"

#include "sys/file.hpp"
#include "sys/record.hpp"

#include <fcntl.h>
#include <unistd.h>

namespace sandbox {

constexpr const char* proof_name = "agent-sandbox-confined";

bool is_inside_sandbox() { return access(inside::find(inside::rules).c_str(), F_OK) == 0; }

policy::Rules rules_inside() {
    return sys::decode<policy::Rules>(
        sys::read_regular(sys::open_exact(inside::find(inside::rules)), SIZE_MAX, "the rules"));
}

int leave_proof(const policy::Variables& variables) {
    const int proof = sys::memory_file(proof_name, sys::encode(variables)).release();
    sys::check(fcntl(proof, F_SETFD, 0), "cannot leave the proof of confinement");
    return proof;
}

std::optional<policy::Variables> take_proof() {
    for (const int fd : sys::open_descriptors())
        if (sys::read_link(sys::fd_path(fd)) == sys::cat("/memfd:", proof_name, " (deleted)"))
            return sys::decode<policy::Variables>(
                sys::read_all(sys::Fd(fd).get(), SIZE_MAX, "the plugin's proof"));
    return std::nullopt;
}

} // namespace sandbox
