#!/usr/bin/env bats
# Where jobs can write, and what becomes of it.
source "$BATS_TEST_DIRNAME/../../support/site.bash"

@test "a project's sessions and its steps on all nodes have one home, which lasts" {
  put job <<'END'
#!/bin/sh
mkdir ~/results; echo batch >~/results/batch
srun sh -c 'hostname >~/results/$(hostname); until [ -e ~/results/n1 ] && [ -e ~/results/n2 ]; do sleep 0.1; done'
END
  outside 'agent-sandbox sbatch -QW -N2 -o log job 2>/dev/null'
  run inside 'cd ~/results; cat * | xargs; sbatch -QW -o log --wrap pwd; cat log'
  is $'batch n1 n2\n/home/alice/results'
  run outside "$functions"'await "grep wrote log"; cat log'
  has "wrote ~/results in the project's private home, $(outside 'agent-sandbox home')"
}

@test "a job's steps on a node share its /tmp and may work there, and it goes with the job" {
  put job <<'END'
#!/bin/sh
mkdir /tmp/work-$SLURM_JOB_ID; cd /tmp/work-$SLURM_JOB_ID; echo input >in
srun -N1 -n1 -w n1 -o out cat in; cat out
srun -N1 -n1 -w n2 sh -c 'pwd; echo staged >/tmp/mark-$SLURM_JOB_ID' 2>&1 | sed 's/.*error: //; s/-[0-9]*.:/:/' | sort -u
cd /; srun -N1 -n1 -w n2 cat /tmp/mark-$SLURM_JOB_ID
END
  undo='rm -rf /tmp/work-* /tmp/mark-*'
  both_print 'show -N2 job' $'input\n/tmp\ncouldn\'t chdir to `/tmp/work: No such file or directory: going to /tmp instead\nstaged'
  on_nodes "$functions"'await "! find /tmp/agent-sandbox* /var/tmp/agent-sandbox* -name mark-* -o -name work-* | grep ."'
  run inside 'mkdir /tmp/here; cd /tmp/here; srun true'
  has "a job's sandbox will not have it"
}

@test "the local directory that a prolog names for a job is writable, and no other is" {
  on_nodes 'install -d -m 1777 /run/local; mkdir -p /home/local; mount --bind /run/local /home/local'
  undo='! mountpoint -q /home/local || umount /home/local; rm -rf /run/local; rmdir /home/local 2>/dev/null; true'
  as_root 'install /dev/stdin /etc/prolog' <<<$'#!/bin/sh\nmkdir -p /home/local/$USER.$SLURM_JOB_ID /home/local/$USER 2>/dev/null
echo export SLURM_TMPDIR=/home/local/$USER.$SLURM_JOB_ID; echo export LOCAL_SCRATCH=/home/local/$USER'
  change_slurm 'mv /etc/prolog .; echo TaskProlog=/etc/slurm/prolog >>slurm.conf'
  both_print 'show -w n1 --wrap "cd \$SLURM_TMPDIR; echo one >file; srun cat file"' one
  run on n1 root 'cat /home/local/alice.*/file'
  is $'one\none'
  denied 'srun -w n1 sh -c "touch \$LOCAL_SCRATCH/file"' "$ENOENT"
  job=$(inside 'sbatch -H --parsable --wrap true')
  outside "mkdir /shared/$((job + 1)); touch /shared/$((job + 1))/file"
  run inside "TMPDIR=/shared/$((job + 1)) SLURM_TMPDIR=/shared/$((job + 1)) srun sh -c 'echo \$SLURM_JOB_ID; cat /shared/\$SLURM_JOB_ID/file'"
  has "$((job + 1))"$'\n'
  has "$ENOENT"
}

@test "patterns block 10,000 files, in a job too" {
  outside 'mkdir -p data/{a,b/c}; echo secret | tee .env .env.local >/dev/null; echo open >data/b/notes
    python3 -c "for n in range(10000): open(\"data/%s/%d.csv\" % ([\"a\", \"b/c\"][n % 2], n), \"w\").write(\"secret\n\")"'
  configure <<<'blocked_files = ["data/**/*.csv", ".env*"]'
  count='grep -rlx -e secret -e open . | wc -l'
  time_limit=200 run inside "$count; mv data/b data/moved; srun sh -c '$count'"
  has $'1\nmv: cannot move'
  [[ ${lines[-1]} == 1 ]]
  run outside "$count"
  is 10003
}

@test "a node that cannot write the private home reads it, and a write fails" {
  inside 'mkdir ~/results; echo earlier >~/results/file'
  on n2 root 'mount --bind -o ro /home/alice/.local/share /home/alice/.local/share'
  undo='! mountpoint -q /home/alice/.local/share || umount /home/alice/.local/share'
  run inside 'srun -w n2 sh -c "cat ~/results/file; touch ~/results/new || touch ~/new || echo neither"'
  has earlier
  has "$EROFS"
  has neither
  inside 'srun -w n1 touch ~/results/new'
}
