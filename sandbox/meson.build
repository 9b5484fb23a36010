sandbox_library = static_library(
  'sandbox',
  'confine/confinement.cpp', 'confine/confinement_plan.cpp', 'confine/expectations.cpp', 'confine/landlock.cpp',
  'confine/stdio_files.cpp',
  'run/command.cpp', 'run/inside.cpp', 'run/prolog_run.cpp', 'run/signal_relay.cpp',
  'capture/broker.cpp', 'capture/caller_files.cpp', 'capture/foreign_namespaces.cpp', 'capture/gateway_connection.cpp',
  'capture/host_guard.cpp', 'capture/job_nodes.cpp', 'capture/netlink.cpp',
  'capture/network_namespace.cpp', 'capture/ownership.cpp',
  'backends/backend_choice.cpp', 'backends/exhaustion.cpp', 'backends/temporary_directory.cpp',
  'backends/native/automount_relay.cpp', 'backends/native/grafter.cpp', 'backends/native/mount_flags.cpp',
  'backends/native/native_backend.cpp',
  'backends/native/root.cpp',
  'backends/fallback/bwrap.cpp', 'backends/fallback/fallback_backend.cpp', 'backends/fallback/firejail.cpp',
  'backends/fallback/home_view.cpp', 'backends/fallback/host_root.cpp',
  'store/conversations.cpp', 'store/login_sync.cpp', 'store/merge.cpp', 'store/mount_points.cpp', 'store/project_store.cpp',
  'granter/granter.cpp', 'granter/granter_process.cpp', 'granter/grants.cpp', 'granter/requests.cpp', 'granter/visits.cpp',
  'supervisor/authority.cpp', 'supervisor/egress.cpp', 'supervisor/job_failure.cpp', 'supervisor/job_log.cpp',
  'supervisor/lifecycle.cpp',
  'store/placeholders.cpp', 'supervisor/new_links.cpp', 'supervisor/resource_limits.cpp', 'supervisor/service.cpp',
  'supervisor/supervisor.cpp',
  dependencies: [audit, held, mailbox, seccomp, json],
)
sandbox = declare_dependency(link_with: sandbox_library, dependencies: [audit, held, mailbox, seccomp])

executable('keeper', 'backends/fallback/keeper_main.cpp', dependencies: sandbox, link_args: self_contained, install: true, install_dir: programs)
executable(
  'entry',
  'job_entry/broadcast.cpp', 'job_entry/main.cpp', 'job_entry/streams.cpp', 'job_entry/task_parent.cpp', 'job_entry/task_prolog.cpp',
  'job_entry/wrapper.cpp',
  dependencies: sandbox,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
executable('holder', 'holder/main.cpp', dependencies: sandbox, link_args: self_contained, install: true, install_dir: programs)
