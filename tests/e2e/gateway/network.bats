#!/usr/bin/env bats
# The network on a login node.
source "$BATS_TEST_DIRNAME/../../support/world.bash"

# Runs the checks with a network namespace, and then with the broker.
both_ways() {
  "$@"
  without_namespaces
  "$@"
}

gateway_log() { run outside 'cat ~/.local/state/agent-sandbox/gateway/*'; }

everyday_programs() {
  run inside 'curl http://www.lab.test/a https://www.lab.test/b http://six.lab.test/c http://web.test/d http://www/e
    python3 -c "import urllib.request as u; print(u.urlopen(\"http://www.lab.test/f\").read().decode(), end=\"\")"
    git ls-remote http://www.lab.test/g 2>&1 | grep -c "is this a git repository"; env | grep -ci _proxy'
  is "$(printf 'served GET /%s HTTP/1.1 for %s\n' a www.lab.test b www.lab.test c six.lab.test d web.test e www f www.lab.test)"$'\n1\n0'
  run inside './node -e "fetch(\"http://www.lab.test/h\").then(r => r.text()).then(console.log)"; ./static'
  is $'served GET /h HTTP/1.1 for www.lab.test\n\nhello'
}
@test "curl, git, Python, Node and a static program need no settings" {
  put node <"$(command -v node)"
  put static.c <<'END'
#include <arpa/inet.h>
#include <unistd.h>
int main(void) {
  struct sockaddr_in to = {AF_INET, htons(7), {inet_addr("198.51.100.80")}};
  char word[5];
  int s = socket(AF_INET, SOCK_STREAM, 0);
  return connect(s, (void*)&to, sizeof to) || write(1, word, read(s, word, 5)) != 5;
}
END
  outside 'chmod +x node; cc -static static.c -o static'
  both_ways everyday_programs
}

@test "UDP works over IPv4 and IPv6, and obeys the rules" {
  inside './udp www.lab.test 7 && ./udp six.lab.test 7'
  denied './udp www.lab.test 25' 'silent status 1'
  denied './udp fd00:5::80 25' 'silent status 1'
}

second_family() {
  run inside 'curl http://both.lab.test'
  is 'served GET / HTTP/1.1 for both.lab.test'
}
@test "a name works although the host has no route to its IPv6 address" { both_ways second_family; }

default_blocks() {
  inside './tcp www.lab.test 7'
  for host in www.lab.test 198.51.100.80 ::ffff:198.51.100.80 fd00:5::80; do denied "./tcp $host 25" "$ECONNRESET"; done
  gateway_log
  has ':25 at 198.51.100.80 is denied by 25 in the built-in rule for mail'
}
@test "mail ports are blocked by default, and the denial is logged with its rule" { both_ways default_blocks; }

names() {
  inside 'curl https://www.lab.test http://www.lab.test'
  denied 'curl https://EVIL.lab.test.' "$ECONNRESET"
  denied 'curl --resolve evil.lab.test:443:198.51.100.80 https://evil.lab.test' "$ECONNRESET"
  denied 'curl -H "hOsT:  Evil.Lab.Test.:80" http://198.51.100.80' 'is denied by evil'
  denied 'curl --request-target http://evil.lab.test/ http://www.lab.test' 'is denied by evil'
  denied 'curl http://www.lab.test --next --fail -H "Host: evil.lab.test" http://www.lab.test' '403'
  run inside 'curl http://evil.lab.test'
  has 'returned error: 403'
  has "agent-sandbox: evil.lab.test:80 is denied by evil.* in network_blocklist ($home/.config/agent-sandbox/sandbox.toml:1)"
}
@test "a denied name is not reachable by its address, and HTTP is told why" {
  configure <<<'network_blocklist = ["evil.*"]'
  both_ways names
}

ranges() {
  inside 'curl http://www.lab.test && ./tcp inner.lab.test 7'
  denied 'curl http://inner.lab.test' 'is denied by 198.51.100.81/32'
  denied 'curl http://198.51.100.81' 'is denied by 198.51.100.81/32'
  denied 'curl http://six.lab.test' 'is denied by .fd00:5::/64'
}
@test "an allowed name that leads into a denied range is denied" {
  configure <<<$'network_blocklist = ["198.51.100.81/32", "[fd00:5::/64]:80"]\nnetwork_blocklist_except = ["inner.lab.test", "198.51.100.81:7"]'
  both_ways ranges
}

