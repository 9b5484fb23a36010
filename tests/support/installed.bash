# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# What the tests of the packages share. Each hides the tests' own installation, and tries another in its place.
# shellcheck source=site.bash
source "$(dirname "${BASH_SOURCE[0]}")/site.bash"
top=$support/../..
packages=$top/build/packages
version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" "$top/meson.build")

hide_own_installation() {
  undo='! mountpoint -q /usr || umount -l /usr; umount /usr/local'
  for host in login n1 n2; do on $host root 'mount -t tmpfs none /usr/local'; done
}

# is_complete PREFIX [FILE...]: it has each program and data file of the tests' own installation, but for those FILEs.
is_complete() {
  local list='find bin/agent-sandbox libexec/agent-sandbox share/agent-sandbox ! -type d | LC_ALL=C sort'
  run outside "cd $1 && $list"
  is "$(cd "$TEST_STAGE" && eval "$list" | grep -vxFf <(printf '%s\n' "${@:2}"))"
}

# runs_the_main_job PREFIX: the command is that installation's, and its jobs are confined. So that the programs which start
# only at first use run too, it then takes back a commit and holds a hook.
runs_the_main_job() {
  run outside "${before:-} command -v agent-sandbox; agent-sandbox --version"
  is "$1/bin/agent-sandbox"$'\n'"agent-sandbox $version" || return
  run outside "${before:-} agent-sandbox --quiet ./peek"
  is 'login hidden' || return
  jobs_are_confined || return
  verify_passes && has 'held      sbatch' || return
  put change <<<'touch new && git add new && git commit -qm two && echo true >.git/hooks/pre-push'
  run outside "${before:-}"'git config --global user.name A; git config --global user.email a@example.org
    git init -q -b main && git add peek && git commit -qm one
    agent-sandbox --quiet --snapshot sh change 2>/dev/null; git log --format=%s; ls .git/hooks/pre-push
    agent-sandbox review --reject >/dev/null 2>&1; agent-sandbox undo >/dev/null 2>&1; git log --format=%s'
  is $'two\none\n'"ls: cannot access '.git/hooks/pre-push': $ENOENT"$'\none'
}
