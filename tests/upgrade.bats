#!/usr/bin/env bats
# A cluster that has the last release, with jobs queued and files stored, is upgraded in place. Run it with: ci/upgrade
# The tests follow one another through the upgrade, so they share a home and must run in order.
# shellcheck disable=SC2016,SC2030,SC2031,SC2088,SC2154
source "$BATS_TEST_DIRNAME/support/site.bash"
state='~/.local/state/agent-sandbox'

setup() { :; }
teardown() { :; }

# What the old release has answered, for the later tests.
save() { cat >"$BATS_FILE_TMPDIR/$1"; }
saved() { cat "$BATS_FILE_TMPDIR/$1"; }

version_on() { on "$1" alice 'agent-sandbox --version'; }
new_version() { "$TEST_NEW_STAGE/bin/agent-sandbox" --version; }

# upgrade HOST: installs over the old release there, and restarts a node's slurmd.
upgrade() {
  tar -C "$TEST_NEW_STAGE" -c . | on "$1" root 'tar -x -C /usr/local'
  [[ $(version_on "$1") == "$(new_version)" ]]
  [[ $1 == login ]] || on "$1" root "$functions"'kill $(cat /run/slurm/slurmd.pid) && await "! pgrep -x slurmd" && slurmd &&
    await "scontrol show slurmd"' </dev/null
}

# queue NAME ARGUMENTS: holds a job from a sandbox.
queue() { inside "sbatch --parsable --hold $2" | save "$1"; }
# release NAME: releases that job from a sandbox, and waits for its end.
release() { inside "$functions scontrol release $(saved "$1") && finish $(saved "$1")"; }

setup_file() {
  : "${TEST_NEW_STAGE:?run this with ci/upgrade}"
  make_plugin_home
  # The hosts share /usr/local, so each gets a copy that can be upgraded alone.
  for host in login n1 n2; do on $host root "cp -a /usr/local /shared/local-$host && mount --bind /shared/local-$host /usr/local"; done
  export home project
  configure_site <<<'extra_blocked_paths = ["/shared/data/closed"]'
  configure <<<$'readonly_mounts = ["/shared/data"]\nsandbox_env = ["GREETING=hello"]\nnetwork_blocklist = ["web.test"]'
  put '~/.config/agent-sandbox/conf.d/budget.toml' <<<$'match = ["~/budget"]\nslurm_max_jobs = 3\nslurm_max_cpu_hours = 10'
  as_root 'mkdir -p /shared/data/closed && echo open >/shared/data/file && echo closed >/shared/data/closed/file'
  # It tries each setting above, and then lists by name the jobs that it can see.
  put report <<'SCRIPT'
#!/bin/bash
echo "$(./peek) ${GREETING:-unset}" $(cat /shared/data/file /shared/data/closed/file 2>/dev/null)
echo "to stderr" >&2
squeue -h -t PD -n ours,foreign -o %j | sort
SCRIPT
  outside 'chmod +x report && mkdir ~/budget ~/other && cp peek ~/budget'

  # These two stay held. Only the first is in the project's scope.
  queue ours '-J ours --wrap true'
  project=$home/other queue foreign '-J foreign --wrap true'
  queue plain '-w n1 -J plain --comment="a; b" -o plain.out -e plain.err report'
  queue steps '-N2 -o steps.out --wrap "srun ./peek | sort; sbatch -QW -w n2 -o nested.out report"'
  queue array '-w n2 -a 1-3 -o array-%a.out report'
  queue heterogeneous '-o het.out -w n1 -n1 : -w n2 -n1 --wrap "./peek; srun --het-group=0,1 ./peek | sort"'
  # Without the plugin there is no such option.
  typed='sbatch --agent-sandbox'
  [[ $TEST_MODE == plugin ]] || typed='agent-sandbox --quiet sbatch'
  outside "$typed --parsable --hold -w n1 -o typed.out report" | save typed
  project=$home/budget inside "$functions job -t 1 -o ended.out peek"
  project=$home/budget queue budget '-w n1 -c 2 -t 2:00:00 -o budget.out peek'
  # These two run through the upgrade. Only the first has started its chaperon by then.
  put wait <<<$'#!/bin/sh\n$1 ./peek; until [ -e upgraded ]; do sleep 0.2; done; ./peek; srun ./peek'
  inside 'sbatch --parsable -w n1 -o served.out wait srun' | save served
  inside 'sbatch --parsable -w n1 -o unserved.out wait' | save unserved
  outside "$functions await 'grep n1 served.out && grep n1 unserved.out'"
  inside '! srun --prolog=x true' 2>/dev/null

  outside 'agent-sandbox log --json' | save trail
  outside 'agent-sandbox config show --json' | save config
  outside "cat $state/ledgers/*" | save ledger
  version_on login | save version
}

expected_report() { printf '%s hidden hello open\nto stderr\nours' "$1"; }

@test "the control: without a sandbox, the script sees everything" {
  run outside 'sbatch -QW -w n2 -o control.out report; cat control.out'
  is $'n2 secret unset open closed\nto stderr\nforeign\nours'
}

@test "the new release has a higher version" {
  printf '%s\n' "$(saved version)" "$(new_version)" | sort --check --version-sort --unique
}

@test "an upgraded node runs the jobs of a login node that is not, beside a node that is not" {
  upgrade n1
  [[ $(version_on login) == "$(saved version)" && $(version_on n2) == "$(saved version)" ]]
  run inside 'sbatch -QW -w n1 -o early.out report; cat early.out; srun -N2 ./peek | sort'
  is "$(expected_report n1)"$'\nn1 hidden\nn2 hidden'
}

