#!/usr/bin/env bats
# meson.build states the version. The Debian packages and the tarball take theirs from the program, which tests/packages.bats
# and tests/tarball.bats check on the real ones.

setup() {
  cd "$BATS_TEST_DIRNAME/../.." || return
  version=$(sed -n "s/^  version: '\(.*\)',$/\1/p" meson.build)
  [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "the program has the version" {
  [[ $("$TEST_STAGE/bin/agent-sandbox" --version) == "agent-sandbox $version" ]]
}

@test "the RPM spec has the version" {
  [[ $(awk '$1 == "Version:" { print $2 }' etc/packaging/agent-sandbox.spec) == "$version" ]]
}

@test "the changelog begins with the version, which is higher than every earlier one" {
  mapfile -t releases < <(sed -n 's/^## //p' CHANGELOG.md)
  [[ ${releases[0]} == "$version" && ${releases[-1]} == 0.1.0 ]]
  printf '%s\n' "${releases[@]}" | sort --check --version-sort --reverse --unique
}

@test "the scripts that make packages hold no version of their own" {
  for script in ci/package ci/tarball; do
    grep -qE '^(version|name)=.*/bin/agent-sandbox"? --version' "$script"
    run grep -E '\b[0-9]+\.[0-9]+\.[0-9]+\b' "$script"
    ((status == 1))
  done
}
