policy_library = static_library(
  'policy',
  'model/backends.cpp', 'model/credential.cpp', 'model/network_rule.cpp', 'model/policy.cpp', 'model/secret_shapes.cpp',
  'model/settings.cpp', 'model/syscalls.cpp', 'model/variable_rules.cpp',
  'network/closed_hosts.cpp', 'network/egress_table.cpp', 'network/network.cpp', 'network/network_rules.cpp',
  'config/admin.cpp', 'config/config.cpp', 'config/credentials.cpp', 'config/layer.cpp', 'config/profiles.cpp',
  'config/render.cpp', 'config/shell_layer.cpp', 'config/slurm_clients.cpp', 'config/toml_layer.cpp', 'config/toolchains.cpp',
  'plan/agent_places.cpp', 'plan/explain.cpp', 'plan/plan.cpp', 'plan/program_check.cpp', 'plan/variables.cpp',
  'plan/fallback/path_rules.cpp', 'plan/fallback/relocation.cpp',
  'plan/mounts/accounts.cpp', 'plan/mounts/agent_files.cpp', 'plan/mounts/agent_programs.cpp', 'plan/mounts/agent_settings.cpp',
  'plan/mounts/automounts.cpp', 'plan/mounts/blocked_paths.cpp', 'plan/mounts/credential_plan.cpp', 'plan/mounts/devices.cpp',
  'plan/mounts/filesystem.cpp', 'plan/mounts/filtered_files.cpp', 'plan/mounts/git_files.cpp', 'plan/mounts/grants.cpp',
  'plan/mounts/home_files.cpp', 'plan/mounts/job_files.cpp', 'plan/mounts/lasting_directories.cpp', 'plan/mounts/mail.cpp',
  'plan/mounts/mount_table.cpp', 'plan/mounts/project.cpp', 'plan/mounts/protected_paths.cpp', 'plan/mounts/restrictions.cpp',
  'plan/mounts/secret_filter.cpp', 'plan/mounts/toolchain_files.cpp', 'plan/mounts/worktree.cpp',
  'wire/job.cpp', 'wire/ticket.cpp',
  dependencies: [slurm, json, dependency('toml11', version: '>=3.7', include_type: 'system')],
)
policy = declare_dependency(link_with: policy_library, dependencies: slurm)
