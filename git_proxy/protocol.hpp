// git inside a sandbox runs the stub git-ssh in the place of ssh and of ssh-keygen. The stub sends one
// Request to the git proxy outside, which runs the real program with the user's keys, and sends one Reply.
#pragma once

#include <cstdint>
#include <string>

namespace git_proxy {

struct Request {
    enum class Kind : std::uint8_t { fetch, push, sign };
    Kind kind = Kind::fetch;
    std::string text;         // the repository's URL, for which stdio is attached; or what is to be signed
    std::string version = {}; // of git's protocol
};

struct Reply {
    bool is_refused = false;
    int status = 0;   // from wait
    std::string text; // why it is refused, or else what ssh-keygen has printed
};

} // namespace git_proxy
