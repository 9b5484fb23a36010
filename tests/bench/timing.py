"""What the benchmarks share. Run as a program, it times the commands that it reads, for Place."""
import json
import os
import statistics
import subprocess
import sys
import time

LAUNCHER = ["agent-sandbox", "--quiet", "--"]


def configure(text=""):
    os.makedirs(os.path.expanduser("~/.config/agent-sandbox"), exist_ok=True)
    with open(os.path.expanduser("~/.config/agent-sandbox/sandbox.toml"), "w") as config:
        config.write(text)


def timed(words, copies=1):
    """The seconds until that many copies of the command have all succeeded."""
    silence = [(os.POSIX_SPAWN_OPEN, fd, "/dev/null", os.O_RDWR, 0) for fd in (0, 1)]
    start = time.perf_counter()
    for child in [os.posix_spawnp(words[0], words, os.environ, file_actions=silence) for _ in range(copies)]:
        if os.waitpid(child, 0)[1] != 0:
            sys.exit(f"{words} failed")
    return time.perf_counter() - start


class Place:
    """Times commands in one lasting sandbox, or without one."""

    def __init__(self, launcher=()):
        self.process = subprocess.Popen([*launcher, sys.executable, __file__], text=True,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def timed(self, words, copies=1):
        print(json.dumps([words, copies]), file=self.process.stdin, flush=True)
        return float(self.process.stdout.readline())


def compare(what, rounds, base, other, pause=0.0):
    """Interleaves the two, and prints the ratio of their medians. The first round only warms up."""
    bases, others = [], []
    for turn in range(rounds + 1):
        for times, measure in [(bases, base), (others, other)][::1 if turn % 2 else -1]:
            time.sleep(pause)
            times.append(measure())
    one, two = statistics.median(bases[1:]), statistics.median(others[1:])
    print(f"{what:<68} {two / one:6.2f}  ({1000 * two:.3g} ms against {1000 * one:.3g})", flush=True)


def peer():
    """The words that run a command under sandbox-runtime, which may reach the benchmark's server."""
    with open("peer.json", "w") as settings:
        json.dump({"network": {"allowedDomains": ["web.test"], "deniedDomains": []},
                   "filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": []}}, settings)
    return ["srt", "--settings", "peer.json"]


if __name__ == "__main__":
    for line in sys.stdin:
        print(timed(*json.loads(line)), flush=True)
