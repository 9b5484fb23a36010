audit_library = static_library(
  'audit',
  'audit.cpp', 'log.cpp', 'recorder.cpp', 'redaction.cpp',
  dependencies: [policy, json],
)
audit = declare_dependency(link_with: audit_library, dependencies: policy)
