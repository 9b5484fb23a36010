#!/usr/bin/env bats
# What ci/package has built, and a build from a clone, run the main job. Run it with: ci/package && ci/test tests/packages.bats
source "$BATS_TEST_DIRNAME/support/e2e.bash"
top=$BATS_TEST_DIRNAME/..
packages=$top/build/packages

# The tests' own installation is hidden meanwhile.
setup() {
  needs_cluster
  TEST_MODE=wrapper make_home
  for host in login n1 n2; do on $host root 'mount -t tmpfs none /usr/local'; done
}

teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  clean_up
  for host in login n1 n2; do on $host root 'umount /usr/local; ! mountpoint -q /usr || umount -l /usr'; done
}

@test "a clone works when it is installed under ~/.local as the README says, and then removed" {
  git -C "$top" bundle create --quiet "$BATS_TEST_TMPDIR/repository" HEAD
  put ../repository <"$BATS_TEST_TMPDIR/repository"
  time_limit=3000 outside "git clone --quiet ~/repository ~/clone && cd ~/clone && $(grep '^meson setup' "$top/README.md")" >/dev/null
  run outside 'rm -rf ~/clone; command -v agent-sandbox; agent-sandbox verify --slurm'
  exits 0
  has /home/alice/.local/bin/agent-sandbox
  has 'held      sbatch'
}

@test "the Debian packages work, with the plugin" {
  tar -C "$packages" -c --exclude='*.gz' . | as_root 'tar -x -C /shared'
  for host in login n1 n2; do
    on $host root 'mkdir -p /run/usr/{upper,work} && mount -t overlay none -o lowerdir=/usr,upperdir=/run/usr/upper,workdir=/run/usr/work /usr &&
      mkdir -p /run/dpkg/{info,updates} && cp /var/lib/dpkg/status /run/dpkg && cp /var/lib/dpkg/info/format /run/dpkg/info &&
      dpkg --admindir=/run/dpkg --log=/dev/null --no-triggers -i /shared/*.deb' >/dev/null 2>&1
  done
  as_root 'cp /usr/share/agent-sandbox/examples/plugstack.conf /etc/slurm/plugstack.conf.d/'
  run outside 'agent-sandbox verify --slurm'
  as_root 'rm /etc/slurm/plugstack.conf.d/*'
  exits 0
  has 'held      --agent-sandbox'
}
