host_library = static_library(
  'host',
  'host.cpp', 'installation.cpp', 'munge.cpp', 'paths.cpp', 'project_servers.cpp', 'this_host.cpp', 'ticket_key.cpp',
  dependencies: [sys, munge],
)
host = declare_dependency(link_with: host_library, dependencies: sys)
