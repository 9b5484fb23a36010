#!/usr/bin/env bats
# Scopes, refusals, the log, and the chaperon's own faults.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
setup() { needs_cluster && make_home; }
teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

# One running job each: this project's, another project's, the user's own outside, and bob's.
submit_four() {
  local start='sbatch --parsable -o /dev/null --wrap "srun sleep 100" --comment'
  ours=$(inside "$start ours -J ours")
  theirs=$(outside "mkdir ../other; agent-sandbox --quiet --project-dir ../other $start foreign -J foreign-project")
  plain=$(outside "$start foreign -J foreign-plain")
  bobs=$(on login bob "$start foreign -J foreign-bob")
  outside "$functions"'await "[[ \$(squeue -hs | grep -c \"\\.0 \") == 4 ]]"; await "sacct -nXj '"$plain"' -o workdir | grep /"'
}

@test "squeue lists this project's jobs only, also in a later session" {
  submit_four
  run inside 'squeue -ho %j; /usr/bin/squeue -ho %k'
  is $'ours\nours'
  run outside 'squeue -h | wc -l'
  is 4
}

@test "other jobs and the tag show through no command or format" {
  submit_four
  for command in 'squeue -a -tall' 'squeue -o %all' 'squeue --json' 'squeue -O name,comment' 'squeue -s -o "%i %u"' "squeue -j $theirs,$bobs" \
    'squeue -u bob' "squeue -s $theirs.0" 'scontrol show job' 'scontrol -o show job' "scontrol show job $theirs" 'scontrol show step' \
    'sacct -X -o jobid,jobname%30' 'sacct -P -o all' 'sacct --json' "sacct -j $theirs -o jobname%30" "sstat -aj $theirs -o jobid" \
    "scontrol write batch_script $theirs -" 'SQUEUE_USERS=bob squeue' "squeue -j ${ours}_[1,$theirs,$bobs]"; do
    pattern="foreign\|agent-sandbox/1\|($theirs\|$plain\|$bobs)\|agent-sandbox/entry"
    run inside "$command 2>/dev/null | grep -e '$pattern' -e $theirs -e $plain -e $bobs"
    silently_exits 1
    # Slurm 26.05 refuses the last.
    outside "$command | grep -q -e '$pattern' -e $theirs -e $plain -e $bobs || $command 2>&1 | grep -q 'Invalid job id: ${ours}_'"
  done
}

@test "sprio shows only the jobs in scope, in any format" {
  outside 'sbatch -Q -N2 --exclusive --wrap "sleep 100"'
  theirs=$(outside 'sbatch --parsable --wrap true')
  ours=$(inside 'sbatch --parsable --wrap true')
  outside "$functions await 'sprio | grep $ours'"
  for command in 'sprio' 'sprio -l' 'sprio -n' 'sprio -o "%u %i"' $'sprio -o "%u\n- %i"' 'SPRIO_FORMAT="%u %i" sprio'; do
    run inside "$command"
    has "$ours"
    lacks "$theirs"
    run outside "$command"
    has "$theirs"
  done
}

@test "scancel and scontrol cannot touch other jobs" {
  submit_four
  for job in "$theirs" "$plain" "$bobs"; do
    for command in scancel "scancel $ours" 'scancel -s KILL' 'scontrol hold' 'scontrol requeue' 'scontrol update Comment=x JobId'; do
      run inside "$command $job"
      exits 1
      has "job $job is outside this sandbox's scope"
    done
  done
  run inside "scancel $ours+$((theirs - ours)); scancel $ours,,$theirs; scancel '${ours}_[1],$theirs'; scontrol hold name=foreign-plain; scancel -u bob"
  inside 'scancel -n foreign-plain; SCANCEL_USER=alice scancel; scancel --me; scancel -p main; scancel -w n1'
  run outside "$functions finish $ours; squeue -htR -o %j | sort; scancel $theirs $plain; finish $theirs"
  is $'foreign-bob\nforeign-plain\nforeign-project'
}