deny_all() {
  inside 'curl https://www.lab.test'
  denied './tcp 198.51.100.81 7' "$ECONNRESET"
  denied './tcp www.lab.test 25' "$ECONNRESET"
  denied 'curl --resolve evil.lab.test:443:198.51.100.80 https://www.lab.test https://evil.lab.test' "$ECONNRESET"
  run inside 'getent hosts leak-inside.lab.test'
  run outside 'getent hosts leak-control.lab.test'
  run on web root 'cat /tmp/queries'
  has leak-control
  lacks leak-inside
}
@test "under deny-all only the exceptions work, and other names cause no query" {
  configure <<<$'network_blocklist = ["*"]\nnetwork_blocklist_except = ["www.lab.test"]'
  both_ways deny_all
}

loopback() {
  serve="$functions"'python3 -m http.server -b 127.0.0.1 $port >/dev/null 2>&1 & trap "kill $!" EXIT; await "curl http://127.0.0.1:$port";'
  run outside "port=8001; $serve"' for host in 127.0.0.1 0.0.0.0 rebind.lab.test; do
    curl -o /dev/null http://$host:8001 && ! agent-sandbox curl http://$host:8001 >/dev/null 2>&1 && echo held; done'
  is $'held\nheld\nheld'
  outside "port=8002; ${serve/127.0.0.1/::} agent-sandbox curl http://127.0.0.1:8002 && agent-sandbox curl --resolve 'localhost:8002:[::1]' http://localhost:8002"
  inside "port=8003; $serve curl http://localhost:8003"
  put abstract.py <<'END'
import socket, subprocess, sys
server = socket.socket(socket.AF_UNIX)
server.bind("\0" + sys.argv[1])
server.listen()
print(*[socket.socket(socket.AF_UNIX).connect_ex("\0" + name) == 0 for name in ("host", sys.argv[1])], flush=True)
subprocess.call(sys.argv[2:] or "true")
END
  run outside 'python3 abstract.py host agent-sandbox --quiet python3 abstract.py own'
  is $'True True\nFalse True'
}
@test "the host's loopback and abstract sockets are unreachable unless a rule names them" {
  configure <<<'network_blocklist_except = ["localhost:8002"]'
  both_ways loopback
}

own_address() {
  serve="$functions"'python3 -m http.server $port >/dev/null 2>&1 & trap "kill $!" EXIT; await "curl http://login:$port";'
  run outside "port=8011; $serve"' agent-sandbox --quiet sh -c "curl http://login:8011; curl http://[fd00:5::10]:8011"
    agent-sandbox --quiet --network proxied curl http://login:8011; agent-sandbox explain 198.51.100.10:8011'
  [[ $(grep -c ":8011 .*is denied by the built-in rule for servers on the sandbox's own hosts" <<<"$output") == 3 ]]
  has 'network_blocklist_except = ["198.51.100.10:8011"]'
  lacks 'Directory listing'
  for port in 8012 8013; do
    run outside "port=$port; $serve agent-sandbox curl http://login:$port"
    has 'Directory listing'
  done
}
@test "so are the servers on the host's own address" {
  configure <<<'network_blocklist_except = ["login:8012", "198.51.100.10:8013"]'
  both_ways own_address
}

proxied() {
  run inside 'curl http://www.lab.test/a https://www.lab.test/b; curl -x $ALL_PROXY http://www.lab.test/c; curl -x socks5://127.0.0.1:61080 http://198.51.100.80/d'
  is "$(printf 'served GET /%s HTTP/1.1 for %s\n' a www.lab.test b www.lab.test c www.lab.test d 198.51.100.80)"
  denied './tcp 198.51.100.80 7' "Network is unreachable|$ECONNRESET"
  denied 'curl https://evil.lab.test' '403'
  denied 'curl ${ALL_PROXY:+-x $ALL_PROXY} https://evil.lab.test' 'SOCKS5 connection'
  denied 'curl --connect-to ::www.lab.test: https://evil.lab.test' "$ECONNRESET"
  run inside 'curl http://evil.lab.test; curl http://rebind.lab.test'
  has 'is denied by evil.lab.test in network_blocklist'
  has "is denied by 127.0.0.0/8 in the built-in rule for the host's loopback"
}
@test "proxied mode serves CONNECT, HTTP and SOCKS5, and nothing else" {
  configure <<<$'network_filter_mode = "proxied"\nnetwork_blocklist = ["evil.lab.test"]'
  both_ways proxied
}

