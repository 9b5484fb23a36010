sys_library = static_library(
  'sys',
  'account.cpp', 'background_command.cpp', 'bpf.cpp', 'clock.cpp', 'diff.cpp', 'directory.cpp', 'environment.cpp', 'error.cpp',
  'fd.cpp',
  'file.cpp', 'ip.cpp', 'json_text.cpp', 'mounts.cpp', 'namespaces.cpp', 'path.cpp', 'privilege.cpp', 'process.cpp', 'process_tree.cpp',
  'record.cpp', 'signals.cpp', 'socket.cpp', 'socket_table.cpp', 'spawn.cpp', 'syn.cpp', 'text.cpp', 'watchdog.cpp',
  include_directories: top,
  dependencies: [boost, json],
)
sys = declare_dependency(link_with: sys_library, include_directories: top, dependencies: [boost, dependency('threads')])
