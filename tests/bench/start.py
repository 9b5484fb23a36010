"""What a launch costs, how that grows, and what an idle session takes."""
import json
import os
import re
import subprocess
import time

from timing import LAUNCHER, compare, configure, peer, timed

TRUE = LAUNCHER + ["true"]


def bubblewrap():
    """The same mounts, with no filter. Files that we generate are stood in for by others."""
    words = ["bwrap", "--unshare-all", "--dev", "/dev", "--proc", "/proc"]
    for mount in json.loads(subprocess.check_output(["agent-sandbox", "--dry-run", "--json", "true"]))["mounts"]:
        path, access = mount["path"], mount["access"]
        if path.startswith("/dev/") and access != "scratch" or path == "/proc":
            continue
        if access == "link":
            words += ["--symlink", os.readlink(path) if os.path.islink(path) else "elsewhere", path]
        elif access in ("scratch", "lasting") or access == "empty" and os.path.isdir(path):
            words += ["--tmpfs", path]
        elif access in ("read-only", "writable") and os.path.exists(path):
            words += ["--bind" if access == "writable" else "--ro-bind", path, path]
        else:
            words += ["--ro-bind", "/etc/hostname", path]
    return words + ["true"]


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
    compare("a launch / bwrap with the same mounts", 101, lambda: timed(bare), lambda: timed(TRUE), 0.02)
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


idle() if os.getuid() == 0 else launches()
