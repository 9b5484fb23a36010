#!/usr/bin/env bats
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"

setup() {
  needs_cluster
  make_home
}
teardown() { restore_slurm; }

queued() { run outside 'squeue -hr | wc -l'; }
# refused SCRIPT WORDS
refused() {
  run inside "$1"
  exits 1 && has "$2"
}

@test "slurm_max_jobs counts array tasks, srun, salloc and components, and frees what has ended" {
  configure_site <<<'slurm_max_jobs = 5'
  configure <<<'slurm_max_jobs = 50'
  inside 'sbatch -H -a 1-7:2 --wrap true'
  refused 'sbatch -H -a 1,2 --wrap true' 'slurm_max_jobs (/etc/agent-sandbox/sandbox.toml:1) allows this project 5 jobs at a time: 4 queued or running, 1 left, and this needs 2'
  refused 'sbatch -H -n1 : -n1 --wrap true' 'this needs 2'
  refused 'SBATCH_ARRAY_INX=1-9 sbatch -H --wrap true' 'this needs 9'
  inside 'srun true && salloc srun true && sbatch -H --wrap true'
  for command in 'srun true' 'salloc true' 'sbatch --wrap true'; do refused "$command" '0 left'; done
  outside 'sbatch -H --wrap true; mkdir ../other; agent-sandbox --project-dir ../other sbatch -D ../other -H --wrap true'
  inside 'scancel --me; ! sbatch -p none --wrap true && sbatch -H -a 1-5 --wrap true'
}

@test "a budget holds across concurrent requests, sessions, and submissions from jobs" {
  configure <<<'slurm_max_jobs = 6'
  outside 'for _ in 1 2 3; do agent-sandbox bash -c "for _ in {1..6}; do sbatch -H --wrap true & done; wait" & done 2>/dev/null; wait'
  queued
  is 6
  run inside "$functions"'scancel --me; show --wrap "for _ in \$(seq 7); do sbatch -H --wrap true; done"'
  [[ $(grep -c ^Submitted <<<"$output") == 5 ]]
  has '0 left'
}

@test "CPU hours are reserved from what Slurm would grant, and settled when the job ends" {
  configure <<<'slurm_max_cpu_hours = 10'
  refused 'sbatch --wrap true' 'no time limit, so its hours cannot be reserved'
  refused 'sbatch --exclusive -t 2:00:00 --wrap true' '0 used or reserved, 10 left, and this needs 16'
  refused 'salloc -N1-2 -c6 -t 60 true' 'this needs 12'
  refused 'SLURM_NTASKS=11 srun -t 60 true' 'this needs 11'
  inside "$functions"'submit -n8 -t 60 --wrap "until [ -e go ]; do sleep 0.1; done"; await "squeue -ht R | grep ."'
  refused 'sbatch -n3 -t 60 --wrap true' '8 used or reserved, 2 left, and this needs 3'
  run inside "$functions"'touch go; await "! squeue -h | grep ."; sbatch -H -n9 -t 60 --wrap true'
  exits 0
}

@test "a job that the controller has forgotten is settled from accounting" {
  change_slurm 'echo MinJobAge=2 >>slurm.conf'
  configure <<<'slurm_max_cpu_hours = 10'
  id=$(inside 'sbatch --parsable -H -n8 -t 60 --wrap true')
  time_limit=150 outside "$functions id=$id; scontrol release $id; accounted; until ! squeue -ht all | grep -q $id; do sleep 0.5; done"
  inside 'sbatch -H -n9 -t 60 --wrap true'
}

@test "a requeue and an update are held to the budget" {
  configure <<<$'slurm_max_cpu_hours = 10\nslurm_max_jobs = 2\nslurm_max_time = "2:00:00"'
  run inside "$functions"'job -n4 -t 60 --wrap true; echo $id'
  ended=$output
  held=$(inside 'sbatch --parsable -H -n8 -t 60 --wrap true')
  refused "scontrol requeuehold $ended" 'and this needs 4'
  refused "scontrol update job=$held NumCPUs=16" 'could change what the job takes from the budget'
  refused "scontrol update job=$held TimeLimit=90" 'and this needs 4'
  refused "scontrol update job=$held TimeLimit+=90" 'slurm_max_time'
  inside "scontrol update job=$held TimeLimit=30 Name=shorter && scontrol requeuehold $ended"
  refused 'sbatch -t 1 --wrap true' '2 queued or running'
}

@test "a job that requeues itself, as one task of an array or while it is ending, is counted" {
  configure <<<'slurm_max_cpu_hours = 2.5'
  run inside "$functions"'submit -a 0-1%1 -t 60 --wrap "sleep 60"; await "squeue -ht R | grep ."; scontrol requeue ${id}_0'
  has '0.5 left, and this needs 1'
  configure <<<'slurm_max_jobs = 1'
  run inside "$functions"'scancel --me; await "! squeue -h | grep ."; submit --wrap "trap \"\" TERM; touch up; sleep 60"; await "ls up"
    scontrol requeue $id; sbatch -H --wrap true'
  has '1 queued or running'
}

