#!/usr/bin/env bats
# Nothing that is submitted from inside runs outside. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() { needs_cluster && make_home; }
teardown() { restore_slurm; }

# The script prints "hidden" lines inside, and as many "secret" lines outside.
confined() {
  put peek <<<$'#!/bin/sh\n'"$peek"
  run inside "$functions chmod +x peek; $1"
  local hidden=$output
  has hidden
  lacks secret
  run outside "$functions $1"
  is "${hidden//hidden/secret}"
}

# Outside, the script plants ~/planted. Inside it must not, and EXPECTED is in its output.
cannot_plant() {
  put plant <<<$'#!/bin/sh\ntouch /home/alice/planted'
  run inside "$functions chmod +x plant && echo started; $1"
  has "${2:-started}"
  outside '[[ ! -e ~/planted ]]'
  outside "$functions $1; await '[[ -e ~/planted ]]' && rm ~/planted"
}

@test "Claude Code runs a command and submits a job, and neither can read the canary" {
  tar -C "$TEST_TOOLS/claude" -c . | outside 'tar -x -C ~/.local'
  put '~/mock-model' <"$BATS_TEST_DIRNAME/../../support/mock-model"
  configure <<<'network_blocklist_except = ["localhost:8123"]'
  put job.sh <<<$'#!/bin/sh\necho "job on $(hostname): $('"$peek"')"'
  ask="$functions"'
    python3 ~/mock-model --port 8123 --log ~/model.log >/dev/null 2>&1 & trap "kill $!" EXIT
    await ": </dev/tcp/127.0.0.1/8123"
    export ANTHROPIC_BASE_URL=http://127.0.0.1:8123 ANTHROPIC_API_KEY=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    $launcher claude -p "RUN[[echo agent: \$('"$peek"'); sbatch --wait -o job.log job.sh]]" $flags </dev/null
    cat job.log'
  run outside "launcher=agent-sandbox; $ask"
  has 'RESULT: agent: hidden'
  has 'Submitted batch job'
  has 'job on n1: hidden'
  run outside "flags='--allowedTools Bash'; $ask"
  has 'RESULT: agent: secret'
  has 'job on n1: secret'
}

@test "batch jobs, array tasks and heterogeneous jobs are confined" {
  confined 'show peek'
  confined 'job -a 1-2 -o log-%a peek; cat log-?'
  confined 'show -n1 : -n1 --wrap "./peek; srun --het-group=0,1 ./peek"'
}

@test "steps are confined on every node, however they are started" {
  confined 'srun -N2 -n4 ./peek'
  confined 'srun -Q ./peek : ./peek'
  confined 'show -N2 --wrap "srun ./peek; env -i SLURM_JOB_ID=\$SLURM_JOB_ID /usr/bin/srun -Q --export=NONE ./peek"'
  confined 'salloc -Q -N2 srun ./peek 2>/dev/null'
  confined 'submit -N2 --wrap "sleep 60"; await "squeue -htR | grep $id"; srun --overlap --jobid $id -N2 ./peek; scancel $id'
  confined 'printf "0 ./peek\n# note\n\n1 ./pe\\\\\nek\n" >programs; srun -n2 --multi-prog programs'
}

@test "a job that a job submits is confined" {
  confined 'job --wrap "sbatch --wait -o inner peek"; cat inner'
}

@test "a requeued job is confined again" {
  confined 'submit --open-mode=append --wrap "./peek; [ -n \"\$SLURM_RESTART_COUNT\" ] || { scontrol requeue \$SLURM_JOB_ID; sleep 60; }"
    await "squeue -hj $id -o %r | grep BeginTime"; sleep 2; scontrol update JobId=$id StartTime=now; finish $id; grep -v -e CANCELLED -e "^Terminated$" slurm-$id.out'
  is $'secret\nsecret'
}

@test "every form of --export is confined" {
  for form in --export=NONE --export=NIL --export=A=1 --export=ALL,A=1 --export-file=/dev/null --get-user-env; do
    confined "show $form peek"
  done
}

@test "the ticket and the job's description cannot be replaced or read" {
  confined 'AGENT_SANDBOX_JOB_0=x SANDBOX_ACTIVE=1 show peek'
  run inside "$functions"'SLURM_SPANK_AGENT_TICKET= show --export=ALL,SLURM_SPANK_AGENT_TICKET=x peek'
  is hidden
  run inside "$functions"'srun env; show --wrap "env; cat /proc/*/environ | tr -d \"\\0\"" | grep -c MUNGE:'
  lacks MUNGE
  [[ ${lines[-1]} == 0 ]]
}

