// The requests of the gateway to a holder: our program in a container of its own, beside each of the agent's.
// The agent's container joins its network namespace. The reply is an error or an empty text, with any
// sockets.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace policy {

// Inside the holder's container.
inline constexpr const char* holder_program = "/agent-sandbox/holder";
inline constexpr const char* holder_directory = "/agent-sandbox/gateway";
inline constexpr const char* holder_proc = "/agent-sandbox/proc"; // the host's, for one that stages binds

// In the stage's directory. It gets this name only once all its mounts are in place.
inline constexpr const char* finished_stage = "ready";

// A bind that is put together before the engine mounts it.
struct StagedBind {
    struct Part {
        std::string place; // below the top
        std::string source;
        bool writable = false;
    };
    std::string source;
    bool writable = false;
    std::vector<Part> parts = {}; // parents first
    std::string identity = {};    // of the source, as the user has opened it
};

struct HolderRequest {
    enum class Kind : std::uint8_t {
        capture,      // takes `address`, and returns the gateway's listeners
        socket,       // of `type`, for the family of `address`
        reply_socket, // for UDP from `address` and `port`
        stage,        // mounts the `binds` at DIRECTORY/ready/0 and so on, among the engine's mounts
        unstage,
    };
    Kind kind = Kind::capture;
    std::string address = {};
    std::uint16_t port = 0;
    int type = 0;
    std::string directory = {};
    std::vector<StagedBind> binds = {};
};

} // namespace policy
