"""Measures what the plugin costs jobs that do not use it. ci/bench runs it with the plugin on n2 alone."""
import statistics
import subprocess
import time


def measure(node):
    """The times until a job starts, and until the next can, on the same node."""
    time.sleep(0.2)
    before = time.time()
    started = [float(subprocess.check_output(["srun", "-Q", "-w", node, "date", "+%s.%N"])) for _ in range(2)]
    return started[0] - before, started[1] - started[0]


rounds = [(measure("n1"), measure("n2")) for _ in range(41)]
for index, what in enumerate(["a plain job's start", "from one plain job's start to the next's"]):
    one, two = (statistics.median(times[node][index] for times in rounds) for node in (0, 1))
    print(f"{what}, plugin / none: {two / one:.2f} ({1000 * (two - one):+.0f} ms on {1000 * one:.0f})")
