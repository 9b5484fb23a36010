// scontrol pidinfo and listpids. Slurm knows processes by their ids on the host, and the caller by those in
// its own PID namespace.
#pragma once

#include "chaperon/commands/query.hpp"

namespace chaperon {

// For each, CLIENT has the verb already, and WORDS follow it.
int show_job_of_process(const Query& query, Client& client, const sys::Strings& words);
// Only those that the caller can see.
int list_processes(const Query& query, Client& client, const sys::Strings& words);

} // namespace chaperon
