#!/usr/bin/env bats
# What goes wrong around the sandbox. Each ends in a clear error, with nothing lost or unconfined.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  needs_cluster
  make_home
}

@test "a batch job goes on, confined, when its launcher is killed and the programs are replaced" {
  outside "$functions"'agent-sandbox --quiet bash -c "sbatch --parsable -H -o out --wrap \"'"$peek"'\" >id; exec sleep 60" &
    await "grep . id"; kill -KILL $!'
  tar -C "$TEST_STAGE" -c . | as_root 'tar -x -C /usr/local'
  run outside "$functions"'scontrol release $(cat id); finish $(cat id); cat out'
  is hidden
}

@test "one session outlasts munged and slurmdbd going down and coming back" {
  inside "$functions"'touch up; await "ls down"; sbatch -H --wrap true 2>sbatch; sacct 2>sacct; touch tried
    await "ls back"; sbatch -H --wrap true && await sacct' &
  outside "$functions"'await "ls up"'
  as_root "$functions"'cat /proc/$(pgrep -x munged)/cmdline >/run/munged.words; kill $(pgrep -x "munged|slurmdbd"); await "! pgrep -x \"munged|slurmdbd\""'
  run outside "$functions"'touch down; await "ls tried"; cat sbatch sacct'
  as_root 'xargs -0 runuser -u munge -- </run/munged.words; slurmdbd' >/dev/null 2>&1
  outside 'touch back'
  wait $!
  has "cannot sign the job's ticket: munge says"
  has 'sacct: error'
}

@test "with a full or read-only state directory, work goes on and a budget refuses" {
  outside 'mkdir -p ~/.local/state'
  for options in size=4k,uid=5001 ro,uid=5001; do
    as_root "mount -t tmpfs -o $options none /home/alice/.local/state; head -c 4096 /dev/zero 2>/dev/null >/home/alice/.local/state/filler || true" 2>/dev/null
    configure </dev/null
    run inside "sinfo -ho %P; $peek; srun sh -c '$peek'"
    working=$output
    configure <<<'slurm_max_jobs = 5'
    run inside 'srun true'
    as_root 'umount /home/alice/.local/state'
    [[ $working == $'main*\nhidden\nhidden' ]]
    exits 1
    [[ $output == *'No space left on device'* || $output == *'Read-only file system'* ]]
  done
}

@test "a deleted working directory is an error at launch, and no harm later" {
  run outside 'mkdir gone; cd gone; rmdir ../gone; agent-sandbox true'
  exits 125
  has 'directory'
  run inside 'mkdir gone; cd gone; rmdir ../gone; sinfo -ho %P'
  is 'main*'
}

@test "closing the terminal ends the sandbox and its allocation" {
  outside "$functions$terminal"'keys "agent-sandbox salloc sleep 986" Enter; await "pgrep -fx \"sleep 986\""; tmux new-session -d; tmux kill-session -t 0
    await "! pgrep -fx \"sleep 986\"" && await "! squeue -h | grep ."'
}

@test "with few descriptors a launch either works or says why not" {
  for most in 4 6 8 12 16 24 32 48 64 128; do
    run outside "ulimit -n $most; agent-sandbox --quiet sh -c '$peek'"
    [[ $output == hidden || $status == 125 && $output == agent-sandbox:* ]] || complain "a clear outcome with $most"
  done
  is hidden
}

@test "50 launches start at once, in a new home directory" {
  run outside "for _ in {1..50}; do agent-sandbox --quiet sh -c '$peek' & done | sort | uniq -c | xargs"
  is '50 hidden'
}

@test "1,000 requests at once are all answered beside a client that stalls" {
  put stall.py <<<'import socket, time; s = socket.socket(socket.AF_UNIX); s.connect("/run/agent-sandbox/chaperon"); s.send(b"\1"); time.sleep(99)'
  run inside 'sinfo >/dev/null; python3 stall.py & for _ in {1..1000}; do sinfo -ho %P & done | sort | uniq -c | xargs'
  is '1000 main*'
}
