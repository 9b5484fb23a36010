chaperon_library = static_library(
  'chaperon',
  'options/keywords.cpp', 'options/option_table.cpp', 'options/options.cpp',
  'request/caller.cpp', 'request/client.cpp', 'request/cluster.cpp', 'request/known_jobs.cpp', 'request/query_cache.cpp',
  'request/rate_limiter.cpp', 'request/typed_files.cpp',
  'scope/job_records.cpp', 'scope/queue_format.cpp', 'scope/report_rows.cpp', 'scope/scope.cpp', 'scope/stored_texts.cpp',
  'scope/structured.cpp', 'scope/unmask.cpp', 'scope/unmask_json.cpp',
  'budget/budget.cpp', 'budget/estimate.cpp', 'budget/ledger.cpp',
  'commands/commands.cpp', 'commands/exports.cpp', 'commands/job_update.cpp', 'commands/mail.cpp', 'commands/multi_prog.cpp',
  'commands/query.cpp', 'commands/quick_queue.cpp', 'commands/reports.cpp', 'commands/sacct.cpp', 'commands/sacctmgr.cpp',
  'commands/salloc.cpp', 'commands/salloc_helper.cpp', 'commands/sbatch.cpp', 'commands/scancel.cpp', 'commands/scontrol.cpp',
  'commands/script.cpp', 'commands/squeue.cpp', 'commands/srun.cpp', 'commands/step_visit.cpp', 'commands/submission.cpp',
  'commands/broadcast.cpp', 'commands/foreign_directives.cpp', 'commands/job_processes.cpp', 'commands/sattach.cpp',
  'commands/sbcast.cpp',
  'server/request.cpp',
  dependencies: [audit, json, openssl, saved_keys],
)
chaperon = declare_dependency(link_with: chaperon_library, dependencies: [audit, openssl])

executable('chaperon', 'server/main.cpp', dependencies: chaperon, link_args: self_contained, install: true, install_dir: programs)
stub_library = static_library('stub', 'stub/interaction.cpp', 'stub/stub.cpp', dependencies: sys)
executable(
  'submit',
  'server/submit_main.cpp',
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
  'stub/main.cpp',
  link_with: stub_library,
  dependencies: sys,
  link_args: stub_is_static ? ['-static-pie', '-Wl,--gc-sections'] : self_contained,
  install: true,
  install_dir: programs,
)
shared_module('last_exec', 'commands/last_exec.cpp', name_prefix: '', dependencies: [dl, boost], include_directories: top, link_args: self_contained, install: true, install_dir: programs)
