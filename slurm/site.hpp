// The settings of this host's slurm.conf that matter to us.
#pragma once

#include "host/host.hpp"

namespace slurm {

struct Site {
    sys::Strings secrets;     // config, keys and sockets with which a program could talk to Slurm directly
    std::string cluster;      // its name; empty if slurm.conf was not found
    bool may_federate = true; // a federation needs slurmdbd
    bool uses_munge = true;
    std::string munge_socket;
    std::string task_prolog; // under the plugin it runs inside
    std::string spool = "/var/spool/slurmd";
    std::string temporary = "/tmp";         // where PMIx makes a directory for each step
    std::optional<std::string> default_mpi; // none if slurm.conf was not found
    bool appends_logs = false;
    std::string broadcast_directory; // for a file whose destination is not absolute
    bool broadcasts_libraries = false;
    std::string broadcast_exclusions = "/lib,/usr/lib,/lib64,/usr/lib64";
    bool has_containers = false; // a plugin of Slurm's gives each job a mount namespace
    bool contains_spank = false; // some SPANK hooks then run in that namespace
};

// CLIENTS is the directory of the real ones, if it is known.
Site inspect_site(const host::Host& host, const std::string& clients = {});

} // namespace slurm
