"""Measures how much later a confined step starts than a plain one, interleaved. ci/bench runs it on the login node."""
import statistics
import subprocess
import sys
import time

ROUNDS = 41


def start_time(command):
    before = time.time()
    return float(subprocess.check_output(command + ["-Q", "date", "+%s.%N"])) - before


def medians(commands):
    rounds = []
    for _ in range(ROUNDS):
        rounds.append([])
        for command in commands:
            time.sleep(0.1)  # for the last step's end
            rounds[-1].append(start_time(command))
    return [1000 * statistics.median(column) for column in zip(*rounds)]


if len(sys.argv) == 1:
    subprocess.check_call(["salloc", "-Q", "--agent-sandbox", sys.executable, __file__, "allocated"], stderr=subprocess.DEVNULL)
else:
    plain = ["env", "-u", "SLURM_SPANK_AGENT_TICKET", "-u", "_SLURM_SPANK_OPTION_agent_sandbox_agent_sandbox",
             "-u", "SLURM_SPANK__SLURM_SPANK_OPTION_agent_sandbox_agent_sandbox", "srun"]
    base, *others = medians([plain, ["env", "srun"], plain + ["--agent-sandbox"]])
    for what, other in zip(["confined step", "confined step, with a new ticket"], others):
        print(f"start of a {what} / plain: {other / base:.2f} ({other - base:+.0f} ms on {base:.0f})")
