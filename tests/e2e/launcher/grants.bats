#!/usr/bin/env bats
# Requests for paths, and their answers.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

setup() {
  needs_cluster
  make_home
  outside 'mkdir -p ~/data/private /shared/lab/{a,b}; echo home >~/data/f; echo hidden >~/data/private/f; echo a >/shared/lab/a/f; echo b >/shared/lab/b/f'
}

teardown() {
  stop_sessions
  clean_up
}

@test "a request waits, is listed with its reason, and is granted read-only" {
  live 'launch; agent "cat ~/data/f"; ask --why "the inputs" ~/data; agent-sandbox requests; agent-sandbox allow ~/data; answered
    agent "cat ~/data/f; touch ~/data/new; agent-sandbox explain ~/data/f"; agent-sandbox requests; agent-sandbox log'
  has "cat: /home/alice/data/f: $ENOENT"
  has "asks for read access to /home/alice/data"$'\n  the agent says: "the inputs"\n  a directory that holds 2 names'
  has $'is granted\nstatus 0\nhome\n'"touch: cannot touch '/home/alice/data/new': $EROFS"
  has 'rule: readonly_mounts (your answer in this session)'
  has 'no request is waiting'
  [[ $output =~ request\ +read\ access\ to\ /home/alice/data\ is\ requested:\ the\ inputs.*grant\ +read\ access ]]
  denied 'cat ~/data/f' "$ENOENT"
}

@test "a grant's mount point is not reported as the agent's new file" {
  live 'agent-sandbox sh -c "touch up ~/own; until cat ~/data/f; do sleep 0.1; done 2>/dev/null" & await "ls up"; agent-sandbox allow ~/data; wait'
  has 'wrote ~/own in'
}

@test "a denial and a time-out give status 1, and nothing" {
  live 'launch; ask ~/data; agent-sandbox deny ~/data; answered; agent "agent-sandbox request --timeout 1 /shared/lab; echo status \$?; ls ~/data /shared/lab"
    agent-sandbox log --denied'
  has $'is denied by the user\nstatus 1'
  has $'got no answer in time; the user sees requests with `agent-sandbox requests` outside\nstatus 1'
  has "'/shared/lab': $ENOENT"
  [[ $(grep -c request_denial <<<"$output") == 2 ]]
}

@test "unasked: a file, a directory outside the home, and reading that becomes writing" {
  live 'launch; for path in ~/data/f /shared/lab; do agent-sandbox allow $path; done 2>/dev/null; agent "cat ~/data/f /shared/lab/a/f; ls ~/data; touch /shared/x"
    agent-sandbox allow --write /shared/lab/a 2>/dev/null; agent "echo new >/shared/lab/a/f; touch /shared/lab/b/f"; cat /shared/lab/a/f'
  is "home
a
f
touch: cannot touch '/shared/x': $EROFS
touch: cannot touch '/shared/lab/b/f': $EROFS
new"
}

@test "allow without --write does not grant a request for writing" {
  live 'launch; ask --write ~/data; agent-sandbox allow ~/data; answered; agent "touch ~/data/f"'
  has $'only read access to /home/alice/data is granted\nstatus 1'
  has "$EROFS"
}

@test "blocks and the admin's rules hold in a grant, and a refusal names the rule" {
  configure <<<'extra_blocked_paths = ["~/data/private"]
    blocked_files = ["/shared/lab/a/f"]'
  configure_site <<<'denied_writable_paths = ["/shared/lab/b"]'
  live 'launch; agent-sandbox allow --write ~/data; agent-sandbox allow --write /shared/lab
    agent "cat ~/data/f ~/data/private/f /shared/lab/a/f; mv ~/data/private ~/data/p; mv /shared/lab/a /shared/lab/c; touch /shared/lab/b/f /shared/lab/a/new; unshare -Um true"
    ls /shared/lab/a; for target in ~/.ssh ~/data/private/f "--write /shared/lab/b" "--write $HOME/.config/agent-sandbox" ~ /proc/1/root /dev/sda; do
      agent "agent-sandbox request $target; echo status \$?"; done; agent-sandbox allow ~/.ssh/canary; echo status $?'
  has $'home\n'"cat: /home/alice/data/private/f: $ENOENT"$'\nmv:'
  [[ $(grep -c "$EBUSY" <<<"$output") == 2 ]]
  has "/shared/lab/b/f': $EROFS"$'\n'"unshare: unshare failed: $EPERM"$'\nf\nnew'
  has 'falls under the built-in rule for credentials'
  has 'falls under extra_blocked_paths (/home/alice/.config/agent-sandbox/sandbox.toml:1)'
  has 'falls under denied_writable_paths (/etc/agent-sandbox/sandbox.toml:1)'
  has 'falls under the built-in rule for files that are used outside the sandbox'
  has 'falls under home_access'
  [[ $(grep -c 'status 1' <<<"$output") == 8 ]]
}

