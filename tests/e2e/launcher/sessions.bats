#!/usr/bin/env bats
# Entering a session, and the limits on sessions.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

@test "enter has the session's files, processes, network, variables and limits" {
  configure <<<'sandbox_nproc_limit = 777'
  live 'MARK=launch MY_TOKEN=made-up launch; agent "echo own >/tmp/f; sleep 123 >/dev/null 2>&1 &"; mkdir sub; cd sub
    echo input | MARK=other agent-sandbox enter sh -c "cat - /tmp/f; basename \$PWD; echo \$MARK \${MY_TOKEN:-removed}; grep -c processes.*777 /proc/self/limits
      tr \"\\0\" \"\\n\" </proc/\$(pgrep -x sleep)/environ | grep MARK; pkill -e -x sleep | cut -d\" \" -f 1; grep Seccomp: /proc/self/status; exit 7"; echo status $?
    cd ..; [[ $(agent-sandbox enter -- readlink /proc/self/ns/net) == "$(agent "readlink /proc/self/ns/net")" ]] && echo same
    agent-sandbox enter cat ~/.ssh/canary; agent-sandbox log | grep -c " entry "'
  is "input
own
sub
launch removed
1
MARK=launch
sleep
Seccomp:	2
status 7
same
cat: $home/.ssh/canary: $ENOENT
3"
}

@test "what enters gets neither the user's descriptors nor the sockets in read-only grants" {
  configure <<<'home_readonly = ["data"]'
  put connect.py <<<'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print("connected")'
  live 'mkdir ~/data; python3 -c "import socket, sys, time; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); time.sleep(50)" ~/data/s >/dev/null 2>&1 & server=$!
    await "ls ~/data/s"; launch; python3 connect.py ~/data/s; agent-sandbox enter python3 connect.py ~/data/s; kill $server
    agent-sandbox enter readlink /proc/self/fd/0 <~/.ssh/canary; agent-sandbox enter head -c 3000000 /dev/zero | { sleep 1; wc -c; }'
  [[ ${lines[0]} == connected ]]
  has "$EACCES"$'\npipe:'
  [[ ${lines[-1]} == 3000000 ]]
}

@test "enter gives a shell a terminal of its own, with job control" {
  live "launch; $terminal"' trap "tmux kill-server; kill $launcher" EXIT
    keys "agent-sandbox enter env PS1=inner: bash --norc" Enter; screen "^inner:"
    keys "tty; stty size" Enter; screen "^/dev/pts/0"; screen "^40 100"
    tmux resize-window -x 90 -y 30; keys "until stty size | grep -w 90; do sleep 0.1; done; sleep 981" Enter; screen "^30 90"
    started "sleep 981"; keys C-z; screen Stopped; keys "kill -9 %1" Enter; await "keys /bin/true Enter; [[ ! -e /proc/$pid ]]"; keys jobs Enter; screen Killed
    keys "exit 3" Enter; screen "^exit"; screen "^outer:$"; keys "echo status \$?" Enter; screen "status 3"; echo done'
  is 'done'
}

@test "the command that has entered ends with its caller, and with the session" {
  live 'launch; agent-sandbox enter sleep 321 & await "pgrep -xf \"sleep 321\""; kill $!; await "! pgrep -xf \"sleep 321\""
    agent-sandbox enter sleep 322 & await "pgrep -xf \"sleep 322\""; kill $launcher; wait $! 2>/dev/null; echo status $?; wait; agent-sandbox enter true'
  has 'status 137'
  has 'no session is running in this project'
}

@test "a new request rings the bell, and --follow asks about each" {
  outside 'mkdir ~/a ~/b ~/c'
  put asks <<<'for d in a b c; do agent-sandbox request ~/$d 2>/dev/null; echo $d $? >>answers; done; sleep 30'
  live "$terminal"' tmux new-window -d "agent-sandbox --quiet sh asks"; await "tmux list-windows -F \"#{window_bell_flag}\" | grep 1" || exit
    keys "agent-sandbox requests --follow" Enter
    for answer in a:s b:n c:a; do screen "Grant read access to $HOME/${answer%:*} for"; keys ${answer#*:} Enter; done
    await "grep c answers"; cat answers; grep -h mounts ~/.config/agent-sandbox/conf.d/*'
  is $'a 0\nb 1\nc 0\nreadonly_mounts = ["~/c"]'
}

@test "sessions_limit refuses one launch too many, and the user cannot raise it" {
  needs_cluster
  configure_site <<<'sessions_limit = 1'
  configure <<<'sessions_limit = 5'
  live 'launch; agent-sandbox --quiet true; echo status $?; agent "srun echo job"; kill -KILL $launcher; wait 2>/dev/null; agent-sandbox --quiet echo again'
  has 'sessions_limit (/etc/agent-sandbox/sandbox.toml:1) allows you 1 session on this host'
  has $'status 125\njob'
  has $'\nagain'
}

@test "session_max_time gives notice, and then ends even a session that is stopped or ignores it" {
  configure <<<'session_max_time = "0:06"'
  run inside 'trap "echo saving; exit 3" TERM; sleep 30 & wait'
  has 'this session ends in 00:00:03, since session_max_time'
  has saving
  exits 3
  run outside 'agent-sandbox --quiet bash -c "trap \"\" TERM; kill -STOP \$\$; sleep 40"; exit $?'
  has 'this session ends now'
  exits 137
}
