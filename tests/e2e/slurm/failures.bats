#!/usr/bin/env bats
# When something fails, a job runs all the same, or says why not where its user looks. ci/soak has these at scale.
source "$BATS_TEST_DIRNAME/../../support/site.bash"
state=/home/alice/.local/state/agent-sandbox

# says_why JOB REASON
says_why() {
  run inside "$functions id=$1; accounted; scontrol show job $1 | grep Comment=; sacct -nXPj $1 -o State,Comment"
  has "Comment=note agent-sandbox: $2"
  has "FAILED|note agent-sandbox: $2"
  run outside 'agent-sandbox log'
  has "job $1 did not start: $2"
}

@test "queued jobs and a running session's audit trail survive the removal of the state directory" {
  run outside "$functions"'agent-sandbox --quiet sh -c "sbatch --parsable -H -o log peek >id; until [ -e go ]; do sleep 0.1; done; sbatch -QW -J second peek" &
    await "agent-sandbox log | grep submitted"; rm -r '$state'; id=$(cat id); scontrol release $id; finish $id; cut -d " " -f 2 log
    rm -r '$state'; touch go; wait; agent-sandbox log | grep -o -e "named second" -e session_end'
  is $'hidden\nnamed second\nsession_end'
}

@test "so they do a full disk there, and the records arrive once there is room" {
  as_root "install -d -o alice /home/alice/.local/state $state"
  undo="umount -l $state"
  for host in login n1 n2; do on $host root "mount -t tmpfs -o size=256k,nr_inodes=64,uid=5001,mode=700 none $state"; done
  fill="cat /dev/zero >$state/fill; for n in \$(seq 64); do touch $state/fill\$n; done; true"
  for node in n1 n2; do on $node alice "$fill" 2>/dev/null; done
  run outside "$functions"'agent-sandbox --quiet sh -c "touch up; until [ -e go ]; do sleep 0.1; done
      sbatch -QW -J second -n2 -o log --wrap \"srun ./peek\"; touch done; until [ -e end ]; do sleep 0.1; done" &
    await "ls up"; { '"$fill"'; } 2>/dev/null; touch go; await "ls done"; cut -d " " -f 2 log; agent-sandbox log | grep -c "named second"
    rm '$state'/fill*; await "agent-sandbox log | grep named.second"; touch end; wait'
  is $'hidden\nhidden\n0'
}

@test "a queued job runs, with its private home, when there is no room for more bytes in the home directory" {
  # The hosts share one small file system, which is mounted from a file.
  as_root 'truncate -s 16M /shared/disk; mkfs.ext2 -q -m 0 -E root_owner=5001:5001 /shared/disk; install -d -o alice /home/alice/.local/share'
  undo='! mountpoint -q /home/alice/.local/share || umount -l /home/alice/.local/share'
  for host in login n1; do on $host root 'mount -o loop /shared/disk /home/alice/.local/share'; done
  outside 'git init -q; echo old >.envrc'
  job=$(inside "$functions"'echo kept >~/note; hold -w n1 -o log --wrap "cat ~/note; echo new >.envrc; ./peek"; echo $id')
  run outside "$functions cat /dev/zero >~/.local/share/fill 2>/dev/null; scontrol release $job; finish $job; grep -v ^agent-sandbox: log | grep -v 'No space'; cat .envrc"
  is $'kept\nn1 hidden\nold'
}

@test "with a full /tmp a job runs, and says that its own is in memory" {
  undo='[[ $(hostname) == login ]] || umount -l /tmp /var/tmp'
  on_nodes 'for dir in /tmp /var/tmp; do mount -t tmpfs -o size=64k,nr_inodes=3,mode=1777 none $dir; touch $dir/{a,b}; done'
  run inside "$functions"'show -w n1 -n2 --wrap "echo x >/tmp/x; cat /tmp/x; srun ./peek"'
  has 'n1 has no room for temporary files, so this step has a /tmp of its own, in memory'
  has $'\nx\n'
  [[ $(grep -c 'n1 hidden' <<<"$output") == 2 ]]
}

@test "a job that cannot open its log says why in its comment and in the audit trail" {
  job=$(inside "$functions"'mkdir d; hold --comment note -o d/log peek; chmod 0 d; scontrol release $id; finish $id; chmod 700 d; echo $id')
  says_why "$job" "cannot open $project/d/log: Permission denied"
}

@test "so does one whose sandbox cannot be built, and only that task of its array" {
  job=$(inside "$functions"'hold --comment note -a 1-3 peek; echo $id')
  configure_site <<<'not toml'
  task=$(outside "$functions scontrol release ${job}_3; finish ${job}_3; squeue -htF -j $job -o %A")
  configure_site </dev/null
  says_why "$task" /etc/agent-sandbox/sandbox.toml:1
  run inside 'squeue -hro %k'
  is $'note\nnote'
}

