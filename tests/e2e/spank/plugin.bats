#!/usr/bin/env bats
# sbatch, srun and salloc --agent-sandbox, typed outside any sandbox.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() { make_plugin_home; }
teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

@test "sbatch --agent-sandbox confines the script and its steps on both nodes" {
  run outside "$functions"'show --agent-sandbox -N2 --wrap "./peek; srun ./peek | sort"'
  is $'n1 hidden\nn1 hidden\nn2 hidden'
}

@test "srun --agent-sandbox is confined on both nodes" {
  run outside 'srun --agent-sandbox -N2 ./peek | sort'
  is $'n1 hidden\nn2 hidden'
}

@test "a job without the option is untouched" {
  put state <<<'./peek; grep -e Seccomp: -e NoNewPrivs /proc/self/status; readlink /proc/self/ns/*; ls /proc/self/fd; env | cut -d= -f1 | sort'
  script="$functions"'srun -w n2 sh state; show -w n1 --wrap "sh state"'
  with_plugin=$(outside "$script")
  use_mode wrapper
  run outside "$script"
  has 'n2 secret'
  has 'n1 secret'
  is "$with_plugin"
}

@test "the option works as a directive, and under every --export" {
  put t.sh <<<$'#!/bin/sh\n#SBATCH --agent-sandbox\n./peek'
  for form in '' --export=NONE --export=NIL --export=A=1 --export-file=/dev/null '-a 1 -o slurm-%A.out'; do
    run outside "$functions show $form t.sh"
    is 'n1 hidden'
  done
  run outside 'srun --agent-sandbox --export=NONE ./peek'
  is 'n1 hidden'
}

@test "the option works as a variable" {
  for variable in SLURM_AGENT_SANDBOX=1 SLURM_AGENT_SANDBOX=. 'SBATCH_AGENT_SANDBOX= SRUN_AGENT_SANDBOX=1 SALLOC_AGENT_SANDBOX=1'; do
    run outside "$functions export $variable"'; show -w n1 --export=NONE peek; srun -Qw n1 ./peek; salloc -Q -w n1 env -u SRUN_AGENT_SANDBOX srun ./peek 2>/dev/null'
    is $'n1 hidden\nn1 hidden\nn1 hidden'
  done
  run outside '(SBATCH_AGENT_SANDBOX=1 srun ./peek; SLURM_AGENT_SANDBOX=1 SRUN_AGENT_SANDBOX=0 srun ./peek
    SLURM_AGENT_SANDBOX=0 srun --agent-sandbox ./peek) | cut -c4-'
  is $'secret\nsecret\nhidden'
}

@test "a requeued job, and nested steps and jobs with a cleared environment, are confined" {
  put t.sh <<'END'
#!/bin/sh
[ "$SLURM_RESTART_COUNT" ] || { touch /tmp/first up; sleep 100; }
ls /tmp
env -i /usr/bin/srun --jobid="$SLURM_JOB_ID" ./peek
env -i /usr/bin/sbatch -QW -o inner peek
cat inner
END
  run outside "$functions"'submit --agent-sandbox t.sh; await "[[ -e up ]]"; scontrol requeue $id; await "squeue -htPD | grep ."
    sleep 2; scontrol update JobId=$id StartTime=now; finish $id; cut -d" " -f2 slurm-$id.out'
  is $'hidden\nhidden'
}

@test "the steps of a job on a node share /tmp and a scratch home, which end with the job" {
  configure <<<'home_access = "tmpwrite"'
  run outside "$functions"'show --agent-sandbox -N2 --wrap "srun sh -c \"hostname | tee /tmp/a /var/tmp/a >~/a\"
    srun sh -c \"cat /tmp/a /var/tmp/a ~/a | xargs\" | sort; cat /tmp/a"; srun --agent-sandbox -N2 ls -A /tmp; ls ~/a'
  has $'n1 n1 n1\nn2 n2 n2\nn1\nls: cannot access'
  run outside 'mkdir other; salloc -Q sh -c "srun --agent-sandbox touch /tmp/a; srun --agent-sandbox ls /tmp; cd other; srun --agent-sandbox ls /tmp"'
  is a
  nothing_is_left
}

@test "a job leaves nothing behind if slurmd was last started without the plugin" {
  use_mode wrapper
  "$support/cluster" restart "$TEST_CLUSTER" 3>&-
  use_mode plugin
  run outside 'srun --agent-sandbox -w n1 sh -c "touch /tmp/a && ./peek"'
  is 'n1 hidden'
  nothing_is_left
}

@test "a step cannot uncover a blocked path for the next, by renaming its way in the scratch home" {
  outside 'mkdir -p ~/deep/project/blocked; echo secret >~/deep/project/blocked/file'
  configure <<<'extra_blocked_paths = ["~/deep/project/blocked"]'
  put ../deep/project/swap.py <<'END'
import ctypes, os
os.chdir(os.environ["HOME"])
os.makedirs("decoy/project/blocked")
while True:
    ctypes.CDLL(None).renameat2(-100, b"deep", -100, b"decoy", 2)
END
  # The thirty steps compete with the swapping loop and the other suites, and are slow under the sanitizers.
  time_limit=300 run outside 'cd ~/deep/project; sbatch -QW -o log --agent-sandbox --wrap "python3 swap.py &
    for i in \$(seq 30); do srun -D / sh -c \"echo ran; cat ~/*/project/blocked/file ~/*/project/blocked/file\"; done"; cat log'
  has ran
  lacks secret
}

