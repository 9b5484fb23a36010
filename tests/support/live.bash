# shellcheck shell=bash
# For tests of a session that keeps running. Source e2e.bash or world.bash first.

# Shell functions for the scripts that tests run:
#
#   launch [OPTION...]    starts a session in the background, which ends with the script
#   agent SCRIPT          runs the script in it
#   ask ARGUMENT...       has it make a request, and returns once that is waiting
#   answered              prints the last request's answer and status
# shellcheck disable=SC2034,SC2016,SC2154
live=$functions'
launch() {
  rm -f in out; mkfifo in out
  agent-sandbox --quiet "$@" bash -c "while :; do script=\$(cat in); (eval \"\$script\") >out 2>&1; done" </dev/null >launch.log 2>&1 &
  launcher=$!
  trap "kill $launcher 2>/dev/null; wait" EXIT
  await "ls ~/.local/state/agent-sandbox/sessions/*.socket"
}
agent() { printf "%s\n" "$1" >in; cat out; }
ask() {
  rm -f answer
  agent "{ agent-sandbox request ${*@Q}; echo status \$?; } >answer 2>&1 &"
  await "agent-sandbox requests --json | grep target"
}
answered() { await "grep -a status answer" && grep -av "waiting for the user" answer; }
'

# Like `run outside`, with those functions.
live() { run outside "$live $1"; }

# Starts a session that outlasts the call, on HOST. The test's teardown must call stop_sessions.
# shellcheck disable=SC2154
launch_on() { on "$1" alice "cd $project; $live launch; trap - EXIT; disown"; }
stop_sessions() { [[ ! $TEST_CLUSTER ]] || outside "agent-sandbox stop --project $project >/dev/null 2>&1 || true"; }