isolated() {
  denied './tcp 198.51.100.80 7' "Network is unreachable|$ECONNRESET"
  denied 'curl -x "${SANDBOX_ACTIVE:+127.0.0.1:61080}" http://www.lab.test' 'which is .isolated|Failed to connect'
  run inside 'sinfo -ho %P'
  is 'main*'
}
@test "isolated mode has no network, and Slurm still works" {
  configure <<<'network_filter_mode = "isolated"'
  both_ways isolated
}

@test "open mode has the host's network" {
  run outside 'agent-sandbox --network open ./tcp www.lab.test 25'
  exits 0
  has 'the network is open'
}

@test "both modes chain to the site's proxy, whose password stays outside" {
  configure <<<'network_blocklist = ["evil.lab.test"]'
  export='export https_proxy=http://proxy:p%40ss@web:3128 no_proxy=.inner.lab.test;'
  for mode in filtered proxied; do
    run outside "$export agent-sandbox --quiet --network $mode sh -c 'curl https://only.proxy.test/a http://only.proxy.test/b http://inner.lab.test/c
      curl -o /dev/null https://evil.lab.test 2>/dev/null; case \$? in 7 | 56) echo refused ;; esac; env | grep -c p%40ss; grep -c p%40ss /run/agent-sandbox/rules'"
    is $'served GET /a HTTP/1.1 for only.proxy.test\nproxied http://only.proxy.test/b\nserved GET /c HTTP/1.1 for inner.lab.test\nrefused\n0\n0'
  done
  outside "$export agent-sandbox ./tcp www.lab.test 7"
  run on web root 'cat /tmp/served'
  has 'proxy CONNECT www.lab.test:7'
  lacks evil
}

@test "a program that names the site's proxy itself works, and gets no further than the rules allow" {
  configure <<<'network_blocklist = ["198.51.100.81"]'
  own='-p -x http://proxy:p%40ss@web:3128 --noproxy ""'
  launch='https_proxy=http://proxy:p%40ss@web:3128 agent-sandbox --quiet'
  outside "curl $own http://inner.lab.test && $launch curl $own http://www.lab.test"
  run outside "$launch curl $own http://inner.lab.test"
  has 403
  run outside "$launch curl --preproxy socks5h://127.0.0.1:61080 $own http://inner.lab.test"
  has SOCKS5
  run outside 'agent-sandbox log'
  has "web:3128 is denied by the built-in rule for the site's proxy"
}

@test "an error page of the site's proxy does not give its password away" {
  export='export {http,https}_proxy=http://proxy:p%40ss@web:3128;'
  for case in unreachable:503 quoted:502 compressed:504 chunked:500; do
    run outside "$export curl --compressed http://only.proxy.test/${case%:*}"
    has Proxy-Authorization
    run outside "$export agent-sandbox --quiet curl --compressed http://only.proxy.test/${case%:*}"
    has "agent-sandbox: the site's proxy answered ${case#*:}"
    lacks Proxy-Authorization
  done
  for page in missing gone; do
    run outside "$export agent-sandbox --quiet curl http://only.proxy.test/$page"
    has "the server's own page"
  done
}

@test "a key for a plain server does not go to another address of a name that has that server's first" {
  send='curl -p -x http://127.0.0.1:61080 --noproxy "" -H "Host: $server" -H "x-api-key: $ANTHROPIC_API_KEY" http://$name/'
  use() { run outside "server=$1 name=$2 ANTHROPIC_API_KEY=made-up-key-0123456789 ANTHROPIC_BASE_URL=http://$1 agent-sandbox --quiet sh -c ${send@Q}"; }
  use '[fd00:5::99]' dead-first.lab.test
  has served
  run outside 'agent-sandbox log --json'
  lacks credential_use
  use 198.51.100.80 www.lab.test
  run outside 'agent-sandbox log --json'
  has credential_use
}

@test "a blocked name in /etc/hosts closes its address through the gateway's proxy too" {
  through='curl -p --noproxy "" -x http://127.0.0.1:61080 http://$(getent hosts web | cut -d" " -f1)/'
  inside "$through"
  configure <<<'network_blocklist = ["web"]'
  run inside "$through"
  has 403
}

