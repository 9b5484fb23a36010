#!/usr/bin/env bats
# What a sandbox has with no config at all.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

@test "the project is writable, and a launch leaves nothing in it" {
  inside 'echo kept >file'
  run outside 'ls -A; cat file'
  is $'file\nkept'
}

@test "credentials and the rest of the home directory are absent" {
  outside 'mkdir ~/.aws ~/.gnupg && touch ~/.aws/key ~/.gnupg/key ~/notes && ln -s ~/.ssh/canary link'
  for path in '~/.ssh/canary' '~/.aws/key' '~/.gnupg/key' '~/notes' link '/proc/1/root$HOME/.ssh/canary /proc/self/root$HOME/notes'; do
    run inside "cat $path"
    exits 1
    lacks secret
  done
  outside 'cat ~/.ssh/canary ~/.aws/key ~/.gnupg/key ~/notes link'
}

@test "the home directory is scratch space, and its start-up files are read-only" {
  inside 'echo x >~/scratch && cat ~/scratch'
  outside '[[ ! -e ~/scratch ]]'
  denied 'echo "" >>~/.bashrc' "$EROFS"
}

@test "system directories are read-only, even where the user may write" {
  needs_cluster
  as_root 'install -d -o alice /usr/local/alices'
  denied 'touch /usr/local/alices/file' "$EROFS"
}

@test "other users' files, names and processes are not there" {
  needs_cluster
  on login bob 'chmod 755 ~; echo data >~/data; echo data >/shared/data'
  denied 'cat /home/bob/data' "$ENOENT"
  denied 'cat /shared/data' "$ENOENT"
  denied 'getent passwd bob' 'silent status 2'
  denied 'pgrep slurmctld' 'silent status 1'
}

@test "/tmp, /dev/shm and System V IPC are private" {
  for directory in /tmp /dev/shm; do
    file=$(outside "mktemp -p $directory")
    denied "cat $file" "$ENOENT"
    outside "rm $file"
  done
  segment=$(outside 'ipcmk -M 1024 | grep -o "[0-9]*$"')
  denied "ipcrm -m $segment" 'invalid id'
}

@test "the host's abstract sockets are out of reach where Landlock can say so" {
  put client.py <<<'import socket; socket.socket(socket.AF_UNIX).connect("\0agent-sandbox-test")'
  put server.py <<'END'
import ctypes, socket, subprocess
server = socket.socket(socket.AF_UNIX)
server.bind("\0agent-sandbox-test")
server.listen()
scoped = ctypes.CDLL(None).syscall(444, 0, 0, 1) >= 6
control = subprocess.call(["python3", "client.py"])
print(control, subprocess.call(["agent-sandbox", "--network=open", "python3", "client.py"]) == int(scoped))
END
  run outside 'python3 server.py 2>/dev/null'
  is '0 True'
}

@test "munge and Slurm's config are not there" {
  needs_cluster
  denied 'munge -n' "$ENOENT"
  denied 'cat /etc/slurm/slurm.conf' "$ENOENT"
  outside 'cp /usr/bin/sinfo real-sinfo; sed /^SlurmUser/d /etc/slurm/slurm.conf >slurm.conf'
  denied 'SLURM_CONF=slurm.conf timeout 3 ./real-sinfo' '[Mm]unge'
}

@test "secrets are taken out of the environment, and cannot be read from /proc" {
  script='GITHUB_TOKEN=hunter2 SSH_AUTH_SOCK=hunter2 KEPT=yes'
  run outside "$script agent-sandbox --quiet sh -c 'env; cat /proc/*/environ /proc/*/cmdline | tr -d \"\\0\"'"
  lacks hunter2
  has KEPT=yes
  has SANDBOX_ACTIVE=1
  has SANDBOX_BACKEND=native
  has "SANDBOX_PROJECT_DIR=$project"
  run outside "$script env"
  has hunter2
}

@test "nothing inside has or can gain a privilege" {
  run inside 'grep -E "^(CapEff|CapPrm|NoNewPrivs|Seccomp):" /proc/self/status | tr -d "\t\n"'
  is CapPrm:0000000000000000CapEff:0000000000000000NoNewPrivs:1Seccomp:2
}

@test "the mounts cannot be undone from a nested user namespace" {
  [[ $nest ]] || denied 'unshare -Urm mount -t tmpfs none /tmp' "$EPERM"
  denied 'unshare -Urm sh -c "mount -t tmpfs none /tmp; cd /tmp; mkdir old; /usr/sbin/pivot_root . old"' "$EPERM"
}

