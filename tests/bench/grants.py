"""From the start of `allow` until the sandbox has read a file in the granted directory."""
import os
import statistics
import subprocess
import time

from timing import LAUNCHER, configure, timed

configure()
times = []
with subprocess.Popen(LAUNCHER + ["sh", "-c", "echo; while read -r path; do cat $path/file || echo; done"],
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as session:
    session.stdout.readline()
    for i in range(21):
        path = f"/shared/granted/{i}"
        os.makedirs(path)
        with open(path + "/file", "w") as file:
            file.write("content\n")
        start = time.perf_counter()
        timed(["agent-sandbox", "allow", path])
        print(path, file=session.stdin, flush=True)
        assert session.stdout.readline() == "content\n"
        times.append(time.perf_counter() - start)
print(f"from allow to a file that has been read: {1000 * statistics.median(times):.0f} ms")
