"""The time that a snapshot adds to a launch, against git status."""
import os
import subprocess
import time

from timing import compare, timed


def fill(project, files, size=None):
    os.makedirs(project)
    os.chdir(project)
    for number in range(files):
        directory = f"{number // 2000}/{number // 20}"
        os.makedirs(directory, exist_ok=True)
        with open(f"{directory}/{number}", "w") as file:
            file.truncate(size) if size else file.write(f"{number}\n" * 100)


def added():
    return timed(["agent-sandbox", "--quiet", "--snapshot", "true"]) - timed(["agent-sandbox", "--quiet", "true"])


def status():
    return timed(["git", "status"])


fill(os.path.expanduser("~/small"), 20_000)
subprocess.run("git init -q && git add -A && git -c user.name=a -c user.email=a@test -c gc.auto=0 commit -qm a"
               " && git gc -q", shell=True, check=True)
time.sleep(3)
compare("a snapshot of 20,000 unchanged files, against git status", 30, status, added)
for name, files, size in [("500,000 files", 500_000, None), ("1 TB in files of 50 MB", 20_000, 50_000_000)]:
    fill(os.path.expanduser(f"~/{files}"), files, size)
    print(f"the first two snapshots of {name} delay a launch by {added():.1f} and {added():.1f} s", flush=True)
