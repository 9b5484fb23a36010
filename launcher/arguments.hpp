// The launcher's command line, parsed.
#pragma once

#include "policy/config/config.hpp"
#include "policy/wire/request.hpp"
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
        request,
        requests,
        allow,
        deny,
        enter,
        channel,
        doctor,
        verify,
        oversee, // the command is the overseer's
    };

    enum class Answer : std::uint8_t { none, accept, reject };

    Action action = Action::none; // none after --help and --version, which are printed here
    policy::Launch launch;
    sys::Strings command;
    std::vector<sandbox::Publication> publications;
    std::string operand;       // of a subcommand; for those that take one, the session
    sys::Strings paths;        // to undo or review
    sys::Strings options = {}; // as typed, for the launches that a channel makes
    std::string target = {}, why = {};
    unsigned long seconds = policy::default_request_seconds;
    Answer answer = Answer::none;
    bool json = false, with_jobs = false, reset = false, patch = false, write = false, save = false,
         follow = false;
};

Arguments parse_arguments(const sys::Strings& words);

// By its form alone, since an agent could make a file with a host's name.
bool looks_like_host(const std::string& target);
// Whether it is an SSH URL of git's. Ask this first.
bool looks_like_repository(const std::string& target);
// With a leading ~ expanded, and nothing looked up.
std::string full_path(const std::string& typed);

// The full path for an operand. It may be missing, and a link in the PROJECT is not followed, since an agent
// may have made it.
std::string typed_path(const std::string& typed, const std::string& project);

} // namespace launcher
