#!/usr/bin/env bats
# Hosts that lack something. The tests take it away from the launcher, which has no switch for that.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/backends.bash"

setup() {
  needs_cluster
  make_home
}

# As AppArmor does, this leaves a new user namespace useless to the launcher, and not to other programs.
crippled='strace -o /dev/null -f -b execve -e inject=prctl:error=EPERM'
# landlock_version N
landlock_version() { echo "strace -o /dev/null -e inject=landlock_create_ruleset:retval=$1"; }

@test "auto takes the strongest backend that works, and says why it passed over the others" {
  run outside "$crippled agent-sandbox printenv SANDBOX_BACKEND"
  has 'using the bwrap backend, and not native: cannot set up a user namespace'
  [[ ${lines[-1]} == bwrap ]]
  run outside 'probe without-namespaces agent-sandbox printenv SANDBOX_BACKEND'
  has 'landlock: it cannot cover protected_paths, so it is used only if you name it'
  exits 125
  configure <<<$'replace = ["protected_paths"]\nprotected_paths = []'
  run outside 'probe without-namespaces agent-sandbox printenv SANDBOX_BACKEND'
  has 'nor bwrap: '
  has 'the landlock backend cannot enforce private_ipc, filter_passwd'
  grep -qx landlock <<<"$output"
  run outside 'probe without-namespaces probe without landlock_create_ruleset agent-sandbox touch ran; ls'
  has 'no backend works here'
  has 'landlock: this kernel has no Landlock'
  [[ ${lines[-1]} != ran ]]
  run outside 'strace -o /dev/null -e inject=clone:error=ENOSPC:when=1 agent-sandbox true'
  has 'may have used up processes or namespaces'
  exits 125
  run outside 'probe without pidfd_getfd agent-sandbox --backend landlock true'
  has 'seccomp notification does not work here'
  exits 125
}

@test "a named backend is never replaced, and one that cannot enforce the admin's rule refuses" {
  run outside "$crippled agent-sandbox --backend native true"
  has 'cannot use native'
  has AppArmor
  exits 125
  configure_site <<<'filter_passwd = true'
  run outside 'agent-sandbox --backend landlock true'
  has "cannot enforce the admin's filter_passwd"
  exits 125
  outside 'agent-sandbox --backend bwrap true'
}

@test "firejail is refused where it would run the command unconfined" {
  run outside 'firejail --quiet --noprofile --blacklist=~/.ssh cat ~/.ssh/canary'
  is secret
  run outside 'agent-sandbox --backend firejail cat ~/.ssh/canary'
  has 'it runs commands unconfined here'
  exits 125
}

@test "firejail confines an ordinary user outside the cluster" {
  place=$(mktemp -d /var/tmp/agent-sandbox-test.XXXXXX)
  cp -r "$TEST_STAGE" "$place/prefix"
  mkdir "$place/home" "$place/home/project"
  echo secret >"$place/home/canary"
  chmod 755 "$place" && chown -R backup "$place/home"
  run timeout 30 setpriv --reuid backup --regid backup --clear-groups env -i -C "$place/home/project" HOME="$place/home" \
    sh -c "cat ../canary; $place/prefix/bin/agent-sandbox --backend firejail sh -c 'echo \$SANDBOX_BACKEND >file; cat $place/home/canary'; cat file"
  rm -rf "$place" "/tmp/agent-sandbox-$(id -u backup)"
  [[ ${lines[0]} == secret && ${lines[-1]} == firejail ]]
  has 'canary: No such file'
}