@test "a heterogeneous job is confined whole, whichever component has the option" {
  run outside "$functions"'show --agent-sandbox -n1 : -n1 peek; srun -Q --agent-sandbox ./peek : ./peek'
  exits 0
  lacks secret
  [[ $(grep -c hidden <<<"$output") == 3 ]]
  run outside "$functions"'show -n1 : --agent-sandbox -n1 peek; srun -Q ./peek : --agent-sandbox ./peek'
  exits 0
  lacks secret
  [[ $(grep -c hidden <<<"$output") == 3 ]]
}

@test "salloc warns, and its steps are confined to its project" {
  run outside 'salloc -Q --agent-sandbox sh -c "./peek; mkdir sub; cd sub; srun ../peek"'
  has "salloc's own shell runs outside the sandbox"
  has $'login secret\nn1 hidden'
}

@test "the option can name the project" {
  run outside 'mkdir sub; srun --agent-sandbox=sub -D sub sh -c "echo \$SANDBOX_PROJECT_DIR; cat ../peek"'
  has "$project/sub"
  has 'No such file'
}

@test "a working directory outside the sandbox fails the job" {
  run outside 'mkdir sub ~/elsewhere; srun --agent-sandbox=sub -D ~/elsewhere echo ran'
  exits 1
  has "--chdir=/home/alice/elsewhere is not allowed: a job's sandbox will not have it"
  run outside 'srun --agent-sandbox -D /tmp pwd'
  is /tmp
}

@test "the job has the user's groups, no privilege, and a filtered environment" {
  run outside 'MY_TOKEN=hunter2 KEPT=yes srun --agent-sandbox sh -c "id -Gn; env; cat /proc/*/environ /proc/self/status; ls /proc/1/fd"'
  has 'alice lab'
  has KEPT=yes
  has $'CapPrm:\t0000000000000000'
  has $'NoNewPrivs:\t1'
  has $'Seccomp:\t2'
  lacks hunter2
  lacks MUNGE
}

@test "MPI and --pty work" {
  if ! lacks_pmix; then
    put mpi_hello.c <"$BATS_TEST_DIRNAME/../../workloads/mpi_hello.c"
    run_mpi outside 'mpicc mpi_hello.c -o hello; srun --agent-sandbox --mpi=pmix -N2 -n4 ./hello 2>&1 | sed "s/^rank .* sum=6 //"'
    is $'canary=hidden\ncanary=hidden\ncanary=hidden\ncanary=hidden'
  fi
  run outside 'script -qc "srun --agent-sandbox --pty sh -c \"echo to \\\$(tty) >\\\$(tty)\"" /dev/null' </dev/null
  has 'to /dev/'
}

@test "a broken config is reported at submission, once" {
  configure <<<'private_tmp = 3'
  run outside 'sbatch --agent-sandbox peek'
  exits 1
  [[ $(grep -c "^agent-sandbox: .*sandbox.toml:1: .*private_tmp" <<<"$output") == 1 ]]
  run outside 'squeue -h'
  silently_exits 0
}

@test "a broken config on the node fails the job, and drains nothing" {
  job=$(outside 'sbatch --parsable -H --agent-sandbox peek')
  configure_site <<<'not toml'
  run outside "$functions scontrol release $job; finish $job; squeue -htall -j $job -o %T; sinfo -Rho %N; echo end; cat ~/.local/state/agent-sandbox/jobs/$job.log"
  has $'FAILED\nend\nagent-sandbox: /etc/agent-sandbox/sandbox.toml:1'
  lacks secret
}

@test "a missing step program or an unknown plugin argument fails jobs, and drains nothing" {
  job=$(outside 'sbatch --parsable -H --agent-sandbox peek')
  as_root 'mv /usr/local/libexec/agent-sandbox/step{,.away}'
  run outside "$functions scontrol release $job; finish $job; cat ~/.local/state/agent-sandbox/jobs/$job.log; echo drained:\$(sinfo -Rho %N)."
  as_root 'mv /usr/local/libexec/agent-sandbox/step{.away,}'
  has 'agent-sandbox: cannot start /usr/local/libexec/agent-sandbox/step'
  has drained:.
  as_root 'sed -i "/^required/s/$/ mode=sometimes/" /etc/slurm/plugstack.conf.d/*'
  run outside 'srun ./peek; echo drained:$(sinfo -Rho %N).'
  has 'does not take "mode=sometimes"'
  has drained:.
  lacks secret
}

@test "a job queued with the plugin is confined on a node without it" {
  job=$(inside 'sbatch --parsable -H peek')
  use_mode wrapper
  run outside "$functions scontrol release $job; finish $job; cat slurm-$job.out"
  is 'n1 hidden'
}

@test "the plugin exports its hooks and nothing else" {
  run as_root 'nm -Dj --defined-only /usr/local/lib/slurm/agent_sandbox.so | grep -vx __asan_default_options | LC_ALL=C sort | xargs'
  hooks=(slurm_spank_{exit,init,init_post_opt,job_epilog,task_init,task_init_privileged,task_post_fork,user_init})
  is "plugin_name plugin_type plugin_version ${hooks[*]} spank_plugin_version"
}
