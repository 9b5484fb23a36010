#!/usr/bin/env bats
# A job with --agent-sandbox takes the same path as one from a sandbox. Only what the user types is trusted.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/plugin.bash"
setup() { make_plugin_home; }
teardown() { restore_slurm; }

@test "Claude Code's job and hand-typed ones are confined beside another plugin, a prolog, an epilog and a node without ours" {
  second_plugin z move
  change_slurm 'printf "#!/bin/sh\necho export FROM_PROLOG=yes\n" >prolog; printf "#!/bin/sh\npwd >>/home/alice/epilog\n" >epilog
    chmod +x prolog epilog; printf "Task%s=/etc/slurm/%s\n" Prolog prolog Epilog epilog >>slurm.conf'
  without_plugin_on n2
  tar -C "$TEST_TOOLS/claude" -c . | outside 'tar -x -C ~/.local'
  put '~/mock-model' <"$support/mock-model"
  configure <<<'network_blocklist_except = ["localhost:8123"]'
  put job.sh <<<$'#!/bin/sh\n./peek; srun ./peek | sort; echo $FROM_PROLOG'
  run outside "$functions"'python3 ~/mock-model --port 8123 --log ~/model.log >/dev/null 2>&1 & trap "kill $!" EXIT
    await ": </dev/tcp/127.0.0.1/8123"
    ANTHROPIC_BASE_URL=http://127.0.0.1:8123 ANTHROPIC_API_KEY=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 \
      agent-sandbox claude -p "RUN[[sbatch --wait -N2 -o job.log job.sh]]" </dev/null >/dev/null 2>&1; cat job.log'
  is $'n1 hidden\nn1 hidden\nn2 hidden\nyes'
  both='show $option -N2 job.sh; show $option -w n2 peek; srun $option -N2 ./peek | sort'
  run outside "$functions option=--agent-sandbox; $both; sort -u ~/epilog"
  is $'n1 hidden\nn1 hidden\nn2 hidden\nyes\nn2 hidden\nn1 hidden\nn2 hidden\n/'
  run outside "$functions $both"
  is $'n1 secret\nn1 secret\nn2 secret\nyes\nn2 secret\nn1 secret\nn2 secret'
}

@test "a script's directives are checked" {
  outside 'echo precious >~/notes.txt; mkdir ~/other; printf "LEAK=secret\0" >~/vars'
  for directive in '-o /home/alice/notes.txt' '-e ../notes.txt' --export-file=/home/alice/vars '-D /home/alice/other' \
    '-F /home/alice/vars' --container=/x --mail-user=me@pastebin.com; do
    put t.sh <<<$'#!/bin/sh\n#SBATCH '"$directive"
    for command in 'sbatch --agent-sandbox' 'SBATCH_AGENT_SANDBOX=1 sbatch'; do
      run outside "$command t.sh"
      exits 1
      has 'error: agent-sandbox: '
    done
  done
  put t.sh <<<$'#!/bin/sh\n#SBATCH --agent-sandbox=/home/alice/other\necho $SANDBOX_PROJECT_DIR'
  run outside "$functions"'show --agent-sandbox t.sh; show -n1 : --agent-sandbox t.sh; SBATCH_AGENT_SANDBOX=1 sbatch t.sh'
  lacks $'/home/alice/other\n'
  [[ ${lines[0]} == "$project" ]]
  has '--agent-sandbox=/home/alice/other is not allowed'
  put t.sh <<<$'#!/bin/sh\n#SBATCH --agent-sandbox\n#SBATCH -o /home/alice/notes.txt\necho lost'
  run outside 'sbatch t.sh; squeue -h; cat ~/notes.txt'
  is "sbatch: error: agent-sandbox: --output=/home/alice/notes.txt is outside the writable paths; choose a file under $project"$'\nprecious'
  run outside "$functions"'sed -i /agent-sandbox/d t.sh; job t.sh; cat ~/notes.txt'
  is lost
}

