#!/usr/bin/env bats
# The tutorials work as they say. support/replay types their transcripts into terminals, and compares what those show.
source "$BATS_TEST_DIRNAME/../../support/site.bash"
top=$BATS_TEST_DIRNAME/../../..

# Each reader starts on a cluster that does not have the plugin.
setup() {
  TEST_MODE=wrapper make_plugin_home
  put '~/.bashrc' <<<"PS1='$ '"
  put '~/.ssh/id_ed25519' <<<made-up
}

# The one block that is not run starts a real agent, as policy/agents.bats does.
@test "the researcher's tutorial" {
  # The installed tree stands in for the tarball, which takes long to build. tests/tarball.bats tries the real one.
  tar -C "$TEST_STAGE" -c --transform 's|^\.|agent-sandbox-0|S' . | gzip -1 | put '~/agent-sandbox-0.tar.gz'
  undo='umount /usr/local'
  for host in login n1 n2; do on $host root 'mount -t tmpfs none /usr/local'; done
  put /shared/genomes/reference.fa <<<ACGT
  run "$support/replay" "$TEST_CLUSTER" "$top/docs/tutorial.md"
  is 'replayed 10 of 11 blocks'
}

# The one block that is not run compiles, and the cluster has what that would install. tests/packages.bats builds a clone.
@test "the admin's tutorial" {
  # The hosts share /etc, so each gets a plugstack.conf.d of its own. They have no systemd.
  for host in login n1 n2; do without_plugin_on $host; done
  undo='rm -f /usr/local/sbin/systemctl'
  as_root 'install -D /dev/stdin /usr/local/sbin/systemctl' <<'END'
#!/bin/sh -e
[ "$*" = 'restart slurmd' ]
old=$(cat /run/slurm/slurmd.pid)
kill "$old"
while [ -e "/proc/$old" ]; do sleep 0.1; done
slurmd
until scontrol show slurmd >/dev/null 2>&1; do sleep 0.1; done
END
  put /shared/clinical/patients.csv <<<made-up
  run "$support/replay" "$TEST_CLUSTER" "$top/docs/admin-tutorial.md"
  is 'replayed 10 of 11 blocks'
}

# Every block is run. A script stands in for the agent, and `requests --follow` is ended after a second.
@test "the handout" {
  put '~/my-project/notes.txt' <<<mine
  put '~/.local/bin/claude' <<<$'#!/bin/sh\nrm notes.txt; echo true >.envrc; sbatch --hold --wrap true; sbatch --uid 0 --wrap true || true'
  awk '/^```$/ { on = 0 } on; /^```sh$/ { on = 1 }' "$top/docs/handout.md" |
    sed 's/^agent-sandbox requests --follow/timeout 1 & || (($? == 124))/' | put '~/commands'
  run outside 'chmod +x ~/.local/bin/claude; bash -e ~/commands </dev/null && cat ~/my-project/notes.txt && echo "queued: $(squeue -h | wc -l)"'
  exits 0
  has 'Submitted batch job'
  has 'deleted   notes.txt'
  has '.envrc: missing -> file'
  has '/agent-sandbox-homes-alice/home+alice+my-project/home'
  has '/home/alice/data: '
  has slurm_denial
  has $'\nmine\nqueued: 0'
}
