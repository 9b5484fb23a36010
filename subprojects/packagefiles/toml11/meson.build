project('toml11', version: '4.4.0')
headers = declare_dependency(include_directories: include_directories('include', is_system: true))