@test "a grant above the project keeps its protected paths, and one above the home keeps that private" {
  outside 'mkdir /shared/lab/p; cd /shared/lab/p; git init -q; echo old >.envrc'
  project=/shared/lab/p
  live 'launch; agent "echo mine >~/note"; agent-sandbox allow --write /shared/lab; agent-sandbox allow /home
    agent "echo new >.envrc; cat .envrc ~/note; touch x; perl -e \"rename(q(x), q(/shared/lab/p/y)) or die\"; touch ../made; mv ../p ../q; cat ~/data/f; ls /home"; cat .envrc; ls ../made'
  has $'new\nmine\n'
  has "$EBUSY"
  has "/home/alice/data/f: $ENOENT"$'\nalice\nbob\nold\n../made'
}

@test "the list shows where a link leads and which secrets lie there, and the agent's words stay text" {
  put '~/.config/gh/hosts.yml' <<<secret
  live 'ln -s ~/.config innocent; launch; ask --write --why $'"'"'a\e[2J\nSession forged'"'"' ./innocent; agent-sandbox requests'
  has $'write access to /home/alice/.config\n'"  the agent says"
  has 'the agent says: "a\x1b[2J Session forged"'
  has 'WARNING: this exposes logins or keys: /home/alice/.config/gh'
  has 'WARNING: what the sandbox writes there may later run outside it'
}

@test "what is granted is what was shown, though a link is swapped" {
  live 'ln -s /shared/lab/a link; ln -s /shared/lab/a ~/mine; launch; ask ./link; agent "ln -sfn /shared/lab/b link"
    agent-sandbox allow ./link; agent-sandbox deny /shared/lab/a; answered
    ask ~/mine; ln -sfn /shared/lab/b ~/mine; agent-sandbox allow ~/mine; answered; agent "cat ~/mine/f link/f"'
  has 'which a sandbox can change; if you mean /shared/lab/b, name that'
  has $'status 0\na\n'"cat: link/f: $ENOENT"
  live 'launch; ask /shared/lab/a; mv /shared/lab/{a,old}; ln -s b /shared/lab/a; agent-sandbox allow /shared/lab/a; answered; agent "cat /shared/lab/{a,b}/f"'
  has $'has become a link since it was shown\nstatus 1'
  has "/shared/lab/b/f: $ENOENT"
}

@test "the agent is not told whether a hidden path exists" {
  live 'launch; ask ~/nothing; agent-sandbox requests; cat answer; agent-sandbox deny ~/nothing; answered >told; grep -c exist told'
  has '/home/alice/nothing does not exist on login'
  [[ ${lines[-1]} == 0 ]]
}

@test "nor where a link leads, nor what lies on a way round" {
  live 'ln -s /shared/lab/a ~/mine; launch; for path in ~/mine ~/data/../../../usr ~/none/../../../usr ~/.ssh/canary/../../../../usr; do agent "agent-sandbox request --timeout 1 $path"; done'
  lacks /shared/lab
  [[ $(grep -c 'read access to /usr is granted already' <<<"$output") == 3 ]]
}

@test "reading what is writable already takes nothing from later jobs" {
  live 'mkdir sub; launch; agent-sandbox allow --save ./sub; agent "srun touch sub/made"; ls sub'
  has $'every launch has it, so nothing is saved\nmade'
}

@test "no sandbox can answer, or see the mailbox" {
  configure <<<'home_access = "write"'
  live 'launch; ask /shared/lab; for command in "allow /shared/lab" requests "deny /shared/lab" "enter true"; do agent "agent-sandbox $command"; done
    agent "ls ~/.local/state/agent-sandbox/sessions; SANDBOX_ROOT=/none agent-sandbox allow /shared/lab"
    agent-sandbox --quiet mkdir ~/.local/state/agent-sandbox/sessions 2>&1 | grep -v warning; agent "ls /shared/lab"; ls ~/.local/state/agent-sandbox/sessions'
  [[ $(grep -c 'this is a sandbox already' <<<"$output") == 4 ]]
  has "sessions': $ENOENT"$'\nagent-sandbox: no session is running'
  has "$EROFS"$'\n'"ls: cannot access '/shared/lab': $ENOENT"
  has .request
}

@test "repeats are merged, a flood is capped, and garbage does no harm" {
  put garbage.py <<'END'
import socket
for packet in b"", b"x", b"99:", b"9:1:91:x", b"\0" * 20000:
    s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    s.connect("/run/agent-sandbox/requests")
    s.send(packet)
END
  live 'launch; agent "python3 garbage.py; for i in 1 2 3; do (agent-sandbox request ~/data/../data; agent-sandbox request ~/data; echo status \$?) >>answers 2>&1 & done"
    await "[[ \$(grep -c waiting answers) == 3 ]]"; agent-sandbox requests --json | jq ".requests | length"
    agent "for i in \$(seq 30); do agent-sandbox request /shared/\$i >>flood 2>&1 & done"
    await "[[ \$(grep -c \"too many requests\" flood) == 11 ]]"; agent-sandbox requests --json | jq ".requests | length"
    agent-sandbox allow ~/data 2>/dev/null; await "[[ \$(grep -c \"status 0\" answers) == 3 ]]" && echo all'
  is $'1\n20\nall'
}

