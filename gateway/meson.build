inspector = static_library('inspector', 'inspector.cpp', dependencies: policy)
executable(
  'gateway',
  'datagrams.cpp', 'dialler.cpp', 'dns.cpp', 'inside.cpp', 'io.cpp', 'judge.cpp', 'main.cpp', 'passes.cpp', 'proxy.cpp',
  'relay.cpp', 'streams.cpp',
  link_with: inspector,
  dependencies: [policy, dependency('boost', version: '>=1.81', include_type: 'system'), cpp.find_library('resolv')],
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
