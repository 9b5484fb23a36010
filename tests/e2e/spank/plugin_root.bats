#!/usr/bin/env bats
# What runs as root does nothing for a user that the user could not do, and leaves nothing behind.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() {
  make_plugin_home
  on login bob 'mkdir -m 700 private; mkdir -m 777 private/open; echo bobs-secret | tee private/open/file'
}
teardown() { restore_slurm; }

# The node's verdict on a ticket that alice has made herself, with this TOML as her policy. Its paths need not be
# reachable, since they are put in afterwards.
with_forged_path() {
  local stand_in
  stand_in=/shared/$(printf "%$((${#2} - 8))s" | tr ' ' x)
  configure <<<"$1 = [\"$stand_in\"]"
  new_ticket alice 2>/dev/null | outside 'unmunge -m /dev/null | sed "s|'"$stand_in|$2"'|" | munge >ticket
    SLURM_SPANK_AGENT_TICKET=$(<ticket) srun sh -c '"${3@Q}"
}

@test "another plugin's privileged hook runs in the host's mounts, in either order" {
  as_root 'install -D /dev/stdin /shared/site/helper' <<<$'#!/bin/sh\necho $(id -u) $(readlink /proc/self/ns/mnt) >>/shared/hook'
  own=$(on n1 root 'readlink /proc/self/ns/mnt')
  for place in a z; do
    second_plugin $place helper
    run outside 'srun -w n1 ./peek; srun -w n1 --agent-sandbox ./peek; agent-sandbox --quiet srun -w n1 ./peek'
    is $'n1 secret\nn1 hidden\nn1 hidden'
    run as_root 'cat /shared/hook; rm /shared/hook'
    is "0 $own"$'\n'"0 $own"$'\n'"0 $own"
  done
}

@test "a user's home or private directory never covers another's" {
  as_root 'mkdir -p /shared/site/bin; touch /shared/site/bin/helper'
  for launch in 'agent-sandbox' 'srun --agent-sandbox'; do
    run outside "HOME=/shared/site $launch echo ran"
    has 'the home directory /shared/site is not yours'
    lacks ran
  done
  configure <<<$'readonly_mounts = ["/shared"]\nenabled_agents = ["robot"]'
  put '~/.config/agent-sandbox/agents/robot.toml' <<<'agent_private_dirs = [".way/bin"]'
  run outside 'ln -s /shared/site ~/.way; srun --agent-sandbox sh -c "ls /shared/site/bin; touch /shared/site/bin/planted"'
  has 'gets no private directory: it is not yours'
  has $'helper\n'
  has 'Read-only file system'
  run outside 'rm ~/.way; mkdir -p ~/.way/bin; touch ~/.way/bin/own; srun --agent-sandbox sh -c "touch ~/.way/bin/new; ls ~/.way/bin"'
  is new
}

@test "a policy reveals nothing that the user cannot reach" {
  on_nodes 'echo roots-secret >/run/secret; chmod 600 /run/secret; mkdir -p /run/shut/open; chmod 700 /run/shut; echo roots-secret >/run/shut/open/file'
  outside 'ln -s /home/bob/private/open ~/link'
  for key in readonly_mounts extra_writable_paths; do
    for path in /home/bob/private/open /home/alice/link /run/secret /run/shut/open /proc/1/root/run/shut/open /proc/self/cwd/run/shut/open; do
      run with_forged_path "$key" "$path" "echo ran; cat $path $path/file /home/bob/private/open/file /run/shut/open/file"
      lacks -secret
      [[ $output == *ran* || $output == *agent-sandbox:* ]] || complain 'a run or a refusal'
    done
  done
  on login bob 'chmod 711 . private'
  run with_forged_path readonly_mounts /home/bob/private/open 'cat /home/bob/private/open/file'
  is bobs-secret
}

@test "a policy creates nothing where the user cannot" {
  on login bob 'chmod 755 .'
  outside 'ln -s /etc ~/etc'
  for key in extra_blocked_paths blocked_files extra_writable_paths; do
    for path in /home/bob/planted /etc/planted /home/alice/etc/planted; do run with_forged_path "$key" "$path" "touch $path"; done
  done
  configure <<<'home_writable = ["etc/planted"]'
  run outside 'srun --agent-sandbox true; XDG_STATE_HOME=/home/bob/planted agent-sandbox srun true'
  run as_root 'ls -d /home/bob/planted /etc/planted 2>/dev/null'
  silently_exits 2
  configure <<<'home_writable = ["made"]'
  outside 'srun --agent-sandbox true; [[ -O ~/made ]]'
}

@test "a foreign, corrupt, oversized or empty ticket fails the job, and drains nothing" {
  new_ticket bob | on login bob 'unmunge -m /dev/null | munge >/shared/bobs'
  new_ticket alice | outside 'cat >own; unmunge -m /dev/null <own >payload || true'
  refused() {
    run outside "SLURM_SPANK_AGENT_TICKET=\$($1) srun ./peek"
    exits 1 && has "$2" && lacks 'n1 secret'
  }
  run outside 'SLURM_SPANK_AGENT_TICKET=$(<own) srun ./peek'
  is 'n1 hidden'
  refused 'cat /shared/bobs' 'made by another user'
  refused 'tr A B <own' 'is not valid'
  refused 'head -c 999 payload | munge' 'malformed record'
  refused 'sed "s|/home/alice/project|/home/../e/./project|" payload | munge' 'agent-sandbox: '
  refused 'head -c 90000 /dev/urandom | base64 -w0' 'larger than the limit'
  refused 'echo UNSIGNED:$(base64 -w0 payload)' 'is unsigned'
  refused true 'has no ticket'
  nothing_is_left
}

