# What reads the agent's and the chat service's messages.
channel_protocols = static_library(
  'channel_protocols',
  'bridge/acp.cpp', 'bridge/outbox.cpp', 'bridge/telegram.cpp',
  dependencies: [sys, json],
  cpp_args: coroutine_arguments,
  link_with: gateway_io,
)
executable(
  'channel',
  'main.cpp',
  'runner/jobs.cpp', 'runner/runner.cpp',
  'bridge/agent.cpp', 'bridge/bridge.cpp', 'bridge/commands.cpp', 'bridge/confinement.cpp', 'bridge/lane.cpp', 'bridge/service.cpp',
  'bridge/watch.cpp',
  link_with: [channel_protocols, gateway_io, session_queries],
  dependencies: [audit, mailbox, json, openssl, dependency('libseccomp', static: portable), dependency('threads')],
  cpp_args: coroutine_arguments,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
