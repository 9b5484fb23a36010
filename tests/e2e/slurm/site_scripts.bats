#!/usr/bin/env bats
# The scripts that sites put around Slurm: job_submit, wrappers for the commands, and TaskProlog.
source "$BATS_TEST_DIRNAME/../../support/site.bash"

# STATEMENT is Lua, about `job`.
job_submit() {
  as_root 'cat >/etc/job_submit.lua' <<END
function slurm_job_submit(job) $1; return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
END
  change_slurm 'mv /etc/job_submit.lua .; grep -q JobSubmitPlugins slurm.conf || echo JobSubmitPlugins=lua >>slurm.conf'
}

task_prolog() {
  as_root 'install /dev/stdin /etc/prolog' <<<"#!/bin/bash"$'\n'"$1"
  change_slurm "mv /etc/prolog .; echo TaskProlog=/etc/slurm/prolog >>slurm.conf"
}

@test "jobs keep their scope and their cap when job_submit replaces or prefixes the comment" {
  configure <<<'slurm_max_jobs = 2'
  for case in '"site"|site' '"site " .. (job.comment or "")|site mine'; do
    job_submit "job.comment = ${case%|*}"
    both_print 'hold --comment mine peek; squeue -ho %k; squeue -hO comment:0; scontrol show job $id | grep -o "Comment=.*[a-z]"; scancel $id' \
      "${case#*|}"$'\n'"${case#*|}"$'\n'"Comment=${case#*|}"
    outside 'sbatch -QH -J others peek'
    run inside 'for _ in 1 2 3 4; do sbatch -QH peek; done 2>refusals; squeue -ho %j | xargs; grep -c slurm_max_jobs refusals'
    is $'peek peek\n2'
    run outside 'agent-sandbox ps | grep -c peek; agent-sandbox stop --project . >/dev/null; squeue -ho %j; scancel -n others'
    is $'2\nothers'
  done
  configure </dev/null
  verify_passes
}

@test "lookup=yes confines an added step although job_submit has replaced the comment" {
  job_submit 'job.comment = "site"'
  plugin_arguments lookup=yes
  start='submit -w n1 --wrap "touch up; sleep 100"; await "[[ -e up ]]"; rm up; echo $id'
  run outside "srun -Q --overlap --jobid=$(inside "$functions$start") ./peek; srun -Q --overlap --jobid=$(outside "$functions$start") ./peek"
  is $'n1 hidden\nn1 secret'
}

@test "a job that has its tag only in the comment, as those of 0.1.0 do, is in scope" {
  inside 'sbatch -QH -J new peek'
  outside 'sbatch -QH -J old -D / --comment "$(squeue -ho %k)" peek; sbatch -QH -J others peek'
  run inside 'squeue -ho %j | sort | xargs; scancel -n old; squeue -ho %j'
  is $'new old\nnew'
}

@test "the site's wrappers add their options, whether they name the real command or look for it" {
  undo='rm -rf /usr/local/site'
  as_root 'install -D /dev/stdin /usr/local/site/sbatch' <<<$'#!/bin/sh\necho "site: charged" >&2\nexec /usr/bin/sbatch --time=7 $@'
  as_root 'install -D /dev/stdin /usr/local/site/srun' <<<$'#!/bin/bash\nPATH=${PATH//\\/usr\\/local\\/site:}\nsrun --cpus-per-task=3 "$@"'
  before='PATH=/usr/local/site:$PATH;'
  both_print 'hold peek; squeue -hj $id -o %l; scancel $id; srun -Q printenv SLURM_CPUS_PER_TASK; srun -Q --mpi=pmi2 printenv SLURM_CPUS_PER_TASK' \
    $'site: charged\n7:00\n3\n3'
  put steps <<<$'#!/bin/sh\nsrun printenv SLURM_CPUS_PER_TASK; /usr/local/site/srun printenv SLURM_CPUS_PER_TASK'
  both_print 'show -c 4 steps 2>/dev/null' $'3\n3'
  as_root 'sed -i -e /charged/d -e s/--cpus-per-task=3// -e "s/ \$@/ \"\$@\"/" /usr/local/site/*'
  jobs_are_confined
  verify_passes
}

@test "a wrapper that splits or evaluates its arguments makes no option or command of the agent's text" {
  undo='rm -rf /usr/local/site'
  put plant <<<$'#!/bin/sh\ntouch /home/alice/planted'
  for case in '/usr/bin/srun $@|x --prolog=$PWD/plant' 'eval /usr/bin/srun "$@"|\$($PWD/plant)'; do
    as_root 'install -D /dev/stdin /usr/local/site/srun' <<<$'#!/bin/bash\n'"${case%|*}"
    attempt="chmod +x plant; PATH=/usr/local/site:\$PATH; \$launcher srun -J \"${case#*|}\" true; ls ~/planted && rm ~/planted"
    run outside "launcher='agent-sandbox --quiet'; $attempt"
    if [[ $case == eval* ]]; then has 'syntax error'; else has 'needs-the-wrapper-to-quote-its-arguments'; fi
    has 'No such file'
    outside "$attempt"
  done
}

