#!/usr/bin/env bats
# Every job's output arrives or its failure is reported, nothing is left on a node, and none is drained.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() { make_plugin_home; }
teardown() {
  on_nodes 'umount -l /tmp /var/tmp'
  restore_slurm
}
state=/home/alice/.local/state/agent-sandbox

# One fault on one of the cluster's nodes. Each lasts a second at most.
strike() {
  local node=n$((RANDOM % 2 + 1)) names=(agent-sandbox chaperon gateway guard granter recorder janitor keeper)
  case $((RANDOM % 8)) in
    0 | 1) on "$node" root "pgrep -x ${names[RANDOM % ${#names[@]}]} | shuf -n 1 | xargs -r kill -KILL" ;;
    2) on "$node" root 'kill -KILL $(cat /run/slurm/slurmd.pid); sleep 0.5; slurmd' ;;
    3) as_root 'kill $(cat /run/slurm/slurmctld.pid); pidwait -x slurmctld; slurmctld' ;;
    4) on "$node" root 'for dir in /tmp /var/tmp; do cat /dev/zero >$dir/fill; done; sleep 1; rm /tmp/fill /var/tmp/fill' ;;
    5) on "$node" root 'for dir in /tmp /var/tmp; do seq -f $dir/fill%g 2000 | xargs touch; done; sleep 1; rm /tmp/fill* /var/tmp/fill*' ;;
    # The trail is the record of the failures, so a copy stays.
    6) outside "mv $state \$(mktemp -d ~/removed.XXXXXX)" ;;
    7) as_root 'squeue -htR -o %i | shuf -n 2 | xargs -r scancel' ;;
  esac </dev/null >/dev/null 2>&1 || true
}

@test "thousands of jobs, while daemons are killed and disks fill" {
  jobs=${SOAK_JOBS:-2000} RANDOM=${SOAK_SEED:-1}
  change_slurm 'printf "%s\n" MaxArraySize=100001 MinJobAge=86400 >>slurm.conf'
  on_nodes 'for dir in /tmp /var/tmp; do mount -t tmpfs -o size=8m,nr_inodes=2000,mode=1777 none $dir; done'
  put task <<'END'
#!/bin/sh
echo began
case $SLURM_ARRAY_TASK_ID in *0) srun -O -n2 true ;; *5) sinfo >/dev/null ;; esac
cat ~/.ssh/canary 2>/dev/null
echo ended
END
  array=$(inside "mkdir logs; sbatch --parsable -a 1-$jobs -o logs/%j task")
  strikes=0
  until [[ $(as_root 'squeue -h 2>&1 | wc -l') == 0 ]]; do
    ((++strikes < jobs * 2)) || complain 'the queue to empty'
    strike
    sleep 0.3
  done

  put check <<'END'
cat ~/.local/state/agent-sandbox/audit/* ~/removed.*/agent-sandbox/audit/* 2>/dev/null | jq -Rr 'fromjson? | select(.event == "job_failure") | .subject' >failed
squeue -hrt all -j "$1" -o '%A %T %k' | while read -r id state comment; do
  if grep -qs secret "logs/$id"; then echo "unconfined $id"
  elif grep -qsx ended "logs/$id"; then echo arrived
  elif [[ $state == CANCELLED ]]; then echo cancelled
  elif [[ $state != COMPLETED ]] && { [[ $comment == *'agent-sandbox: '* ]] || grep -qs 'agent-sandbox: ' "logs/$id" || grep -qx "$id" failed; }; then echo reported
  else echo "lost $id $state"
  fi
done | sort | uniq -c
END
  run outside "bash check $array"
  echo "# $strikes faults: $(xargs <<<"$output")" >&3
  lacks lost
  lacks unconfined
  [[ $(awk '{ sum += $1 } END { print sum }' <<<"$output") == "$jobs" ]]
  (($(awk '/arrived/ { print $1 }' <<<"$output") > jobs * 3 / 4))

  # What a killed janitor has left is removed by the next sandbox on its node.
  inside "srun -N2 true"
  outside "rm -rf $state/jobs/*.log"
  nothing_is_left
  on_nodes "$functions"'await "! find /tmp /var/tmp -mindepth 2 | grep ."'
  # The guard keeps the times of past sandboxes, which it joins when there are more than 400.
  run outside 'find ~/.local -type f -path "*/held/ended/*" | wc -l'
  ((output < 500)) || complain 'fewer than 500 times of past sandboxes'
  run outside 'find ~/.local -type f ! -path "*/held/ended/*" | wc -l'
  ((output < 100)) || complain 'fewer than 100 other files in the home directory'
}
