chaperon_library = static_library(
  'chaperon',
  'budget.cpp', 'caller.cpp', 'client.cpp', 'cluster.cpp', 'commands.cpp', 'estimate.cpp', 'exports.cpp', 'holder.cpp',
  'job_records.cpp', 'job_rows.cpp', 'job_update.cpp', 'keywords.cpp', 'known_jobs.cpp', 'ledger.cpp', 'mail.cpp', 'multi_prog.cpp',
  'option_table.cpp', 'options.cpp', 'pace.cpp', 'query.cpp', 'queue_format.cpp', 'quick_queue.cpp', 'reports.cpp',
  'request.cpp', 'sacct.cpp', 'sacctmgr.cpp', 'salloc.cpp', 'sbatch.cpp', 'scancel.cpp', 'scontrol.cpp', 'scope.cpp',
  'script.cpp', 'squeue.cpp', 'srun.cpp', 'submission.cpp', 'tag.cpp', 'typed_files.cpp', 'unmask.cpp', 'unmask_json.cpp',
  dependencies: [policy, json, openssl],
)
chaperon = declare_dependency(link_with: chaperon_library, dependencies: [policy, openssl])

executable('chaperon', 'main.cpp', dependencies: chaperon, link_args: self_contained, install: true, install_dir: programs)
stub_library = static_library('stub', 'stub.cpp', dependencies: sys)
executable(
  'submit',
  'submit_main.cpp',
  link_with: stub_library,
  dependencies: chaperon,
  link_args: self_contained,
  install: true,
  install_dir: programs,
)
# Loading libc would be a tenth of each Slurm command's overhead. The stub is not trusted, so a stale copy of that is no risk.
stub_is_static = get_option('static_stub') and cpp.links('int main() {}', args: ['-fPIE', '-static-pie'], name: 'a static libc')
executable(
  'stub',
  'stub_main.cpp',
  link_with: stub_library,
  dependencies: sys,
  link_args: stub_is_static ? ['-static-pie', '-Wl,--gc-sections'] : self_contained,
  install: true,
  install_dir: programs,
)
shared_module('last_exec', 'last_exec.cpp', name_prefix: '', dependencies: dl, include_directories: top, link_args: self_contained, install: true, install_dir: programs)
