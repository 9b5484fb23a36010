project(
  'agent-sandbox',
  'cpp',
  version: '0.2.0',
  meson_version: '>=0.63',
  # These programs spend their time in the kernel, much of it on their own page faults. So small is fast.
  default_options: ['cpp_std=c++20', 'warning_level=2', 'debug=false', 'optimization=s', 'b_pie=true', 'libdir=lib'],
)

cpp = meson.get_compiler('cpp')
add_project_arguments(
  cpp.get_supported_arguments(
    '-Wshadow', '-Wformat=2', '-Wno-missing-field-initializers',
    '-fstack-protector-strong', '-fstack-clash-protection', '-fcf-protection', '-fvisibility=hidden',
    '-ffunction-sections', '-fdata-sections',
  ),
  # For size, GCC would copy each string with an instruction that is very slow on short ones.
  get_option('optimization') == 's' ? cpp.get_supported_arguments('-mstringop-strategy=libcall') : [],
  '-D_GLIBCXX_ASSERTIONS',
  get_option('optimization') == '0' ? [] : ['-U_FORTIFY_SOURCE', '-D_FORTIFY_SOURCE=2'],
  language: 'cpp',
)
add_project_link_arguments('-Wl,-z,relro,-z,now,-z,noexecstack', language: 'cpp')
# These programs start often, and inside sandboxes that may not show the compiler's libraries.
self_contained = ['-static-libstdc++', '-static-libgcc', '-Wl,--gc-sections', '-Wl,--exclude-libs,ALL']
if get_option('b_sanitize') != 'none'
  self_contained = [] # the sanitizers' runtime needs the shared ones
endif

portable = get_option('portable')
prefix = get_option('prefix')
programs = get_option('libexecdir') / 'agent-sandbox'
data = get_option('datadir') / 'agent-sandbox'
sysconfdir = prefix in ['/usr', '/usr/local'] ? '/etc' : prefix / get_option('sysconfdir')
configure_file(
  input: 'build_config.hpp.in',
  output: 'build_config.hpp',
  configuration: {
    'version': meson.project_version(),
    'is_portable': portable ? 'true' : 'false',
    'admin_directory': sysconfdir / 'agent-sandbox',
    'installed_programs': prefix / programs,
    'launcher_directory': get_option('bindir'),
    'programs_directory': programs,
    'profiles_directory': data / 'agents',
  },
)
top = include_directories('.')

boost = dependency('boost', version: '>=1.81', include_type: 'system')
json = dependency('nlohmann_json', include_type: 'system')
dl = cpp.find_library('dl')
munge = dependency('munge', static: portable)
openssl = declare_dependency(
  dependencies: dependency('openssl', version: '>=1.1.1', static: portable),
  sources: portable ? files('sys/portable_openssl.cpp') : [],
)

subdir('sys')
subdir('host')
subdir('slurm')
subdir('policy')
subdir('audit')
subdir('mailbox')
subdir('seccomp')
subdir('held')
subdir('sandbox')
subdir('snapshot')
subdir('chaperon')
subdir('git_proxy')
subdir('launcher')
subdir('gateway')
subdir('channel')
subdir('spank')
subdir('tests')

install_subdir('etc/agents', install_dir: data)
install_subdir('etc/examples', install_dir: data)
configure_file(
  input: 'etc/apparmor.in',
  output: 'apparmor',
  configuration: {'launcher': prefix / get_option('bindir') / 'agent-sandbox', 'entry': prefix / programs / 'entry'},
  install_dir: data / 'examples',
)
install_data('etc/completions/agent-sandbox', install_dir: get_option('datadir') / 'bash-completion/completions')
install_data('etc/completions/_agent-sandbox', install_dir: get_option('datadir') / 'zsh/vendor-completions')
scdoc = find_program('scdoc', required: false)
if scdoc.found()
  custom_target(
    input: 'docs/agent-sandbox.1.scd',
    output: 'agent-sandbox.1',
    command: scdoc,
    feed: true,
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man1',
  )
endif
install_data('etc/no-mail', 'etc/sandbox-notify', install_dir: programs, install_mode: 'rwxr-xr-x')
