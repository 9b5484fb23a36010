# Header-only, so that a compute node needs neither library.
spdlog = declare_dependency(
  dependencies: dependency('spdlog', include_type: 'system').partial_dependency(includes: true),
  compile_args: ['-DFMT_HEADER_ONLY', '-DSPDLOG_FMT_EXTERNAL'],
)
policy_library = static_library(
  'policy',
  'accounts.cpp', 'admin.cpp', 'agent_files.cpp', 'agent_places.cpp', 'agent_programs.cpp', 'audit.cpp', 'automounts.cpp', 'backends.cpp', 'closed_hosts.cpp', 'config.cpp',
  'credential_plan.cpp', 'credentials.cpp', 'devices.cpp', 'egress_requests.cpp', 'egress_table.cpp', 'explain.cpp', 'file_pattern.cpp',
  'filesystem.cpp', 'filtered_files.cpp', 'grants.cpp', 'home_files.cpp', 'host.cpp', 'installation.cpp', 'job.cpp', 'layer.cpp', 'log.cpp',
  'mail.cpp', 'mount_table.cpp', 'network.cpp', 'network_rules.cpp', 'node_list.cpp', 'path_rules.cpp', 'plan.cpp',
  'policy.cpp', 'profiles.cpp', 'project.cpp', 'project_servers.cpp', 'protected_paths.cpp', 'redaction.cpp', 'relocation.cpp', 'render.cpp',
  'restrictions.cpp', 'secret_filter.cpp', 'secret_shapes.cpp', 'settings.cpp', 'shell_layer.cpp', 'slurm_site.cpp', 'slurm_time.cpp', 'syscalls.cpp',
  'this_host.cpp', 'ticket.cpp', 'toml_layer.cpp', 'variables.cpp', 'worktree.cpp',
  dependencies: [sys, json, munge, spdlog, dependency('toml11', version: ['>=3.7', '<4'], include_type: 'system', required: false)],
)
policy = declare_dependency(link_with: policy_library, dependencies: sys)
