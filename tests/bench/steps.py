"""Steps under the plugin, beside plain ones. ci/bench runs it under `salloc --agent-sandbox`."""
import os
import subprocess
import time

from timing import compare

CONFINED = dict(os.environ)
PLAIN = {name: value for name, value in CONFINED.items() if "SPANK" not in name and "AGENT_SANDBOX" not in name}


def srun(environment, *arguments):
    return float(subprocess.check_output(["srun", "-Q", *arguments], env=environment))


def start(environment):
    before = time.time()
    return srun(environment, "-N1", "-n1", "date", "+%s.%N") - before


for given, is_confined in (PLAIN, 0), (CONFINED, 1):
    if srun(given, "-N1", "-n1", "awk", "/^NoNewPrivs/ { print $2 }", "/proc/self/status") != is_confined:
        raise SystemExit("the plain steps are confined, or the confined ones are not")
compare("a confined step's start / a plain one's", 31, lambda: start(PLAIN), lambda: start(CONFINED), 0.1)
for work in "ping-pong", "allreduce":
    for nodes, where in (1, "within a node"), (2, "between nodes"):
        words = ["--mpi=pmix", "-n2", f"-N{nodes}", "./mpi", work]
        compare(f"MPI {work} {where} / a plain job", 21,
                lambda: srun(PLAIN, *words), lambda: srun(CONFINED, *words), 0.1)
        compare("the noise: a plain job / a plain job", 21,
                lambda: srun(PLAIN, *words), lambda: srun(PLAIN, *words), 0.1)
