if not get_option('tests').enabled()
  subdir_done()
endif

unit = executable(
  'unit',
  'unit/admin_test.cpp', 'unit/backends_test.cpp', 'unit/budget_test.cpp', 'unit/config_test.cpp',
  'unit/credentials_test.cpp', 'unit/docker_test.cpp', 'unit/formats_test.cpp', 'unit/main.cpp',
  'unit/network_test.cpp', 'unit/options_test.cpp', 'unit/plan_test.cpp', 'unit/profiles_test.cpp',
  'unit/scope_test.cpp', 'unit/secrets_test.cpp', 'unit/sys_test.cpp',
  dependencies: [chaperon, seccomp, json, dependency('doctest', include_type: 'system'), cpp.find_library('rapidcheck')],
  link_with: gateway_rules,
  override_options: 'optimization=0',
  cpp_args: '-U_FORTIFY_SOURCE',
)
test('unit', unit, workdir: meson.project_source_root())
fuzz_targets = static_library('fuzz_targets', 'fuzz/targets.cpp', dependencies: [chaperon, json], build_by_default: false)
if get_option('fuzzing')
  executable('fuzzer', link_whole: fuzz_targets, link_with: gateway_rules, dependencies: chaperon, link_args: '-fsanitize=fuzzer')
endif
executable('probe', 'support/probe.cpp', dependencies: dependency('libseccomp'))
