"""What a launch costs, how that grows, and what an idle session takes."""
import json
import os
import re
import shutil
import subprocess
import sys
import time

from timing import LAUNCHER, compare, configure, peer, timed

TRUE = LAUNCHER + ["true"]


def bubblewrap():
    """As people run it: about 30 mounts with those of /dev, no network and no filter."""
    words = ["bwrap", "--unshare-all", "--die-with-parent", "--dev", "/dev", "--proc", "/proc"]
    for path in ["/tmp", "/var/tmp", "/run", os.environ["HOME"]]:
        words += ["--tmpfs", path]
    for name in ["bin", "lib", "lib64", "sbin"]:
        words += ["--symlink", f"usr/{name}", f"/{name}"]
    files = "passwd group hosts resolv.conf nsswitch.conf ssl alternatives ld.so.cache profile bash.bashrc hostname"
    for path in ["/usr", "/opt", "/sys"] + [f"/etc/{name}" for name in files.split()]:
        words += ["--ro-bind", path, path]
    return words + ["--bind", os.getcwd(), os.getcwd(), "true"]


def slow_home():
    """The home directory is behind a FUSE server that waits before each answer. ci/bench has mounted that."""
    timed(TRUE)
    compare("a launch with a slow home directory / bwrap", 11, lambda: timed(bubblewrap()), lambda: timed(TRUE), 1.1)


def with_config(text, words=TRUE):
    configure(text)
    return timed(words)


def idle():
    def total(name, key):
        return sum(int(re.search(rf"^{key}:\s*(\d+)", open(f"/proc/{pid}/{name}").read(), re.M)[1]) for pid in pids)

    with subprocess.Popen(["runuser", "-u", "alice", "--", *LAUNCHER, "sleep", "5"], cwd="/home/alice/project"):
        time.sleep(1)
        names = "agent-sandbox|signal-relay|janitor|guard|granter|recorder"
        pids = subprocess.check_output(["pgrep", "-u", "alice", "-x", names], text=True).split()
        before = total("status", "voluntary_ctxt_switches")
        time.sleep(3)
        woken = total("status", "voluntary_ctxt_switches") - before
        print(f"an idle session: {total('smaps_rollup', 'Pss') / 1024:.1f} MB PSS, {woken} wake-ups in 3 s")


def launches():
    configure()
    timed(TRUE)
    bare = bubblewrap()
    compare("a launch / bwrap with 30 mounts", 101, lambda: timed(bare), lambda: timed(TRUE), 0.02)
    os.makedirs("../bin")
    shutil.copy("/bin/true", "../bin/claude")
    agent = LAUNCHER + [os.path.abspath("../bin/claude")]
    configure('suppress_agent_warnings = ["all"]')
    compare("an agent's launch, with its snapshot / bwrap", 41, lambda: timed(bare), lambda: timed(agent), 0.02)
    configure()
    compare("sandbox-runtime / bwrap", 5, lambda: timed(bare), lambda: timed(peer() + ["true"]), 0.02)
    compare("100 launches at once / 100 of bwrap", 3, lambda: timed(bare, 100), lambda: timed(TRUE, 100), 1)

    for i in range(700):
        os.makedirs(f"/shared/mounts/{i}", exist_ok=True)
    many = (f"readonly_mounts = {json.dumps([f'/shared/mounts/{i}' for i in range(700)], indent=0)}\n"
            f"network_blocklist = {json.dumps([f'h{i}.example.org' for i in range(1000)], indent=0)}\n")
    compare("a launch with ten times the mounts and rules / the default", 11,
            lambda: with_config(""), lambda: with_config(many), 0.02)
    configure()

    for i in range(500):
        os.makedirs(f"../large/{i}")
        for name in range(1000):
            os.mknod(f"../large/{i}/{name}")
    os.sync()
    large = ["agent-sandbox", "--quiet", "--project-dir", "../large", "true"]
    compare("a launch in a project of 500,000 files / in an empty one", 41,
            lambda: timed(TRUE), lambda: timed(large), 0.02)

    subprocess.check_call(["strace", "-f", "-y", "-e", "trace=file,getdents64", "-o", "calls", *TRUE])
    calls = [line for line in open("calls") if re.search(r'(?<!/root)(?<!/true)"(/host/)?/?home/alice[/"]', line)]
    print(f"calls that name a path under $HOME, for a launch: {len(calls)}")


{"idle": idle, "launches": launches, "slow-home": slow_home}[sys.argv[1]]()
