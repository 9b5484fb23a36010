#include "host/munge.hpp"

#include "build_config.hpp"
#include "sys/error.hpp"

#include <memory>

#include <munge.h>
#include <unistd.h>

namespace host {
namespace {

using MungeContext = std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)>;

MungeContext munge_context(const std::string& socket) {
    MungeContext context(munge_ctx_create(), munge_ctx_destroy);
    if (!context) throw std::bad_alloc();
    if (!socket.empty() && munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str()) != EMUNGE_SUCCESS)
        sys::fail("munge cannot use the socket ", socket);
    return context;
}

} // namespace

std::string munge_sign(const std::string& payload, const std::string& socket) {
    // Only the user can decode it, so Slurm's daemons would not take a leaked one as proof of identity.
    const auto context = munge_context(socket);
    char* credential = nullptr;
    munge_err_t error = munge_ctx_set(context.get(), MUNGE_OPT_UID_RESTRICTION, getuid());
    if (error == EMUNGE_SUCCESS) error = munge_ctx_set(context.get(), MUNGE_OPT_TTL, 1);
    if (error == EMUNGE_SUCCESS)
        error = munge_encode(&credential, context.get(), payload.data(), static_cast<int>(payload.size()));
    const std::unique_ptr<char, decltype(&free)> owner(credential, free);
    if (error != EMUNGE_SUCCESS)
        sys::fail("cannot sign the job's ticket: munge says: ", munge_strerror(error));
    return credential;
}

std::string munge_verify(const std::string& ticket, const std::string& socket, uid_t user) {
    const auto context = munge_context(socket);
    void* payload = nullptr;
    int size = 0;
    uid_t signer = 0;
    const munge_err_t error = munge_decode(ticket.c_str(), context.get(), &payload, &size, &signer, nullptr);
    const std::unique_ptr<void, decltype(&free)> owner(payload, free);
    // A job may start weeks after its ticket was made, and each of its steps presents it again.
    if (error != EMUNGE_SUCCESS && error != EMUNGE_CRED_EXPIRED && error != EMUNGE_CRED_REPLAYED &&
        error != EMUNGE_CRED_REWOUND)
        sys::fail("the job's ticket is not valid: munge says: ", munge_strerror(error));
    if (signer != user || payload == nullptr) sys::fail("the job's ticket was made by another user");
    return {static_cast<const char*>(payload), static_cast<size_t>(size)};
}

std::string default_munge_socket() {
    if (build::is_portable) return "/var/run/munge/munge.socket.2";
    char* path = nullptr;
    const auto context = munge_context("");
    munge_ctx_get(context.get(), MUNGE_OPT_SOCKET, &path);
    return path == nullptr ? "" : path;
}

} // namespace host
