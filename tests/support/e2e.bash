# shellcheck shell=bash
# What the end-to-end tests share. ci/test sets the TEST_ variables. With a cluster, scripts run as alice on its
# login node. Without one they run here, with a temporary home directory.
support=$(dirname "${BASH_SOURCE[0]}")

# In this mode every sandbox can start containers, and `denied` tries its script with all capabilities in a nested namespace.
nest=
[[ ${TEST_MODE:-} != nested && ! ${TEST_NESTED:-} ]] || { export TEST_NESTED=1 TEST_MODE=plugin && nest='unshare --map-current-user --keep-caps --mount'; }

# on HOST USER SCRIPT
on() { timeout -k 5 "${time_limit:-60}" "$support/cluster" run "$TEST_CLUSTER" "$1" "$2" bash -c "$3" 3>&-; }
as_root() { on login root "$1"; }

# In the project.
outside() {
  if [[ $TEST_CLUSTER ]]; then
    on login alice "cd $project || exit; PATH=~/.local/bin:\$PATH; $1"
  else
    timeout -k 5 60 env -i -C "$project" HOME="$home" USER="$(id -un)" SHELL=/bin/bash TERM=xterm LANG=C.UTF-8 \
      PATH="$home/.local/bin:$TEST_STAGE/bin:/usr/bin:/bin" bash -c "$1" 3>&-
  fi
}
inside() { outside "exec agent-sandbox --quiet bash -c ${1@Q}"; }

# Each writes its stdin to a file.
put() { outside "mkdir -p \"\$(dirname $1)\" && cat >$1"; }
# shellcheck disable=SC2088
configure() { put '~/.config/agent-sandbox/sandbox.toml'; }
configure_site() { as_root 'mkdir -p /etc/agent-sandbox && cat >/etc/agent-sandbox/sandbox.toml'; }

# Debian builds Slurm 26.05 without it.
lacks_pmix() { as_root 'srun --version | grep -q " 26.05" && ! srun --mpi=list 2>&1 | grep -q pmix'; }

# slurmdbd shows a job's stored script and environment only to a user whom it knows.
add_to_accounting() { as_root 'sacctmgr -i add account lab; sacctmgr -i add user alice,bob account=lab; true' </dev/null >/dev/null 2>&1; }

needs_cluster() { [[ $TEST_CLUSTER ]] || skip 'needs root, for the cluster'; }

use_mode() {
  as_root 'rm -f /etc/slurm/plugstack.conf.d/*'
  [[ $1 == wrapper ]] || as_root 'cp /usr/local/share/agent-sandbox/examples/plugstack.conf /etc/slurm/plugstack.conf.d/'
}

# shellcheck disable=SC2016
slurmd_has_plugin() {
  local node
  for node in n1 n2; do on $node root 'grep -q agent_sandbox.so /proc/$(cat /run/slurm/slurmd.pid)/maps' || return; done
}

# An empty home with a canary and the probe, and a project that no earlier job belongs to.
make_home() {
  if [[ $TEST_CLUSTER ]]; then
    home=/home/alice
    # A sandbox whose terminal the last test closed may still be removing its files and writing its records.
    as_root 'timeout 10 pidwait -u alice,bob -x "agent-sandbox|signal-relay|keeper|chaperon|gateway|recorder|janitor|guard|granter|snapshotter" 2>/dev/null || true' </dev/null
    # An installed agent has up to 20,000 files, which take a minute to delete on a disk that discards as it goes.
    time_limit=600 as_root 'rm -rf /etc/agent-sandbox; find /home/alice /home/bob /shared /tmp -ignore_readdir_race -mindepth 1 -delete' </dev/null
    use_mode "$TEST_MODE" </dev/null
    # An earlier test may have restarted slurmd without the plugin, and it would then not call the plugin's epilog.
    [[ $TEST_MODE == wrapper ]] || slurmd_has_plugin </dev/null || "$support/cluster" restart "$TEST_CLUSTER" 3>&-
  else
    home=$(mktemp -d /var/tmp/agent-sandbox-test.XXXXXX)
  fi
  project=$home outside "mkdir .ssh project-$$ && echo secret >.ssh/canary && touch .bashrc" </dev/null
  project=$home/project-$$
  # shellcheck disable=SC2088
  put '~/.local/bin/probe' <"$TEST_PROBE"
  outside "chmod +x ~/.local/bin/probe${nest:+; ln -s /bin/true ~/.local/bin/apptainer}" </dev/null
}

clean_up() {
  if [[ $TEST_CLUSTER ]]; then
    as_root 'squeue -ho %F | xargs -r scancel -Q 2>/dev/null; while squeue -h | grep -q .; do sleep 0.1; done' </dev/null
  else
    chmod -R u+rwx "$home" && rm -rf "$home"
  fi
}

setup() { make_home; }
teardown() { clean_up; }

