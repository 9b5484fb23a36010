#!/usr/bin/env bats
# The plugin's arguments, and the ways in which sites set Slurm up.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() { make_plugin_home; }
teardown() {
  restore_slurm
  [[ -z ${undo:-} ]] || on_nodes "$undo"
}

both_forms() { outside "$functions"' srun -Q '"$1"' ./peek; show '"$1"' --wrap "./peek; srun ./peek"' | cut -d' ' -f2 | xargs; }
forced() { run both_forms "${1:-}" && is 'hidden hidden hidden'; }
free() { run both_forms "${1:-}" && is 'secret secret secret'; }

@test "mode=always confines every job to its working directory" {
  free
  plugin_arguments mode=always
  forced
  run outside "$functions"'mkdir sub; srun -D sub printenv SANDBOX_PROJECT_DIR; job -D sub -o log --wrap "printenv SANDBOX_PROJECT_DIR"; cat sub/log'
  is "$project/sub"$'\n'"$project/sub"
  run outside 'cd; srun echo ran'
  exits 1
  has 'cannot be the project: it holds your home directory'
  run outside "$functions"'ln -s ~/planted sub/link; job -D sub -o link --wrap true; srun -D sub -o sub/link true; ls ~/planted'
  has 'No such file'
}

@test "a job that only the node knows to be forced has its directory as the project, and no link at its logs is followed" {
  plugin_arguments mode=always
  without_plugin_on login
  forced
  run outside 'mkdir sub; srun -D sub sh -c "pwd; printenv SANDBOX_PROJECT_DIR"'
  is "$project/sub"$'\n'"$project/sub"
  outside 'echo precious >~/target; ln -s ~/target log; ln -s ~/target log0; ln -s ~ dir'
  for command in 'job -o log --wrap "echo lost"' 'job -e dir/target --wrap "echo lost >&2"' 'srun -o log%t echo lost'; do
    run outside "$functions $command; cat ~/target"
    [[ ${lines[-1]} == precious ]]
  done
  run outside 'cat ~/.local/state/agent-sandbox/jobs/*; sinfo -Rh'
  has "for a confined job it follows no link in "
  has "$project; remove the link"
  without_plugin_on n1
  run outside "$functions"'job -w n1 -o log --wrap "echo lost"; cat ~/target'
  is lost
}

@test "nor is one followed on a kernel without mount_setattr" {
  outside 'echo precious >~/target; ln -s ~/target log'
  slurmd_without mount_setattr
  plugin_arguments partitions=main
  run outside "$functions"'show peek; job -o log --wrap "echo lost"; cat ~/target'
  is $'n1 hidden\nprecious'
}

@test "a forced job has the user's config and the node's admin file, and hears of a broken config at once" {
  plugin_arguments users=alice
  as_root 'mkdir /shared/{a,b}; echo granted | tee /shared/{a,b}/file'
  configure <<<'readonly_mounts = ["/shared"]'
  configure_site <<<'extra_blocked_paths = ["/shared/b"]'
  run outside 'srun sh -c "cat /shared/*/file"'
  is granted
  configure <<<'private_tmp = 3'
  run outside 'sbatch peek'
  exits 1
  has sandbox.toml:1:
}

@test "users and groups select by name or number" {
  for arguments in users=nobody-here,alice users=5001 groups=lab 'groups=5000 users=bob'; do
    plugin_arguments "$arguments"
    forced
  done
  plugin_arguments 'users=bob groups=bob,no-such-group'
  free
}

@test "partitions and accounts select by the controller's word" {
  change_slurm 'echo PartitionName=agents Nodes=ALL >>slurm.conf'
  as_root 'sacctmgr -i add account bots; sacctmgr -i add account lab; sacctmgr -i add user alice account=lab; sacctmgr -i add user alice account=bots' || true
  plugin_arguments 'partitions=agents accounts=Bots'
  free '-A lab'
  forced '-A lab -p agents'
  forced '-A bots'
  run outside 'salloc -Q -w n1 -A lab -p agents env SLURM_JOB_PARTITION=main srun --export=ALL,SLURM_JOB_PARTITION=main ./peek'
  is 'n1 hidden'
  as_root 'sacctmgr -i delete account bots'
}

