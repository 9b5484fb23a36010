"""srun inside a sandbox, beside a plain one. Its argument says whether the nodes have the plugin."""
import sys

from timing import LAUNCHER, Place, compare, configure

configure("slurm_requests_per_minute = 0\n")
outside, inside = Place(), Place(LAUNCHER)
for what, rounds, words in [("srun true", 31, ["true"]), ("a step of 64 tasks", 5, ["-O", "-N2", "-n64", "true"]),
                            ("50 MB through srun", 9, ["head", "-c", "50M", "/dev/zero"])]:
    words = ["srun", "-Q", *words]
    compare(f"{what}, {sys.argv[1]} mode / plain", rounds,
            lambda: outside.timed(words), lambda: inside.timed(words), 0.15)
