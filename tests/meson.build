if not get_option('tests').enabled()
  subdir_done()
endif

unit = executable(
  'unit',
  'unit/formats_test.cpp', 'unit/main.cpp',
  'unit/audit/redaction_test.cpp',
  'unit/channel/channel_test.cpp',
  'unit/git_proxy/user_config_test.cpp',
  'unit/held/git_settings_test.cpp',
  'unit/launcher/editor/messages_test.cpp',
  'unit/mailbox/mailbox_test.cpp',
  'unit/seccomp/filter_test.cpp',
  'unit/slurm/slurm_test.cpp',
  'unit/sys/sys_test.cpp',
  'unit/sandbox/store/merge_test.cpp',
  'unit/chaperon/budget/budget_test.cpp',
  'unit/chaperon/commands/commands_test.cpp',
  'unit/chaperon/options/options_test.cpp',
  'unit/chaperon/request/request_test.cpp',
  'unit/chaperon/scope/scope_test.cpp',
  'unit/gateway/credentials/injection_test.cpp',
  'unit/gateway/docker/docker_test.cpp',
  'unit/gateway/filter/filter_test.cpp',
  'unit/gateway/listeners/proxy_request_test.cpp',
  'unit/policy/config/admin_test.cpp', 'unit/policy/config/config_test.cpp', 'unit/policy/config/credentials_test.cpp',
  'unit/policy/config/logins_test.cpp', 'unit/policy/config/profiles_test.cpp', 'unit/policy/config/toml_edit_test.cpp',
  'unit/policy/network/network_test.cpp',
  'unit/policy/plan/plan_test.cpp',
  'unit/policy/plan/fallback/backends_test.cpp',
  'unit/policy/plan/mounts/secrets_test.cpp',
  dependencies: [chaperon, git_proxy, saved_keys, sandbox, json, dependency('doctest', include_type: 'system'), cpp.find_library('rapidcheck')],
  link_with: [gateway_rules, channel_protocols, editor_messages],
  override_options: 'optimization=0',
  cpp_args: '-U_FORTIFY_SOURCE',
)
test('unit', unit, workdir: meson.project_source_root())
fuzz_targets = static_library('fuzz_targets', 'fuzz/targets.cpp', dependencies: [chaperon, held, json], build_by_default: false)
if get_option('fuzzing')
  executable('fuzzer', link_whole: fuzz_targets, link_with: [gateway_rules, channel_protocols, editor_messages], dependencies: [chaperon, held], link_args: '-fsanitize=fuzzer')
endif
executable('probe', 'support/probe.cpp', dependencies: dependency('libseccomp'))
