#!/usr/bin/env bats
# The audit trail, ps and stop.
source "$BATS_TEST_DIRNAME/../../support/api.bash"
trail='~/.local/state/agent-sandbox/audit'

@test "one timeline has the events of the login node and of jobs" {
  credential 'from_file = "~/keys/api"' $'network_blocklist = ["other.lab.test:80"]\nslurm_max_jobs = 3'
  run inside "$functions"'./api /; srun --prolog=x true; sbatch -a 1-9 --wrap true; job -w n2 --wrap "curl -s http://other.lab.test; sinfo"; exit 4'
  run outside 'agent-sandbox log --json | jq -r "select(.subject != \"squeue\") | [.v, .host, .event, .project] | join(\" \")" | LC_ALL=C sort -u'
  for event in 'login session_start' 'login credential_use' 'login budget_denial' 'login slurm_denial' 'login slurm_change' 'login submission' 'n2 job_start' \
    'n2 network_denial' 'n2 slurm_query' 'n2 job_end' 'login session_end'; do has "1 $event $project"; done
  [[ $(outside 'agent-sandbox log --json | jq .session | sort -u | wc -l') == 1 ]]
  run outside 'agent-sandbox log'
  [[ ${lines[0]} == *session_start*"(in $project)" && ${lines[-1]} == *'session_end'*'exit status 4' ]]
  run outside 'agent-sandbox log --denied'
  has 'is denied by other.lab.test:80 in network_blocklist'
  lacks session_start
  run outside 'agent-sandbox log --project /usr; agent-sandbox log 0123'
  silently_exits 0
}

@test "a version 1 trail opens" {
  start='{"v":1,"time":"2026-01-31T12:00:00.000Z","event":"session_start","session":"0123abcd","project":"/p","host":"login","subject":"sh","text":"sh go"}'
  denial='{"v":1,"time":"2026-01-31T12:00:05.250Z","event":"network_denial","session":"0123abcd","project":"/p","host":"n1","subject":"a.test","text":"no"}'
  put "$trail/2026-01-31_login_all_session.jsonl" <<<"$start"
  put "$trail/2026-01-31_n1_0123abcd_network_denial.jsonl" <<<"$denial"
  run outside 'agent-sandbox log --json 0123abcd'
  is "$start"$'\n'"$denial"
  run outside 'agent-sandbox log --project /p'
  is '2026-01-31T12:00:00Z  0123abcd  login    session_start   sh go (in /p)
2026-01-31T12:00:05Z  0123abcd  n1       network_denial  no'
}

@test "--follow shows records as they come" {
  outside "$functions"'agent-sandbox log --follow >seen & trap "kill $!" EXIT; agent-sandbox --quiet sinfo; await "grep slurm_query seen"'
}

@test "the agent's text stays text, and the trail is out of its reach" {
  run inside 'squeue -n $(printf "x\n{\"event\":\"forged\"}\e[2J\xff\xe2\x80\x9b\xe2" | tr " " _) -o "--token=abc"'
  run outside "cat $trail/* | jq -r .event; agent-sandbox log; agent-sandbox log | wc -l"
  has $'session_start\nsession_end\n'
  has '\x1b[2J\xff'
  lacks $'\e'
  lacks $'\nforged'
  [[ ${lines[-1]} == 3 ]]
  has "'--token=[REDACTED]'"
  configure <<<'home_access = "write"'
  denied "ls $trail/*" "$ENOENT"
}

@test "a flood fills only its own quota, and pushes out nothing else" {
  inside 'srun --prolog=x true || true' 2>/dev/null
  outside "cd $trail; for n in {1..25}; do truncate -s 2M \$(date -u +%F)_n\${n}_flooder_slurm_query.jsonl; done
    touch -d '8 days ago' 2020-01-01_n1_old_slurm_query.jsonl; echo {} >2020-01-01_n1_kept_slurm_query.jsonl"
  inside 'name=$(printf %2000s | tr " " x); for _ in {1..1100}; do squeue -hn $name; done; sbatch -H --wrap true'
  run outside "du -sm --apparent-size $trail | cut -f1; ls $trail; agent-sandbox log | grep -v 'slurm_query'"
  ((lines[0] <= 50))
  lacks _old_
  for part in _kept_ '--prolog=x' 'is submitted'; do has "$part"; done
  (($(outside "cat $trail/*_login_*_slurm_query.jsonl 2>/dev/null | wc -l") < 1100))
}

