// The files that a hand-typed command names. No sandbox is there to open them in, so each path is judged.
//
// A path that the user has typed may lead anywhere, unless a sandbox could have made a link on the way. That
// one, and a path from a script's directive, may lead only where the sandbox could go itself.
#pragma once

#include "policy/plan/plan.hpp"
#include "sys/fd.hpp"

namespace chaperon {

class TypedFiles {
public:
    TypedFiles(const policy::Session& session, const policy::Layout& layout)
        : session_(session), layout_(layout) {}

    struct Place {
        std::string path;        // canonical
        bool in_sandbox = false; // the sandbox has that access to it
        bool changeable = false; // a sandbox could put a link on the way at any time
    };
    // PATH is absolute. Throws a Denial if it must not be used.
    [[nodiscard]] Place judge(const std::string& path, bool writing, bool trusted) const;
    [[nodiscard]] sys::Fd open(const std::string& path, int flags, mode_t mode, bool trusted) const;
    // Throws a Denial if the job could change what Slurm runs outside by this path.
    void check_program(const std::string& path) const;

private:
    const policy::Session& session_;
    const policy::Layout& layout_;
};

} // namespace chaperon
