sandbox_library = static_library(
  'sandbox',
  'authority.cpp', 'automount_relay.cpp', 'backend_choice.cpp', 'broker.cpp', 'bwrap.cpp', 'carrier.cpp', 'command.cpp', 'confinement.cpp',
  'confinement_plan.cpp', 'creations.cpp', 'exhaustion.cpp', 'expectations.cpp', 'firejail.cpp', 'host_guard.cpp', 'host_root.cpp',
  'job_log.cpp', 'job_nodes.cpp', 'keeper.cpp', 'keeper_program.cpp', 'landlock.cpp', 'mount_flags.cpp', 'netlink.cpp',
  'network_namespace.cpp', 'project_watch.cpp', 'resource_limits.cpp', 'root.cpp', 'service.cpp', 'stdin_file.cpp', 'supervisor.cpp',
  'tender.cpp',
  dependencies: [policy, seccomp, json],
)
sandbox = declare_dependency(link_with: sandbox_library, dependencies: [policy, seccomp])

libbpf = dependency('libbpf', version: '>=0.6', required: get_option('bpf'), include_type: 'system')
clang = find_program('clang', 'clang-19', required: get_option('bpf'))
egress_sources = files('egress.cpp')
if libbpf.found() and clang.found()
  # Debian keeps asm/types.h in a directory for each architecture.
  multiarch = run_command(cpp.cmd_array(), '-print-multiarch', check: false).stdout().strip()
  egress_sources += files('egress_loader.cpp')
  foreach name, flags : {'egress_object': [], 'egress_object_before_5_8': ['-DBEFORE_5_8']}
    egress_sources += custom_target(
      input: 'egress.bpf.c',
      output: name + '.h',
      depend_files: '../policy/egress.h',
      command: [
        find_program('embed'), '@OUTPUT@', clang, '--target=bpf', '-mcpu=v3', '-O2', '-g', '-Wall', '-Wextra', flags,
        get_option('werror') ? '-Werror' : [], '-I', meson.project_source_root(), '-I', libbpf.get_variable('includedir'),
        '-idirafter', '/usr/include' / multiarch, '-c', '@INPUT@',
      ],
    )
  endforeach
else
  egress_sources += files('egress_absent.cpp')
endif
egress = declare_dependency(sources: egress_sources, dependencies: libbpf)

executable('keeper', 'keeper_main.cpp', dependencies: sandbox, link_args: self_contained, install: true, install_dir: programs)
executable(
  'entry',
  'entry.cpp', 'streams.cpp', 'task_prolog.cpp', 'wrapper.cpp',
  dependencies: sandbox,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
