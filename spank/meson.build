if not cpp.has_header('slurm/spank.h', required: get_option('spank'))
  subdir_done()
endif

libbpf = dependency('libbpf', version: '>=0.6', required: get_option('bpf'), include_type: 'system')
clang = find_program('clang', 'clang-19', required: get_option('bpf'))
egress_sources = []
if libbpf.found() and clang.found()
  # Debian keeps asm/types.h in a directory for each architecture.
  multiarch = run_command(cpp.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  multiarch = multiarch != '' ? multiarch : host_machine.cpu() + '-linux-gnu' # clang does not tell
  egress_sources += files('step_root/egress_loader.cpp')
  foreach name, flags : {'egress_object': [], 'egress_object_before_5_8': ['-DBEFORE_5_8']}
    egress_sources += custom_target(
      input: 'step_root/egress.bpf.c',
      output: name + '.h',
      depend_files: '../policy/network/egress.h',
      command: [
        find_program('step_root/embed'), '@OUTPUT@', clang, '--target=bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', flags,
        get_option('werror') ? '-Werror' : [], '-I', meson.project_source_root(), '-I', libbpf.get_variable('includedir'),
        '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@',
      ],
    )
  endforeach
else
  egress_sources += files('step_root/egress_absent.cpp')
endif
egress = declare_dependency(sources: egress_sources, dependencies: libbpf)

# nodelete: the fork handlers outlive Slurm's dlclose.
shared_module(
  'agent_sandbox',
  'plugin.cpp', 'site.cpp',
  'submit/submitter.cpp',
  'stepd/fork_hooks.cpp', 'stepd/job_space.cpp', 'stepd/remote.cpp', 'stepd/selection.cpp', 'stepd/step_facts.cpp',
  'stepd/task.cpp',
  name_prefix: '',
  dependencies: [sandbox, dl],
  link_args: self_contained + ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map', '-Wl,-z,nodelete'],
  link_depends: 'exports.map',
  install: true,
  install_dir: get_option('libdir') / 'slurm',
)
executable(
  'step',
  'step_user/log_view.cpp', 'step_user/supervision.cpp',
  'step_root/cgroups.cpp', 'step_root/main.cpp', 'step_root/map_server.cpp', 'step_root/root_monitor.cpp',
  dependencies: [sandbox, egress],
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
shared_module('leave_directory', 'leave_directory.cpp', name_prefix: '', link_args: self_contained, install: true, install_dir: programs)