@test "a hypervisor's sockets are closed unless the network is open" {
  attempt='python3 -c "import socket; socket.socket(socket.AF_VSOCK)"'
  outside "$attempt" || skip 'this kernel has no vsock'
  denied "$attempt" 'not supported'
  outside "agent-sandbox --network open $attempt"
}

@test "the broker lets nothing out by UDP, Fast Open or another protocol, and lets nobody in" {
  without_namespaces
  denied './udp 198.51.100.80 7' "$EPIPE"
  python() { denied "python3 -c 'from socket import *; $1'" "$2"; }
  python 'socket(AF_INET, SOCK_DGRAM).sendto(b"x", ("198.51.100.80", 7))' "$EPIPE"
  python 's = socket(AF_INET, SOCK_DGRAM); s.connect(("198.51.100.80", 7)); s.sendmsg([b"x"], [], MSG_MORE); s.send(b"x")' "$EPIPE"
  python 'socket().sendto(b"x", MSG_FASTOPEN, ("198.51.100.80", 25))' 'Operation not supported'
  python 's = socket(AF_INET6, SOCK_DGRAM); s.sendto(b"x", ("fd00:5::80", 7))' "$EPIPE"
  python 'socket().setsockopt(IPPROTO_IP, IP_OPTIONS, b"")' "$EPERM"
  denied 'python3 -c "import ctypes; c = ctypes.CDLL(None, use_errno=True); c.syscall({\"x86_64\": 317, \"aarch64\": 277}[\"$(uname -m)\"], 1, 8, 0); exit(ctypes.get_errno() == 16)"' 'silent status 1'
  denied 'munge -n --socket=/run/munge/munge.socket.2' "$ENOENT"
  denied 'ln -sf /run/munge/munge.socket.2 link; munge -n --socket=link' "$ENOENT"
  inside "$functions"'python3 -m http.server 8004 >/dev/null 2>&1 & await "curl http://127.0.0.1:8004"; touch up; await "[[ -e done ]]"' &
  outside "$functions"'await "[[ -e up ]]"; curl -o /dev/null http://127.0.0.1:8004'
  run on n1 alice 'curl -m 2 http://login:8004'
  outside 'touch done'
  wait $!
  [[ $status != 0 ]]
}

@test "a forged /proc does not make a host's server the sandbox's own" {
  without_namespaces
  put forge.py <<'END'
import os, socket, sys
os.makedirs("root/proc/1/fd", exist_ok=True)
if not os.path.islink("root/proc/1/fd/3"):
    os.symlink(f"socket:[{sys.argv[1]}]", "root/proc/1/fd/3")
client = socket.socket(socket.AF_UNIX)
os.chroot("root")
print(client.connect_ex("\0host") == 0)
END
  put host.py <<'END'
import os, socket, subprocess
server = socket.socket(socket.AF_UNIX)
server.bind("\0host")
server.listen()
for launcher in [], ["agent-sandbox", "--quiet"]:
    subprocess.call(launcher + ["unshare", "-Ur", "python3", "forge.py", str(os.fstat(server.fileno()).st_ino)])
END
  run outside 'python3 host.py'
  is $'True\nFalse'
  gateway_log
  has "the host's abstract socket host is denied"
}