@test "each scope covers what it says" {
  submit_four
  for scope in session:1 project:2 user:4 none:4; do
    run outside "SLURM_SCOPE=${scope%:*} agent-sandbox --quiet bash -c '$functions hold --wrap true; squeue -h | wc -l; scancel \$id'"
    is "${scope#*:}"
  done
  run outside "SLURM_SCOPE=user agent-sandbox --quiet scontrol requeue $plain"
  has 'it was submitted outside the sandbox'
}

@test "the tag cannot be forged or edited" {
  submit_four
  tag=$(outside "squeue -hj $theirs -o %k")
  forged=$(inside "sbatch --parsable -H -J forged --comment '$tag' --wrap true")
  inside "scontrol update JobId=$ours Comment='$tag'"
  run outside 'agent-sandbox --quiet --project-dir ../other squeue -ho %j'
  is foreign-project
  run inside "squeue -hj $ours,$forged -o %k"
  is "$tag"$'\n'"$tag"
  on login bob "sbatch -H --comment '$(outside "squeue -hj $ours -o %k")' -J foreign --wrap true"
  run inside 'squeue'
  lacks foreign
}

@test "a step cannot start in a job that is out of scope" {
  submit_four
  denied "srun --overlap --jobid $plain true" 'scope has no such job'
  denied "SLURM_JOB_ID=$theirs srun --overlap true" 'scope has no such job'
}

@test "a job's files cannot be redirected by an update" {
  job=$(inside 'sbatch --parsable -H --wrap true')
  for key in StdOut stdout WorkDir; do denied "scontrol update JobId=$job $key=/home/alice/planted" "update $key is not allowed"; done
}

@test "commands that reach beyond the user's jobs are refused with a reason" {
  for command in scrontab scrun strigger sreport 'echo shutdown | scontrol' 'scontrol shutdown' 'scontrol token' 'scontrol show assoc_mgr' \
    'scontrol update NodeName=n1 State=down' 'sacct -a' 'sacct -u bob' 'sacctmgr add user x' 'sacctmgr show account' 'sacctmgr dump test' \
    'sacctmgr show user bob' 'sacctmgr show assoc user=alice,bob' 'sshare -a' 'sshare -u bob' 'sdiag -r'; do
    run inside "$command"
    exits 1
    has 'is not allowed'
  done
}

@test "accounting shows the user's own records only" {
  as_root 'sacctmgr -i add account lab; sacctmgr -i add user alice,bob account=lab' || true
  on login bob squeue
  for command in 'sacctmgr show user' 'sacctmgr -s show user' 'sacctmgr show assoc' 'sacctmgr show assoc account=lab' sdiag; do
    run inside "$command"
    has alice
    lacks bob
    run outside "$command"
    has bob
  done
}

@test "the option table knows every option in the installed commands' help" {
  for command in sbatch srun salloc squeue scancel scontrol sacct sacctmgr sinfo sstat sprio sshare sdiag; do
    options=$(outside "$command --help 2>&1" | grep -oP '^\s*(-\w(, | or ))?\K--[a-zA-Z][\w-]+' | sort -u | xargs)
    [[ $options ]]
    # The unknown option at the end stops each before it does anything.
    run inside "for option in $options; do $command \$option --zzz --zzz 2>&1 | grep -e ambiguous -e \"unrecognized option .\$option\"; done"
    silently_exits 1
  done
}

@test "the admin can allow a site plugin's option" {
  run inside 'srun --site-option=1 true'
  exits 255
  configure_site <<<'slurm_site_options = ["site-option=", "prolog="]'
  run inside 'srun --site-o 1 true'
  has "unrecognized option '--site-option=1'" # from the real srun, which has no such plugin here
  run inside 'srun --prolog=x true'
  has 'is not allowed'
}