@test "a directive cannot steer a typed log elsewhere" {
  outside 'mkdir ~/logs'
  put t.sh <<<$'#!/bin/sh\n#SBATCH -J ../.bashrc\n#SBATCH -D /usr\necho lost'
  run outside 'sbatch --agent-sandbox -o ~/logs/%x t.sh'
  has 'the directive --job-name=../.bashrc is not allowed to choose'
  run outside 'sbatch --agent-sandbox -o ../home/alice/notes t.sh'
  has 'is outside the writable paths'
  run outside "$functions"'sed -i "s|\.\./\.bashrc|results|" t.sh; sbatch --agent-sandbox -o ~/logs/%x t.sh; job --agent-sandbox -o ~/logs/%x-%j t.sh; cat ~/logs/results-$id'
  has 'the directive --job-name=results is not allowed to choose'
  [[ ${lines[-1]} == lost ]]
  run outside "$functions"'job --agent-sandbox -J typed -o ~/logs/%x t.sh; cat ~/logs/typed ~/.bashrc'
  is lost
}

@test "what is typed may name files and programs outside" {
  outside 'echo given >~/in; printf "#!/bin/sh\ncat; echo \$A\$MY_TOKEN; ./peek >&2\n" >~/job; chmod +x ~/job; cp ~/job .
    printf "A=set\0MY_TOKEN=hunter2\0" >~/vars; printf "#!/bin/sh\ntouch ~/prolog-ran\n" | install /dev/stdin prolog; cp prolog ~'
  run outside "$functions"'job --agent-sandbox -i ~/in -o ~/out-%j -e err --export-file ~/vars ~/job; cat ~/out-$id err'
  is $'sbatch: warning: agent-sandbox: $MY_TOKEN is left out; allowed_env_vars can let it in\ngiven\nset\nn1 hidden'
  run outside "$functions"'job --agent-sandbox -o out -e ~/err <~/job; cat ~/err; find ~/.local/state/agent-sandbox -path "*/jobs/*"'
  is 'n1 hidden'
  run outside 'srun --agent-sandbox -w n1 -i ~/in -o ~/out%t -e ~/err --prolog ~/prolog ./job; cat ~/out0 ~/err; ls ~/prolog-ran'
  is $'given\n\nn1 hidden\n/home/alice/prolog-ran'
  run outside "$functions"'job --agent-sandbox -o env --export=ALL,MY_TOKEN=hunter2,A=b --wrap "env; srun env"; cat env'
  has 'warning: agent-sandbox: $MY_TOKEN is left out'
  has $'\nA=b\n'
  lacks hunter2
  for option in prolog epilog; do
    run outside "srun --agent-sandbox --$option=prolog true"
    has 'Slurm would run it outside, and the sandbox can change it'
  done
  run outside 'sbatch --agent-sandbox --bbf=job peek'
  has '--bbf is not allowed'
  run outside 'sbatch --agent-sandbox --of-a-plugin=1 peek'
  has "sbatch: unrecognized option '--of-a-plugin=1'"
  run outside 'SLURM_AGENT_SANDBOX=1 sbatch --help | head -n 1'
  has 'Usage: sbatch'
}

@test "no link that a job has left is followed, by Slurm or by the client" {
  outside 'mkdir ~/other; for link in log log0 ~/other/log; do ln -s ~/target $link; done; ln -s ~ dir'
  for command in 'job $option -o log --wrap "echo lost"' 'job $option -e dir/target --wrap "echo lost >&2"' 'srun $option -o log%t echo lost' \
    'srun $option -o log echo lost' 'srun $option -e ../other/log sh -c "echo lost >&2"' 'srun $option -i log sh -c "cat; echo lost" >copy; cp copy ~/target' \
    'job $option -i log -o copy --wrap "echo lost; cat"; cp copy ~/target' 'job $option -o copy log; cp copy ~/target'; do
    reset='printf "#!/bin/sh\necho lo\"\"st precious\n" | tee copy >~/target;'
    run outside "$functions $reset option=--agent-sandbox; ${command/; cp/ && cp}; cat ~/target"
    lacks lost
    [[ ${lines[-1]} == *precious ]]
    run outside "$functions $reset $command; cat ~/target"
    has lost
  done
  run outside "$functions"'echo precious >~/target; hold --agent-sandbox -o /home/%u/${PWD##*/}/%j.out --wrap "echo lost"; ln -s ~/target $id.out
    scontrol release $id; finish $id; cat ~/target'
  is precious
  run outside 'srun --agent-sandbox -o log true'
  has "a sandbox could have made the link $project/log; if you mean /home/alice/target, name that"
  run outside "$functions"'ln -s $PWD ~/way; mkdir out; ln -s out logs; job --agent-sandbox -o ~/way/logs/a peek; srun --agent-sandbox -w n1 -o logs/b ./peek; cat out/?'
  is $'n1 hidden\nn1 hidden'
}