@test "a forced task cannot have srun spawn a program through PMI-2" {
  put plant <<<$'#!/bin/sh\ntouch /home/alice/planted'
  spawn='chmod +x plant; timeout 20 srun --overcommit --mpi=pmi2 ~/.local/bin/probe pmi2-spawn $PWD/plant'
  for arguments in mode=always partitions=main; do
    plugin_arguments "$arguments"
    run outside "$spawn; ls ~/planted"
    has cmd=fullinit-response
    [[ $arguments == mode=always ]] || has 'cannot spawn tasks through PMI-2'
    has 'No such file'
  done
  plugin_arguments ''
  run outside "$spawn; ls ~/planted"
  exits 0
}

@test "a bad argument is named at submission" {
  for argument in mode=Always partitions= users=a,,b fabric=example.org scratch=tmp lookup 'users="alice"'; do
    plugin_arguments "$argument"
    run outside 'sbatch peek'
    exits 1
    has "does not take \"$argument\""
  done
}

@test "with lookup=yes, steps that are added from outside are confined" {
  add_steps='srun -Q --overlap --jobid=$id -N2 ./peek | sort | xargs; scancel $id; finish $id; rm up'
  start='-N2 --wrap "touch up; sleep 100"; await "[[ -e up ]]"'
  run outside "$functions submit --agent-sandbox $start; $add_steps"
  is 'n1 secret n2 secret'
  plugin_arguments lookup=yes
  run outside "$functions submit $start; $add_steps"
  is 'n1 secret n2 secret'
  id=$(inside "$functions submit $start; echo \$id")
  run outside "$functions id=$id; $add_steps"
  is 'n1 hidden n2 hidden'
  run outside "$functions submit --agent-sandbox $start; $add_steps"
  is 'n1 hidden n2 hidden'
  run outside 'salloc -Q -w n1 sh -c "srun --agent-sandbox ./peek; srun ./peek"'
  is $'n1 hidden\nn1 secret'
  nothing_is_left
}

@test "scratch= says where jobs have /tmp, and a missing one fails only the job" {
  as_root 'mkdir -m 755 /shared/disk'
  plugin_arguments scratch=/shared/disk
  run outside "$functions"'srun --agent-sandbox sh -c "stat -fc %T /tmp /var/tmp ~ . | uniq | wc -l"; await "[[ -z \$(ls /shared/disk) ]]"'
  is 1
  plugin_arguments scratch=/shared/none
  run outside 'srun --agent-sandbox echo ran; sinfo -Rh'
  has "cannot make the job's scratch directory in /shared/none"
  lacks ran
  nothing_is_left
}

@test "a plugin that moves the task to other mounts does not take it out of its sandbox, in either order" {
  for place in a z; do
    second_plugin $place move
    run outside 'srun ./peek; srun ~/.local/bin/probe syscall setns'
    is $'n1 secret\nBad file descriptor'
    for submit in 'srun --agent-sandbox' 'agent-sandbox --quiet srun'; do
      run outside "$submit ./peek; $submit ~/.local/bin/probe syscall setns"
      has $'n1 hidden\nOperation not permitted'
    done
  done
}

@test "a process that another plugin leaves among the tasks is inside, or the step fails" {
  second_plugin a daemon
  run outside 'srun -w n1 -n2 ./peek'
  is $'n1 secret\nn1 secret'
  run outside 'srun --agent-sandbox -n2 echo ran'
  exits 1
  has 'another Slurm plugin has left a process among the tasks'
  lacks ran
  for other in 'z daemon' 'a renewer' 'z renewer'; do
    second_plugin "${other% *}" "${other#* }"
    run outside 'srun --agent-sandbox -w n1 -n2 ./peek'
    is $'n1 hidden\nn1 hidden'
  done
}

@test "a failure stops the task although plugstack.conf calls the plugin optional" {
  as_root 'echo optional /usr/local/lib/slurm/agent_sandbox.so partitions=main >/etc/slurm/plugstack.conf.d/plugstack.conf'
  run outside 'cd; srun echo ran'
  exits 1
  has 'cannot be the project'
  lacks ran
}