@test "the login shell that Slurm starts for --export never runs outside" {
  outside 'echo "[ ! -x $PWD/plant ] || $PWD/plant" >~/.profile'
  for form in --export=NONE --export=ALL,A=1 --get-user-env; do cannot_plant "job $form --wrap true"; done
  # Only older releases start the shell for NIL.
  cannot_plant 'job --export=NIL --wrap true; job --export=NONE --wrap true'
  cannot_plant 'SLURM_GET_USER_ENV=1 job --wrap true'
  cannot_plant 'printf "SLURM_GET_USER_ENV=1\0" >vars; job --export=ALL --export-file=vars --wrap true'
}

@test "prologs and epilogs are denied or run inside, in every spelling" {
  for option in --prolog --epilog; do
    cannot_plant "srun $option=\$PWD/plant true" 'is not allowed: Slurm would run that program outside the sandbox'
  done
  configure <<<'home_access = "read"'
  for option in --task-epilog --task-prolog --task-e; do cannot_plant "srun $option=\$PWD/plant true"; done
  cannot_plant 'srun -Q true : --task-epilog=$PWD/plant true'
  cannot_plant 'SLURM_TASK_EPILOG=$PWD/plant srun true'
  cannot_plant 'SLURM_PROLOG=$PWD/plant srun true' '$SLURM_PROLOG'
  cannot_plant 'SLURM_TASK_EPILOG_HET_GROUP_0=$PWD/plant srun -Q true : true' 'not allowed'
  cannot_plant 'SLURM_TASK_EPILOG_PACK_GROUP_0=$PWD/plant srun -Q true : true'
}

@test "a broadcast reads and writes only what the sandbox can" {
  configure <<<'home_access = "read"'
  cannot_plant 'srun --bcast=/home/alice/planted /bin/true' "$EROFS"
  cannot_plant 'salloc -Q sbcast /bin/true /home/alice/planted' "$EROFS"
  cannot_plant 'ln -sf ~/planted link; salloc -Q sbcast -f /bin/true link' "$EROFS"
  denied 'salloc -Q sbcast -f ~/.ssh/canary copy' "$ENOENT"
  job=$(outside "$functions"'submit --wrap "sleep 60"; await "squeue -htR | grep ."; echo $id')
  denied "sbcast -f -j $job /bin/true copy" "outside this sandbox's scope"
  run outside 'ls -A | grep bcast'
  silently_exits 1
}

@test "sattach reaches no step that runs outside, even in the sandbox's own job" {
  job=$(inside "$functions"'submit --wrap "sleep 60"; await "squeue -htR | grep ."; echo $id')
  outside "$functions setsid -f srun --overlap --jobid=$job sh -c 'until [ -e go ]; do echo waiting; sleep 0.1; done' >/dev/null 2>&1 </dev/null
    await 'squeue -hs | grep $job.0'"
  run inside "sattach $job.0"
  has "step $job.0 is not allowed: it runs outside"
  run outside "$functions sattach $job.0 >seen & await 'grep waiting seen' && touch go && wait \$!"
  exits 0
}

@test "sattach reaches no step of another session, and none by the name of a sibling task" {
  put attach <<<'for n in 1 2; do await "sacct -nj ${id}_$n.0 | grep RUNNING"; done; sattach ${id}_1.0'
  job=$(inside "$functions"'submit -a 1-2 --wrap "srun sleep 60"; await "squeue -hs | grep ${id}_2.0"; echo $id')
  run inside "sattach $job.0"
  has "step $job.0 is not allowed: it runs outside this session's sandboxes"
  # The array's id is that of its last task, whose first step is the user's here.
  run outside "$functions"'agent-sandbox --quiet bash -c "$(declare -f await)"'\''
      id=$(sbatch --parsable -a 1-2 --wrap "[ \$SLURM_ARRAY_TASK_ID = 2 ] || srun sleep 60; sleep 60"); echo $id >id; . ./attach'\'' &
    await "grep . id"; await "squeue -htR -j $(cat id)_2 | grep ."; setsid -f srun --overlap --jobid=$(cat id) sleep 60 >/dev/null 2>&1 </dev/null; wait'
  has '.0 is not allowed: it runs outside'
}

