// Every setting, one row each. The parsers, the template and docs/settings.md all follow this table.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace policy {

enum class Type : std::uint8_t {
    flag,
    number,
    decimal,
    size, // bytes, perhaps with K, M, G or T
    time, // as Slurm spells it
    choice,
    proxy, // a URL, or empty
    path,  // absolute, or empty
    // The rest are lists.
    paths,             // absolute, after expansion
    patterns,          // absolute shell patterns, after expansion
    paths_or_patterns, // a pattern may be relative to the project
    home_paths,        // relative to the home directory
    project_patterns,  // shell patterns, relative to the project
    assignments,       // NAME=VALUE, after expansion
    words,             // taken as they are
};

// What an admin file means for a setting.
enum class Rule : std::uint8_t {
    open,       // later layers may change it
    enforced,   // the admin's entries stay
    hardens,    // later layers may only move it toward the end of `choices`
    narrows,    // each layer replaces it, within the admin's
    admin_only, // only the admin file sets it
    admin_wins, // only the admin file sets it, if there is one
    profile,    // only agent profiles set it
    ceiling,    // later layers may only lower it; 0 is no limit
    floor,      // later layers may only raise it
    subset,     // each layer replaces it, with some of the admin's entries; empty allows all
};

struct Setting {
    std::string_view name;
    Type type;
    Rule rule;
    std::string_view defaults; // separated by spaces
    std::string_view help;
    std::string_view choices = {};

    [[nodiscard]] constexpr bool is_list() const {
        using enum Type;
        return type == paths || type == patterns || type == paths_or_patterns || type == home_paths ||
               type == project_patterns || type == assignments || type == words;
    }
    [[nodiscard]] constexpr bool always_replaces() const {
        return rule == Rule::narrows || rule == Rule::subset;
    }
};

