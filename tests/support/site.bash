# shellcheck shell=bash
# For tests that configure Slurm as a site might. One that changes anything else sets $undo, for root on each host.
# shellcheck source=e2e.bash
source "$(dirname "${BASH_SOURCE[0]}")/e2e.bash"
# shellcheck source=plugin.bash
source "$support/plugin.bash"

setup() { make_plugin_home; }
teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  clean_up
  for host in login n1 n2; do on $host root "${undo:-}"; done
  restore_slurm
}

# The script prints EXPECTED both inside and outside.
both_print() {
  run outside "$functions ${before:-} $1"
  is "$2" || return
  run outside "${before:-} agent-sandbox --quiet bash -c ${functions@Q}${1@Q}"
  is "$2"
}

# A batch job, its step and a lone srun all run, and only those from the sandbox are confined.
# shellcheck disable=SC2016
jobs_are_confined() {
  local jobs='show -w n1 --wrap "./peek; srun ./peek"; srun -Q -N2 -n4 ./peek | sort -u'
  run outside "$functions ${before:-} $jobs"
  is $'n1 secret\nn1 secret\nn1 secret\nn2 secret' || return
  run outside "${before:-} agent-sandbox --quiet bash -c ${functions@Q}${jobs@Q}"
  is $'n1 hidden\nn1 hidden\nn1 hidden\nn2 hidden'
}

verify_passes() {
  run outside "${before:-} agent-sandbox verify --slurm"
  exits 0 && has 'works     site'
}