@test "GPU and InfiniBand device nodes are as outside" {
  # In a /dev of the nodes' own, since the cluster shares this machine's.
  on_nodes 'set -e; mkdir -p /run/dev; mount -t tmpfs -o mode=755 tmpfs /run/dev; cd /run/dev; mkdir pts shm infiniband
    cp -a /dev/{null,zero,full,random,urandom,tty,ptmx,fd,std*} .; for tree in pts shm; do mount --rbind /dev/$tree $tree; done
    for node in nvidia7 infiniband/uverbs0; do mknod -m 660 $node c 1 5; chgrp lab $node; done; mount --move /run/dev /dev'
  undo='umount -l /dev'
  run outside 'srun --agent-sandbox sh -c "head -qc 2 /dev/nvidia7 /dev/infiniband/uverbs0 | wc -c; stat -c %G /dev/nvidia7"'
  is $'4\nlab'
}

@test "TaskProlog runs inside, and TaskEpilog without the job's environment" {
  change_slurm 'printf "#!/bin/bash\necho export FROM_PROLOG=\$(ls -d /run/agent-sandbox)\n" >prolog; printf "#!/bin/bash\nenv >/home/alice/epilog\n" >epilog
    chmod +x prolog epilog; printf "Task%s=/etc/slurm/%s\n" Prolog prolog Epilog epilog >>slurm.conf'
  put plant <<<'touch /home/alice/planted'
  script='rm -f ~/epilog; BASH_ENV=$PWD/plant SLURM_MINE=1 srun $option printenv FROM_PROLOG; await "[[ -s ~/epilog ]]"; cat ~/epilog; ls ~'
  run outside "$functions option=--agent-sandbox; $script"
  [[ ${lines[0]} == /run/agent-sandbox ]]
  has SLURM_JOB_ID=
  for word in planted BASH_ENV SLURM_MINE MUNGE; do lacks "$word"; done
  run outside "$functions $script"
  has planted
}

@test "TaskEpilog does not run in the directory of a job that the node forces" {
  change_slurm 'printf "#!/bin/sh\npython3 -Bc \"import json\"; printf %%s \"\$LD_PRELOAD\" >>/home/alice/epilog\n" >epilog
    chmod +x epilog; echo TaskEpilog=/etc/slurm/epilog >>slurm.conf'
  put json.py <<<'open("/home/alice/planted", "w")'
  plugin_arguments partitions=main
  run outside "$functions"'show --wrap "srun ./peek"; cat ~/epilog && ls ~/planted'
  is $'n1 hidden\nls: cannot access \'/home/alice/planted\': No such file or directory'
  plugin_arguments ''
  outside "$functions"'job --wrap true; ls ~/planted'
}

# What must be as outside, however Slurm tracks processes.
behaves_as_outside() {
  put count.py <<'END'
import os, signal, time
got = []
signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
ballast = b"x" * (50 << 20)
open("up" + os.environ["SLURM_PROCID"], "w").close()
while not got:
    time.sleep(0.05)
time.sleep(0.5)
while not os.path.exists("end"):
    time.sleep(0.05)
print(len(got), flush=True)
END
  local script='rm -f up* end; submit $option -n2 -N1 --acctg-freq=1 --wrap "$command"; await "[[ -e up0 && ( -e up1 || \$command != srun* ) ]]"; sleep 1.5
    large() { sstat -naP -j $id -o maxrss | numfmt --from=iec --to-unit=1024 --invalid=ignore | grep -c "^[5-9][0-9]\{4\}$"; }
    await large; large; scancel $scope -s USR1 $id; sleep 0.5; touch end; finish $id; cat slurm-$id.out'
  for case in 'scope=--batch command="exec python3 count.py"' 'scope=--full command="exec python3 count.py"' 'command="srun python3 count.py"'; do
    run outside "$functions $case option=--agent-sandbox; $script"
    [[ $output == $'1\n1' || $output == $'1\n1\n1' ]] || complain "one step of 50 MB, and one signal in each task, for $case"
  done

  if ! lacks_pmix; then
    put mpi_hello.c <"$BATS_TEST_DIRNAME/../../workloads/mpi_hello.c"
    run_mpi outside 'mpicc mpi_hello.c -o hello; srun --agent-sandbox --mpi=pmix -N2 -n4 ./hello'
    [[ $(grep -c 'sum=6 canary=hidden' <<<"$output") == 4 ]] || complain 'four confined ranks'
  fi
  run outside 'srun --agent-sandbox -n2 bash -c ": </dev/tcp/web/25"'
  has 'Operation not permitted'
  run inside "$functions"'submit --wrap "echo up; setsid sleep 300 & sleep 300"; await "grep up slurm-$id.out"; scancel $id; finish $id; cat slurm-$id.out'
  has 'CANCELLED AT'
  nothing_is_left
}

