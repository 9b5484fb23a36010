name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    container:
      image: node:22-bookworm
      # The test cluster needs namespaces, mounts and cgroups.
      options: --privileged --cgroupns=host --volume /var/tmp
    env:
      DEBFULLNAME: ${{ github.actor }}
      DEBEMAIL: ${{ github.actor }}@users.noreply.github.com
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: .ci/run
      - run: ci/package && ci/test tests/packages.bats
