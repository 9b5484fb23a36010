"""Measures the gateway beside no sandbox, interleaved. ci/bench runs it: `serve` on one host, `compare` on another."""
import os
import socket
import statistics
import subprocess
import sys
import threading
import time

SERVER = "198.51.100.80"
BULK, GREETING = 9009, 9010
ROUNDS = 9


def serve(port, pieces, piece):
    listener = socket.create_server(("", port))
    while True:
        with listener.accept()[0] as client:
            for _ in range(pieces):
                client.sendall(piece)


def fetch(port, times):
    buffer = bytearray(1 << 20)
    start = time.monotonic()
    for _ in range(times):
        with socket.create_connection((SERVER, port)) as client:
            while client.recv_into(buffer):
                pass
    return time.monotonic() - start


def measure(rules):
    """The times for one download and for many connections. Without a number of rules, there is no sandbox."""
    launcher = []
    if rules is not None:
        entries = [f'"h{i}.example.org", "10.{i // 250}.{i % 250}.0/24:443",\n' for i in range(rules // 2)]
        os.makedirs(os.path.expanduser("~/.config/agent-sandbox"), exist_ok=True)
        with open(os.path.expanduser("~/.config/agent-sandbox/sandbox.toml"), "w") as config:
            config.write("network_blocklist = [\n" + "".join(entries) + "]\n")
        launcher = ["agent-sandbox", "--quiet"]
    return [float(word) for word in subprocess.check_output(launcher + [sys.executable, __file__, "fetch"]).split()]


def compare():
    rounds = [[measure(rules) for rules in (None, 100, 10000)] for _ in range(ROUNDS)]
    for what, index, base, other in [("download, sandbox / none", 0, 0, 1), ("connections, sandbox / none", 1, 0, 1),
                                     ("connections, 10,000 rules / 100", 1, 1, 2)]:
        print(f"{what}: {statistics.median(times[base][index] / times[other][index] for times in rounds):.2f}")


if sys.argv[1] == "serve":
    threading.Thread(target=serve, args=(BULK, 1024, bytes(1 << 20))).start()
    serve(GREETING, 1, b"x")
elif sys.argv[1] == "fetch":
    fetch(GREETING, 1)
    print(fetch(BULK, 1), fetch(GREETING, 1000))
else:
    compare()
