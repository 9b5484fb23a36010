#!/usr/bin/env bats
# The egress programs, under which the plugin puts jobs.
source "$BATS_TEST_DIRNAME/../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"
teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  clean_up
  on_nodes '[[ $(stat -fc %T /sys/fs/cgroup) != tmpfs ]] || umount /sys/fs/cgroup'
}

# The Python statement fails in a confined step with that error, and not in a plain one.
refused() {
  put attempt.py <<<"from socket import *"$'\n'"$2"
  outside 'srun python3 attempt.py'
  run outside 'srun --agent-sandbox python3 attempt.py'
  has "$1"
}
gateway_log() { outside "$functions await 'grep \"$1\" ~/.local/state/agent-sandbox/gateway/*'"; }

@test "address and port rules hold in the kernel for TCP and UDP, v4 and v6, and denials are logged" {
  for host in 198.51.100.80 fd00:5::80; do
    outside "srun --agent-sandbox sh -c './tcp $host 7 && ./udp $host 7'"
    refused 'not permitted' "create_connection(('$host', 25))"
  done
  refused 'not permitted' "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('198.51.100.80', 25))"
  refused 'not permitted' "s = socket(AF_INET6, SOCK_DGRAM); s.connect(('fd00:5::80', 25)); s.send(b'x')"
  gateway_log '] 198.51.100.80:25 is denied by 25 in the built-in rule for mail'
  gateway_log 'UDP to .fd00:5::80.:25 is denied by 25'

  configure <<<$'network_blocklist = ["198.51.100.64/26", "fd00:5::/64"]\nnetwork_blocklist_except = ["198.51.100.80:7"]'
  outside 'srun --agent-sandbox sh -c "./tcp 198.51.100.80 7 && ./udp 198.51.100.80 7"'
  for host in 198.51.100.81 ::ffff:198.51.100.81 fd00:5::80; do refused 'not permitted' "create_connection(('$host', 7))"; done
  gateway_log '198.51.100.81:7 is denied by 198.51.100.64/26 in network_blocklist'
}

@test "deny stops a job's new UDP flows" {
  put job <<<'./udp 198.51.100.80 7 && touch up; until [ -e go ]; do sleep 0.1; done; ./udp 198.51.100.80 7 || echo stopped'
  live 'launch; agent "sbatch -Q -o running --wrap \"bash job\"; sbatch -H --parsable -o queued --wrap \"bash job\" >id"; await "ls up"
    agent-sandbox deny 198.51.100.80; touch go; scontrol release $(cat id); await "! squeue -h | grep ."; grep -c stopped running queued'
  has $'running:1\nqueued:1'
}

@test "no other kind of socket or route gets around them" {
  refused 'not permitted' "socket(AF_INET6, SOCK_DGRAM).sendto(b'x', ('::ffff:198.51.100.80', 25))"
  refused 'not permitted' "socket().sendto(b'x', MSG_FASTOPEN, ('198.51.100.80', 25))"
  route='bytes([7, 7, 4, 0, 0, 0, 0, 0])' # stands for a source route, which newer kernels refuse by themselves
  refused 'not permitted' "socket().setsockopt(SOL_IP, IP_OPTIONS, $route)"
  refused 'not permitted' "socket(AF_INET, SOCK_DGRAM).sendmsg([b'x'], [(SOL_IP, IP_RETOPTS, $route)], 0, ('n2', 7))"
  for arguments in 'AF_VSOCK, SOCK_STREAM' 'AF_INET, SOCK_STREAM, 262'; do
    run outside "srun --agent-sandbox python3 -c 'from socket import *; socket($arguments)'"
    has 'not supported'
  done
}

@test "names are looked up over UDP and judged, and a relayed socket shows its real peer" {
  configure <<<$'network_blocklist = ["*"]\nnetwork_blocklist_except = ["www.lab.test", "six.lab.test"]'
  put peer.py <<'END'
from socket import *
for name in "www.lab.test", "six.lab.test":
    print(*create_connection((name, 7)).getpeername()[:2])
for family, server in (AF_INET, "198.51.100.80"), (AF_INET6, "fd00:5::80"):
    client = socket(family, SOCK_DGRAM)
    client.sendto(b"id\1\0\0\1\0\0\0\0\0\0\3www\3lab\4test\0\0\1\0\1", (server, 53))
    answer, source = client.recvfrom(512)
    print(inet_ntoa(answer[-4:]), *source[:2])
END
  run outside 'srun --agent-sandbox python3 peer.py'
  is $'198.51.100.80 7\nfd00:5::80 7\n198.51.100.80 198.51.100.80 53\n198.51.100.80 fd00:5::80 53'
  run outside 'srun --agent-sandbox curl http://evil.lab.test/'
  has 'evil.lab.test'
  lacks served
  refused 'not permitted' "socket(AF_INET, SOCK_DGRAM).sendto(b'x', ('198.51.100.80', 7))"
}

