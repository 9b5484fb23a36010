sys_library = static_library(
  'sys',
  'account.cpp', 'bpf.cpp', 'clock.cpp', 'environment.cpp', 'error.cpp', 'family.cpp', 'fd.cpp', 'file.cpp', 'ip.cpp', 'mounts.cpp',
  'path.cpp', 'privilege.cpp', 'process.cpp', 'record.cpp', 'signals.cpp', 'socket.cpp', 'socket_table.cpp',
  'spawn.cpp', 'text.cpp', 'trial.cpp', 'watchdog.cpp',
  include_directories: top,
)
sys = declare_dependency(link_with: sys_library, include_directories: top, dependencies: dependency('threads'))
