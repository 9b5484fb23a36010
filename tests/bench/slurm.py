"""Slurm's commands inside a sandbox, beside the real clients. The cache and the rate limit are off."""
import subprocess

from timing import LAUNCHER, Place, compare, configure

configure("slurm_cache_seconds = 0\nslurm_requests_per_minute = 0\n")
outside, inside = Place(), Place(LAUNCHER)
HOLD = ["sbatch", "--hold", "--wrap", "true"]


def both(what, rounds, words, copies=1):
    compare(what + " / the real client", rounds,
            lambda: outside.timed(words, copies), lambda: inside.timed(words, copies))


def queued():
    return subprocess.check_output(["squeue", "-ho", "%i"], text=True).split()


def fill(count):
    for _ in range((count - len(queued())) // 10):
        inside.timed(HOLD, 10)


fill(10)
both("squeue, 10 jobs", 101, ["squeue"])
both("32 squeue at once", 11, ["squeue"], 32)
both("sinfo", 101, ["sinfo"])
both("scontrol show job", 101, ["scontrol", "show", "job", queued()[0]])
fill(110)
jobs = queued()
compare("scancel / the real client", 41,
        lambda: outside.timed(["scancel", jobs.pop()]), lambda: inside.timed(["scancel", jobs.pop()]))
for count in 1000, 5000:
    fill(count)
    both(f"squeue, {count} jobs", 21, ["squeue"])
both("sbatch", 101, HOLD)
subprocess.check_call(["scancel", "--me"])
