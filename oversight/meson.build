executable(
  'overseer',
  'cluster.cpp', 'main.cpp', 'ps.cpp', 'sessions.cpp', 'stop.cpp', 'summary.cpp', 'timeline.cpp', 'trail.cpp',
  dependencies: [chaperon, json],
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