@test "urgent data does not stall a connection" {
  run inside 'python3 -c "from socket import *; s = create_connection((\"www.lab.test\", 7), 5); s.recv(6)
s.send(b\"ab\"); s.send(b\"c\", MSG_OOB); s.send(b\"de\"); s.shutdown(SHUT_WR); print(int(s.recv(9)))"'
  is 5
}

@test "where nothing can capture, each fallback does what it says" {
  without_namespaces
  launch='PROBE="probe without pidfd_getfd" agent-sandbox ./tcp www.lab.test 25'
  for setting in '' 'network_filter_fallback = "strict"'; do
    configure <<<"$setting"
    run outside "$launch"
    exits 125
    has 'to run with a more open network, set network_filter_fallback = "open"'
  done
  configure <<<'network_filter_fallback = "open"'
  run outside "$launch"
  exits 0
  has 'cannot be enforced here'
  has 'the network is open instead'
}

@test "having used up its network namespaces, a user gets no weaker sandbox" {
  without_namespaces
  outside 'sed -i "s/echo 0/echo 1/" ~/.local/bin/agent-sandbox'
  outside 'agent-sandbox true'
  run outside 'sed -i "s/exec setpriv/{ unshare -n sleep 3 \& } \&\& sleep 1 \&\& &/" ~/.local/bin/agent-sandbox; agent-sandbox true'
  exits 125
  has 'used up processes or namespaces'
}

@test "a published port is for this user alone, unless it has an address" {
  outside "$functions"'agent-sandbox --publish 8005 --publish 198.51.100.10:8006 bash -c "
    for port in 8005 8006 8007; do python3 -m http.server -b 127.0.0.1 \$port & done; until [ -e done ]; do sleep 0.1; done" >/dev/null 2>&1' &
  outside "$functions"'await "curl http://127.0.0.1:8005 && curl http://login:8006"; ! curl http://127.0.0.1:8007'
  on n1 bob 'curl -sf http://login:8006 && ! curl -s http://login:8005'
  on login bob '! curl -s http://127.0.0.1:8005'
  run outside 'agent-sandbox --publish 8005 true; touch done'
  wait $!
  has 'cannot listen on 127.0.0.1:8005: Address already in use'
}

@test "dask-jobqueue works on a published port" {
  put dask_test.py <"$BATS_TEST_DIRNAME/../../workloads/dask_test.py"
  time_limit=120 run outside 'agent-sandbox --publish 198.51.100.10:8786 python3 dask_test.py "{\"host\": \"0.0.0.0:8786\", \"contact_address\": \"tcp://login:8786\"}"'
  has "RESULT ('n1', False)"
}

@test "mail programs refuse, and repeat nothing that they were given" {
  as_root 'printf "#!/bin/sh\necho sent\n" >/usr/local/bin/mutt; chmod +x /usr/local/bin/mutt'
  run inside 'ln -s /run/agent-sandbox/no-mail $'\''a\e[2Jb'\''; ./a* forged; sendmail forged; mutt'
  exits 77
  has 'agent-sandbox: a2Jb (with 1 arguments) is disabled'
  has 'agent-sandbox: mutt (with 0 arguments) is disabled'
  lacks forged
  run outside 'agent-sandbox --quiet --network open mutt'
  is sent
  configure <<<'network_mail_block = "off"'
  run inside mutt
  is sent
  configure <<<$'network_mail_block = "on"\nnetwork_filter_mode = "open"'
  run inside mutt
  exits 77
}

crash() {
  outside 'rm -f up killed'
  inside "$functions"'exec 4<>/dev/tcp/www.lab.test/8; echo a >&4; read -r -u 4; touch up; await "[[ -e killed ]]"
    ! read -r -t 5 -u 4 && ./tcp www.lab.test 7 && ! ./tcp www.lab.test 25' &
  outside "$functions"'await "[[ -e up ]]"; sleep 0.2; kill -KILL $(pgrep -x gateway); touch killed'
  wait $!
}
@test "when the gateway dies its connections end, and it starts again with the same rules" { both_ways crash; }

@test "a gateway that starts again knows the names that were looked up" {
  configure <<<$'network_blocklist = ["*"]\nnetwork_blocklist_except = ["inner.lab.test"]'
  denied './tcp 198.51.100.81 7' "$ECONNRESET"
  inside "$functions"'getent hosts inner.lab.test; touch up; await "[[ -e killed ]]"; ./tcp 198.51.100.81 7' &
  outside "$functions"'await "[[ -e up ]]"; sleep 0.2; kill -KILL $(pgrep -x gateway); touch killed'
  wait $!
}

@test "2,000 connections, half-closes and slow peers fit in 64 MB" {
  put many.py <<'END'
import os, resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
stalled = [socket.create_connection(("198.51.100.80", 8)) for _ in range(20)]
for client in stalled:
    client.settimeout(0.1)
    try:
        while True:
            client.send(bytes(1 << 20))
    except TimeoutError:
        pass
clients = [socket.create_connection(("198.51.100.80", 7)) for _ in range(2000)]
for client in clients:
    assert client.recv(6) == b"hello "
    client.sendall(b"x" * 1000)
open("up", "w").close()
while not os.path.exists("measured"):
    time.sleep(0.1)
for client in clients:
    client.shutdown(socket.SHUT_WR)
print({client.recv(10) for client in clients})
END
  run outside "$functions"'agent-sandbox --quiet python3 many.py & await "[[ -e up ]]"
    awk "/VmHWM/ { print (\$2 < 64000) }" /proc/$(pgrep -x gateway)/status; touch measured; wait'
  is $'1\n'"{b'1000\\n'}"
}