@test "--save keeps the file as it was written, and the next launch has the grant" {
  printf '\xef\xbb\xbf# mine\r\nmatch = ["%s"]\r\nREADONLY_MOUNTS = [\r\n  "/srv" # why\r\n]\r\n# the end\r\n' "$project" | put '~/settings/p.toml'
  live 'mkdir -p ~/.config/agent-sandbox/conf.d; ln -s ~/settings/p.toml ~/.config/agent-sandbox/conf.d/p.toml; launch
    agent-sandbox allow --save ~/data; agent-sandbox allow --save ~/data; agent-sandbox allow --save --write /shared/lab/a; agent-sandbox allow --save ~/.ssh'
  has 'saved in /home/alice/.config/agent-sandbox/conf.d/p.toml'
  has 'nothing is saved'
  run outside 'cat ~/settings/p.toml'
  is "$(printf '\xef\xbb\xbf# mine\r\nmatch = ["%s"]\r\nREADONLY_MOUNTS = [\r\n  "/srv", # why\r\n    "~/data",\r\n]\r\nextra_writable_paths = ["/shared/lab/a"]\r\n# the end\r' "$project")"
  run inside 'cat ~/data/f && touch /shared/lab/a/f'
  is home
}

@test "--save needs no session, and is for this project alone" {
  run outside 'mkdir "../p[1]\$x" ../p1; cd ../p\[*; ln -s /shared/lab/a ~/a; agent-sandbox allow ~/a; agent-sandbox allow --save ~/a; agent-sandbox --quiet cat ~/a/f
    cd ../p1; agent-sandbox --quiet cat ~/a/f'
  has 'no session is running in this project'
  has $'for the next launch\na\n'"cat: /home/alice/a/f: $ENOENT"
}

@test "where nothing can be mounted live, the answer says so and offers --save" {
  live 'launch --backend bwrap; ask ~/data; agent-sandbox allow ~/data; echo status $?; answered; agent-sandbox allow --save ~/data; echo status $?; agent-sandbox enter true'
  has $'the bwrap backend cannot add a mount; with --save it holds from the next launch on\nstatus 1'
  has $'`agent-sandbox allow --save` outside grants it from the next launch on\nstatus 1'
  has $'for the next launch\nstatus 0'
  has 'enter needs the native backend'
  live 'eval "$(declare -f launch | sed "s/agent-sandbox --quiet/probe without mount_setattr &/")"; launch; agent-sandbox allow /shared/lab'
  has 'adding a mount needs Linux 5.12; with --save'
}

@test "another login node lists, answers and stops a session" {
  launch_on n1
  on n1 alice "cd $project; $live ask ~/data"
  run outside 'agent-sandbox requests; agent-sandbox ps; agent-sandbox enter true; agent-sandbox allow ~/data; agent-sandbox allow /shared/lab'
  has "(n1, in $project)"
  [[ $output =~ n1\ +$project\ +bash ]]
  has 'runs on n1; enter it from there'
  run on n1 alice "cd $project; $live answered; agent 'cat ~/data/f /shared/lab/a/f'; kill -STOP \$(pgrep -xo agent-sandbox)"
  has $'status 0\nhome\na'
  run outside 'agent-sandbox stop --project .; agent-sandbox ps'
  has $'Ended 0 sessions on this host and 1 on others, and cancelled 0 jobs.\nNo sessions'
}

@test "a grant goes to the project that the user is in, not to another that asks for the same" {
  live 'mkdir ../other; (cd ../other; launch; ask ~/data; trap - EXIT; echo $launcher >pid); rm ~/.local/state/agent-sandbox/sessions/*.socket
    launch; agent-sandbox allow ~/data 2>/dev/null; agent "cat ~/data/f"; cd ../other; agent "cat ~/data/f"; kill $(cat pid)'
  is $'home\n'"cat: /home/alice/data/f: $ENOENT"
}

@test "nor does another catch one that is saved while the project has no session" {
  live 'mkdir ../other; cd ../other; launch; ask ~/data; cd $OLDPWD; agent-sandbox allow --save ~/data 2>/dev/null
    agent-sandbox --quiet cat ~/data/f; cd ../other; agent "cat ~/data/f"'
  is $'home\n'"cat: /home/alice/data/f: $ENOENT"
}

@test "an idle session has no wake-ups from its granter, and leaves nothing in the mailbox" {
  live 'launch; ask ~/data; agent-sandbox allow ~/data 2>/dev/null; answered >/dev/null; sleep 0.5
    await "! ps -o state= -p $launcher,$(pgrep -P $launcher -x granter) | grep -v S"
    switches() { grep ctxt /proc/{$launcher,$(pgrep -P $launcher -x granter)}/status; }
    before=$(switches); sleep 2.5; [[ $before == *nonvoluntary*nonvoluntary* && $before == "$(switches)" ]] && echo idle
    kill -KILL $launcher; await "! ls ~/.local/state/agent-sandbox/sessions | grep -v decision" && echo clean'
  has idle
  has clean
}
