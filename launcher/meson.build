# The channel uses these too.
session_queries = static_library('session_queries', 'live/sessions.cpp', 'oversight/cluster.cpp', dependencies: mailbox)
editor_messages = static_library('editor_messages', 'editor/messages.cpp', dependencies: [sys, json])
executable(
  'agent-sandbox',
  'arguments.cpp', 'channel.cpp', 'config_files.cpp', 'home.cpp', 'launch.cpp', 'main.cpp', 'project_use.cpp', 'reports.cpp', 'review.cpp',
  'session_slot.cpp', 'snapshots.cpp',
  'editor/relay.cpp',
  'live/answers.cpp', 'live/enter.cpp', 'live/request.cpp', 'live/requests.cpp', 'live/saving.cpp',
  'diagnose/canaries.cpp', 'diagnose/doctor.cpp', 'diagnose/mount_health.cpp', 'diagnose/site_checks.cpp',
  'diagnose/verify.cpp',
  link_with: [editor_messages, session_queries],
  dependencies: [sandbox, json, dependency('CLI11', include_type: 'system')],
  link_args: self_contained,
  install: true,
)
executable('prober', 'diagnose/prober.cpp', dependencies: sys, link_args: self_contained, install: true, install_dir: programs)
executable(
  'overseer',
  'oversight/main.cpp', 'oversight/ps.cpp', 'oversight/sessions.cpp', 'oversight/stop.cpp',
  'oversight/suggestion.cpp', 'oversight/summary.cpp', 'oversight/timeline.cpp', 'oversight/trail.cpp',
  link_with: session_queries,
  dependencies: [chaperon, mailbox, json],
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
