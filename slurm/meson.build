# Only the programs that hash a project's path link OpenSSL, which is slow to load.
openssl_headers = openssl.partial_dependency(compile_args: true, includes: true)
slurm_library = static_library(
  'slurm',
  'file_pattern.cpp', 'job_rows.cpp', 'node_list.cpp', 'project_hash.cpp', 'site.cpp', 'tag.cpp', 'time.cpp',
  dependencies: [host, openssl_headers],
)
slurm = declare_dependency(link_with: slurm_library, dependencies: host)
