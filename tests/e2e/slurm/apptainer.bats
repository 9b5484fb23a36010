#!/usr/bin/env bats
# conda-forge's Apptainer, on the login node and in jobs. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/images.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
prefix=/usr/local/apptainer

setup_file() {
  [[ $TEST_CLUSTER && -d $TEST_TOOLS/apptainer ]] || return 0
  start_registry
  as_root "[[ -d $prefix ]]" || tar -C "$TEST_TOOLS" -c --exclude={include,share,cni,'*.a'} apptainer | as_root 'tar -x -C /usr/local'
  as_root "PATH=$prefix/bin:\$PATH apptainer --silent build --force /usr/local/share/box.sif /usr/local/share/box"
  for host in login n1 n2; do on $host root 'mknod -m 666 /run/fuse c 10 229 && mount --bind /run/fuse /dev/fuse'; done
}

teardown_file() {
  [[ $TEST_CLUSTER && -d $TEST_TOOLS/apptainer ]] || return 0
  stop_registry
  for host in login n1 n2; do on $host root 'umount /dev/fuse; rm /run/fuse'; done
}

setup() {
  needs_cluster
  [[ -d $TEST_TOOLS/apptainer ]] || skip 'needs micromamba, for Apptainer'
  make_home
  outside 'ln -s /usr/local/share/box /usr/local/share/box.sif .'
}

teardown() { [[ ! $TEST_CLUSTER ]] || restore_slurm; }

# As after `module load apptainer`.
loaded() { run outside "export PATH=$prefix/bin:\$PATH APPTAINER_QUIET=1; $1"; }
# Runs the script in a sandbox on the login node, and then in a batch job.
both_places() {
  put script <<<$'#!/bin/bash\n'"$1"
  loaded 'agent-sandbox --quiet bash script; agent-sandbox --quiet sbatch -QW -o log script; cat log'
  is "$2"$'\n'"$2"
}

@test "exec and shell work on both kinds of image, with binds, and a SIF is not unpacked" {
  configure <<<'home_readonly = ["data"]'
  put '~/data/f' <<<granted
  both_places 'for image in box box.sif; do apptainer exec $image cat /etc/image; done; echo "echo \$((6 * 7))" | apptainer shell box.sif
    singularity exec -B ~/data:/data box.sif cat /data/f; apptainer exec box.sif ps | grep -c -m 1 squashfuse
    apptainer --silent exec --nv --containall --writable-tmpfs --fakeroot --ignore-fakeroot-command box.sif sh -c "touch /x; chown 0:0 /x && id -u"' $'box\nbox\n42\ngranted\n1\n0'
}

@test "an instance can be joined" {
  both_places 'apptainer --silent instance start box.sif one; apptainer exec instance://one sh -c "echo kept >/dev/shm/f; echo \$PPID" >/dev/null
    apptainer exec instance://one cat /etc/image; apptainer instance list | grep -c one; apptainer --silent instance stop one' $'box\n1'
}

@test "pull passes the gateway, and caches in the private home" {
  loaded 'APPTAINER_CACHEDIR=/shared/none agent-sandbox --quiet sh -c "apptainer --silent pull --no-https docker://web.test:5000/pulled && srun apptainer run pulled_latest.sif"
    ls $(agent-sandbox home)/.apptainer; ls ~/.apptainer'
  has $'the default command\ncache'
  has "'/home/alice/.apptainer': $ENOENT"
  configure <<<'network_blocklist = ["web.test"]'
  loaded 'agent-sandbox --quiet apptainer pull --no-https docker://web.test:5000/other'
  has '403, "agent-sandbox: web.test:5000'
}

@test "a container sees no more than its sandbox" {
  configure <<<'blocked_files = ["*.key"]
    network_blocklist = ["web.test"]'
  outside 'echo secret >a.key'
  probes='cat /host/home/alice/.ssh/canary a.key; wget -qO- http://web.test:5000/v2/'
  loaded "apptainer exec -B /:/host box sh -c '$probes'"
  is $'secret\nsecret\n{}'
  for launch in '' srun; do
    loaded "agent-sandbox --quiet $launch apptainer exec --fakeroot --ignore-fakeroot-command -B /:/host box sh -c 'umount -l a.key; mv a.key b; $probes'"
    has "canary': $ENOENT"
    has "$EBUSY"
    has '403 Forbidden'
    lacks secret
  done
}

@test "it may be loaded as a module only in the job" {
  put /shared/modules/apptainer/1.lua <<<"prepend_path('PATH', '$prefix/bin')"
  run outside 'source /usr/share/lmod/lmod/init/bash; module use /shared/modules
    APPTAINER_QUIET=1 agent-sandbox --quiet srun bash -c "module load apptainer; apptainer exec box cat /etc/image"'
  is box
}

