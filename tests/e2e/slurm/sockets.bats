#!/usr/bin/env bats
# Sockets behave in a sandbox as they do outside, under every way of capture. A job has the BPF programs with
# the plugin, and the broker without it.
source "$BATS_TEST_DIRNAME/../../support/world.bash"
# shellcheck disable=SC2034
time_limit=120

# same_as_outside COMMAND [KNOWN]: KNOWN is a sed script that turns the lines outside into those that docs/network.md
# lists as different.
same_as_outside() {
  put cases <"$support/socket-cases"
  for host in login n1 n2; do on $host root 'ip route replace unreachable 192.0.2.0/24'; done
  outside "$1 python3 cases" >"$BATS_TEST_TMPDIR/outside"
  run cat "$BATS_TEST_TMPDIR/outside"
  for line in 'closed: ECONNREFUSED' 'no route: ENETUNREACH' 'no such host: EHOSTUNREACH' "slow: ('connected', True)" 'many: True'; do has "$line"; done
  inside "$1 python3 cases" | diff <(sed "${2:-}" "$BATS_TEST_TMPDIR/outside") -
}
under_broker='/^polling, no such host/s/EHOSTUNREACH/ECONNREFUSED/'

@test "in a launch" {
  [[ $TEST_MODE == plugin ]] || without_namespaces
  same_as_outside '' "$([[ $TEST_MODE == plugin ]] || echo "$under_broker")"
}

@test "in a job" { same_as_outside srun "$([[ $TEST_MODE == plugin ]] || echo "$under_broker")"; }

@test "a loop that waits for a port of the host's loopback ends when the server starts" {
  configure <<<'network_blocklist_except = ["localhost:8021"]'
  [[ $TEST_MODE == plugin ]] || without_namespaces
  put sockets.py <"$support/sockets.py"
  run outside 'agent-sandbox --quiet ./tcp 127.0.0.1 8021; python3 sockets.py serve 127.0.0.1:8021 -- agent-sandbox --quiet ./tcp 127.0.0.1 8021'
  has 'Connection refused'
  exits 0
}

@test "a session's jobs reach the servers in its launch, and nobody else does" {
  put sockets.py <"$support/sockets.py"
  put driver <<'END'
own=$(python3 -c 'from socket import *; s = socket(type=SOCK_DGRAM); s.connect(("8.8.8.8", 80)); print(s.getsockname()[0])')
srun python3 sockets.py try login:8031 "$own:8031" login:8032 login:8033 | sed "s/$own/own/"
srun ./tcp login 8034 2>&1 | grep -m1 -o 'Connection refused'
touch up; until [[ -e done ]]; do sleep 0.1; done
END
  for settings in '' 'network_blocklist = ["*"]' namespaces; do
    if [[ $settings == namespaces ]]; then without_namespaces; else configure <<<"$settings"; fi
    outside 'rm -f up done'
    outside 'python3 sockets.py serve 0.0.0.0:8033 -- agent-sandbox --quiet python3 sockets.py serve 0.0.0.0:8031 login:8032 -- bash driver >said' &
    run outside "$functions"'await "ls up"; mkdir -p ~/other; cp sockets.py ~/other; cd ~/other
      srun python3 sockets.py try login:8031 login:8033; agent-sandbox --quiet srun python3 sockets.py try login:8031 192.0.0.2:8031; touch "$OLDPWD/done"'
    wait $!
    is login:8033
    run outside 'cat said'
    is $'login:8031 own:8031 login:8032\nConnection refused'
  done
}

@test "dask-jobqueue works with its defaults" {
  put dask_test.py <"$BATS_TEST_DIRNAME/../../workloads/dask_test.py"
  run inside 'python3 dask_test.py'
  has "RESULT ('n1', False)"
}
