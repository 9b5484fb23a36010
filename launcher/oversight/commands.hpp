// The subcommands of the overseer program. Each returns an exit status.
#pragma once

#include "sys/text.hpp"

namespace oversight {

// The launcher passes this to the overseer. Empty parts match all.
struct Selection {
    std::string session, project, user; // the overseer makes the project canonical
    bool json = false, follow = false, denied = false, suggest = false;
};

int print_timeline(const Selection& selection);
// The config that would have allowed the denials of a session.
int print_suggestion(const Selection& selection);
int print_running(const Selection& selection);
// The id of each of the project's jobs that has started, a line each.
int print_running_jobs(const std::string& project);
int stop(const Selection& selection);
// On stderr, when an interactive session has ended.
int print_summary(const std::string& session, unsigned long start);

} // namespace oversight
