// The launcher's command line, parsed.
#pragma once

#include "policy/config/config.hpp"
#include "sandbox/supervisor/supervisor.hpp"

namespace launcher {

struct Arguments {
    enum class Action : std::uint8_t {
        none,
        run,
        dry_run,
        explain,
        config_show,
        config_check,
        config_init,
        config_import,
        home,
        changes,
        undo,
        review,
        doctor,
        verify,
        oversee, // the command is the overseer's
    };

    enum class Answer : std::uint8_t { none, accept, reject };

    Action action = Action::none; // none after --help and --version, which are printed here
    policy::Launch launch;
    sys::Strings command;
    std::vector<sandbox::Publication> publications;
    std::string operand; // of a subcommand; for changes and undo, the session
    sys::Strings paths;  // to undo or review
    Answer answer = Answer::none;
    bool json = false, with_jobs = false, reset = false, patch = false;
};

Arguments parse_arguments(const sys::Strings& words);

// The full path for an operand. It may be missing, and a link in the PROJECT is not followed, since an agent
// may have made it.
std::string typed_path(const std::string& typed, const std::string& project);

} // namespace launcher
