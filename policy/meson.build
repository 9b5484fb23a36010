policy_library = static_library(
  'policy',
  'accounts.cpp', 'admin.cpp', 'agent_files.cpp', 'agent_places.cpp', 'agent_programs.cpp', 'audit.cpp', 'automounts.cpp', 'backends.cpp', 'closed_hosts.cpp', 'config.cpp',
  'credential_plan.cpp', 'credentials.cpp', 'devices.cpp', 'egress_requests.cpp', 'egress_table.cpp', 'explain.cpp', 'file_pattern.cpp',
  'filesystem.cpp', 'filtered_files.cpp', 'grants.cpp', 'home_files.cpp', 'host.cpp', 'installation.cpp', 'job.cpp', 'job_files.cpp', 'layer.cpp', 'log.cpp',
  'mail.cpp', 'mount_table.cpp', 'network.cpp', 'network_rules.cpp', 'node_list.cpp', 'path_rules.cpp', 'plan.cpp',
  'policy.cpp', 'profiles.cpp', 'project.cpp', 'project_servers.cpp', 'protected_paths.cpp', 'recorder.cpp', 'redaction.cpp', 'relocation.cpp', 'render.cpp',
  'restrictions.cpp', 'secret_filter.cpp', 'secret_shapes.cpp', 'settings.cpp', 'shell_layer.cpp', 'slurm_clients.cpp', 'slurm_site.cpp', 'slurm_time.cpp', 'syscalls.cpp',
  'this_host.cpp', 'ticket.cpp', 'ticket_key.cpp', 'toml_layer.cpp', 'variables.cpp', 'worktree.cpp',
  dependencies: [sys, json, munge, dependency('toml11', version: '>=3.7', include_type: 'system')],
)
policy = declare_dependency(link_with: policy_library, dependencies: sys)