@test "a node that is not upgraded refuses the private home, and runs jobs with tmpwrite" {
  upgrade login
  run inside 'srun -w n2 ./peek'
  has home_access
  lacks secret
  ((status != 0))
  run outside 'HOME_ACCESS=tmpwrite agent-sandbox --quiet sh -c "sbatch -QW -w n2 -o late.out report; cat late.out; srun -N2 ./peek | sort"'
  is "$(expected_report n2)"$'\nn1 hidden\nn2 hidden'
}

@test "once every host is upgraded, verify passes" {
  upgrade n2
  run outside 'agent-sandbox verify --slurm'
  exits 0
  has 'held      sbatch'
}

@test "the queued jobs are in their project's scope, and show as they were submitted" {
  run inside 'squeue -h -n ours,foreign,plain -o "%j %k %Z" | sort'
  is "ours (null) $project"$'\n'"plain a; b $project"
  run inside "scontrol show job $(saved plain)"
  has "StdOut=$project/plain.out"
  run inside "scontrol write batch_script $(saved plain) - | diff - report && echo same"
  is same
  run inside "scancel $(saved foreign)"
  has scope
  run outside "squeue -h -j $(saved foreign) -o %T"
  is PENDING
}

@test "a job that ran through the upgrade goes on confined, and can start a step" {
  run outside "$functions touch upgraded; finish $(saved served); cat served.out"
  is $'n1 hidden\nn1 hidden\nn1 hidden'
}

# Its supervisor is the old release's, and starts the new one's chaperon, which cannot read the config that it is handed.
@test "one that had not used Slurm yet goes on confined, and is told that it cannot, as the changelog warns" {
  run outside "$functions finish $(saved unserved); cat unserved.out"
  # The old stub says the latter if its connection is dropped before it has sent its request.
  start=$'n1 hidden\nn1 hidden\nsrun: error: agent-sandbox:'
  [[ $output == "$start the chaperon ended unexpectedly" ]] || is "$start cannot send a message: $EPIPE"
}

@test "a batch job runs confined, and writes both its logs" {
  release plain
  run outside 'cat plain.out; echo ---; cat plain.err'
  is $'n1 hidden hello open\nours\n---\nto stderr'
}

@test "its steps and the jobs that it submits are confined" {
  release steps
  run outside 'cat steps.out nested.out'
  is $'n1 hidden\nn2 hidden\n'"$(expected_report n2)"
}

@test "each task of an array is" {
  release array
  for task in 1 2 3; do
    run outside "cat array-$task.out"
    is "$(expected_report n2)"
  done
}

@test "each component of a heterogeneous job is" {
  release heterogeneous
  run outside 'cat het.out'
  is $'n1 hidden\nn1 hidden\nn2 hidden'
}

@test "a hand-typed job is" {
  run outside "$functions scontrol release $(saved typed); finish $(saved typed); cat typed.out"
  is "$(expected_report n1)"
}

@test "the ledger keeps every entry, and a queued job counts against the budget until it has run" {
  project=$home/budget
  # Each entry's key and the time of its reservation, which Slurm does not know.
  entries() { grep -aoP '16:[0-9a-f]{16}\d+:10:\d{10}' | sed -E 's/^(.{19})[0-9]+/\1/' | sort; }
  run inside 'sbatch -c 7 -t 60 --wrap true'
  has '4 used or reserved, 6 left, and this needs 7'
  release budget
  run inside "$functions cat budget.out; show -w n2 -c 7 -t 60 peek"
  is $'n1 hidden\nn2 hidden'
  [[ $(saved ledger | entries | wc -l) == 2 && $(outside "cat $state/ledgers/*" | entries | wc -l) == 3 ]]
  [[ $(comm -12 <(saved ledger | entries) <(outside "cat $state/ledgers/*" | entries)) == "$(saved ledger | entries)" ]]
}

@test "the trail keeps every record, and the queued jobs add theirs to their sessions" {
  for event in session_start session_end submission job_start job_end slurm_denial; do saved trail | grep -q "\"event\":\"$event\""; done
  outside 'agent-sandbox log --json' | save new-trail
  [[ $(saved new-trail | grep -Fx -f <(saved trail) | sort) == "$(saved trail | sort)" ]]
  session=$(saved trail | jq -r --arg job "$(saved plain)" 'select(.event == "submission" and .subject == $job).session')
  run outside "agent-sandbox log --json ${session:?} | jq -r 'select(.event | startswith(\"job_\")) | .host + \" \" + .event'"
  is $'n1 job_start\nn1 job_end'
}

@test "the config files open without a warning, and each value keeps its origin" {
  run outside 'agent-sandbox config check'
  is "The config is valid for $project, with 0 warnings."
  from_files() { jq -c '.. | objects | select(.origin? // "" | test("^/(etc|home)/"))' | sort; }
  [[ $(saved config | from_files | wc -l) == 4 ]]
  run outside 'agent-sandbox config show --json'
  [[ $(from_files <<<"$output") == "$(saved config | from_files)" ]]
}

@test "stop cancels the project's old jobs, and nothing is left on the nodes" {
  run outside 'agent-sandbox stop --project . >/dev/null; squeue -h -t PD -o %j'
  is foreign
  outside "scancel $(saved foreign)"
  nothing_is_left
}