// clang-format off
inline constexpr auto settings = std::to_array<Setting>({
    {"allowed_project_parents", Type::paths, Rule::narrows, "/",
     "Directories under which a project may lie."},
    {"home_access", Type::choice, Rule::open, "private",
     "What the sandbox has at the place of the home directory.", "write read private tmpwrite restricted"},
    {"homes_dir", Type::path, Rule::open, "",
     "Where the projects' private homes are kept, such as on a scratch file system. The default is ~/.local/share."},
    {"home_readonly", Type::home_paths, Rule::enforced,
     ".bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile .inputrc .vimrc .vim .tmux.conf "
     ".dircolors .terminfo .config/git/ignore .condarc .linuxbrew .local/bin micromamba",
     "Files and directories in the home directory that are readable."},
    {"home_writable", Type::home_paths, Rule::open, "",
     "Files and directories in the home directory that are writable. Missing ones are created as directories."},
    {"home_seeded_files", Type::home_paths, Rule::open, ".gitconfig",
     "Files in the home directory of which the sandbox gets a writable copy."},
    {"home_filtered_files", Type::home_paths, Rule::enforced,
     ".bashrc .bash_profile .bash_login .bash_aliases .profile .zshrc .zshenv .zprofile .zlogin .cshrc .tcshrc "
     ".login .config/fish/config.fish .gitconfig .config/git/config .condarc .mambarc micromamba/.condarc "
     "micromamba/.mambarc .tmux.conf .vimrc .vim .config/nvim .emacs .emacs.d",
     "Files in the home directory, and editors' directories there, that the sandbox gets without their secrets if it gets them."},
    {"readonly_mounts", Type::paths, Rule::open, "/usr /lib /lib32 /lib64 /bin /sbin /etc /opt /sys",
     "Other paths that are readable."},
    {"extra_writable_paths", Type::paths, Rule::open, "",
     "Paths that are writable besides the project."},
    {"node_scratch", Type::words, Rule::open, "SLURM_TMPDIR LOCAL_SCRATCH TMPDIR",
     "Variables by which the site names a job's own local directory, which is then writable."},
    {"denied_writable_paths", Type::paths, Rule::admin_only, "",
     "Paths that are never writable, whatever grants them or a parent."},
    {"extra_blocked_paths", Type::paths_or_patterns, Rule::enforced, "",
     "Directories that are hidden, whatever grants them, a parent or a child. Patterns work too."},
    {"blocked_files", Type::paths_or_patterns, Rule::enforced, "",
     "Files that are hidden. Patterns work too."},
    {"protected_paths", Type::project_patterns, Rule::enforced,
     ".git/hooks .git/config .git/config.worktree .git/commondir .git/worktrees/*/config.worktree "
     ".git/worktrees/*/commondir .git/rebase-merge/git-rebase-todo .git/rebase-merge/strategy .git/sequencer/opts "
     "HEAD .githooks .husky .pre-commit-config.yaml "
     "lefthook.yml .lefthook.yml .claude .mcp.json .codex .gemini .opencode opencode.json opencode.jsonc .pi .qwen .cursor "
     ".aider.conf.yml .aider.model.settings.yml .github/hooks .github/extensions .github/copilot .github/mcp.json "
     ".github/lsp.json .env .envrc .Rprofile .vscode/tasks.json .vscode/launch.json .vscode/settings.json .vscode/mcp.json "
     ".zed .idea/runConfigurations",
     "Patterns of project files that run code outside later. A sandbox's changes to them are held for `review`."},
    {"snapshot", Type::choice, Rule::hardens, "auto",
     "Whether a launch first takes a snapshot of the project, for `undo`; auto does for an agent that is launched by name.", "off auto on"},
    {"cleanup_materialized_blocked_files", Type::flag, Rule::open, "false",
     "At exit, remove the empty placeholders that were made for missing blocked paths."},
    {"devices", Type::patterns, Rule::open,
     "/dev/nvidia* /dev/kfd /dev/dri /dev/infiniband /dev/cxi* /dev/hfi1* /dev/gdrdrv /dev/xpmem /dev/knem /dev/kdreg2",
     "Device nodes, or directories of them, that are usable."},
    {"devices_blacklist", Type::patterns, Rule::enforced,
     "/dev/mem /dev/kmem /dev/port /dev/pts /dev/sd* /dev/nvme* /dev/loop*",
     "Device nodes that `devices` cannot grant."},
    {"bind_dev_pts", Type::flag, Rule::open, "false",
     "Deprecated. Adds /dev/pts to `devices` on kernels before 5.4."},
    {"blocked_env_vars", Type::words, Rule::enforced,
     "GITHUB_PAT AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY DATABASE_URL PGPASSWORD MYSQL_PWD KRB5CCNAME "
     "GOOGLE_APPLICATION_CREDENTIALS DBUS_SESSION_BUS_ADDRESS TMUX TMUX_PANE STY OLDPWD",
     "Environment variables that are removed."},
    {"blocked_env_patterns", Type::words, Rule::enforced,
     "SSH_* *_TOKEN *_SECRET *_PASSWORD *_CREDENTIAL *_API_KEY *_SECRET_KEY *_PRIVATE_KEY AZURE_* GCP_* "
     "GCLOUD_* GOOGLE_CLOUD_* DOCKER_* REGISTRY_* CI_* GITLAB_* JENKINS_* BUILDKITE_* CIRCLECI_* "
     "*TOKEN/w *SECRET/w SECRETS/w *PASSWORD/w *PASSWD/w PASSPHRASE/w PASS/w SMTPPASS/w SSHPASS/w PW/w *_PWD/i "
     "CREDENTIAL*/w CREDS/w KEY/w *APIKEY/w *API_KEYS/i *ACCESSKEY/w *SECRETKEY/w *PRIVATEKEY/w PAT/w JWT/w AUTH/w "
     "AUTHORIZATION/w BEARER/w COOKIE/w WEBHOOK/w DSN/w",
     "Shell patterns of variables that are removed. A trailing /i ignores case, and /w matches a word of the name in any case."},
    {"allowed_env_vars", Type::words, Rule::open,
     "ANTHROPIC_API_KEY OPENAI_API_KEY CODEX_API_KEY GOOGLE_API_KEY GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_PROJECT_ID "
     "GOOGLE_CLOUD_LOCATION PMI_SHARED_SECRET",
     "Variables that are kept although they are blocked. Only the admin can exempt from the admin's blocks."},
    {"sandbox_env", Type::assignments, Rule::open, "",
     "Variables to set inside, as NAME=VALUE."},
    {"sandbox_modules", Type::words, Rule::open, "",
     "Lmod modules to load inside, before the command."},
    {"sandbox_backend", Type::choice, Rule::open, "auto",
     "What builds the sandbox; auto takes the first that works.", "auto native bwrap firejail landlock"},
    {"bwrap", Type::path, Rule::open, "",
     "The bwrap program, if it is not in /usr/local/bin or /usr/bin."},
    {"firejail", Type::path, Rule::open, "",
     "The firejail program, likewise."},
    {"memory_limit", Type::size, Rule::ceiling, "0",
     "Memory for a launch and all that it starts on this host, as in 8G; 0 is no limit."},
    {"cpu_limit", Type::decimal, Rule::ceiling, "0",
     "CPU time likewise, in cores."},
    {"pids_limit", Type::number, Rule::ceiling, "0",
     "Processes and threads likewise."},
    {"sessions_limit", Type::number, Rule::ceiling, "0", "Launches that a user may have running on one host; 0 is no limit."},
    {"session_max_time", Type::time, Rule::ceiling, "0",
     "How long a launch may run, as in 3-00:00:00; 0 is no limit. Its jobs go on."},
    {"private_tmp", Type::flag, Rule::hardens, "true",
     "Give the sandbox its own /tmp and /var/tmp."},
    {"private_ipc", Type::flag, Rule::hardens, "true",
     "Give the sandbox its own System V IPC and /dev/shm."},
    {"filter_passwd", Type::flag, Rule::hardens, "true",
     "Show only system accounts and the user's own in passwd and group."},
    {"sandbox_nproc_limit", Type::number, Rule::open, "0",
     "RLIMIT_NPROC inside; 0 leaves it as it is."},
    {"blocked_syscalls", Type::words, Rule::enforced, "",
     "System calls that fail with EPERM, besides the built-in ones."},
    {"allowed_syscalls", Type::words, Rule::admin_wins, "",
     "Built-in system call denials to lift."},
    {"sandbox_quiet", Type::flag, Rule::open, "false",
     "Leave out the start-up banner. Warnings still show."},
    {"network_filter_mode", Type::choice, Rule::hardens, "filtered",
     "How the network is confined.",
     "open filtered proxied isolated"},
    {"network_filter_fallback", Type::choice, Rule::hardens, "stricter",
     "Where the mode cannot be enforced: take a more open one, take a stricter one, or refuse.", "open stricter strict"},
    {"network_blocklist", Type::words, Rule::enforced, "",
     "Destinations to deny, besides the built-in ones."},
    {"network_blocklist_except", Type::words, Rule::open, "",
     "Exceptions to `network_blocklist`."},
    {"network_ask", Type::flag, Rule::hardens, "false", "Hold a connection that only `*` blocks, and ask for it as a request.",
     "true false"},
    {"network_upstream_proxy", Type::proxy, Rule::open, "",
     "The site's HTTP proxy. The default is the launch's `https_proxy` or `http_proxy`."},
    {"network_upstream_bypass", Type::words, Rule::open, "",
     "Domains and ranges that are reached without it, besides private addresses and the launch's `no_proxy`."},
    {"network_mail_block", Type::choice, Rule::hardens, "auto",
     "Whether mail programs are disabled; auto does so unless the mode is open.", "off auto on"},
    {"credentials", Type::words, Rule::open, "",
     "Presets whose secret the gateway takes from the launch's environment: github, anthropic, openai, google, huggingface."},
    {"logins", Type::choice, Rule::hardens, "outside",
     "Where the agents' logins and API keys are; with outside, the sandbox has placeholders, which the gateway swaps.", "inside outside"},
    {"git_remotes", Type::choice, Rule::hardens, "fetch",
     "What git may do over SSH with your keys, for the remotes that you gave the project.", "push fetch none"},
    {"git_fetch_urls", Type::words, Rule::open, "",
     "Other repositories that git may fetch from over SSH with your keys."},
    {"git_push_urls", Type::words, Rule::open, "",
     "Repositories that git may also push to."},
    {"git_sign", Type::flag, Rule::hardens, "false",
     "Sign git's commits and tags outside, with your SSH key.", "true false"},
    {"ide", Type::flag, Rule::hardens, "false",
     "Let Claude Code's `/ide` reach the editor that has the project open. The agent can then read files and run code through that, outside.", "true false"},
    {"channels", Type::flag, Rule::hardens, "true", "Let `agent-sandbox channel` join an agent to a chat service.", "true false"},
    {"containers", Type::choice, Rule::hardens, "auto",
     "Whether Apptainer and Singularity can run inside; auto does where one of them is on PATH, or is a module.", "on auto off"},
    {"docker", Type::flag, Rule::open, "false",
     "Give the sandbox filtered access to a Docker engine."},
    {"docker_socket", Type::path, Rule::open, "",
     "The engine's socket. The default is rootless Docker's or Podman's. Only the admin can name one that is not the user's own."},
    {"slurm_scope", Type::choice, Rule::open, "project",
     "Which of the user's jobs Slurm commands see and touch.", "none user project session"},
    {"slurm_max_jobs", Type::number, Rule::ceiling, "0",
     "Jobs and array tasks that a project may have queued or running; 0 is no limit."},
    {"slurm_max_cpu_hours", Type::decimal, Rule::ceiling, "0",
     "CPU hours that a project may use in any 24 hours."},
    {"slurm_max_gpu_hours", Type::decimal, Rule::ceiling, "0",
     "GPU hours, likewise."},
    {"slurm_max_time", Type::time, Rule::ceiling, "0",
     "The longest time limit of a job, as in 8:00:00."},
    {"slurm_partitions", Type::words, Rule::subset, "",
     "The partitions that jobs may use; empty allows all."},
    {"slurm_accounts", Type::words, Rule::subset, "",
     "The accounts, likewise."},
    {"slurm_requests_per_minute", Type::number, Rule::ceiling, "600",
     "Real Slurm commands that one sandbox may cause in a minute. Further ones wait."},
    {"slurm_cache_seconds", Type::decimal, Rule::floor, "1",
     "For how long identical queries share one answer."},
    {"slurm_site_options", Type::words, Rule::admin_only, "",
     "Options of the site's Slurm plugins to pass on: `name` is a flag, `name=` takes a value, `name[=]` may."},
    {"accept_unsigned_tickets", Type::flag, Rule::admin_only, "false",
     "Make and accept job tickets that nothing proves to be the user's."},
    {"chaperon_log_level", Type::choice, Rule::open, "info",
     "How much is logged. Below info, the audit trail has only denials, requests, grants and failures of jobs.", "error warn info debug"},
    {"chaperon_log_retain_days", Type::number, Rule::open, "7",
     "Days for which logs are kept."},
    {"audit_syslog", Type::flag, Rule::admin_only, "false",
     "Also send the audit trail to syslog, whatever the log level."},
    {"enabled_agents", Type::words, Rule::open, "claude codex gemini",
     "Agent profiles that apply to a launch of any other command. An agent that is launched by name has only its own."},
    {"suppress_agent_warnings", Type::words, Rule::open, "",
     "Agents, or `all`, about which start-up gives no warning."},
    {"locked", Type::words, Rule::admin_only, "",
     "Settings with a single value that no later layer, flag or variable may change."},
    {"agent_private_dirs", Type::home_paths, Rule::profile, "",
     "Directories of which each project has its own, with what other settings put in them."},
    {"agent_login_files", Type::home_paths, Rule::profile, "",
     "JSON files in those directories that are kept the same inside and outside."},
    {"agent_state_files", Type::home_paths, Rule::profile, "",
     "Files that are writable. Missing ones are created."},
});
// clang-format on

// Null if there is none.
constexpr const Setting* find_setting(std::string_view name) {
    for (const auto& setting : settings)
        if (setting.name == name) return &setting;
    return nullptr;
}

// A setting's name in the source code. A misspelt one does not compile.
struct Key {
    consteval Key(const char* text) : name(find_setting(text)->name) {}
    constexpr Key(const Setting& setting) : name(setting.name) {}
    std::string_view name;
};

// `unknown key "NAME"`, with the nearest known name if there is a near one.
std::string unknown_key(std::string_view name);

// The canonical spelling of a single value. Throws if the setting does not take it.
std::string check_scalar(const Setting& setting, std::string_view text);

// What a valid value of a number, a decimal, a size or a time amounts to.
double amount_of(std::string_view value);

// The position of a value among a flag's or a choice's: higher is stricter.
size_t strictness(const Setting& setting, std::string_view value);

} // namespace policy