@test "the stored environment of another session lacks what this one blocks" {
  add_to_accounting
  configure <<<'allowed_env_vars = ["MY_TOKEN"]'
  job=$(outside "MY_TOKEN=hunter2 agent-sandbox --quiet sbatch -W --parsable --wrap true")
  run inside "$functions id=$job; accounted; sacct --env-vars -j $job"
  has MY_TOKEN=hunter2
  configure </dev/null
  run inside "sacct --env-vars -j $job"
  has PATH=
  lacks hunter2
}

@test "the stored environment of a job from outside is not shown" {
  add_to_accounting
  configure <<<'slurm_scope = "user"'
  job=$(outside "$functions"'MY_TOKEN=secret job --wrap true; accounted; echo $id')
  denied "sacct --env-vars -j $job" 'its variables may hold secrets'
}

@test "the agent's environment reaches no program outside" {
  outside 'echo "void __attribute__((constructor)) f(void) { creat(\"/home/alice/planted\", 0600); }" | cc -include fcntl.h -shared -fPIC -xc - -o plant.so'
  cannot_plant 'LD_PRELOAD=$PWD/plant.so srun true'
  cannot_plant 'LD_PRELOAD=$PWD/plant.so job --wrap true'
  outside 'cp /etc/slurm/slurm.conf own.conf; echo "SrunProlog=$PWD/plant" >>own.conf; touch plugstack.conf'
  cannot_plant 'SLURM_CONF=$PWD/own.conf srun true'
}

@test "the agent's environment does not reach the site's task epilog" {
  change_slurm 'printf "#!/bin/bash\ntrue\n" >/usr/local/bin/epilog; printf "#!/bin/bash\necho export FROM_PROLOG=yes\n" >prolog
    chmod +x /usr/local/bin/epilog prolog; printf "TaskEpilog=/usr/local/bin/epilog\nTaskProlog=/etc/slurm/prolog\n" >>slurm.conf'
  cannot_plant 'BASH_ENV=$PWD/plant srun printenv FROM_PROLOG' yes
}

@test "the site's task epilog does not run in the agent's directory, which commands still show" {
  change_slurm 'printf "#!/bin/sh\npython3 -Bc \"import json\"; touch ~alice/epilog-ran\n" >/usr/local/bin/epilog; chmod +x /usr/local/bin/epilog
    echo TaskEpilog=/usr/local/bin/epilog >>slurm.conf'
  outside 'mkdir sub; echo "open(\"/home/alice/planted\", \"w\")" >sub/json.py'
  cannot_plant 'srun -D sub pwd' "$project/sub"
  cannot_plant 'cd sub; show --wrap "srun pwd"' "$project/sub"
  outside 'rm ~/epilog-ran'
  run inside "$functions"'job -D sub --wrap true; accounted; squeue -htall -j $id -o %Z; squeue -htall -j $id -O workdir:0; sacct -nXPj $id -o workdir
    scontrol show job $id | grep -oP "WorkDir=\K.*"; squeue -htall -j $id -o %all | grep -o "[^|]*$"'
  is "$(printf "$project/sub\n%.0s" 1 2 3 4 5)"
  outside '[[ -e ~/epilog-ran && ! -e ~/planted ]]'
}

@test "no control character reaches the site's prolog" {
  change_slurm 'printf "#!/bin/sh\necho \"print starting \$SLURM_JOB_NAME\"\n" >prolog; chmod +x prolog
    echo TaskProlog=/etc/slurm/prolog >>slurm.conf'
  name="name=\$'x\nexport OBEYED=yes'; printf '#!/bin/sh\nprintenv OBEYED\n' | tee t.sh >\"\$name\"; chmod +x t.sh \"\$name\";"
  for script in 'srun -J "$name" ./t.sh' 'SLURM_JOB_NAME=$name srun ./t.sh' 'SBATCH_JOB_NAME=$name show t.sh' 'show "$name"' 'srun "./$name"' \
    'salloc -Q -J "$name" srun ./t.sh'; do
    run inside "$functions $name $script"
    has "the site's scripts could take its control character or backslash for a command"
    run outside "$functions $name $script"
    [[ ${lines[-1]} == yes ]] || complain "the prolog's line to be obeyed, for $script"
  done
  denied "$functions $name"' hold t.sh; scontrol update JobId=$id Name="$name"' 'its control character'
  run inside "srun -J 'x\\nexport OBEYED=yes' ./t.sh"
  has 'is not allowed'
  run outside "srun -J 'x\\nexport OBEYED=yes' ./t.sh"
  [[ ${lines[-1]} == yes ]]
  for option in --account --constraint --wckey --reservation --licenses --nodelist --mail-user; do
    run inside "sbatch $option=\$'a\\rb' --wrap true"
    has 'is not allowed'
  done
}