@test "a script on stdin is confined, and no other stdin is read" {
  put t.sh <<<$'#!/bin/sh\n#SBATCH --agent-sandbox\n./peek'
  run outside 'sbatch -QW -o a <t.sh; cat t.sh | sbatch -QW -o a --open-mode append; cat peek | sbatch -QW -o b --agent-sandbox
    cat peek | SLURM_AGENT_SANDBOX=1 sbatch -QW -o c; cat peek | sbatch -QW -o d; cat a b c d'
  is $'n1 hidden\nn1 hidden\nn1 hidden\nn1 hidden\nn1 secret'
  run outside 'sbatch -QW -o e <(cat t.sh); cat peek | sbatch -QW -o f --agent-sandbox /dev/stdin; cat e f'
  is $'n1 hidden\nn1 hidden'
  run outside 'echo kept | { sbatch -QH peek; sbatch -QH --wrap true; sbatch --agent-sandbox -QH peek; cat; }'
  is kept
}

@test "a job does not run with a directory on its stdin" {
  put job <<<$'#!/bin/sh\ncat /proc/self/fd/0/../.ssh/canary'
  run outside 'mkdir ~/in; sbatch -QW -i ~/in -o plain job; cat plain'
  is secret
  run outside 'sbatch -QW --agent-sandbox -i ~/in -o log job; cat log; agent-sandbox log'
  has 'descriptor 0 is a directory'
  lacks secret
}

@test "sandbox_modules are loaded" {
  as_root 'mkdir -p /shared/modules/tool; echo "setenv(\"TOOL\", \"loaded\")" >/shared/modules/tool/1.lua'
  configure <<<'sandbox_modules = ["tool"]'
  run outside "$functions"'export MODULEPATH=/shared/modules; show --agent-sandbox --wrap "printenv TOOL; srun printenv TOOL"
    srun --agent-sandbox printenv TOOL; srun sh -c "echo \${TOOL:-not}"'
  is $'loaded\nloaded\nloaded\nnot'
}

@test "the jobs count against the budget, and show in ps, log and stop" {
  configure <<<'slurm_max_jobs = 2'
  outside 'sbatch --agent-sandbox -H -J first peek; agent-sandbox sbatch -H peek; sbatch -H -J plain peek'
  for command in 'sbatch --agent-sandbox peek' 'srun --agent-sandbox true' 'salloc --agent-sandbox true'; do
    run outside "$command"
    exits 1
    has 'allows this project 2 jobs at a time'
  done
  run outside 'agent-sandbox ps --json | jq -r ".jobs[] | select(.name == \"first\") | .directory"; agent-sandbox log | grep -c "is submitted, named first"
    agent-sandbox stop --project .; squeue -ho %j'
  is "$project"$'\n1\nEnded 0 sessions on this host, and cancelled 2 jobs.\nplain'
}

@test "Ctrl-C and exit statuses are as without the option" {
  run outside 'srun --agent-sandbox sh -c "exit 7"'
  exits 7
  outside "$functions$terminal"'keys "srun --agent-sandbox sh -c \"echo up; sleep 100\"; echo ended" Enter; screen ^up
    interrupt_srun; prompt outer:; await "! squeue -h | grep ."'
}
