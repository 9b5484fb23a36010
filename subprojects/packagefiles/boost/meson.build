project('boost', version: '1.91.0')
headers = declare_dependency(include_directories: include_directories('.', is_system: true))
