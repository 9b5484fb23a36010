#!/usr/bin/env bats
# Live grants in jobs, and looking into a job. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

@test "jobs that are submitted after a grant have it, and one whose path has become a link has nothing" {
  configure <<<'network_blocklist = ["*"]'
  live 'mkdir -p /shared/lab/{a,b}; echo a >/shared/lab/a/f; echo b >/shared/lab/b/f; ln -s /shared/lab/a ~/link; launch; agent "srun cat ~/link/f"
    agent-sandbox allow --write ~/link; agent-sandbox allow www.lab.test
    agent "srun cat ~/link/f; srun curl http://www.lab.test; sbatch -QW -o /shared/lab/a/log --wrap \"echo logged\""; cat /shared/lab/a/log
    mv /shared/lab/{a,old}; ln -s b /shared/lab/a; agent "srun cat /shared/lab/{a,b}/f"'
  has "link/f: $ENOENT"
  has $'\na\nserved GET / HTTP/1.1 for www.lab.test\nlogged\n'
  has "cat: /shared/lab/a/f: $ENOENT"
  has "cat: /shared/lab/b/f: $ENOENT"
}

@test "running jobs ask, once for an array, and are answered after their launch has ended" {
  configure <<<'network_blocklist = ["*"]
    blocked_files = ["~/data/deep/key"]'
  put job.sh <<'END'
#!/bin/bash
agent-sandbox request --write ~/data && agent-sandbox request 198.51.100.80:7 && cat ~/data/{f,deep/key} && touch ~/data/new &&
  ! mv ~/data/{deep,moved} && ./tcp 198.51.100.80 7 && { [[ $1 == wrapper ]] || ./udp 198.51.100.80 7; } && echo done
END
  live 'mkdir -p ~/data/deep; echo content >~/data/f; echo secret >~/data/deep/key; id=$(agent-sandbox --quiet sbatch --parsable -a 1-3%2 -o %a.log job.sh '"$TEST_MODE"')
    await "agent-sandbox requests | grep \"and 1 more\""; agent-sandbox allow --write ~/data
    await "agent-sandbox requests | grep 198.51"; agent-sandbox allow 198.51.100.80:7; finish $id; cat ?.log'
  [[ $(grep -c -e '^content$' -e '^done$' -e "$EBUSY" <<<"$output") == 9 ]]
  lacks secret
}

@test "deny reaches a job that is running and one that is queued" {
  configure <<<'network_blocklist = ["*"]'
  live 'launch; agent-sandbox allow www.lab.test
    agent "sbatch -Q -o held --wrap \"exec bash -c '"'"'exec 3<>/dev/tcp/www.lab.test/8; echo open >&3; cat <&3'"'"'\"; sbatch -H --parsable -o queued --wrap \"curl http://www.lab.test\" >id"
    await "grep open held"; agent-sandbox deny www.lab.test; await "grep reset held"; scontrol release $(cat id); finish $(cat id); cat held queued'
  has "$ECONNRESET"
  has 'is denied by www.lab.test'
  lacks served
}

@test "deny reaches running jobs for a host that no rule blocked, whether or not they have used the network yet" {
  put early <<<'exec 3<>/dev/tcp/www.lab.test/8; echo open >&3; cat <&3'
  put late <<<'touch up; until [ -e go ]; do sleep 0.1; done; curl http://www.lab.test'
  live 'launch; agent "for job in early late; do sbatch -Q -o \$job.log --wrap \"bash \$job\"; done"; await "grep open early.log && ls up"
    agent-sandbox deny www.lab.test; touch go; await "! squeue -h | grep ."; cat early.log late.log'
  has "$ECONNRESET"
  has 'is denied by www.lab.test'
  lacks served
}

@test "network_ask holds a job's connection" {
  configure <<<'network_blocklist = ["*"]
    network_ask = true'
  live 'launch; agent "srun curl http://www.lab.test >page 2>&1 &"; await "agent-sandbox requests | grep job"; agent-sandbox allow www.lab.test:80; await "grep served page"; cat page'
  has 'served GET'
}

@test "srun --overlap sees a job's processes, can trace them, and stays confined" {
  run inside "$functions"'submit --wrap "echo own >/tmp/f; touch up; exec sleep 4321"; await "ls up"
    look() { srun --jobid $id --overlap "$@"; }
    look ps -eo args | grep 432; look top -bn1 | grep -cw sleep; look sh -c "pgrep -x sleep >pid; cat /tmp/f; '"$peek"'"
    AGENT_SANDBOX_STEP=batch look gdb -q -batch -p $(cat pid) -ex bt 2>&1 | grep -c -m 1 nanosleep
    look sh -c "true; pgrep -c sleep || true"; look pkill sleep; finish $id'
  has $'sleep 4321\n1\nown\nhidden\n1\n0'
}

@test "it sees the newest step on each node, and names the others" {
  run inside "$functions"'submit -N2 --wrap "sleep 111 & srun sh -c \"touch up.\\\$SLURM_PROCID; exec sleep 222\""; await "ls up.0 up.1"
    srun --jobid $id --overlap -N2 pgrep -a sleep; AGENT_SANDBOX_STEP=batch srun --jobid $id --overlap -N1 -w n1 pgrep -a sleep
    AGENT_SANDBOX_STEP=9 srun --jobid $id --overlap -N1 ps'
  [[ $(grep -c 'sleep 222' <<<"$output") == 2 && $(grep -c 'sleep 111' <<<"$output") == 1 ]]
  has "this sees the processes of step 0; AGENT_SANDBOX_STEP chooses among this node's steps: 0, batch"
  has 'the job has no step 9'
}

@test "it does not see those of another project" {
  configure <<<'slurm_scope = "user"'
  run outside "$functions"'id=$(agent-sandbox --quiet sbatch --parsable --wrap "touch up; exec sleep 4321"); await "ls up"
    agent-sandbox --quiet srun --jobid $id --overlap pgrep -c sleep; mkdir ../other; cd ../other; agent-sandbox --quiet srun --jobid $id --overlap pgrep -c sleep'
  has $'1\n0'
}

@test "it is refused a job whose session has more" {
  live 'mkdir ~/data; launch; agent-sandbox allow ~/data; id=$(agent "sbatch --parsable --wrap \"touch up; exec sleep 4321\""); await "ls up"
    agent "srun --jobid $id --overlap pgrep -c sleep"; agent-sandbox --quiet srun --jobid $id --overlap pgrep -c sleep'
  has $'\n1\n'
  has 'whose own session has another value of readonly_mounts'
}
