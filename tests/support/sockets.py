"""sockets.py serve ADDRESS... -- COMMAND...    listens on each while COMMAND runs
sockets.py try ADDRESS...                      prints those on which a server greets it

An address is a path, @NAME for an abstract socket, or HOST:PORT.
"""
import socket
import subprocess
import sys
import threading


def parse(text):
    if ":" in text:
        host, port = text.rsplit(":", 1)
        return socket.AF_INET6 if ":" in host else socket.AF_INET, (host, int(port))
    return socket.AF_UNIX, text.replace("@", "\0")


def greet(server):
    while True:
        with server.accept()[0] as client:
            try:
                client.send(b"hello")
            except OSError:
                pass


def answers(text):
    family, address = parse(text)
    try:
        with socket.socket(family) as client:
            client.settimeout(5)
            client.connect(address)
            return client.recv(5) == b"hello"
    except OSError:
        return False


if sys.argv[1] == "try":
    print(*filter(answers, sys.argv[2:]))
else:
    end = sys.argv.index("--")
    for family, address in map(parse, sys.argv[2:end]):
        server = socket.socket(family)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        server.bind(address)
        server.listen()
        threading.Thread(target=greet, args=(server,), daemon=True).start()
    sys.exit(subprocess.call(sys.argv[end + 1:]))