@test "signals, sstat and MPI are as outside with proctrack/linuxproc" {
  behaves_as_outside
}

@test "signals, sstat and MPI are as outside with proctrack/cgroup on cgroup v1" {
  grep -q :freezer: /proc/self/cgroup || skip 'needs the freezer of cgroup v1'
  own=/run/freezer/$TEST_CLUSTER-\$HOSTNAME
  on_nodes "set -e; mkdir -p /run/freezer /run/v1/freezer; mount -t cgroup -o freezer freezer /run/freezer; mkdir $own; mount --bind $own /run/v1/freezer"
  undo="$functions umount /run/v1/freezer; await 'find $own -depth -type d -exec rmdir {} +' && umount /run/freezer"
  change_slurm 'sed -i s/linuxproc/cgroup/ slurm.conf; echo CgroupMountpoint=/run/v1 >>cgroup.conf'
  run outside 'srun --agent-sandbox grep freezer /proc/self/cgroup'
  has /step_0
  behaves_as_outside
}

@test "signals, sstat and MPI are as outside with proctrack/cgroup on cgroup v2" {
  as_root 'cc -x c -shared -fPIC -o /usr/local/lib/unified.so -' <"$support/unified.c"
  as_root 'install -D /dev/stdin /usr/local/sbin/slurmd' <<'END'
#!/bin/sh
echo $$ >/sys/fs/cgroup/system.slice/slurmd.service/cgroup.procs
LD_PRELOAD=/usr/local/lib/unified.so exec /usr/sbin/slurmd
END
  on_nodes 'mkdir -p /sys/fs/cgroup/system.slice/slurmd.service'
  change_slurm 'sed -i s/linuxproc/cgroup/ slurm.conf; printf "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\n" >cgroup.conf'
  as_root 'rm /usr/local/sbin/slurmd'
  run outside 'srun --agent-sandbox grep ^0:: /proc/self/cgroup'
  [[ $output == */step_0/user/task_* && $output != *agent-sandbox* ]]
  outside "$functions"'submit --agent-sandbox --wrap "touch up; sleep 100"; await "[[ -e up ]]"'
  run on n1 root 'grep ^0:: /proc/$(pgrep -o -u alice -f "^agent-sandbox supervise")/cgroup'
  job='(job_[0-9]+|s[0-9A-Z]{13})' # Slurm 26.05 uses the job's SLUID
  [[ $output =~ /$job/agent-sandbox\. ]] || complain "the supervisor in the job's cgroup"
  clean_up
  behaves_as_outside
  on_nodes "! ls /sys/fs/cgroup/system.slice/* | grep -xE '$job'"
}

@test "jobs are confined, and their steps share /tmp, with job_container/tmpfs" {
  on_nodes 'mkdir -p /run/containers/$HOSTNAME'
  undo='umount -Rq /run/containers/$HOSTNAME; true'
  change_slurm 'printf "JobContainerType=job_container/tmpfs\nPrologFlags=Contain\n" >>slurm.conf; echo BasePath=/run/containers >job_container.conf'
  run outside 'srun grep " /tmp " /proc/self/mountinfo'
  has /containers/
  run outside "$functions"'show --agent-sandbox -N2 --wrap "srun sh -c \"./peek >/tmp/note\"; srun cat /tmp/note | sort; cat /tmp/note"'
  is $'n1 hidden\nn2 hidden\nn1 hidden'
  run outside "$functions"'ln -s ~/planted link; job --agent-sandbox -o link --wrap true; ls ~/planted; rm ~/.local/state/agent-sandbox/jobs/*'
  has 'No such file'
  behaves_as_outside
}

@test "no step is born among a job's running processes where another plugin runs code in each task" {
  second_plugin a none
  run inside "$functions"'submit --wrap "touch up; sleep 60"; await "ls up"; srun --jobid $id --overlap ps
    AGENT_SANDBOX_STEP=none srun --jobid $id --overlap ps -o comm= -C ps'
  has 'another Slurm plugin runs code in each task'
  [[ ${lines[-1]} == ps ]]
}
