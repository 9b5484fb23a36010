executable(
  'agent-sandbox',
  'arguments.cpp', 'canaries.cpp', 'config_files.cpp', 'doctor.cpp', 'launch.cpp', 'main.cpp', 'mount_health.cpp', 'reports.cpp',
  'site_checks.cpp', 'verify.cpp',
  dependencies: [sandbox, json, dependency('CLI11', include_type: 'system')],
  link_args: self_contained,
  install: true,
)
executable('prober', 'prober.cpp', dependencies: sys, link_args: self_contained, install: true, install_dir: programs)
