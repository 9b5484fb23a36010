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
        doctor,
        verify,
        oversee, // the command is the overseer's
    };

    Action action = Action::none; // none after --help and --version, which are printed here
    policy::Launch launch;
    sys::Strings command;
    std::vector<sandbox::Publication> publications;
    std::string operand; // of a subcommand; for changes and undo, the session
    sys::Strings paths;  // to undo
    bool json = false, with_jobs = false, reset = false, patch = false;
};

Arguments parse_arguments(const sys::Strings& words);

} // namespace launcher
