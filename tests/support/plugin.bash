# shellcheck shell=bash
# What the plugin's tests share. Source e2e.bash or world.bash first.

on_nodes() { on n1 root "$1" && on n2 root "$1"; }
# In one step, since the last job's epilog may be reading the file.
plugin_arguments() {
  as_root "cd /etc/slurm/plugstack.conf.d; echo 'required /usr/local/lib/slurm/agent_sandbox.so $1' >new; mv new plugstack.conf"
}

# second_plugin a|z ARGUMENT: puts rival.c before or after ours.
# shellcheck disable=SC2154
second_plugin() {
  clean_up # an epilog that loads a half-written plugin drains its node
  as_root 'cc -x c -shared -fPIC -o /usr/local/lib/rival.so -' <"$support/rival.c"
  as_root "cd /etc/slurm/plugstack.conf.d; rm -f ?.conf; echo required /usr/local/lib/rival.so $2 >$1.conf"
}

# Until restore_slurm. Without it on the login node, only the nodes know that a job is forced.
without_plugin_on() { on "$1" root 'mount -t tmpfs -o mode=755 tmpfs /etc/slurm/plugstack.conf.d'; }

# ./peek prints the node's name, and whether it can read the canary.
make_plugin_home() {
  needs_cluster
  make_home
  # shellcheck disable=SC2016,SC2154
  put peek <<<$'#!/bin/sh\necho $(hostname) $('"$peek)"
  outside 'chmod +x peek'
}

# Runs SCRIPT in /etc/slurm, and restarts Slurm. restore_slurm undoes it.
# shellcheck disable=SC2154
change_slurm() {
  as_root "[[ -e /etc/slurm.saved ]] || cp -a /etc/slurm /etc/slurm.saved; cd /etc/slurm; $1"
  "$support/cluster" restart "$TEST_CLUSTER" 3>&-
}

# slurmd_without CALL...: restarts Slurm as if the nodes' kernel lacked those system calls.
slurmd_without() {
  as_root "install /home/alice/.local/bin/probe /usr/local/sbin/probe
    printf '#!/bin/sh\nexec $(printf 'probe without %s ' "$@") /usr/sbin/slurmd' | install /dev/stdin /usr/local/sbin/slurmd"
  change_slurm true
  as_root 'rm /usr/local/sbin/slurmd'
}

restore_slurm() {
  [[ $TEST_CLUSTER ]] || return 0
  clean_up
  for host in login n1 n2; do on $host root '! mountpoint -q /etc/slurm/plugstack.conf.d || umount /etc/slurm/plugstack.conf.d'; done
  if as_root '[[ -e /etc/slurm.saved ]]'; then
    change_slurm 'rm -rf /etc/slurm/*; cp -a /etc/slurm.saved/. .; rm -r /etc/slurm.saved'
  fi
}

# Once the queue is empty, the nodes hold nothing of ours, and none is drained.
# shellcheck disable=SC2016,SC2154
nothing_is_left() {
  local left='pgrep -a -u alice; pgrep -af "^agent-sandbox super[v]ise"; grep agent-sandbox /proc/mounts
    find /tmp /run/agent-sandbox-jobs /sys/fs/cgroup -mindepth 1 "(" -name "agent-sandbox.*" -o -path "/run/*" ")" -print -prune -exec ls -lAR {} +
    bpftool cgroup tree /sys/fs/cgroup | grep filter_packet; ls -A /home/alice/.local/state/agent-sandbox/jobs 2>/dev/null; sinfo -Rh'
  outside "$functions"'await "! squeue -h | grep ."'
  on_nodes "$functions left() { $left; }; await '! left | grep .' || { left; exit 1; }"
}
