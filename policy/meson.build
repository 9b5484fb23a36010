# toml11 is deep layers of templates, which are slow unless they are inlined. Each launch reads the agents' profiles.
toml_library = static_library(
  'toml',
  'config/toml_layer.cpp',
  dependencies: [slurm, json, dependency('toml11', version: '>=3.7', include_type: 'system')],
  override_options: get_option('optimization') == 's' ? ['optimization=2'] : [],
)
policy_library = static_library(
  'policy',
  'model/backends.cpp', 'model/credential.cpp', 'model/git_config.cpp', 'model/git_remote.cpp',
  'model/login.cpp', 'model/network_rule.cpp', 'model/policy.cpp',
  'model/secret_shapes.cpp',
  'model/settings.cpp', 'model/syscalls.cpp', 'model/variable_rules.cpp',
  'network/closed_hosts.cpp', 'network/egress_table.cpp', 'network/network.cpp', 'network/network_rules.cpp',
  'config/admin.cpp', 'config/channel.cpp', 'config/config.cpp', 'config/conversation_names.cpp', 'config/credentials.cpp',
  'config/editors.cpp', 'config/layer.cpp', 'config/logins.cpp', 'config/profiles.cpp',
  'config/project_choice.cpp', 'config/render.cpp', 'config/shell_layer.cpp', 'config/slurm_clients.cpp',
  'config/toml_edit.cpp', 'config/toolchains.cpp',
  'plan/agent_places.cpp', 'plan/containers.cpp', 'plan/explain.cpp', 'plan/graft.cpp', 'plan/live_grants.cpp',
  'plan/plan.cpp', 'plan/program_check.cpp', 'plan/variables.cpp',
  'plan/fallback/path_rules.cpp', 'plan/fallback/relocation.cpp',
  'plan/mounts/accounts.cpp', 'plan/mounts/agent_files.cpp', 'plan/mounts/agent_programs.cpp', 'plan/mounts/agent_settings.cpp',
  'plan/mounts/automounts.cpp', 'plan/mounts/blocked_paths.cpp', 'plan/mounts/container_files.cpp',
  'plan/mounts/credential_plan.cpp', 'plan/mounts/devices.cpp',
  'plan/mounts/filesystem.cpp', 'plan/mounts/filtered_files.cpp', 'plan/mounts/git_files.cpp', 'plan/mounts/grants.cpp',
  'plan/mounts/home_files.cpp', 'plan/mounts/job_files.cpp', 'plan/mounts/lasting_directories.cpp', 'plan/mounts/mail.cpp',
  'plan/mounts/linked_settings.cpp', 'plan/mounts/login_files.cpp',
  'plan/mounts/mount_table.cpp', 'plan/mounts/project.cpp', 'plan/mounts/protected_paths.cpp', 'plan/mounts/restrictions.cpp',
  'plan/mounts/secret_filter.cpp', 'plan/mounts/ssh_files.cpp',  'plan/mounts/toolchain_files.cpp', 'plan/mounts/worktree.cpp',
  'wire/job.cpp', 'wire/ticket.cpp',
  link_whole: toml_library,
  dependencies: [slurm, json],
)
policy = declare_dependency(link_with: policy_library, dependencies: slurm)
# Apart, so that only its users load OpenSSL.
saved_keys = declare_dependency(link_with: static_library('saved_keys', 'wire/saved_keys.cpp', dependencies: [policy, openssl]))
