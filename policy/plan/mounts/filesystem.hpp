// The steps of planning that decide which files a sandbox has.
#pragma once

#include "policy/plan/agent_places.hpp"
#include "policy/plan/mounts/mount_table.hpp"
#include "slurm/site.hpp"

namespace policy {

// Fills in the plan's layout, restrictions and creations.
void plan_filesystem(Plan& plan, const Session& session, const host::Host& host,
                     const host::Installation& installation, const PlanInputs& inputs);

// The steps of plan_filesystem, each in a file of its own.
struct Planning {
    const Session& session;
    const host::Host& host;
    Plan& plan;
    MountTable table;
    sys::Strings homes;
};

// project.cpp: throws if the project or home directory is one that no sandbox may have.
void check_project(Planning& planning);
// Whether the user may have the sandbox's own files put in the place of what the route leads to.
bool may_cover(const host::Host& host, const host::Route& route);

// grants.cpp: the project, and the paths that the policy makes readable or writable.
void add_grants(Planning& planning);

// Like the one in agent_places.hpp, but the dot directories of the home directory do not count, since users
// keep their own links there. The private homes in them do count.
bool could_be_project(const Planning& planning, const std::string& directory);

// toolchain_files.cpp
void add_toolchains(Planning& planning);
// Whether a sandbox could have aimed a link on the route at something that it did not have.
bool may_be_redirected(const Planning& planning, const host::Route& route);
// lasting_directories.cpp
void add_lasting_directories(Planning& planning);
void show_read_only_home(Planning& planning, const std::string& below = {});
// Where the host has what lies at PATH in a lasting directory.
std::string lasting_source(const Planning& planning, const std::string& path);
// blocked_paths.cpp
void hide_blocked_paths(Planning& planning);
// git_files.cpp
sys::Strings global_git_configs(const Session& session);
// Also sends git's SSH and signing to the git proxy. Returns the files that git's config names, for
// filter_home_files.
Values add_git_files(Planning& planning, const host::Installation& installation);
// ssh_files.cpp
void add_ssh_files(Planning& planning);
// home_files.cpp
void add_seeded_files(Planning& planning);
struct HomeFile {
    host::Route source;     // on the host
    std::string place;      // where programs look for it
    std::string copy;       // where a copy of it belongs; if that is elsewhere, the place is a link to it
    bool readable;          // it is not hidden, and no agent can have made a link on the way
    bool is_agents = false; // a profile seeds it
};
HomeFile find_home_file(const Planning& planning, const std::string& name);
// filtered_files.cpp
void filter_home_files(Planning& planning, const Values& settings_files);
// job_files.cpp
void add_node_scratch(Planning& planning, const PlanInputs& inputs);
void add_job_files(Planning& planning, const PlanInputs& inputs, const slurm::Site& site);
// automounts.cpp
void guard_automounts(Planning& planning);
// agent_programs.cpp
void add_agent_programs(Planning& planning);
// agent_files.cpp
void add_agent_files(Planning& planning, const host::Installation& installation);
// protected_paths.cpp
void protect_project(Planning& planning);
void hold_protected_paths(Planning& planning, const host::Installation& installation);
// worktree.cpp
void add_worktree(Planning& planning, const sys::Strings& writable);
// The repository that the project is a worktree of, if it is one.
struct Worktree {
    std::string repository; // the common .git directory
    std::string own;        // this worktree's directory in it
};
std::optional<Worktree> find_worktree(const host::Host& host, const std::string& project);
// Follows one of git's pointer files, whose path comes after PREFIX. Anything odd means that it leads
// nowhere.
std::optional<host::Route> follow_pointer(const host::Host& host, const std::string& file,
                                          std::string_view prefix);
// restrictions.cpp
void add_restrictions(Planning& planning, const host::Installation& installation,
                      const sys::Strings& slurm_secrets);
void mask_sockets(Planning& planning);
// credential_plan.cpp
void guard_credentials(Planning& planning);
void plan_injection(Planning& planning, const host::Installation& installation);
// Whether the sandbox can change the file, or a link on the way to it.
bool agent_can_change(const Planning& planning, const std::string& path);
// The absolute paths that a shell COMMAND plainly names. The user is responsible for what else it reads.
sys::Strings paths_in(std::string command, const std::string& home);
// login_files.cpp
void set_logins_apart(Planning& planning);
void add_login_files(Planning& planning);
// devices.cpp
void add_devices(Planning& planning);
// Unless devices_blacklist has it.
void add_optional_device(Planning& planning, const std::string& path, const Reason& reason);

// container_files.cpp
void add_container_files(Planning& planning, const PlanInputs& inputs);
// mail.cpp
void add_mail_block(Planning& planning, const host::Installation& installation);
// accounts.cpp
void add_accounts(Planning& planning);

} // namespace policy
