"""Starting a container inside a sandbox, beside none."""
import os
import subprocess

from timing import LAUNCHER, Place, compare, configure

os.environ["PATH"] += ":/usr/local/apptainer/bin"
os.environ["DOCKER_HOST"] = f"unix://{os.environ['XDG_RUNTIME_DIR']}/podman/podman.sock"
subprocess.check_call("mkdir -p box/bin box/etc box/tmp box/var/tmp box/proc box/sys box/dev; cp /bin/busybox box/bin;"
                      "ln -s busybox box/bin/sh; ln -s busybox box/bin/true; touch box/etc/passwd box/etc/group;"
                      "apptainer --silent build box.sif box; tar -C box -c . | docker import - docker.io/library/box",
                      shell=True, stdout=subprocess.DEVNULL)
configure("docker = true")
outside, inside = Place(), Place(LAUNCHER)
for command in ["apptainer --silent exec box.sif true", "apptainer --silent exec box true",
                "docker run --rm --network none box true", "docker run --rm box true"]:
    words = command.split()
    compare(command + " / no sandbox", 21, lambda: outside.timed(words), lambda: inside.timed(words))
