# What decides, and touches no socket.
gateway_rules = static_library(
  'gateway_rules',
  'io/message.cpp',
  'filter/inspector.cpp', 'filter/judge.cpp',
  'credentials/injection.cpp',
  'docker/docker_binds.cpp', 'docker/docker_bodies.cpp', 'docker/docker_calls.cpp', 'docker/dockerfile.cpp',
  'listeners/proxy_request.cpp', 'listeners/question.cpp',
  dependencies: [audit, json],
)
coroutine_arguments = cpp.get_supported_arguments('-Wno-mismatched-new-delete') # GCC 12 misreads Asio's frame allocator
# The channel uses these too.
gateway_io = static_library(
  'gateway_io',
  'io/connection.cpp', 'io/io.cpp', 'io/tls.cpp', 'filter/dialler.cpp',
  link_with: gateway_rules,
  dependencies: [audit, openssl],
  cpp_args: coroutine_arguments,
)
executable('open-url', 'inside/open_url.cpp', dependencies: sys, link_args: self_contained, install: true, install_dir: programs)
executable(
  'gateway',
  'main.cpp',
  'io/inside.cpp',
  'filter/open_sockets.cpp', 'filter/relay.cpp',
  'credentials/interception.cpp', 'credentials/login_file.cpp', 'credentials/logins.cpp', 'credentials/oauth.cpp', 'credentials/secrets.cpp',
  'docker/docker.cpp', 'docker/docker_build.cpp', 'docker/docker_containers.cpp', 'docker/docker_engine.cpp', 'docker/docker_holder.cpp',
  'docker/docker_images.cpp', 'docker/docker_networks.cpp',
  'listeners/datagrams.cpp', 'listeners/dns.cpp', 'listeners/held_connections.cpp', 'listeners/launch_servers.cpp',
  'listeners/live_rules.cpp', 'listeners/login_callbacks.cpp', 'listeners/proxy.cpp',
  'listeners/redirected_flows.cpp', 'listeners/streams.cpp',
  link_with: gateway_io,
  dependencies: [audit, json, openssl, saved_keys, cpp.find_library('resolv')],
  cpp_args: coroutine_arguments,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
