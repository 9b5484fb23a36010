if not cpp.has_header('slurm/spank.h', required: get_option('spank'))
  subdir_done()
endif

# nodelete: the fork handlers outlive Slurm's dlclose.
shared_module(
  'agent_sandbox',
  'birth.cpp', 'job_space.cpp', 'plugin.cpp', 'remote.cpp', 'selection.cpp', 'site.cpp', 'step_facts.cpp',
  'submitter.cpp', 'task.cpp',
  name_prefix: '',
  dependencies: [sandbox, dl],
  link_args: self_contained + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'slurm',
)
executable(
  'step',
  'cgroups.cpp', 'log_view.cpp', 'map_server.cpp', 'step.cpp', 'supervision.cpp', 'warden.cpp',
  dependencies: [sandbox, egress],
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
shared_module('leave_directory', 'leave_directory.cpp', name_prefix: '', link_args: self_contained, install: true, install_dir: programs)