@test "the report on a refused job runs nothing of that job's choice" {
  outside 'echo "#include <fcntl.h>
    __attribute__((constructor)) void plant() { creat(\"/home/alice/planted\", 0600); }" | cc -xc -shared -fPIC -o plant.so -'
  use_mode plugin
  without_plugin_on login
  # sbatch itself must not load it. Slurm 26.05 drops the file's variables unless --export is given.
  submit='printf "%s\0" LD_PRELOAD=$PWD/plant.so $claim >vars; job --export=ALL --export-file=vars --wrap true; squeue -htall -j $id -o %T; ls ~/planted'
  run outside "$functions claim='AGENT_SANDBOX_JOB_0=x SLURM_SPANK_AGENT_TICKET=bad'; $submit"
  is $'FAILED\n'"ls: cannot access '/home/alice/planted': $ENOENT"
  run outside "$functions $submit"
  is $'COMPLETED\n/home/alice/planted'
}

@test "so does one on a node that lacks the installation" {
  [[ $TEST_MODE == plugin ]] && use_mode wrapper
  undo='! mountpoint -q /usr/local/libexec || umount /usr/local/libexec'
  on_nodes 'mount -t tmpfs none /usr/local/libexec'
  run inside "$functions"'job --comment note peek; squeue -htF -j $id -o %k'
  is 'note agent-sandbox: this node lacks /usr/local/libexec/agent-sandbox/entry'
}

@test "a job whose guard or supervisor is killed says so" {
  for victim in guard 'agent-sandbox|step'; do
    job=$(inside "$functions"'rm -f up; submit -w n1 --wrap "touch up; sleep 60"; await "ls up"; echo $id')
    on n1 root "pkill -KILL -u alice -x '$victim'"
    outside "$functions finish $job; await 'agent-sandbox log | grep job_failure.*$job'"
  done
  run outside 'cat slurm-*.out; agent-sandbox log | grep job_failure'
  has $'agent-sandbox: the guard of the protected paths has died, so the sandbox ends\n'
  has "job $job has lost its sandbox, whose supervisor was killed"
}

@test "a job whose epilog was lost with slurmd leaves nothing after the next one, and a running job keeps its /tmp" {
  ended=$(inside "$functions"'job -w n1 peek; echo $id')
  running=$(inside "$functions"'submit -w n1 --wrap "echo kept >/tmp/x; touch up; until [ -e go ]; do sleep 0.1; done; cat /tmp/x"; await "ls up"; echo $id')
  use_mode plugin
  on n1 root "mkdir -p -m 700 /run/agent-sandbox-jobs; mkdir -m 700 /tmp/agent-sandbox.$ended.5001.0@n1; ln -s /tmp/agent-sandbox.$ended.5001.0@n1 /run/agent-sandbox-jobs/$ended.5001
    kill -KILL \$(cat /run/slurm/slurmd.pid); sleep 0.5; slurmd"
  run inside "$functions job -w n1 peek; touch go; finish $running; cat slurm-$running.out"
  is kept
  nothing_is_left
}

@test "jobs that are cancelled as they start leave nothing stranded" {
  inside "$functions"'for n in $(seq 16); do submit --wrap "sleep 60"; await "squeue -htR -j $id | grep ."; scancel $id; done; finish $id'
  run outside "$functions await '! squeue -h | grep .'; grep -l CANCELLED slurm-*.out | wc -l; find $state -path '*/jobs/*'"
  [[ $output -ge 12 ]] || complain 'a log for nearly every job, and no other file'
}

@test "an array leaves the same few files however many tasks it has" {
  count() { outside "$functions await '! squeue -h | grep .'; sleep 1; find $state -type f | wc -l"; }
  run outside "$functions"'agent-sandbox --quiet sh -c "sbatch -QW -a 1-60 -o /dev/null --wrap sinfo"; agent-sandbox log | grep -c job_start'
  is 60
  output=$(count)
  ((output < 20)) || complain 'fewer than 20 files'
}

@test "a scope that is too large to name is filtered row by row" {
  undo='scontrol update PartitionName=main State=UP'
  as_root 'scontrol update PartitionName=main State=DOWN'
  configure <<<'slurm_requests_per_minute = 0'
  run inside 'seq 1001 | xargs -P 4 -I N sbatch -Q -J ours peek'
  exits 0
  reports='squeue -l | sed 1d; squeue --start; squeue -o "<%j %Z>" -j ""; squeue -O name,comment; squeue -ho %all | cut -d "|" -f 9-11; squeue -s
    sacct -X --name ours,theirs -s PD -S now-1hour -E now'
  outside "$functions"'await "(( \$(sacct -nX --name ours -s PD -S now-1hour -E now | wc -l) == 1001 ))"'
  ours=$(outside "${reports/-j \"\"/}" | grep -v -e '^<' -e agent-sandbox/)
  outside 'sbatch -Q -J theirs peek'
  run inside "$reports"
  lacks theirs
  [[ $(grep -c -e "^<ours $project>" -e '^ours  *(null)' <<<"$output") == 2002 ]]
  diff <(grep -v '|' <<<"$ours") <(grep -v -e '^<' -e '^ours  *(null)' -e '|' <<<"$output")
  [[ $(grep -c '|ours|(null)$' <<<"$output") == 1001 ]]
  on login bob 'sbatch -Q -J theirs --wrap true'
  run inside 'SQUEUE_FORMAT=%all squeue -j, -O name; squeue -j, -o %all -l; squeue -j, -u alice,bob; squeue -u bob; squeue -j, -u bob -o %j'
  has ours
  lacks theirs
  run inside 'for form in -b -l; do sacct -nX $form --name ours,theirs -s PD -S now-1hour -E now | wc -l; done'
  is $'1001\n1001'
}
