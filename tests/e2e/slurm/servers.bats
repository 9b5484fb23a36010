#!/usr/bin/env bats
# A job cannot reach the user's servers outside its sandbox. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
teardown() { restore_slurm; }

# beside HOST 'ADDRESS...' SCRIPT: runs SCRIPT on the login node while alice has those servers on HOST.
beside() {
  put sockets.py <"$support/sockets.py"
  outside 'rm -f up over'
  on "$1" alice "cd $project; python3 sockets.py serve $2 -- sh -c 'touch up; until [ -e over ]; do sleep 0.1; done'" &
  run outside "$functions await '[[ -e up ]]'; $3; touch over"
  wait $!
}

@test "servers on the node are closed in every mode, unless a rule names one" {
  servers='127.0.0.1:8021 ::1:8022 0.0.0.0:8023 @notebook'
  try='srun -w n1 python3 sockets.py try 127.0.0.1:8021 0.0.0.0:8021 ::ffff:127.0.0.1:8021 ::1:8022 127.0.0.2:8023 n1:8023 @notebook'
  beside n1 "$servers" "$try; for mode in filtered proxied isolated; do agent-sandbox --quiet --network \$mode $try; done; echo end"
  is $'127.0.0.1:8021 0.0.0.0:8021 ::ffff:127.0.0.1:8021 ::1:8022 127.0.0.2:8023 n1:8023 @notebook\n\n\n\nend'
  configure <<<'network_blocklist_except = ["localhost:8022", "n1:8023"]'
  beside n1 "$servers" "for mode in filtered isolated; do agent-sandbox --quiet --network \$mode $try; done; echo end"
  is $'::1:8022 n1:8023\n\nend'
}

@test "so are those on the launch's host, unless the port is published" {
  try='srun python3 sockets.py try login:8024'
  beside login 0.0.0.0:8024 "$try; agent-sandbox --quiet $try; echo end"
  is $'login:8024\n\nend'
  run outside "agent-sandbox --quiet --publish 198.51.100.10:8024 python3 sockets.py serve 0.0.0.0:8024 -- $try"
  is login:8024
}

@test "an isolated job reaches its own servers, from any step, and is refused where there is none" {
  configure <<<'network_filter_mode = "isolated"'
  put sockets.py <"$support/sockets.py"
  put job.sh <<'END'
#!/bin/bash
try='python3 sockets.py try 127.0.0.1:8025 ::1:8026 n1:8027'
python3 sockets.py serve 127.0.0.1:8025 ::1:8026 0.0.0.0:8027 @own -- sh -c "$try @own; srun -N1 -w n1 $try; srun -N1 -w n2 $try"
python3 -c 'import os, socket; print(os.strerror(socket.socket().connect_ex(("127.0.0.1", 8025))))'
END
  run inside "$functions"'show -N2 job.sh'
  is $'127.0.0.1:8025 ::1:8026 n1:8027 @own\n127.0.0.1:8025 ::1:8026 n1:8027\nn1:8027\nConnection refused'
}

@test "a job's connection to its own server is not held up by an earlier one from the same port" {
  put again.py <<'END'
import socket
server = socket.create_server(("127.0.0.1", 8030))
for _ in range(3):
    client = socket.socket()
    client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    client.settimeout(5)
    client.bind(("127.0.0.1", 8031))
    client.connect(server.getsockname())
    server.accept()[0].close()
    print(client.recv(1))
    client.close()
END
  run inside 'srun python3 again.py | uniq -c | xargs'
  is '3 b'
}

@test "another project's job is closed too" {
  put sockets.py <"$support/sockets.py"
  try="srun -w n1 python3 sockets.py try 127.0.0.1:8028"
  run outside "$functions"'agent-sandbox --quiet sbatch -Q -w n1 --wrap "python3 sockets.py serve 127.0.0.1:8028 -- sh -c \"touch up; sleep 100\""
    await "[[ -e up ]]"; agent-sandbox --quiet '"$try"'; mkdir ../other; cp sockets.py ../other; cd ../other; agent-sandbox --quiet '"$try; echo end"
  is $'127.0.0.1:8028\n\nend'
}

unix_sockets() {
  for tasks in 1 2; do
    try="srun -w n1 -n$tasks python3 sockets.py try /shared/lab/a /shared/lab/b $project/own @editor"
    outside 'rm -f /shared/lab/? own'
    beside n1 "/shared/lab/a /shared/lab/b $project/own @editor" "$try | uniq; agent-sandbox --quiet $try | uniq"
    is "/shared/lab/a /shared/lab/b $project/own @editor"$'\n'"/shared/lab/b $project/own"
  done
}
@test "so are unix sockets in a read-only grant and abstract ones, with and without Landlock" {
  outside 'mkdir /shared/lab'
  configure <<<'readonly_mounts = ["/shared/lab", "/shared/lab/b"]'
  unix_sockets
  slurmd_without landlock_create_ruleset
  unix_sockets
}

@test "on a node without seccomp notification a job keeps its network rules, or does not run" {
  slurmd_without pidfd_getfd landlock_create_ruleset
  configure <<<'network_blocklist = ["evil.lab.test"]'
  inside 'srun curl https://www.lab.test && sbatch -W --wrap "./tcp www.lab.test 7"'
  denied 'srun curl https://evil.lab.test' "$ECONNRESET"
  put sockets.py <"$support/sockets.py"
  run outside 'for mode in filtered isolated; do agent-sandbox --quiet --network $mode srun -w n1 python3 sockets.py serve 0.0.0.0:8029 -- python3 sockets.py try n1:8029; done'
  is $'n1:8029\nn1:8029'
  run outside 'agent-sandbox --quiet --network isolated srun ./tcp 198.51.100.80 7'
  has 'Exited with exit code 1'
  if ! lacks_pmix; then
    put mpi_hello.c <"$BATS_TEST_DIRNAME/../../workloads/mpi_hello.c"
    run_mpi outside 'mpicc mpi_hello.c -o hello; agent-sandbox --quiet --network isolated srun --mpi=pmix -N1 -n2 ./hello'
    [[ $(grep -c 'sum=1 canary=hidden' <<<"$output") == 2 ]] || complain 'two confined ranks'
  fi
  [[ $TEST_MODE == wrapper ]] || return 0
  run inside 'srun -N2 echo ran'
  has 'to run with a more open network, set network_filter_fallback = "open"'
  lacks $'ran\n'
  configure <<<'network_filter_fallback = "open"'
  run inside 'srun -N2 ./tcp 198.51.100.80 25'
  exits 0
  has 'the network is open instead'
}
