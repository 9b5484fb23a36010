seccomp_library = static_library('filter', 'compile.cpp', 'load.cpp', 'notification.cpp', dependencies: [sys, dependency('libseccomp', version: '>=2.5', static: portable)])
seccomp = declare_dependency(link_with: seccomp_library, dependencies: sys)
