"""The gateway, beside no sandbox. ci/bench runs it with `serve` on one host, and without an argument on another."""
import base64
import http.client
import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.parse

from timing import LAUNCHER, compare, configure, peer

SERVER = "web.test"
PORTS = {"download": 9009, "connections": 9010}


def serve(port, pieces, piece):
    listener = socket.create_server(("", port))
    while True:
        with listener.accept()[0] as client:
            for _ in range(pieces):
                client.sendall(piece)


def connect(port):
    """sandbox-runtime has only its proxy."""
    proxy = urllib.parse.urlsplit(os.environ.get("HTTP_PROXY", ""))
    if not proxy.port:
        return socket.create_connection((SERVER, port))
    login = base64.b64encode(urllib.parse.unquote(proxy.netloc.rpartition("@")[0]).encode()).decode()
    client = socket.create_connection((proxy.hostname, proxy.port))
    client.sendall(f"CONNECT {SERVER}:{port} HTTP/1.1\r\nProxy-Authorization: Basic {login}\r\n\r\n".encode())
    if b" 200 " not in client.recv(13):
        sys.exit("the peer's proxy refused")
    return client


def fetch(work, times):
    buffer = bytearray(1 << 20)
    start = time.monotonic()
    for _ in range(times):
        with connect(PORTS[work]) as client:
            while client.recv_into(buffer):
                pass
    return time.monotonic() - start


def request(times):
    login = os.path.expanduser("~/.claude/.credentials.json")
    key = os.environ.get("KEY") or json.load(open(login))["claudeAiOauth"]["accessToken"]
    connection = http.client.HTTPSConnection(SERVER)
    connection.connect()
    start = time.monotonic()
    for _ in range(times):
        connection.request("GET", "/", headers={"Authorization": key})
        if connection.getresponse().read() != b"welcome\n":
            sys.exit("the secret did not arrive")
    return (time.monotonic() - start) / times


def measure(work, launcher=(), config=""):
    configure(config)
    return float(subprocess.check_output([*launcher, sys.executable, __file__, work]))


def compare_all():
    for work, what in ("download", "a download of 1 GiB"), ("connections", "1,000 new connections"):
        compare(what + " / no sandbox", 9, lambda: measure(work), lambda: measure(work, LAUNCHER))
        compare("the same under sandbox-runtime", 3, lambda: measure(work), lambda: measure(work, peer()))
    busy = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in os.sched_getaffinity(0)]
    compare("a download with every core busy / no sandbox", 9,
            lambda: measure("download"), lambda: measure("download", LAUNCHER))
    for process in busy:
        process.kill()
    few, many = (f"network_blocklist = {json.dumps([f'10.{i // 250}.{i % 250}.0/24' for i in range(count)], indent=0)}"
                 for count in (100, 10000))
    compare("1,000 new connections with 10,000 rules / with 100", 5,
            lambda: measure("connections", LAUNCHER, few), lambda: measure("connections", LAUNCHER, many))
    os.environ["KEY"] = "made-up-secret"
    credential = f'[[credential]]\nhosts = ["{SERVER}"]\nenv = "KEY"'
    compare("a request with an injected credential, kept alive / direct TLS", 9,
            lambda: measure("request"), lambda: measure("request", LAUNCHER, credential))
    os.makedirs(os.path.expanduser("~/.claude"), exist_ok=True)
    with open(os.path.expanduser("~/.claude/.credentials.json"), "w") as login:
        json.dump({"claudeAiOauth": {"accessToken": os.environ.pop("KEY")}}, login)
    os.environ["ANTHROPIC_BASE_URL"] = "https://" + SERVER
    compare("the same with a swapped login", 9, lambda: measure("request"), lambda: measure("request", LAUNCHER))
    os.remove(login.name)


if len(sys.argv) == 1:
    compare_all()
elif sys.argv[1] == "serve":
    threading.Thread(target=serve, args=(PORTS["download"], 1024, bytes(1 << 20))).start()
    serve(PORTS["connections"], 1, b"x")
elif sys.argv[1] == "request":
    print(request(1000))
else:
    fetch("connections", 1)
    print(fetch(sys.argv[1], 1 if sys.argv[1] == "download" else 1000))
