// Apart from the rest of the tag, so that only its users link OpenSSL.
#include "slurm/tag.hpp"
#include "sys/error.hpp"
#include "sys/text.hpp"

#include <array>

#include <openssl/sha.h>

namespace slurm {

std::string hash_project(const std::string& path) {
    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    if (SHA256(reinterpret_cast<const unsigned char*>(path.data()), path.size(), digest.data()) == nullptr)
        sys::fail("cannot hash the project's path");
    return sys::to_hex({reinterpret_cast<const char*>(digest.data()), digest.size() / 2});
}

} // namespace slurm