@test "a job's /tmp is shut to all outside it, and its removal follows no link" {
  as_root 'mkdir /shared/kept; touch /shared/kept/file'
  outside "$functions"'submit --agent-sandbox --wrap "cd /tmp; ln -s /shared/kept link; mkdir -p a/b; touch a/b/c; chmod 0 a/b a
    python3 -c \"import os; [(os.mkdir(200 * chr(100)), os.chdir(200 * chr(100))) for _ in range(50)]\"; touch $PWD/up; sleep 100"; await "[[ -e up ]]"'
  on n1 root 'ls /tmp/agent-sandbox.*/own/*.tmp/a'
  for user in alice bob; do
    run on n1 "$user" "ls $(on n1 root 'echo /tmp/agent-sandbox.*')/own"
    has 'Permission denied'
  done
  clean_up
  nothing_is_left
  as_root 'ls /shared/kept/file'
}

@test "killing all of one's processes while steps start drains no node" {
  on n1 alice 'end=$((SECONDS + 8)); while ((SECONDS < end)); do pkill -KILL -f "^agent-sandbox super[v]ise"; done' &
  outside 'end=$((SECONDS + 8)); while ((SECONDS < end)); do sbatch -Q -w n1 -o /dev/null --agent-sandbox --wrap true; sleep 0.1; done'
  wait $! || true
  # The jobs that it hit say why they failed.
  outside "$functions"'await "! squeue -h | grep ."; cd ~/.local/state/agent-sandbox/jobs; grep -q "^agent-sandbox: " *.log && rm *.log'
  nothing_is_left
  outside "$functions"'submit -w n1 --agent-sandbox --wrap "touch up; sleep 100"; await "[[ -e up ]]"'
  run on n1 alice 'for pid in $(pgrep -f "^agent-sandbox super[v]ise"); do grep -qP "^NSpid:.*\t1$" /proc/$pid/status && kill -KILL $pid; done'
  has 'Operation not permitted'
  on n1 alice 'pkill -KILL -u alice -f "^agent-sandbox super[v]ise"'
  nothing_is_left
}

@test "slurmd removes the scratch directories that a reboot has left, and no others" {
  outside "$functions"'submit -w n1 --agent-sandbox --wrap "touch /tmp/file up; sleep 100"; await "[[ -e up ]]"'
  live=$(on n1 root 'echo /tmp/agent-sandbox.*@n1')
  on n1 root "cp -a $live /tmp/agent-sandbox.1.5001.left@n1; cp -a $live /tmp/agent-sandbox.1.5001.other@n2"
  on n1 bob 'mkdir -m 700 /tmp/agent-sandbox.1.5002.bobs@n1'
  on n1 root "$functions"'kill $(cat /run/slurm/slurmd.pid); await "! pgrep -x slurmd"; slurmd; await "[[ ! -e /tmp/agent-sandbox.1.5001.left@n1 ]]"' </dev/null
  on n1 root "ls $live/own/*.tmp/file && rm -r /tmp/agent-sandbox.1.5001.other@n2 /tmp/agent-sandbox.1.5002.bobs@n1"
}

@test "nothing is left after 200 jobs that exit, are cancelled, time out or lose their slurmstepd" {
  # Those of this cluster, by their ids, since other clusters share the kernel.
  attached() { on_nodes 'bpftool cgroup tree /sys/fs/cgroup' | awk '/ filter_packet/ { print $1 }' | sort -u; }
  loaded() { bpftool prog show | cut -d: -f1 | grep -cxF "$ids" || true; }
  change_slurm 'sed -i "s/CPUs=8/CPUs=32/" slurm.conf'
  put work <<<$'#!/bin/bash\ntouch /tmp/file ~/file; getent hosts nowhere.invalid & setsid sleep 600 &\ntouch up/$SLURM_JOB_ID; [[ $1 == exit ]] || sleep 600'
  start() {
    outside "$functions"'rm -rf up; mkdir up; sbatch -Q --agent-sandbox -t 9 -a 1-'"$1"' work '"$2"'; agent-sandbox --quiet sbatch -Q -t 9 -a 1-'"$1"' work '"$2"'
      until [[ $(ls up | wc -l) == '"$(($1 * 2))"' ]]; do sleep 0.2; done'
  }
  time_limit=300 start 55 exit
  nothing_is_left
  start 15 stay
  ids=$(attached)
  (($(loaded) == 30))
  outside 'scancel -u alice'
  nothing_is_left
  start 15 stay
  ids+=$'\n'$(attached)
  time_limit=120 outside 'for id in $(ls up); do scontrol update JobId=$id EndTime=now+1; done; while squeue -h | grep -q .; do sleep 1; done'
  nothing_is_left
  start 15 stay
  ids+=$'\n'$(attached)
  on_nodes 'for pid in $(pgrep -f "^slurmstepd: .[0-9]*.batch"); do kill -KILL $pid; done'
  on_nodes "$functions"'await "! pgrep -u alice"'
  outside 'scancel -u alice'
  nothing_is_left
  for _ in $(seq 100); do (($(loaded) == 0)) || sleep 0.1; done
  (($(loaded) == 0))
}
