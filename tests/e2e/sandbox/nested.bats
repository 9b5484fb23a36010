#!/usr/bin/env bats
# What a sandbox that may mount in namespaces of its own still cannot do. ci/test also runs the other suites of denials so.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  make_home
  outside 'mkdir -p deep/hidden ~/data; echo secret | tee deep/hidden/f a.key >/dev/null; echo kept >~/data/f'
  configure <<<'containers = "on"
    home_readonly = ["data"]
    extra_blocked_paths = ["$SANDBOX_PROJECT_DIR/deep/hidden"]
    blocked_files = ["*.key"]'
}

# Runs the script as root of a nested namespace, in a launch and then in a job under the plugin.
nested() {
  put script <<<"$1"
  run inside "unshare -Urm bash script${TEST_CLUSTER:+; srun unshare -Urm bash script}"
}

@test "it can mount, but not lift a mask, a pin or a read-only grant" {
  nested 'mkdir -p /tmp/{a,b,c,d,up,work}; mount -t tmpfs none /tmp/a && echo mounted
    umount a.key; umount -l deep/hidden; umount -l $PWD; umount -l /run/agent-sandbox/pins; umount -l /; mount --move a.key /tmp/a
    mount --bind $PWD /tmp/b; mount --rbind $PWD /tmp/c; umount -l /tmp/c/a.key; mount --make-unbindable deep/hidden; mount --rbind deep /tmp/d
    mount -t overlay none -o lowerdir=$PWD,upperdir=/tmp/up,workdir=/tmp/work /tmp/a; mount -o remount,bind,rw ~/data; echo lost >~/data/f
    cd /tmp/a; mkdir -p old; pivot_root . old; cd -; mv a.key b; mv deep/hidden deep/seen; mv deep other; rm a.key
    cat a.key /tmp/?/{a.key,deep/hidden/f,hidden/f} deep/*/f'
  has mounted
  has "pivot_root: failed to change root from \`.' to \`old': $EPERM"
  lacks secret
  run outside 'cat a.key deep/hidden/f ~/data/f'
  is $'secret\nsecret\nkept'
}

@test "no kind of sandbox can make an empty mount namespace, where nothing is pinned" {
  put empty.py <<'END'
import ctypes, os
libc, project = ctypes.CDLL(None, use_errno=True), os.open(".", os.O_PATH)
print(libc.unshare(0x10000000 | 0x00100000), libc.syscall(435, 0, 0), os.strerror(ctypes.get_errno()))
os.rename("a.key", "b", src_dir_fd=project, dst_dir_fd=project)
END
  run inside 'python3 empty.py'
  has '-1 -1 Function not implemented'
  has "$EBUSY"
  run outside 'agent-sandbox --quiet --backend bwrap python3 empty.py'
  has "$EBUSY"
  outside 'python3 empty.py; ls b'
}

@test "a mount that guards a path lies on one that cannot expire, as binds from NFS can" {
  outside 'git init -q'
  run inside 'below=$(grep "/held/copies/.* $PWD/.git/hooks " /proc/self/mountinfo | cut -d" " -f2)
    grep "^$below .* $PWD/.git/hooks " /proc/self/mountinfo'
  has ' - tmpfs '
}

@test "it cannot mount its cgroup" { denied 'unshare -UrmC true' "$EPERM"; }

@test "a socket in a read-only grant stays closed, wherever it is mounted" {
  put serve.py <<<'import socket, sys, time; s = socket.socket(socket.AF_UNIX); s.bind(sys.argv[1]); s.listen(); time.sleep(50)'
  put connect.py <<<'import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1]); print("connected")'
  put script <<<'mkdir -p /tmp/{a,up,work}; mount -t overlay none -o lowerdir=$HOME/data,upperdir=/tmp/up,workdir=/tmp/work /tmp/a; python3 connect.py /tmp/a/s
    python3 connect.py ~/data/s; mount --bind ~/data /run/agent-sandbox/bin && /usr/bin/python3 connect.py /run/agent-sandbox/bin/s'
  run outside "$functions"'python3 serve.py ~/data/s >/dev/null 2>&1 & await "ls ~/data/s"; python3 connect.py ~/data/s; agent-sandbox --quiet unshare -Urm bash script; kill $!'
  [[ ${lines[0]} == connected && $(grep -c '^connected' <<<"$output") == 1 && $(grep -c "$EACCES" <<<"$output") == 2 ]]
}

@test "files on stdio cannot be opened again for more, and no output is lost" {
  put script <<<'timeout 0.3 cat /proc/self/fd/1 >seen; echo lost >/proc/self/fd/0; : >/proc/self/fd/1; seq 100000; echo error >&2'
  run outside 'echo earlier | tee ~/log ~/input >/dev/null; agent-sandbox --quiet bash script <~/input >>~/log 2>&1; cat seen ~/input; head -1 ~/log; tail -2 ~/log'
  is $'earlier\nearlier\n100000\nerror'
  run outside 'bash script <~/input >>~/log 2>&1; cat ~/input; head -1 ~/log'
  is $'lost\n1'
}
