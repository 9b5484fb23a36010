executable(
  'agent-sandbox',
  'arguments.cpp', 'config_files.cpp', 'launch.cpp', 'main.cpp', 'reports.cpp',
  dependencies: [sandbox, json, dependency('CLI11', include_type: 'system')],
  link_args: self_contained,
  install: true,
)