@test "time, partitions and accounts are checked as given, in variables and directives, and as defaults" {
  change_slurm 'echo PartitionName=short Nodes=ALL DefaultTime=10 MaxTime=60 State=UP >>slurm.conf'
  as_root 'sacctmgr -i add account lab,other; sacctmgr -i add user alice account=other,lab defaultaccount=other; true' >/dev/null
  configure_site <<<$'slurm_partitions = ["short"]\nslurm_accounts = ["lab"]\nslurm_max_time = 30'
  put job <<<$'#!/bin/sh\n#SBATCH -p main'
  for command in 'sbatch -p main --wrap true' 'sbatch job' 'srun -p short,main true' 'SALLOC_PARTITION=main salloc true' 'sbatch -t5 --wrap true'; do
    refused "export {SBATCH,SLURM,SALLOC}_ACCOUNT=lab; $command" 'does not allow main; name one of short'
  done
  refused 'sbatch -p short --wrap true' 'slurm_accounts (/etc/agent-sandbox/sandbox.toml:2) does not allow other'
  refused 'srun -A lab -p short -t 30:01 true' 'allows 00:30:00, and this job would have 00:31:00'
  refused 'srun -A lab -p short -t 0 true' 'would have no limit'
  refused 'SLURM_PARTITION_HET_GROUP_0=main SLURM_PARTITION=short srun -A lab -t 5 true' 'cannot be counted against the budget'
  inside 'sbatch -H -A lab -t 5 -p short : -p short --wrap true && scancel --me'
  id=$(inside 'sbatch --parsable -H -A lab -p short --wrap true')
  refused "scontrol update job=$id Partition=main" 'does not allow main'
  refused "scontrol update job=$id Account=other" 'does not allow other'
  as_root "scancel $id; sleep 1; sacctmgr -i delete user alice; sacctmgr -i delete account lab,other; true" >/dev/null
}

@test "GPU hours count each way of asking for GPUs" {
  change_slurm 'echo GresTypes=gpu >>slurm.conf; sed -i "s/^NodeName=.*/& Gres=gpu:2/" slurm.conf; echo "Name=gpu File=/dev/zero,/dev/full" >gres.conf'
  configure <<<'slurm_max_gpu_hours = 1.5'
  for options in --gres=gpu:2 '-G 2' '-N2 --gpus-per-node=1' '-n2 --gpus-per-task=1' --exclusive '-a 1,2 --gres=gpu'; do
    refused "sbatch -t 60 $options --wrap true" '1.5 left, and this needs 2'
  done
  # Newer releases take this for a type of GPU.
  ! outside 'sbatch --test-only --gres=gpu:+2 --wrap true' || refused 'sbatch -t 60 --gres=gpu:+2 --wrap true' '1.5 left, and this needs 2'
  inside 'sbatch -H -t 60 -G 1 --wrap true && sbatch -H -t 600 --wrap true'
  refused 'srun -t 60 -G 1 true' '1 used or reserved, 0.5 left'
}

@test "a damaged ledger refuses, and a killed chaperon loses nothing" {
  configure <<<'slurm_max_jobs = 2'
  run outside "$functions"'agent-sandbox --quiet bash -c "salloc sh -c \"until [ -e over ]; do sleep 0.1; done\" &
    until [[ -e killed ]]; do sleep 0.1; done; sbatch -H -a 1-2 --wrap true; touch over" &
    await "squeue -ht R | grep ."; kill -KILL $(pgrep -P $! -x chaperon); touch killed; wait'
  has '1 queued or running'
  outside 'for file in ~/.local/state/agent-sandbox/ledgers/*[^k]; do truncate -s 30 $file; done'
  refused 'sbatch --wrap true' "cannot read the budget's ledger"
}

job_queries() { as_root 'sdiag' | awk '/REQUEST_JOB_(USER_)?INFO/ { sub(/.*count:/, ""); sum += $1 } END { print sum + 0 }'; }

@test "200 squeue calls in a tight loop cost at most 20 queries, and a change shows at once" {
  before=$(job_queries)
  inside 'for _ in {1..100}; do squeue; done; for _ in {1..100}; do squeue & done; wait' >/dev/null
  (($(job_queries) - before <= 20))
  run inside 'squeue -h; sbatch -QH --wrap true; squeue -ho %T; scancel --me; squeue -ho %T'
  is PENDING
  configure <<<'slurm_cache_seconds = 0'
  before=$(job_queries)
  inside 'for _ in {1..30}; do squeue; done' >/dev/null
  (($(job_queries) - before >= 30))
}

@test "a plain squeue, and a request about a job that is known to be ours, cost no second query" {
  configure <<<'slurm_cache_seconds = 0'
  outside 'sbatch -H --wrap true'
  before=$(job_queries)
  run inside 'id=$(sbatch --parsable -H --wrap true); squeue -h | wc -l; squeue -hj $id -o %T; scontrol show job $id | grep -c JobId; scancel $id'
  is $'1\nPENDING\n1'
  inside_cost=$(($(job_queries) - before))
  before=$(job_queries)
  outside 'id=$(sbatch --parsable -H --wrap true); squeue -h; squeue -hj $id -o %T; scontrol show job $id; scancel $id'
  ((inside_cost == $(job_queries) - before))
}

@test "beyond the rate, a call waits and then succeeds" {
  configure <<<$'slurm_requests_per_minute = 2\nslurm_cache_seconds = 0'
  time_limit=90 run inside 'sinfo -ho %P; sinfo -ho %P; sinfo -ho %P >late & sleep 1; echo "[$(cat late)]"; wait $! && cat late'
  is $'main*\nmain*\n[]\nmain*'
}