@test "the job's nodes and the site's fabric are reached without the gateway" {
  put hop <<<"$functions"'if ((SLURM_PROCID)); then python3 -c "import socket; socket.create_server((\"\", 4000)).accept()"
    else await ": </dev/tcp/n2/4000"; fi'
  as_root 'cd /usr/local/libexec/agent-sandbox; mv gateway gateway.away'
  configure <<<'network_filter_mode = "isolated"'
  run outside 'srun --agent-sandbox -N2 bash hop && salloc -Q -N2 --agent-sandbox sh -c "SLURM_PROCID=1 srun -N1 -w n2 env SLURM_PROCID=1 bash hop & srun -N1 -w n1 bash hop" 2>/dev/null'
  nodes=$status:$output
  configure </dev/null
  run outside 'srun --agent-sandbox timeout 3 ./tcp 198.51.100.80 7' # its SYN waits for the gateway
  without=$status
  plugin_arguments fabric=198.51.100.64/26
  run outside 'srun --agent-sandbox sh -c "./tcp 198.51.100.80 7 && echo direct; ./tcp 198.51.100.80 25"'
  as_root 'cd /usr/local/libexec/agent-sandbox; mv gateway.away gateway'
  [[ $nodes == 0: && $without == 124 ]]
  has direct
  has 'not permitted'
}

@test "a step that the agent adds to its allocation knows the job's other nodes" {
  configure <<<'network_blocklist = ["*"]'
  reach='srun -N1 -w n1 bash -c ": </dev/tcp/n2/9"'
  run inside "salloc -Q -N2 $reach"
  has 'Connection refused'
  run inside "salloc -Q -N1 -w n1 env SLURM_JOB_NODELIST=n1,n2 $reach"
  has 'not permitted'
}

@test "another user cannot use the job's gateway" {
  outside "$functions"'submit --agent-sandbox -w n1 --wrap "curl -o up http://www.lab.test; sleep 100"; await "grep served up"'
  put /shared/try.py <<'END'
import socket, sys
for kind, port in zip((socket.SOCK_STREAM, socket.SOCK_DGRAM), sys.argv[1:]):
    client = socket.socket(type=kind)
    client.settimeout(1)
    try:
        client.connect(("127.0.0.1", int(port)))
        client.send(b"id\1\0\0\1\0\0\0\0\0\0\3www\3lab\4test\0\0\1\0\1")
        print(client.recv(99) or "nothing")
    except (ConnectionResetError, TimeoutError):
        print("nothing")
thief = socket.socket(type=socket.SOCK_DGRAM)
thief.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
thief.bind(("127.0.0.1", int(sys.argv[2])))
END
  ports=$(on n1 root 'for kind in t u; do ss -Hlnp4 -$kind | grep gateway | grep -oP "127.0.0.1:\K[0-9]+"; done | xargs')
  [[ $ports == *' '* ]]
  run on n1 bob "python3 /shared/try.py $ports"
  has $'nothing\nnothing'
  has 'Address already in use'
}

@test "the host's abstract sockets are shut to ranks, which still reach each other's and each other's memory" {
  on n1 bob "$functions"'setsid -f timeout 20 python3 -c "import socket, time; s = socket.socket(socket.AF_UNIX); s.bind(\"\0host\"); s.listen(); time.sleep(20)" >/dev/null 2>&1
    await "grep @host /proc/net/unix"'
  put rank.py <<'END'
import os, socket, struct, time
rank = int(os.environ["SLURM_PROCID"])
own, other = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
own.bind(f"\0rank{rank}")
own.listen()
while other.connect_ex(f"\0rank{1 - rank}"):
    time.sleep(0.05)
open("/proc/%d/mem" % struct.unpack("3i", other.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))[0])
other.send(b"x")
own.accept()[0].recv(1)
print(os.strerror(socket.socket(socket.AF_UNIX).connect_ex("\0host")))
END
  run outside 'for option in "" --agent-sandbox; do srun $option -w n1 -n2 python3 rank.py | uniq; done'
  is $'Success\nConnection refused'
}

@test "an open network gets no programs, and a node without cgroup2 gets the broker" {
  place='srun --agent-sandbox grep -c agent-sandbox /proc/self/cgroup'
  run outside "$place"
  is 1
  configure <<<'network_filter_mode = "open"'
  run outside "$place; srun --agent-sandbox ./tcp 198.51.100.80 25"
  exits 0
  [[ ${lines[0]} == 0 ]]
  configure </dev/null
  on_nodes 'mount -t tmpfs tmpfs /sys/fs/cgroup'
  run outside "$place"
  [[ ${lines[0]} == 0 ]]
  inside 'srun curl https://www.lab.test'
  denied 'srun ./tcp 198.51.100.80 25' "$ECONNRESET"
}
