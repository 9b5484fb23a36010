#!/usr/bin/env bats
# The main job on another kernel, with the home directory and the project on NFS.
source "$BATS_TEST_DIRNAME/../support/nfs.bash"

@test "a sandbox writes to its project, submits jobs, and cannot read the canary here or there" {
  run outside 'stat -fc %T .; agent-sandbox sh -c "./peek; echo kept >file"; cat file'
  has $'nfs\n'
  has 'native backend'
  has $'login hidden\nkept'
  jobs_are_confined
  run inside 'sbatch -QW -w n1 -o log peek; cat log'
  is 'n1 hidden'
}

@test "doctor finds no problem, and verify no failure" {
  run outside 'agent-sandbox doctor --slurm'
  exits 0
  verify_passes
}