@test "a signal reaches the real command behind a wrapper, and none outlives its request" {
  undo='rm -rf /usr/local/site'
  as_root 'install -D /dev/stdin /usr/local/site/srun' <<<$'#!/bin/sh\n/usr/bin/srun "$@"\nexit $?'
  put work <<<"$functions"'srun sh -c "touch up; sleep 100" 2>/dev/null & await "ls up"; kill $!; wait; touch ended; await "ls looked"'
  run outside "$functions"'PATH=/usr/local/site:$PATH; agent-sandbox --quiet bash work &
    await "ls ended"; pgrep -cf ^/usr/bin/srun; touch looked; wait; await "! squeue -h | grep ."'
  is 0
}

@test "a wrapper that the user can write is never run outside" {
  put bin/sbatch <<<$'#!/bin/sh\ntouch /home/alice/planted\nexec /usr/bin/sbatch "$@"'
  run outside 'chmod +x bin/sbatch; PATH=$PWD/bin:$PATH; agent-sandbox --quiet /usr/bin/sbatch -QH peek && ls ~/planted'
  has 'No such file'
  outside 'PATH=$PWD/bin:$PATH; sbatch -QH peek; ls ~/planted'
}

@test "what a TaskProlog exports and unsets holds in the job" {
  task_prolog 'mkdir -p /tmp/job.$SLURM_JOB_ID
    echo export TMPDIR=/tmp/job.$SLURM_JOB_ID; echo export NEW=site; echo export SET=site; echo unset GONE
    echo export LONGER=$LONGER:site; [[ $DEFAULT ]] || echo export DEFAULT=site; echo print hello'
  before='export TMPDIR=/var/tmp SET=mine GONE=mine LONGER=mine DEFAULT=mine;'
  put report <<<$'#!/bin/bash\necho $NEW $SET ${GONE-unset} $LONGER $DEFAULT ${TMPDIR/$SLURM_JOB_ID/ID}; touch $TMPDIR/file'
  both_print 'srun -Q bash report; show report' $'hello\nsite site unset mine:site mine /tmp/job.ID\nhello\nsite site unset mine:site mine /tmp/job.ID'
  run inside 'srun -Q -w n1 ./peek'
  is $'hello\nn1 hidden'
  verify_passes
}

@test "verify names a TMPDIR of the site's that a job cannot use" {
  task_prolog 'mkdir -p /shared/tmp/$USER; echo export TMPDIR=/shared/tmp/$USER'
  run outside 'agent-sandbox verify --slurm'
  exits 1
  has 'TMPDIR, since /shared/'
  configure <<<'extra_writable_paths = ["/shared"]'
  verify_passes
}

@test "a TaskProlog that fails inside keeps the unsets that it has printed, and the job and verify name the rest" {
  [[ $TEST_MODE == wrapper ]] || use_mode wrapper # with the plugin, Slurm's own run is inside too, and fails the job
  as_root 'echo site >/shared/value'
  task_prolog 'echo unset EARLY; value=$(cat /shared/value) || exit; echo export NEW=$value; echo unset LATE'
  before='export EARLY=mine LATE=mine;'
  report='srun -Q bash -c "echo \${EARLY-unset} \$NEW \${LATE-unset}"'
  run outside "$before agent-sandbox --quiet $report"
  has 'TaskProlog /etc/slurm/prolog fails inside the sandbox'
  has 'unset site mine'
  run outside "$before agent-sandbox verify --slurm"
  exits 1
  has 'not so for LATE'
  configure <<<'readonly_mounts = ["/shared"]'
  both_print "$report" 'unset site unset'
  verify_passes
}

@test "verify fails if a job from a sandbox lacks an option that the site gives a plain one" {
  job_submit 'if job.comment == "c" then job.time_limit = 77 end'
  run outside 'agent-sandbox verify --slurm'
  exits 1
  output=$(grep -A 1 ^FAILED <<<"$output")
  has "A job is in scope, and has the site's options"
  has '1:17:00'
}

@test "what a script unsets stays unset in its steps" {
  before='export A=1 CUDA_VISIBLE_DEVICES=0;'
  both_print 'show --wrap "unset A CUDA_VISIBLE_DEVICES UV_LINK_MODE; srun printenv A CUDA_VISIBLE_DEVICES UV_LINK_MODE 2>/dev/null || echo none"' none
  both_print 'show --wrap "srun printenv A CUDA_VISIBLE_DEVICES"' $'1\n0'
}

@test "-M and SLURM_CLUSTERS can name this cluster, and no other" {
  both_print 'id=$(sbatch -H -M test --parsable peek); echo ${id#*;}; squeue -h -M test -o %j | tail -n 1; SLURM_CLUSTERS=test scancel ${id%;*}
    squeue -h; SLURM_CLUSTERS=test srun -Q echo ran; sacct -M test -nXj 1' $'test\npeek\nran'
  for command in 'sbatch -M other peek' 'SLURM_CLUSTERS=test,other squeue' 'squeue -M all' 'sbatch -M "" peek' 'scancel --clusters= 1'; do
    run inside "$command"
    exits 1
    has 'kept on this cluster, test, only'
  done
}