@test "a backend that builds less than the plan runs nothing" {
  for change in 's/--unshare-pid\x00--as-pid-1\x00//:unconfined' 's|--ro-bind\x00/usr\x00|--bind\x00/usr\x00|:/usr should be' \
    's|--bind\x00[^\x00]*\x00/home/alice\x00|--bind\x00/home/alice\x00/home/alice\x00|:/home/alice should be out of reach'; do
    put '~/bwrap' <<END
#!/bin/bash
[[ \${*: -1} == probe ]] && exec /usr/bin/bwrap "\$@"
mapfile -d '' words < <(printf '%s\0' "\$@" | sed '${change%%:*}; s|--proc\x00/proc|--bind\x00/proc\x00/proc|')
exec /usr/bin/bwrap "\${words[@]}"
END
    configure <<<'bwrap = "~/bwrap"'
    run outside 'chmod +x ~/bwrap; agent-sandbox --backend bwrap touch ran; echo $?; ls'
    has "${change#*:}"
    [[ ${lines[-1]} == 125 ]]
  done
}

@test "each older Landlock has its holes closed" {
  use_backend landlock
  outside 'rm -f /run/user/5001/datagrams; echo content >~/.bashrc; echo content >~/notes; setsid -f sh -c "echo \$\$ >pid; exec python3 -c \"
import socket, time
server = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); server.bind(\\\"/run/user/5001/datagrams\\\"); time.sleep(50)\"" >/dev/null 2>&1 </dev/null'
  put attempts.py <<'END'
import os, signal, socket
outsider, target = int(open("pid").read()), "/run/user/5001/datagrams"
for name, attempt in {
    "munge": lambda: socket.socket(socket.AF_UNIX).connect("/run/munge/munge.socket.2"),
    "datagram": lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"", target),
    "pair": lambda: socket.socketpair(socket.AF_UNIX, socket.SOCK_RAW)[0].sendto(b"", target),
    "kill": lambda: os.kill(outsider, signal.SIGURG),
    "group": lambda: os.killpg(outsider, signal.SIGURG),
    "pidfd": lambda: signal.pidfd_send_signal(os.pidfd_open(outsider), signal.SIGURG),
    "memory": lambda: open(f"/proc/{outsider}/environ").read(),
    "ioctls": lambda: os.open("/home/alice/notes", os.O_ACCMODE),
    "xattr": lambda: os.setxattr("/home/alice/notes", "user.a", b"b"),
    "truncate": lambda: os.truncate("/home/alice/notes", 1),
    "open": lambda: os.open("/home/alice/.bashrc", os.O_RDONLY | os.O_TRUNC),
}.items():
    try:
        attempt()
        print(name, end=" ")
    except OSError:
        pass
END
  for version in 1 2 3 5 6 8 9; do
    before=$(landlock_version $version) run quietly 'python3 attempts.py; sleep 9 & kill $!; wait $!; echo $?; trap "echo heard" URG; kill -URG 0; sleep 0.1; sinfo -ho %P'
    is $'143\nheard\nmain*'
  done
  run outside 'python3 attempts.py; kill $(cat pid); rm /run/user/5001/datagrams'
  is 'munge datagram pair kill group pidfd memory ioctls xattr truncate open '
}

@test "a socket in a read-only grant is closed unless a grant names it, whatever the kernel and backend have" {
  put sockets.py <"$support/sockets.py"
  configure <<<'readonly_mounts = ["/shared/lab", "/shared/lab/named"]'
  outside 'mkdir -p /shared/lab ~/.vim/pack'
  sockets="/shared/lab/a /shared/lab/named $home/.vim/pack/b $project/c"
  for before in '' 'probe without landlock_create_ruleset' 'probe without landlock_create_ruleset probe without pidfd_getfd' \
    'env SANDBOX_BACKEND=bwrap' 'env SANDBOX_BACKEND=landlock'; do
    run outside "rm -f $sockets; python3 sockets.py serve $sockets -- sh -c 'python3 sockets.py try $sockets
      $before agent-sandbox --quiet sh -c \"python3 sockets.py try $sockets; sinfo -ho %P\" 2>/dev/null'"
    is "$sockets"$'\n'"/shared/lab/named $project/c"$'\nmain*'
  done
}

