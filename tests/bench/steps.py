"""Measures steps under the plugin beside plain ones, interleaved. ci/bench runs it under `salloc --agent-sandbox`."""
import os
import statistics
import subprocess
import time

CONFINED = dict(os.environ)
PLAIN = {name: value for name, value in CONFINED.items() if "SPANK" not in name}


def srun(environment, *arguments):
    time.sleep(0.1)  # for the last step's end
    before = time.time()
    return before, float(subprocess.check_output(["srun", "-Q", *arguments], env=environment))


def start(environment, *options):
    before, started = srun(environment, "-N1", "-n1", *options, "date", "+%s.%N")
    return started - before


def ping_pong(environment, nodes):
    return srun(environment, "--mpi=pmix", "-n2", f"-N{nodes}", "./ping_pong")[1]


def compare(what, rounds, base, other):
    bases, others = zip(*[(base(), other()) for _ in range(rounds)])
    one, two = statistics.median(bases), statistics.median(others)
    print(f"{what}: {two / one:.2f} ({1000 * (two - one):+.0f} ms on {1000 * one:.0f})")


compare("a step's start, confined / plain", 41, lambda: start(PLAIN), lambda: start(CONFINED))
compare("the same with a new ticket", 41, lambda: start(PLAIN), lambda: start(PLAIN, "--agent-sandbox"))
compare("MPI ping-pong within a node", 15, lambda: ping_pong(PLAIN, 1), lambda: ping_pong(CONFINED, 1))
compare("MPI ping-pong between nodes", 15, lambda: ping_pong(PLAIN, 2), lambda: ping_pong(CONFINED, 2))
