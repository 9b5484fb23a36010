"""What the plugin costs jobs that do not use it. ci/bench runs it with the plugin on n2 alone."""
import subprocess
import time

from timing import compare


def start(node):
    return float(subprocess.check_output(["srun", "-Q", "-w", node, "date", "+%s.%N"]))


for what, measure in [("a plain job's start", lambda node: -time.time() + start(node)),
                      ("from one plain job's start to the next's", lambda node: -start(node) + start(node))]:
    compare(what + ", with the plugin / without", 21, lambda: measure("n1"), lambda: measure("n2"), 0.2)