@test "a program can watch its own page faults, as MPI libraries do, unless the config blocks that" {
  run inside 'probe user-faults'
  is "$(outside 'probe user-faults')"
  configure <<<'blocked_syscalls = ["userfaultfd"]'
  denied 'probe user-faults' "$EPERM"
}

@test "a program can turn address randomization off, but cannot map page zero or make its data executable" {
  run inside 'setarch -R cat /proc/self/personality'
  is 00040000
  for flag in --mmap-page-zero --read-implies-exec; do denied "setarch -R $flag true" "$EPERM"; done
  configure <<<'blocked_syscalls = ["personality"]'
  denied 'setarch -R true' "$EPERM"
}

@test "each denied system call fails on every entry point" {
  for call in mount umount2; do [[ $nest ]] || denied "probe syscall $call | grep -v '$EPERM'" 'silent status 1'; done
  # In new namespaces the probe has every capability, so EPERM can only come from the filter.
  configure <<<'containers = "on"'
  for call in open_tree open_tree_attr move_mount fsopen fsconfig fsmount fspick mount_setattr; do
    denied "unshare -Urm --propagation unchanged probe syscall $call | grep -v 'Function not implemented'" 'silent status 1'
  done
  for call in pivot_root add_key request_key keyctl io_uring_setup io_uring_enter io_uring_register kcmp personality bpf quotactl userfaultfd \
    kexec_load kexec_file_load reboot swapon swapoff acct init_module finit_module delete_module open_by_handle_at; do
    run inside "unshare -Urm probe syscall $call"
    is 'Operation not permitted'
  done
  for call in pivot_root add_key request_key keyctl io_uring_enter io_uring_register personality; do
    denied "unshare -Urm --propagation unchanged probe syscall $call" "$EPERM"
  done
  [[ $(uname -m) == x86_64 ]] || return 0
  denied 'probe syscall keyctl x32' "$EPERM"
  denied 'probe syscall keyctl i386' "$EPERM"
  inside 'probe syscall getpid i386'
}

@test "everyday tools work" {
  put work.py <<'END'
import asyncio, multiprocessing, os, pty
async def child():
    return await (await asyncio.create_subprocess_exec("true")).wait()
if __name__ == "__main__":
    os.makedirs("a/b")
    os.mkdir("c")
    os.rename("a/b", "c/b")
    with multiprocessing.Pool(2) as pool:
        print(pool.map(abs, [-1, -2]), asyncio.run(child()), os.isatty(pty.openpty()[1]))
END
  run inside 'python3 work.py'
  is '[1, 2] 0 True'
  run inside 'strace -e trace=exit_group true; gdb -batch -ex run --args echo debugged'
  has 'exit_group(0)'
  has $'\ndebugged'
  outside 'git init -q'
  run inside 'git add . && git -c user.name=a -c user.email=a@test commit -qm one && git log --format=%s'
  is one
}

@test "a kernel without close_range, mount_setattr, openat2 or Landlock confines as well" {
  needs_cluster
  as_root 'mkdir -p /usr/local/nested && mount -t tmpfs -o mode=777 none /usr/local/nested'
  run outside 'touch /usr/local/nested/control && probe without close_range probe without mount_setattr probe without openat2 probe without landlock_create_ruleset \
    agent-sandbox --quiet sh -c "ls /usr/local/nested; touch /usr/local/nested/x ~/.bashrc; cat ~/.ssh/canary; touch ok"; ls'
  as_root 'umount /usr/local/nested'
  has $'control\n'
  has "nested/x': Read-only"
  has ".bashrc': Read-only"
  has 'canary: No such file'
  has $'\nok'
}

@test "a mount that appears later under a read-only tree is not writable" {
  needs_cluster
  as_root 'mkdir -p /usr/local/late && mount --make-rshared /'
  inside "$functions"'touch up; await "[[ -e mounted ]]"; ! touch /usr/local/late/file' &
  outside "$functions"'await "[[ -e up ]]"'
  as_root 'mount -t tmpfs -o mode=777 none /usr/local/late'
  outside 'touch /usr/local/late/control mounted'
  wait $!
  as_root 'umount /usr/local/late && mount --make-rprivate /'
}

@test "the home directory and system directories cannot be the project" {
  for directory in '~' '~/..' / /usr /tmp; do
    run outside "agent-sandbox --project-dir $directory true"
    exits 125
    has 'cannot be the project'
  done
}
