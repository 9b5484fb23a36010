name: CI
on: [push, pull_request]
permissions:
  contents: read
jobs:
  check:
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/run
          - ci/package && ci/test tests/packages.bats
          - ci/platforms debian-13
          - ci/platforms debian-sid
          - ci/platforms linux-5.10
          - ci/platforms linux-6.1
          - ci/platforms glibc-2.28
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
      - uses: mamba-org/setup-micromamba@v2
      - run: git config --global --add safe.directory "$PWD"
      - run: ${{ matrix.command }}
