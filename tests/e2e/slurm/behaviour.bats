#!/usr/bin/env bats
# Signals, terminals, MPI and workflow tools. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
setup() { needs_cluster && make_home; }
teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

copy_workload() { put "$1" <"$BATS_TEST_DIRNAME/../../workloads/$1"; }

@test "MPI ranks are confined on two nodes, under srun and mpirun" {
  copy_workload mpi_hello.c
  outside 'mpicc mpi_hello.c -o hello'
  for launch in 'srun --mpi=pmix' 'mpirun --bind-to none'; do
    if [[ $launch == *pmix ]] && lacks_pmix; then continue; fi
    script="$functions show -N2 --ntasks-per-node=2 --wrap '$launch ./hello' | sort"
    run_mpi inside "$script"
    is "$(printf 'rank %s sum=6 canary=hidden\n' '0/4 on n1' '1/4 on n1' '2/4 on n2' '3/4 on n2')"
    run_mpi outside "$script"
    has VISIBLE
  done
}

@test "the PMI-2 handshake works on two nodes" {
  put handshake <<<'printf "cmd=init pmi_version=2 pmi_subversion=0\n" >&$PMI_FD; read -r -u $PMI_FD reply; echo "$reply"; '"$peek"
  run inside 'srun -N2 --mpi=pmi2 bash handshake'
  [[ $(grep -c 'cmd=response_to_init rc=0' <<<"$output") == 2 && $(grep -c hidden <<<"$output") == 2 ]]
}

@test "the ranks of a node share memory" {
  put rank <<<"$functions"'touch /dev/shm/$SLURM_PROCID; await "[[ -e /dev/shm/0 && -e /dev/shm/1 && -e /dev/shm/2 ]]" && readlink /proc/self/ns/{ipc,pid}'
  run inside 'srun -N1 -n3 bash rank | sort | uniq -c | awk "{ print \$1 }"'
  is $'3\n3'
}

@test "Snakemake runs unchanged and confined" {
  copy_workload Snakefile
  as_root 'sacctmgr -i add account lab; sacctmgr -i add user alice account=lab' || true
  time_limit=180 run inside 'snakemake --slurm -j2 --default-resources slurm_partition=main slurm_account=lab --latency-wait 10 >log 2>&1 || cat log; cut -d" " -f1,3 total.txt'
  is $'1 hidden\n2 hidden'
}

@test "submitit runs unchanged and confined" {
  copy_workload submitit_test.py
  time_limit=180 run inside 'python3 submitit_test.py | sed "s/n[12]/NODE/g"'
  is $'executor slurm\nsingle (9, \'NODE\', False)\narray [(1, \'NODE\', False), (4, \'NODE\', False)]'
}

@test "Slurm's time-limit message reaches the log" {
  time_limit=120 run inside "$functions"'submit -t 5 --wrap "echo up; exec sleep 300"; await "grep up slurm-$id.out"
    scontrol update JobId=$id EndTime=now+2; until ! squeue -h | grep -q .; do sleep 1; done; cat slurm-$id.out; squeue -htall -j $id -o %T'
  [[ $output == $'up\n'*' error: *** JOB'* ]]
  has $'DUE TO TIME LIMIT ***\nTIMEOUT'
}

@test "a signal reaches each task once" {
  put count.py <<'END'
import os, signal, time
got = []
signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
open("up" + os.environ["SLURM_PROCID"], "w").close()
end = time.time() + 20
while not got and time.time() < end:
    time.sleep(0.05)
time.sleep(1)
print(len(got))
END
  run inside "$functions"'srun -n2 python3 count.py & await "[[ -e up0 && -e up1 ]]"; kill -USR1 $!; wait'
  is $'1\n1'
  for scope in --batch --full; do
    run inside "$functions"'rm up*; submit --wrap "exec python3 count.py"; await "[[ -e up0 ]]"; scancel '$scope' -s USR1 $id; finish $id; cat slurm-$id.out'
    is 1
  done
}

@test "srun --pty gives a confined terminal that follows the window, and Ctrl-C ends a plain srun" {
  run outside "$functions$terminal"'
    keys "PS1=inner: agent-sandbox bash --norc" Enter; screen ^inner:
    keys "PS1=node: srun --pty bash --norc" Enter; screen ^node:
    keys "hostname; tty; cat ~/.ssh/canary" Enter; screen "No such file"; screen ^n1; screen ^/dev/
    keys "sh -c \"echo \\\$((1 + 2))up; exec sleep 100\"" Enter; screen 3up; keys C-c; keys "echo after-\$?" Enter; screen after-130
    tmux resize-window -x 88; keys "until stty size | grep -w 88; do sleep 0.1; done" Enter; screen "40 88"
    prompt node:; keys "exit 5" Enter; prompt inner:; keys "echo status \$?" Enter; screen "status 5"
    keys "srun sh -c \"echo \\\$((2 + 2))up; sleep 100\"" Enter; screen 4up
    interrupt_srun; screen "forcing job termination"; prompt inner:
    await "! squeue -h | grep ."'
  exits 0
}

@test "salloc gives an interactive shell inside" {
  run outside "$functions$terminal"'
    keys "PS1=inner: agent-sandbox bash --norc" Enter; screen ^inner:
    keys "PS1=held: salloc bash --norc" Enter; screen ^held:
    keys "sleep 984" Enter; started "sleep 984"; keys C-c; prompt held:
    keys "srun hostname; cat ~/.ssh/canary" Enter; screen ^n1; screen "No such file"
    keys exit Enter; screen Relinquishing'
  exits 0
}

@test "an allocation is released when its stub or its sandbox is killed" {
  for command in srun salloc; do
    run inside "$functions $command sleep 100 >/dev/null 2>&1 &"' await "squeue -htR | grep ."; kill -KILL $!; await "! squeue -h | grep ."'
    exits 0
    inside "$functions $command sleep 100 >/dev/null 2>&1 &"' await "squeue -htR | grep ."'
    outside "$functions"'await "! squeue -h | grep ."'
  done
}

@test "so is one whose sandbox ends while salloc starts" {
  for delay in $(seq 0.01 0.005 0.1); do inside "salloc sleep 100 >/dev/null 2>&1 & sleep $delay"; done
  outside "$functions"'await "! pgrep -u alice -x salloc"; await "! squeue -h | grep ."'
}

@test "tasks read their own input files" {
  run inside 'echo a >in0; echo b >in1; srun -n2 -l -i in%t cat | sort'
  is $'0: a\n1: b'
}

@test "a label starts each line of a task's file, and splits no line that is under 64 KiB" {
  put lines.py <<<'print(("x" * 65000 + "\n") * 50, end="")'
  run inside 'srun -l -o o-%t python3 lines.py; wc -l <o-0; sort -u o-0 | wc -c'
  is $'50\n65004'
}

@test "a project may have any name" {
  run inside 'mkdir "a b%j;é"'
  run outside 'cd a*; agent-sandbox --quiet sh -c "sbatch -QW -o log --wrap pwd; cat log; srun pwd"'
  is "$project/a b%j;é"$'\n'"$project/a b%j;é"
}