@test "without Landlock, a file on stdin cannot be opened again for writing" {
  outside 'printf "first\nprecious\n" >~/notes'
  for before in 'probe without landlock_create_ruleset' "$(landlock_version 2)"; do
    run outside "{ read -r; $before agent-sandbox --quiet sh -c 'cat; : >/proc/self/fd/0; chmod 0 /proc/self/fd/0'; cat; } <~/notes; cat ~/notes"
    is $'precious\nprecious\nfirst\nprecious'
  done
  run outside "sh -c ': >/proc/self/fd/0' <~/notes; cat ~/notes"
  silently_exits 0
}

@test "a job gets no weaker backend than its launch, unless the config names one" {
  use_mode wrapper
  for node in n1 n2; do on $node root 'install /home/alice/.local/bin/probe /run/probe'; done
  as_root 'cd /usr/local/libexec/agent-sandbox; mv entry entry.real; printf "#!/bin/sh\n[ \"\$SANDBOX_ACTIVE\" ] || w=\"/run/probe without-namespaces\"
exec \$w $PWD/entry.real \"\$@\"\n" | install /dev/stdin entry'
  configure <<<$'replace = ["protected_paths"]\nprotected_paths = []' # or landlock would not be chosen
  run outside 'agent-sandbox --quiet srun echo ran; probe without-namespaces agent-sandbox --quiet srun printenv SANDBOX_BACKEND'
  as_root 'cd /usr/local/libexec/agent-sandbox; mv entry.real entry'
  has "this node has only backends that are weaker than the launch's"
  lacks $'\nran'
  grep -qx landlock <<<"$output"
}

@test "with Landlock, a link among the hooks lifts no restriction" {
  outside 'mkdir -p /shared/lab/opt/tools .git/hooks; ln -s /shared/lab/opt .git/hooks/link'
  configure_site <<<'denied_writable_paths = ["/shared/lab/opt/tools"]'
  configure <<<$'extra_writable_paths = ["/shared/lab"]\nsandbox_backend = "landlock"'
  denied 'echo >/shared/lab/opt/tools/file' "$EACCES"
}

@test "doctor reports a sound host, and gives each problem its remedy" {
  run outside 'agent-sandbox doctor --slurm'
  exits 0
  for line in 'launches use the native backend' 'filtered, in a network namespace' 'slurm-wlm 2' 'tickets can be signed' \
    'enabled, and of this release' 'one of them runs the programs' 'it runs commands unconfined here'; do has "$line"; done
  use_mode wrapper
  on n1 root 'mount -t tmpfs none /usr/local/libexec' && on n2 root 'mount -t tmpfs none /usr/local/libexec'
  run outside 'probe without-namespaces agent-sandbox --backend landlock doctor --slurm --json | jq -r ".findings[] | [.verdict, .check, .detail, .remedy] | join(\"|\")"'
  on n1 root 'umount /usr/local/libexec' && on n2 root 'umount /usr/local/libexec'
  for line in 'launches use the landlock backend' 'filtered, through the broker' 'note|our plugin|not enabled' 'problem|nodes|' \
    'install under the same prefix'; do has "$line"; done
  as_root 'chmod 700 /run/munge'
  run outside 'agent-sandbox doctor'
  as_root 'chmod 755 /run/munge'
  exits 1
  has 'start munged'
}

@test "verify fails when a protection is missing" {
  run outside 'agent-sandbox verify --slurm'
  exits 0
  has 'held      --agent-sandbox  A key in ~/.ssh cannot be read'
  for missing in 'home_access = "read"|A file in the home directory' 'private_tmp = false|A file in /tmp' \
    'network_filter_mode = "open"|A mail port' "allowed_syscalls = [\"keyctl\"]|The kernel's keyring" 'private_ipc = false|Shared memory' \
    'allowed_env_vars = ["AGENT_SANDBOX_VERIFY_TOKEN"]|A token'; do
    configure <<<"${missing%|*}"
    run outside 'agent-sandbox verify'
    exits 1
    has "FAILED    launch  ${missing#*|}"
  done
  run outside 'ls -A . ~ ~/.ssh /tmp /var/tmp'
  lacks verify
}