# srun waits, and says so, whenever it comes before the last job or step has left the node. That is a matter of
# milliseconds, so `run` leaves those notices out.
without_queue_notices() {
  "$@" 2>&1 | LC_ALL=C sed -E '/^srun: job [0-9]+ (queued and waiting for|has been allocated) resources$/d
    /^srun: (Job [0-9]+ step creation temporarily disabled, retrying \(Requested nodes are busy\)|Step created for (job |StepId=)[0-9.]+)$/d'
  return "${PIPESTATUS[0]}"
}
if [[ $(type -t run) == function && ! $(type -t plain_run) ]]; then
  eval "plain_$(declare -f run)"
  run() { plain_run without_queue_notices "$@"; }
fi

# Assertions on the last `run`.
complain() { printf 'expected: %s\n     got: %s (status %s)\n' "$1" "${output:-}" "${status:-}" >&2 && return 1; }
# None of these passes on empty output, which a command that never ran would give too.
is() { [[ $1 && ${output:-} == "$1" ]] || complain "$1"; }
has() { [[ $1 && ${output:-} == *"$1"* ]] || complain "... $1 ..."; }
lacks() { [[ ${output:-} && $output != *"$1"* ]] || complain "some output, and no $1"; }
# Only this does, so it names the status too.
silently_exits() { [[ ! ${output:-} && ${status:-} == "$1" ]] || complain "no output, and status $1"; }
exits() { [[ ${status:-} == "$1" ]] || complain "status $1"; }

# The usual errors, as programs print them.
# shellcheck disable=SC2034
ENOENT='No such file or directory' EROFS='Read-only file system' EBUSY='Device or resource busy' EACCES='Permission denied' \
  EPERM='Operation not permitted' ESRCH='No such process' ECONNRESET='Connection reset by peer' EPIPE='Broken pipe'

# denied SCRIPT ERROR: the script fails in the sandbox with that error and, as the control, succeeds without it.
# ERROR is an extended regular expression. For a failure that prints nothing, it is "silent status N".
denied() {
  local script="echo started; $1"
  [[ ! $nest ]] || script="$nest bash -c ${script@Q}"
  run inside "$script"
  has started || return
  local error=${output#*started}
  [[ ${status:-} != 0 && ${error:-silent status $status} =~ ${2:?the expected error} ]] || complain "the error $2, from: $1" || return
  run outside "$1"
  exits 0
}

# new_ticket USER: prints a ticket for the project, or for bob's own, as the controller has stored it with a job.
new_ticket() {
  local job
  job=$(on login "$1" "cd $project 2>/dev/null && [[ -w . ]] || { mkdir -p ~/p; cd ~/p; }; agent-sandbox --quiet sbatch --parsable -H --wrap true")
  as_root "grep -haoP 'SLURM_SPANK_AGENT_TICKET=\K[^\0]+' /run/slurm/state/hash.*/job.$job/environment; scancel $job"
}

# A command for a job: prints whether it can read the canary.
# shellcheck disable=SC2034
peek='cat /home/alice/.ssh/canary 2>/dev/null || echo hidden'

# Shell functions for the scripts that tests run.
# shellcheck disable=SC2034,SC2016
functions='
await() { for _ in $(seq 300); do eval "$1" >/dev/null 2>&1 && return; sleep 0.1; done; echo "gave up on: $1"; return 1; }
finish() { await "! squeue -h -j $1 | grep -q ."; }
submit() { id=$(sbatch --parsable "$@"); }
hold() { submit --hold "$@"; }
job() { submit "$@" && finish "$id"; }
show() { job "$@" && cat "slurm-$id.out"; }
accounted() { await "sacct -nXPj $id -o workdir,state | grep ^/ | grep -vq -e RUNNING -e PENDING"; }
'

# Starts bash in tmux, and defines functions for the script. `screen` waits for a text, `prompt` until the last line ends
# with one, and `started` for a command to run, whose id it leaves in $pid.
# shellcheck disable=SC2034,SC2016
terminal='
tmux() { command tmux -S "$PWD/tmux.socket" "$@"; }
trap "tmux kill-server" EXIT
tmux new-session -d -x 100 -y 40 "PS1=outer: bash --norc"
keys() { tmux send-keys "$@"; }
screen() { await "tmux capture-pane -p | grep -q -e \"$1\"" || { tmux capture-pane -p; exit 1; }; }
prompt() { await "tmux capture-pane -p | grep . | tail -n 1 | grep -q -e \"$1\$\"" || { tmux capture-pane -p; exit 1; }; }
started() { await "pgrep -fx \"$1\"" || exit 1; pid=$(pgrep -fx "$1"); }
# srun wants two within a second, which a busy machine may not manage at the first try.
interrupt_srun() { keys C-c; screen "one more within 1 sec"; await "keys C-c; tmux capture-pane -p | grep \"sending Ctrl-C\"" || exit 1; }
screen outer:
'

# Like `run`. About once in 150 starts, with or without a sandbox, Open MPI 4 loses a race of its own, and is run again.
# It then reports a failure of its shared memory, or its TCP transport calls a null pointer.
run_mpi() {
  run "$@"
  [[ $output != *'during shared memory initialization'* && $output != *'Failing at address: (nil)'* ]] || run "$@"
}
