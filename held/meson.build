held_library = static_library(
  'held',
  'copies.cpp', 'files.cpp', 'git_settings.cpp', 'guard.cpp', 'guard_process.cpp', 'holding.cpp', 'index_marks.cpp', 'leases.cpp',
  'links.cpp', 'live_mounts.cpp', 'moves.cpp', 'places.cpp', 'reconciler.cpp', 'search.cpp', 'state.cpp', 'watches.cpp',
  dependencies: policy,
)
held = declare_dependency(link_with: held_library, dependencies: policy)

executable('git-stub', 'inside/git_stub.cpp', dependencies: sys, link_args: self_contained, install: true, install_dir: programs)
# It is loaded into programs that have no sanitizer, and needs only libc.
shared_module(
  'git-files',
  'inside/git_files.cpp',
  name_prefix: '',
  cpp_args: ['-fno-sanitize=all', '-fno-threadsafe-statics', '-fno-exceptions'],
  link_args: '-fno-sanitize=all',
  override_options: 'b_sanitize=none',
  dependencies: dl,
  install: true,
  install_dir: programs,
)
