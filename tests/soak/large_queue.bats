#!/usr/bin/env bats
# The commands work with more jobs in scope than a command line could name.
source "$BATS_TEST_DIRNAME/../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../support/plugin.bash"
setup() { make_plugin_home; }
teardown() { time_limit=900 restore_slurm; }

@test "100,000 jobs in scope" {
  size=${SOAK_QUEUE:-100000} time_limit=1800
  change_slurm "sed -i -e /^Accounting/d -e 's/^SchedulerParameters=.*/SchedulerParameters=defer/' slurm.conf; echo MaxJobCount=$((size * 2)) >>slurm.conf"
  # Copies of one job's tag, by Slurm's own library, since so many runs of sbatch would take an hour.
  tag=$(outside 'squeue -hj $(agent-sandbox --quiet sbatch --parsable -b now+1day -J ours peek) -o %k')
  outside 'cc -xc -o ~/.local/bin/fill - -lslurm' <"$BATS_TEST_DIRNAME/fill_queue.c"
  outside "fill $((size - 1)) '$tag'; sbatch -Q -b now+1day -J theirs peek"
  run inside 'squeue -l | grep -c " ours "; squeue -l | grep -c theirs; squeue -hO name,workdir:99 | uniq -c | xargs; sprio >/dev/null && echo sprio'
  is "$size"$'\n0\n'"$size ours $project"$'\nsprio'
  inside 'scancel --me'
  run outside 'squeue -ho %j'
  is theirs
}