@test "with the controller down, every command fails, and no queue looks empty" {
  # A config whose controller is not listening, and that gives up soon.
  as_root '{ cat /etc/slurm/slurm.conf; printf "SlurmctldPort=6999\nMessageTimeout=1\n"; } >/etc/slurm/down.conf'
  for command in squeue sinfo 'sbatch --wrap true' 'srun true' 'salloc true' 'scancel --me' 'scancel 1' 'scontrol show job' \
    'scontrol hold 1' sprio sdiag sshare; do
    run outside "export SLURM_CONF=/etc/slurm/down.conf; $command 2>&1 >/dev/null; echo status \$?"
    expected=$output
    run outside "export SLURM_CONF=/etc/slurm/down.conf; agent-sandbox --quiet $command 2>&1 >/dev/null; echo status \$?"
    has $'\nstatus'
    lacks 'status 0'
    is "$expected"
  done
  # The real sstat exits 0.
  run outside 'SLURM_CONF=/etc/slurm/down.conf agent-sandbox --quiet sstat -j 1'
  exits 1
  has 'Unable to contact slurm controller'
}

@test "squeue --iterate sees new jobs" {
  run inside "$functions"'squeue -i 1 -ho %j >seen & sleep 0.3; hold -J late --wrap true; await "grep late seen"; kill $!'
  exits 0
}

@test "requests run side by side" {
  run inside "$functions"'srun sh -c "touch up; until [ -e done ]; do sleep 0.1; done" & await "[[ -e up ]]"
    for _ in {1..20}; do squeue -ho %j & done | uniq -c; touch done; wait'
  is '     20 sh'
}

@test "the chaperon starts at first use, and again after a crash" {
  inside "$functions"'touch up; await "[[ -e go ]]"; sinfo >first; await "[[ -e killed ]]"; sinfo >second' &
  run outside "$functions"'await "[[ -e up ]]"; pgrep -cx chaperon; touch go; await "[[ -s first ]]"; sleep 0.2
    kill -KILL $(pgrep -xo chaperon); touch killed; await "[[ -s second ]]"'
  wait $!
  is 0
}

@test "malformed requests end their connection and nothing else" {
  put client.py <<'END'
import socket, struct
for payload in [b"", b"\xff" * 8, struct.pack("I", 5) + b"hello", struct.pack("I", 9) + b"9999999:x", struct.pack("I", 2) + b"0:"]:
    client = socket.socket(socket.AF_UNIX)
    client.connect("/run/agent-sandbox/chaperon")
    client.sendall(payload)
    client.shutdown(socket.SHUT_WR)
    try:
        assert client.recv(100) == b""
    except ConnectionResetError:
        pass
END
  run inside 'python3 client.py && sinfo -ho %P'
  is 'main*'
}

@test "the log has one line for each request and denial, and is out of reach" {
  inside $'sinfo -o "a\nforged\e[2J" >/dev/null; srun --prolog=x true 2>/dev/null; true'
  run outside 'cat ~/.local/state/agent-sandbox/chaperon/*.log'
  has "sinfo '-o' 'a\\x0aforged\\x1b[2J'"
  has 'error ['
  has 'denied: --prolog is not allowed'
  configure <<<'home_access = "write"'
  denied 'cat ~/.local/state/agent-sandbox/chaperon/*.log' "$ENOENT"
}

@test "the log follows its level, and old logs are removed" {
  configure <<<$'chaperon_log_level = "error"\nchaperon_log_retain_days = 2'
  run outside 'logs=~/.local/state/agent-sandbox/chaperon; mkdir -p $logs; touch -d "3 days ago" $logs/old.log; touch -d "1 day ago" $logs/new.log
    agent-sandbox --quiet sinfo >/dev/null; cat $logs/*; ls $logs | grep -v ^login_'
  is new.log
}

@test "beyond 50 MiB, the oldest logs are removed" {
  run outside 'logs=~/.local/state/agent-sandbox/chaperon; mkdir -p $logs
    for age in {1..7}; do truncate -s 10M $logs/$age.log; touch -d "$age hours ago" $logs/$age.log; done
    agent-sandbox --quiet sinfo >/dev/null; ls $logs | grep -v ^login_'
  is "$(printf '%s.log\n' {1..5})"
}