@test "below the level info only denials are kept, unless the admin sends all to syslog" {
  configure <<<'chaperon_log_level = "error"'
  inside 'sinfo; strigger; true'
  run outside 'agent-sandbox log --json | jq -r .event'
  is slurm_denial
  configure_site <<<'audit_syslog = true'
  # /dev is the machine's own, so this takes one of its own.
  run as_root "unshare -m bash -c '"'mkdir -p /run/dev && mount --rbind /dev /run/dev && mount -t tmpfs -o mode=755 none /dev &&
    for name in null zero full random urandom tty; do touch /dev/$name; mount --bind /run/dev/$name /dev/$name; done
    python3 -c "
import os, socket, subprocess
server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); server.bind(\"/dev/log\"); os.chmod(\"/dev/log\", 0o666)
subprocess.run(\"runuser -l alice -c\".split() + [\"cd project-* && agent-sandbox sinfo\"], capture_output=True)
server.settimeout(2)
while True: print(server.recv(9999).decode(), flush=True)" 2>/dev/null'"'"
  has 'agent-sandbox['
  for event in session_start slurm_query session_end; do has "\"event\":\"$event\""; done
}

@test "an interactive session ends with a summary" {
  configure <<<'network_blocklist = ["other.lab.test"]'
  put work <<<$'srun true; sbatch -H -a 1-2 --wrap true; curl -s http://other.lab.test >/dev/null'
  # It must load no library that the agent has left.
  outside 'mkdir lib; echo "echo broken >lib/libmunge.so.2" >>work'
  outside "$functions$terminal"'keys "LD_LIBRARY_PATH=$PWD/lib agent-sandbox sh work" Enter; screen "3 jobs submitted, which used 0.00 CPU hours"
    screen "2 still queued or running; to cancel: agent-sandbox stop"; screen "denied: other.lab.test"'
}

# sleeper USER PROJECT: a session that ignores SIGTERM, with a held job.
sleeper() {
  on login "$1" "$functions mkdir -p $2; cd $2; setsid -f agent-sandbox --quiet sh -c 'trap \"\" TERM; sbatch -QH --wrap true; touch up; sleep 50' >/dev/null 2>&1 </dev/null
    await 'ls up'"
}

@test "ps shows the user's own sessions and jobs, and root everyone's" {
  sleeper alice one && sleeper bob two
  outside 'sbatch -H --wrap true'
  run outside 'agent-sandbox ps'
  has 'SESSION'
  has /home/alice/one
  lacks bob
  run as_root 'agent-sandbox ps --json | jq -r "(.sessions[] | .user + .project), (.jobs[] | .user + .state)" | sort'
  is $'alice/home/alice/one\nalicePD\nbob/home/bob/two\nbobPD'
  as_root 'agent-sandbox stop --user alice; agent-sandbox stop --user bob'
  run as_root 'agent-sandbox ps'
  is $'No sessions on this host.\n\nNo sandboxed jobs.'
}

@test "stop ends a session, a project or a user, and nothing else" {
  sleeper alice one && sleeper alice two && sleeper bob three
  outside 'sbatch -H --wrap true'
  left() { run as_root 'agent-sandbox ps --json | jq -r ".sessions[].project" | xargs; squeue -h | wc -l'; }
  run outside 'agent-sandbox stop $(agent-sandbox ps --json --project ~/one | jq -r .sessions[0].session)'
  is 'Ended 1 session on this host, and cancelled 1 job.'
  left
  is $'/home/alice/two /home/bob/three\n3'
  for words in '' '--user bob' "--project ''" "''"; do
    run outside "agent-sandbox stop $words"
    exits 125
  done
  outside 'agent-sandbox stop --project ../two && agent-sandbox log | grep -c "session_end.*signal 9" | grep -x 2'
  as_root 'agent-sandbox stop --user bob'
  left
  is $'\n1'
  run outside 'agent-sandbox stop --project ../two'
  exits 1
}
