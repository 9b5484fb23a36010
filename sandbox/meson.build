sandbox_library = static_library(
  'sandbox',
  'command.cpp', 'confinement.cpp', 'creations.cpp', 'job_log.cpp', 'keeper.cpp', 'landlock.cpp', 'mount_flags.cpp',
  'broker.cpp', 'job_nodes.cpp', 'netlink.cpp', 'network_namespace.cpp', 'root.cpp', 'service.cpp', 'supervisor.cpp', 'tender.cpp',
  dependencies: [policy, seccomp],
)
sandbox = declare_dependency(link_with: sandbox_library, dependencies: [policy, seccomp])

executable(
  'entry',
  'entry.cpp', 'streams.cpp', 'wrapper.cpp',
  dependencies: sandbox,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
