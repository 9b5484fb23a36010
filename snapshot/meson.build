executable(
  'snapshotter',
  'commands.cpp', 'contents.cpp', 'differences.cpp', 'listing.cpp', 'main.cpp', 'report.cpp', 'restore.cpp',
  'selection.cpp', 'store.cpp', 'walk.cpp',
  dependencies: [sandbox, json, openssl],
  link_args: self_contained,
  # Unlike the other programs, it spends its time in loops of its own.
  override_options: 'optimization=2',
  install: true,
  install_dir: programs,
)