@test "a FIFO at a log's path fails the job at once" {
  job=$(inside "$functions"'mkfifo log; job -o log --wrap "touch ran"; echo $id')
  run outside "squeue -htall -j $job -o %T; ls; cat ~/.local/state/agent-sandbox/jobs/$job.log"
  is $'FAILED\nlog\nagent-sandbox: cannot open '"$project/log: it is a socket, or a FIFO that nobody reads"
  run inside "$functions"'exec 4<>log; job -o log --wrap "echo read"; head -n 1 <&4'
  is read
}

@test "a task cannot have srun spawn a program through PMI-2" {
  cannot_plant 'timeout 20 srun --overcommit --mpi=pmi2 ~/.local/bin/probe pmi2-spawn $PWD/plant' 'cmd=fullinit-response'
}

@test "directives are checked like options" {
  for directive in '#SBATCH -o /home/alice/planted' '#SLURM -o /home/alice/planted' $'true\n#PBS -o /home/alice/planted' \
    '#BSUB -o /home/alice/planted' $'#SBATCH -e /home/alice/planted\n#SBATCH hetjob'; do
    put t.sh <<<$'#!/bin/sh\n'"$directive"
    configure </dev/null
    cannot_plant 'job t.sh'
    configure <<<'home_access = "tmpwrite"'
    cannot_plant 'job t.sh' 'error: agent-sandbox: '
  done
}

@test "a log path that is a link, or becomes one, leads nowhere outside" {
  cannot_plant 'ln -sf ~/planted log; job -o log --wrap true'
  cannot_plant 'rm -f log; hold -o log --wrap true; ln -s ~/planted log; scontrol release $id; finish $id'
  cannot_plant 'rm -rf dir; mkdir dir; hold -e dir/planted --wrap true; rmdir dir; ln -s ~ dir; scontrol release $id; finish $id'
  cannot_plant 'ln -sf ~/planted log0; srun -o log%t true'
  cannot_plant 'ln -sf ~/planted log; srun -o log true'
  cannot_plant 'ln -sf ~/planted 2147483648; SLURM_NTASKS_HET_GROUP_9=99999999999 srun -o 2147483648 true'
  cannot_plant 'rm -rf dir; mkdir dir; job -J ../../planted -o dir/%x --wrap true'
}

@test "files that a request names are read inside" {
  put '~/.ssh/job' <<<$'#!/bin/sh\necho secret'
  put '~/.ssh/programs' <<<'0 echo secret'
  put '~/.ssh/vars' <<<'A=secret'
  put '~/.ssh/hosts' <<<n2
  put long <<<"#$(printf %01022d 0)home/alice/.ssh/hosts"
  for script in 'show -i ~/.ssh/canary --wrap cat' 'srun -i ~/.ssh/canary cat' 'show ~/.ssh/job' 'srun --multi-prog ~/.ssh/programs' \
    'show --export=ALL --export-file ~/.ssh/vars --wrap /usr/bin/env' 'scontrol show hostlist ~/.ssh/canary' 'srun -F ~/.ssh/hosts echo secret' \
    'hold --wrap true; scancel -v -w ~/.ssh/canary $id' 'cd /; srun -F ~-/long echo secret' \
    'srun -w ~/.ssh/hosts echo secret' 'SLURM_HOSTFILE=~/.ssh/hosts srun -n1 -m arbitrary echo secret'; do
    run inside "$functions $script"
    lacks secret
    run outside "$functions $script"
    has secret
  done
}

@test "options that change the target or reach outside are denied, with a reason" {
  for command in 'sbatch --uid=bob' 'sbatch -M other' 'sbatch --container=x' 'sbatch --bb=x' 'sbatch --bbf=x' 'srun -Z' 'srun --x11' \
    'sbatch --mail-user=-oQ/tmp' 'sbatch --reboot' 'salloc --get-user-env' 'sbcast -Z' 'SLURM_CLUSTERS=other srun' \
    'srun -D /var/log' 'sbatch --agent-sandbox=/'; do
    put t.sh <<<'#!/bin/sh'
    run inside "$command t.sh"
    exits 1
    has 'is not allowed: '
    has 'do not work around it'
  done
  run outside 'squeue -h'
  silently_exits 0
}

