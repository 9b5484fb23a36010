#!/usr/bin/env bats
# memory_limit, cpu_limit and pids_limit. The cgroups are made here, below our own, and so outside the cluster.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  needs_cluster
  make_home
  delegated=()
}

teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  for cgroup in "${delegated[@]}"; do find "$cgroup" -depth -type d -delete; done
  [[ -z ${place:-} ]] || rm -rf "$place"
  clean_up
}

# Makes a cgroup of each controller for the user backup, and an installation that they can run.
delegate() {
  for controller in memory cpu pids; do
    if own=$(grep -P "^\d+:(\w+,)*$controller(,\w+)*:" /proc/self/cgroup); then
      own=${own#*:}
      delegated+=("/sys/fs/cgroup/${own%%:*}${own#*:}/test-$$")
      mkdir "${delegated[-1]}"
    elif ((${#delegated[@]} == 0)); then
      delegated=("/sys/fs/cgroup/test-$$/login" "/sys/fs/cgroup/test-$$")
      mkdir -p "${delegated[0]}" && echo +memory +cpu +pids >"${delegated[1]}/cgroup.subtree_control"
    fi
  done
  place=$(mktemp -d /var/tmp/agent-sandbox-test.XXXXXX)
  cp -r "$TEST_STAGE" "$place/prefix"
  mkdir -p "$place"/home/{project,.config/agent-sandbox}
  chmod 755 "$place" && chown -R backup "$place/home" "${delegated[@]}"
}

# limited SETTING SCRIPT
limited() {
  echo "$1" >"$place/home/.config/agent-sandbox/sandbox.toml"
  (
    for cgroup in "${delegated[@]}"; do [[ -d $cgroup/login ]] || echo "$BASHPID" >"$cgroup/cgroup.procs"; done
    exec timeout 30 setpriv --reuid backup --regid backup --clear-groups env -i -C "$place/home/project" HOME="$place/home" \
      "$place/prefix/bin/agent-sandbox" --quiet bash -c "$2" 3>&-
  )
}

# Two processes that need 80 MB each, at once.
hogs='python3 -c "import subprocess, sys; data = b\"x\" * (80 << 20)
sys.exit(subprocess.call([sys.executable, \"-c\", \"bytes([120]) * (80 << 20)\"]))"; exit $?'

@test "a delegated cgroup limits the session as a whole, and is removed" {
  delegate
  run limited 'memory_limit = "120M"' "$hogs"
  lacks warning
  has Killed
  run limited 'memory_limit = "1G"' "$hogs"
  exits 0
  threads='python3 -c "import threading, time; [threading.Thread(target=time.sleep, args=[20], daemon=True).start() for _ in range(50)]"'
  run limited 'pids_limit = 20' "$threads"
  has "can't start new thread"
  limited 'pids_limit = 100' "$threads"
  run limited 'cpu_limit = 0.25' 'for name in cpu.max cpu.cfs_quota_us; do
    cat $(sed -En "s|^[0-9]+:([a-z,]*):(.*agent-sandbox-.*)|/sys/fs/cgroup/\1\2|p" /proc/self/cgroup)/$name; done 2>/dev/null'
  has 25000
  [[ -z $(find "${delegated[@]}" -name 'agent-sandbox-*') ]]
}

@test "a child cannot be born in another cgroup" {
  run outside 'probe syscall clone3'
  lacks 'not implemented'
  configure <<<'pids_limit = 1000'
  run inside 'probe syscall clone3'
  has 'Function not implemented'
}

@test "without a cgroup the nearest limits apply, and that is said" {
  configure <<<$'memory_limit = "64M"\ncpu_limit = 0.5\npids_limit = 500'
  run inside 'echo $(ulimit -Hd) $(nproc) $(ulimit -Hu)'
  has 'no cgroup with the memory controller is delegated to you here, so memory_limit holds for each process alone'
  has 'cpu_limit holds only as an affinity'
  has '65536 1 500'
  denied 'python3 -c "b\"x\" * (80 << 20)"' 'MemoryError'
}
