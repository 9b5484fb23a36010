#!/usr/bin/env bats
# The launcher as a process: statuses, signals, the terminal and its own messages.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

@test "the banner names the project and the network's mode" {
  run outside 'agent-sandbox true'
  exits 0
  has "agent-sandbox: project $project"
  has 'the network is filtered'
  run outside 'agent-sandbox --quiet true; SANDBOX_QUIET=1 agent-sandbox true'
  silently_exits 0
}

@test "the exit status is the command's" {
  run inside 'exit 42'
  exits 42
  run outside 'python3 -c "import subprocess as s; print(s.call([\"agent-sandbox\", \"--quiet\", \"sh\", \"-c\", \"kill -USR1 \$\$\"]))"'
  is -10
}

@test "a missing command gives 127, and one that cannot run 126" {
  run outside 'agent-sandbox --quiet no-such-command; echo $?; touch plain; agent-sandbox --quiet ./plain; echo $?'
  has $'no-such-command: not found in the sandbox'
  has $'\n127\n'
  has $'\n126'
}

@test "arguments and stdio pass unchanged" {
  run outside 'echo in | agent-sandbox --quiet sh -c "cat; printf \"[%s]\" \"\$@\"" - "" "a b" --dry-run'
  is $'in\n[][a b][--dry-run]'
}

@test "-- forces a command that has a subcommand's name" {
  put '~/.local/bin/explain' <<<$'#!/bin/sh\necho mine'
  run outside 'chmod +x ~/.local/bin/explain; agent-sandbox --quiet -- explain'
  is mine
}

@test "a bad command line gives one message and 125" {
  for arguments in '' '--no-such true' '--project-dir' '--project-dir /nowhere true' '--backend x true' 'config' 'explain'; do
    run outside "agent-sandbox $arguments"
    exits 125
    has 'agent-sandbox: '
    [[ ${#lines[@]} == 1 ]]
  done
}

@test "a broken config gives one message and 125" {
  configure <<<$'private_tmp = true\nhome_access = [oops'
  run outside 'agent-sandbox touch ran'
  exits 125
  has "agent-sandbox: $home/.config/agent-sandbox/sandbox.toml:2"
  [[ ${#lines[@]} == 1 ]]
  outside '[[ ! -e ran ]]'
}

@test "a signal arrives once, whether sent to the launcher or to its process group" {
  put count.py <<'END'
import signal, time
got = []
signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
open("up", "w").close()
end = time.time() + 20
while not got and time.time() < end:
    time.sleep(0.05)
time.sleep(1)
print(len(got))
END
  for target in '$!' '-- -$!'; do
    run outside "$functions rm -f up; setsid agent-sandbox --quiet python3 count.py & await '[[ -e up ]]'; kill -USR1 $target; wait"
    is 1
  done
}

@test "killing the launcher ends everything in the sandbox" {
  run outside "$functions"'
    agent-sandbox --quiet sh -c "setsid sleep 98765 & sleep 98765" & await "[[ \$(pgrep -cfx \"sleep 98765\") == 2 ]]"
    kill -KILL $!; await "! pgrep -fx \"sleep 98765\""'
  exits 0
}

@test "Ctrl-C, Ctrl-Z, fg and a window resize behave as outside" {
  put app.py <<'END'
import os, signal, sys
signal.signal(signal.SIGINT, lambda *_: print("interrupted", flush=True))
signal.signal(signal.SIGWINCH, lambda *_: print("columns", os.get_terminal_size().columns, flush=True))
print("ready", flush=True)
for line in sys.stdin:
    print("read", line.upper(), flush=True)
sys.exit(7)
END
  run outside "$functions$terminal"'
    keys "agent-sandbox python3 app.py" Enter; screen ready
    keys C-c; screen interrupted
    tmux resize-window -x 77; screen "columns 77"
    keys C-z; screen Stopped
    keys "echo shell-\$((1 + 1))" Enter; screen shell-2
    keys fg Enter; screen "^agent-sandbox python3 app.py"; keys again Enter; screen "read AGAIN"
    keys C-d; prompt outer:; keys "echo status \$?" Enter; screen "status 7"
    tmux capture-pane -p | grep -c interrupted'
  is 1
}

@test "an interactive shell inside has job control and a terminal" {
  run outside "$functions$terminal"'
    keys "PS1=inner: agent-sandbox bash --norc" Enter; screen ^inner:
    keys "sleep 983" Enter; started "sleep 983"; keys C-z; screen "Stopped.*sleep"
    keys "kill -9 %1; tty" Enter; screen ^/dev/
    await "[[ ! -e /proc/$pid ]]"; keys "exit" Enter; prompt outer:; keys "echo back-\${SANDBOX_ACTIVE:-outside}" Enter; screen back-outside'
  exits 0
}

@test "the sandbox cannot type into the terminal" {
  # TIOCSTI and TIOCLINUX, also with bits that the kernel ignores. On a pipe, the kernel's own answer is ENOTTY.
  for request in 0x5412 0x541C 0x100005412; do denied "echo | probe ioctl $request" "$EPERM"; done
}

@test "inherited descriptors do not reach the sandbox" {
  run outside 'exec 7<~/.ssh/canary; sh -c "cat /dev/fd/7"; agent-sandbox --quiet cat /dev/fd/7'
  has $'secret\ncat: /dev/fd/7: No such file'
}

@test "an installation in the home directory works, and cannot be changed from inside" {
  tar -C "$TEST_STAGE" -c . | outside 'mkdir tools && tar -x -C tools'
  run outside 'tools/bin/agent-sandbox --quiet sh -c "agent-sandbox --version; touch tools/libexec/agent-sandbox/x; mv tools t"'
  has 'agent-sandbox 0.'
  has 'Read-only file system'
  has 'Device or resource busy'
}

@test "a launch inside a sandbox is refused" {
  run inside 'agent-sandbox true'
  exits 125
  has 'this is a sandbox already'
}
