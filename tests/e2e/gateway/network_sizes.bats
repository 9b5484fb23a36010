#!/usr/bin/env bats
# The network's limits in docs/troubleshooting.md: each is reached, and what came before it goes on working.
source "$BATS_TEST_DIRNAME/../../support/world.bash"

@test "a UDP flow beyond 1,024 takes the place of the quietest, which can go on too" {
  put flows.py <<'END'
from socket import *
def answers(flow, time_limit):
    flow.settimeout(time_limit)
    flow.sendto(b"ping", ("198.51.100.80", 7))
    try:
        return flow.recv(4) == b"ping"
    except TimeoutError:
        return False
flows = [socket(AF_INET, SOCK_DGRAM) for _ in range(2000)]
print(all(answers(flow, 10) for flow in flows[:-1]), answers(flows[-1], 10), answers(flows[0], 10))
END
  run outside 'ulimit -Sn 2048; python3 flows.py'
  is 'True True True'
  run outside 'ulimit -Sn 1024; agent-sandbox --quiet bash -c "ulimit -Sn 2048; python3 flows.py"'
  is 'True True True'
}

@test "look-ups that stall do not hold up others" {
  put stalls.py <<'END'
from socket import *
def ask(name):
    query = socket(AF_INET, SOCK_DGRAM)
    query.sendto(b"id\1\0\0\1\0\0\0\0\0\0" + name + b"\4test\0\0\1\0\1", ("198.51.100.80", 53))
    return query
stalled = [ask(b"\4%04d\7stalled" % i) for i in range(100)]
other = ask(b"\3www\3lab")
other.settimeout(30)
print(inet_ntoa(other.recv(512)[-4:]))
stalled[0].setblocking(False)
stalled[0].recv(512)
END
  run inside 'python3 stalls.py'
  has 198.51.100.80
  has BlockingIOError
}

@test "1,024 DNS queries wait for a stalled name server, further ones are dropped, and lookups work afterwards" {
  put queries.py <<'END'
from socket import *
import select
echo = socket(AF_INET, SOCK_DGRAM)
queries = [socket(AF_INET, SOCK_DGRAM) for _ in range(1030)]
for query in queries:
    query.sendto(b"id\1\0\0\1\0\0\0\0\0\0\3www\3lab\4test\0\0\1\0\1", ("198.51.100.80", 53))
    echo.sendto(b"the gateway has read the query once this is back", ("198.51.100.80", 7))
    echo.recv(1)
open("sent", "w").close()
for query in queries[:1024]:
    query.recv(512)
print(gethostbyname("www.lab.test"))
late = select.poll()
for query in queries[1024:]:
    late.register(query, select.POLLIN)
print(len(late.poll(1000)))
END
  on web root 'kill -STOP $(cat /tmp/dnsmasq.pid)'
  inside 'ulimit -Sn 2048; python3 queries.py >result 2>&1' &
  run outside "$functions"'await "[[ -e sent ]]"'
  on web root 'kill -CONT $(cat /tmp/dnsmasq.pid)'
  wait $!
  run outside 'cat result'
  is $'198.51.100.80\n0'
}

@test "the broker makes 4,095 connections at a time whatever the soft limit on files, and refuses further ones at once" {
  without_namespaces
  put stalled.py <<'END'
from socket import *
import collections, errno, queue, threading
server = socket(AF_UNIX)
server.bind("/tmp/stalled")
server.listen(0)
socket(AF_UNIX).connect("/tmp/stalled")  # fills the backlog
results = queue.Queue()
threading.stack_size(1 << 16)
for _ in range(4200):
    threading.Thread(target=lambda: results.put(socket(AF_UNIX).connect_ex("/tmp/stalled"))).start()
def tally(count):
    print(dict(collections.Counter(errno.errorcode[results.get()] for _ in range(count))))
tally(105)
server.close()
tally(4095)
END
  time_limit=300 run outside 'ulimit -Sn 1024; agent-sandbox --quiet bash -c "ulimit -Sn; ulimit -Sn 8192; python3 stalled.py && ./tcp www.lab.test 7"'
  is $'1024\n'"{'EAGAIN': 105}"$'\n'"{'ECONNREFUSED': 4095}"
  exits 0
}