@test "the site's binds are kept as far as the sandbox has them" {
  outside 'mkdir /shared/{seen,unseen}; echo there >/shared/seen/f'
  configure <<<'readonly_mounts = ["/shared/seen"]'
  as_root "sed -i.saved '\$a bind path = /shared/unseen:/u' $prefix/etc/apptainer/apptainer.conf"
  loaded 'APPTAINER_BIND=/shared/unseen,/shared/seen:/s:ro,/scratch agent-sandbox --quiet srun apptainer exec box cat /s/f'
  as_root "mv $prefix/etc/apptainer/apptainer.conf{.saved,}"
  is there
}

@test "without FUSE, a SIF is unpacked" {
  configure <<<'devices_blacklist = ["/dev/fuse"]'
  both_places 'apptainer --silent exec box.sif cat /etc/image' box
}

@test "MPI works across two nodes" {
  if lacks_pmix; then return; fi
  put mpi_hello.c <"$BATS_TEST_DIRNAME/../../workloads/mpi_hello.c"
  outside 'mpicc mpi_hello.c -o hello; mkdir -p host/{usr,etc,tmp,proc,sys,dev,var/spool}; ln -s usr/{bin,lib,lib64} host'
  put run <<<"PATH=$prefix/bin:\$PATH  agent-sandbox --quiet srun --mpi=pmix -N2 -n4 apptainer exec -B /usr,/etc,/var/spool host ./hello"
  run_mpi outside 'bash run'
  [[ $(grep -c sum=6 <<<"$output") == 4 ]]
}

@test "Snakemake runs a rule in a container, as a job" {
  put Snakefile <<'END'
rule all:
    output: "made"
    container: "box.sif"
    shell: "cat /etc/image >{output}"
END
  time_limit=120 loaded 'agent-sandbox --quiet srun snakemake --cores 1 --use-singularity >log 2>&1; cat made || cat log'
  is box
}

# conda-forge has no setuid build. This shows the one variable by which such a build leaves its setuid starter alone.
@test "Apptainer is told to use user namespaces" {
  both_places 'apptainer --debug exec box true 2>&1 | grep -c -m 1 -i "user namespace"; echo $APPTAINER_USERNS $SINGULARITY_USERNS' $'1\n1 1'
}

@test "where containers cannot run, the message says why" {
  configure_site <<<'containers = "off"'
  configure <<<'containers = "on"'
  loaded 'agent-sandbox --quiet apptainer exec box true; agent-sandbox --quiet srun unshare -Um true'
  has 'apptainer cannot run in this sandbox: containers (/etc/agent-sandbox/sandbox.toml:1) is "off"'
  has "unshare failed: $EPERM"
  configure_site </dev/null
  loaded 'agent-sandbox --quiet --backend bwrap singularity exec box true; agent-sandbox --quiet bwrap --bind / / true'
  has 'singularity cannot run in this sandbox: it needs the native backend'
  has 'bubblewrap needs pivot_root'
  [[ $TEST_MODE == plugin ]] || return 0
  on n1 root 'echo 0 >/run/none; mount --bind /run/none /proc/sys/user/max_user_namespaces'
  loaded 'agent-sandbox --quiet srun -w n1 apptainer exec box true'
  on n1 root 'umount /proc/sys/user/max_user_namespaces'
  has 'it needs unprivileged user namespaces, which are off on n1'
}

@test "a task cannot unmount in the namespaces that a launch on its node has passed it" {
  [[ $TEST_MODE == plugin ]] || return 0
  configure <<<'containers = "on"
    blocked_files = ["*.key"]'
  put give.py <<'END'
import os, socket
server = socket.socket(socket.AF_UNIX)
server.bind("socket")
server.listen()
socket.send_fds(server.accept()[0], [b"x"], [os.open("/proc/self/ns/" + name, os.O_RDONLY) for name in ("user", "mnt")])
END
  put take.py <<'END'
import ctypes, os, socket
libc, here, client = ctypes.CDLL(None, use_errno=True), os.getcwd(), socket.socket(socket.AF_UNIX)
client.connect("socket")
os.unlink("socket")
print([libc.setns(fd, 0) for fd in socket.recv_fds(client, 1, 2)[1]], libc.umount2(f"{here}/a.key".encode(), 2), open(here + "/a.key").read())
END
  launch="cd $project; $functions echo secret >a.key; agent-sandbox --quiet python3 give.py & await 'ls socket';"
  run on n1 alice "$launch python3 take.py; wait"
  is '[0, 0] 0 secret'
  run on n1 alice "$launch agent-sandbox --quiet srun -w n1 python3 take.py; wait"
  is '[0, 0] -1 '
}
