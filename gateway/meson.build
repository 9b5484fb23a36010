boost = dependency('boost', version: '>=1.81', include_type: 'system')
# What decides, and touches no socket.
gateway_rules = static_library(
  'gateway_rules',
  'docker_binds.cpp', 'docker_bodies.cpp', 'docker_calls.cpp', 'injection.cpp', 'inspector.cpp', 'message.cpp',
  'proxy_request.cpp', 'question.cpp',
  dependencies: [policy, boost, json],
)
executable(
  'gateway',
  'channel.cpp', 'datagrams.cpp', 'dialler.cpp', 'dns.cpp', 'docker.cpp', 'docker_engine.cpp', 'inside.cpp',
  'interception.cpp', 'io.cpp', 'judge.cpp', 'main.cpp', 'oauth.cpp', 'passes.cpp', 'proxy.cpp', 'relay.cpp',
  'secrets.cpp', 'streams.cpp', 'tls.cpp',
  link_with: gateway_rules,
  dependencies: [policy, boost, json, openssl, cpp.find_library('resolv')],
  cpp_args: cpp.get_supported_arguments('-Wno-mismatched-new-delete'), # GCC 12 misreads Asio's frame allocator
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
