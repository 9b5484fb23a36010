#!/usr/bin/env bats
# The limits in docs/troubleshooting.md: what is large passes, and what is too large is refused by name.
source "$BATS_TEST_DIRNAME/../../support/api.bash"

@test "a batch script" {
  script='{ echo "#!/bin/sh"; yes "# a line of padding that is about as long as one of real code" | head -c $size; echo; echo echo ran; } >script'
  run inside "$functions size=3M; $script; show script"
  is ran
  run inside "size=31M; $script; sbatch script"
  exits 1
  has 'larger than the limit of 31457280 bytes'
}

@test "a job's environment" {
  fill='for i in $(seq $count); do export V$i=$(printf %0100000d 0); done'
  run inside "$functions count=8; $fill; show --wrap 'echo \${#V8}'; srun sh -c 'echo \${#V8}'"
  is $'100000\n100000'
  for command in 'sbatch --wrap true' 'srun true'; do
    run inside "count=10; $fill; $command"
    exits 1
    has 'larger than the limit of 900000 bytes'
  done
}

@test "a job's policy" {
  rules() { echo "network_blocklist = [$(seq -f '"host%g.example.org",' "$1")]" | configure; }
  rules 700
  run inside 'srun echo ran'
  is ran
  rules 2000
  run inside 'srun echo ran'
  exits 1
  has 'limit of 98304 bytes'
}

@test "a header" {
  run inside './api / -H "X: $(printf %050000d 0)"; ./api / -H "X: $(printf %070000d 0)"'
  has welcome
  has 'larger than the limit of 61440 bytes'
}

@test "a secret" {
  head -c 17000 /dev/zero | tr '\0' x | put '~/keys/api'
  run inside './api /'
  has 'limit of 16384 bytes'
}

@test "connections beyond the gateway's descriptors fail or wait, and it serves again once they are closed" {
  put many.py <<'END'
import socket, time
held = []
for _ in range(230):
    try:
        held.append(socket.create_connection(("web.test", 80), timeout=0.2 if len(held) > 50 else 20))
    except (ConnectionRefusedError, TimeoutError, socket.gaierror):
        pass
assert 50 < len(held) < 230, len(held)
time.sleep(1)
END
  run outside "$functions"'ulimit -n 256; agent-sandbox --quiet bash -c "./api / && python3 many.py && ./api / --retry 5 --retry-all-errors"'
  is $'welcome\nwelcome'
}
