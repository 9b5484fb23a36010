#!/usr/bin/env bats
# What ci/package has built, the RPM spec, and a build from a clone run the main job.
# Run it with: ci/package && ci/test tests/packages.bats
# shellcheck disable=SC2016,SC2154
source "$BATS_TEST_DIRNAME/support/installed.bash"

setup() {
  TEST_MODE=wrapper make_plugin_home
  hide_own_installation
}

# install_on_hosts SCRIPT: runs it on each host, whose /usr is writable until the test ends.
install_on_hosts() {
  for host in login n1 n2; do
    on $host root 'layer=$(mktemp -d /run/usr.XXXXXX) && mkdir $layer/{upper,work} &&
      mount -t overlay none -o lowerdir=/usr,upperdir=$layer/upper,workdir=$layer/work /usr && '"$1" >&2
  done
}

works_without_and_with_the_plugin() {
  is_complete /usr
  runs_the_main_job /usr
  change_slurm 'cp /usr/share/agent-sandbox/examples/plugstack.conf plugstack.conf.d/'
  slurmd_has_plugin
  jobs_are_confined
  run outside 'sbatch --agent-sandbox -QW -w n2 -o typed peek; cat typed'
  is 'n2 hidden'
  verify_passes
  has 'held      --agent-sandbox'
  clean_up
  change_slurm 'rm plugstack.conf.d/*'
}

@test "the Debian packages work" {
  for package in agent-sandbox{,-slurm}; do [[ $(dpkg-deb --field "$packages/$package"_*.deb Version) == "$version" ]]; done
  tar -C "$packages" -c --exclude='*.gz' . | as_root 'tar -x -C /shared'
  install_on_hosts 'mkdir -p $layer/{info,updates} && cp /var/lib/dpkg/status $layer && cp /var/lib/dpkg/info/format $layer/info &&
    dpkg --admindir=$layer --log=/dev/null --no-triggers -i /shared/*.deb 2>/dev/null'
  works_without_and_with_the_plugin
}

# With this machine's compiler and libraries, so it tries the spec's steps and lists of files, but not RHEL's dependencies or flags.
@test "the packages of the RPM spec work" {
  local rpm=$BATS_TEST_TMPDIR name=agent-sandbox-$version
  mkdir "$rpm/SOURCES"
  git -C "$top" archive --prefix="$name/" -o "$rpm/SOURCES/$name.tar.gz" HEAD
  # Debian's rpm lacks Meson's macros. These share the compiler's cache, which depends on $LANG too, with ci/build.
  CCACHE_BASEDIR=$rpm/BUILD/$name CCACHE_NOHASHDIR=1 rpmbuild -bb --quiet --nodeps "$top/etc/packaging/agent-sandbox.spec" \
    -D "_topdir $rpm" -D "_dbpath $rpm/database" -D 'slurm_release 0.0' -D '_libexecdir /usr/libexec' -D '_libdir /usr/lib64' \
    -D 'meson meson setup build --prefix=%{_prefix} --libdir=%{_libdir} --libexecdir=%{_libexecdir} -Dwerror=true' \
    -D "meson_build LANG=${LANG:-} ninja -C build" \
    -D 'meson_install meson install -C build --no-rebuild --destdir %{buildroot}' >&2
  tar -C "$rpm/RPMS/$(uname -m)" -c {"$name",agent-sandbox-slurm-"$version"}-1."$(uname -m)".rpm | as_root 'tar -x -C /shared'
  install_on_hosts 'rpm --dbpath $layer/database --install --nodeps --force-debian /shared/*.rpm'
  works_without_and_with_the_plugin
}

@test "a clone works when it is installed under ~/.local as the README says, and then removed" {
  git -C "$top" bundle create --quiet - HEAD | put ../bundle
  time_limit=3600 outside "git clone --quiet --bare ~/bundle ~/repository && git clone --quiet file://$home/repository ~/clone &&
    cd ~/clone && $(grep '^meson setup' "$top/README.md") && rm -rf ~/clone" >/dev/null
  is_complete "$home/.local"
  runs_the_main_job "$home/.local"
}