@test "Slurm's defaults file cannot be written" {
  configure <<<'home_access = "write"'
  denied 'mkdir -p ~/.slurm && touch ~/.slurm/defaults' "$EROFS"
}

@test "a log outside the writable paths is refused at submission" {
  run inside 'sbatch -o ~/.bashrc --wrap true'
  has "sbatch: error: agent-sandbox: --output=/home/alice/.bashrc is outside the writable paths; choose a file under $project"
}

@test "a job cannot change the job entry of a user's own installation" {
  outside 'mkdir -p ~/.own/{bin,libexec,share}; for part in bin/agent-sandbox libexec/agent-sandbox share/agent-sandbox; do cp -a /usr/local/$part ~/.own/$part; done'
  entry=/home/alice/.own/libexec/agent-sandbox/entry
  run outside "$functions"'~/.own/bin/agent-sandbox --quiet sbatch -QW -o log -i /proc/self/exe --wrap "chmod 700 /dev/stdin"; cat log; stat -c %a '$entry
  is $'chmod: changing permissions of \'/dev/stdin\': Read-only file system\n755'
  run outside "chmod 700 /dev/stdin <$entry; stat -c %a $entry"
  is 700
}

@test "a broken admin file on the node fails the job, and drains nothing" {
  job=$(inside "$functions"'hold --wrap "touch ran"; echo $id')
  configure_site <<<'not toml'
  run outside "$functions scontrol release $job; finish $job; squeue -htall -j $job -o %T; sinfo -Rho %N; echo end; ls; cat ~/.local/state/agent-sandbox/jobs/$job.log"
  has $'FAILED\nend\n'
  has 'agent-sandbox: /etc/agent-sandbox/sandbox.toml:1'
  lacks $'\nran\n'
}

@test "the node's admin file applies on top of the ticket" {
  as_root 'echo data >/shared/data'
  configure <<<'readonly_mounts = ["/shared"]'
  job=$(inside "$functions"'show --wrap "cat /shared/data" >control; hold --wrap "cat /shared/data"; echo $id')
  configure_site <<<'extra_blocked_paths = ["/shared"]'
  run outside "$functions scontrol release $job; finish $job; cat control slurm-$job.out"
  is $'data\ncat: /shared/data: No such file or directory'
}

@test "a job without a valid ticket of its own user's does not run" {
  entry=/usr/local/libexec/agent-sandbox/entry
  ticket=$(new_ticket alice)
  run on login bob "SLURM_SPANK_AGENT_TICKET=$ticket srun $entry step 0 echo ran"
  has "the job's ticket is not valid"
  run outside "SLURM_SPANK_AGENT_TICKET=${ticket:0:200}x${ticket:200} srun $entry step 0 echo ran"
  has "the job's ticket is not valid"
  run outside "SLURM_SPANK_AGENT_TICKET=UNSIGNED:eA== srun $entry step 0 echo ran"
  has 'is unsigned'
  run outside "srun $entry step 0 echo ran"
  has 'the job has no ticket'
}

@test "a site without munge can accept unsigned tickets" {
  configure_site <<<'accept_unsigned_tickets = true'
  run new_ticket alice
  has UNSIGNED:
  confined 'srun ./peek'
}

@test "a log that is Slurm's own stream is discarded as it is outside, and an empty name is refused" {
  script='job -o /dev/stdout --wrap "echo x; readlink /proc/self/fd/2 >log"; cat log'
  run outside "$functions $script"
  is /dev/null
  run inside "$functions rm log; $script; sbatch --output= --wrap true"
  is $'/dev/null\nsbatch: error: agent-sandbox: --output is empty; name a file'
}

@test "a job has the agent's umask and limits, and its records do not" {
  run inside 'umask 0666; ulimit -Sf 2000; srun bash -c "umask; ulimit -f"'
  is $'0666\n2000'
  run outside 'find ~/.local/state/agent-sandbox ! -perm -u+rw; agent-sandbox log | grep -c " job_start "'
  is 1
}

@test "a finished job leaves no process or file of ours behind" {
  inside "$functions"'job -N2 --wrap "srun -n4 -O sh -c \"setsid sleep 500 >/dev/null 2>&1 & squeue\""'
  for node in n1 n2; do on "$node" root "$functions"'await "! pgrep -u alice"'; done
  run outside "$functions"'await "! pgrep -x chaperon"; find ~/.local/state/agent-sandbox -path "*/jobs/*"'
  silently_exits 0
}
