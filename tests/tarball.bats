#!/usr/bin/env bats
# What ci/tarball has built, unpacked by a user in their home directory. Run it with: ci/platforms glibc-2.28
# shellcheck disable=SC2016,SC2034,SC2154
source "$BATS_TEST_DIRNAME/support/installed.bash"

setup() {
  TEST_MODE=wrapper make_plugin_home
  outside "tar -xz && mv agent-sandbox-$version ~/anywhere" <"$packages/agent-sandbox-$version-$(uname -m).tar.gz"
}

@test "the tarball works wherever it is unpacked, and its module finds it" {
  hide_own_installation
  is_complete "$home/anywhere" libexec/agent-sandbox/{step,leave_directory.so}
  outside 'mkdir ~/modules && ln -s ~/anywhere/share/agent-sandbox/examples/modulefile.lua ~/modules/agent-sandbox.lua'
  before='source /usr/share/lmod/lmod/init/bash; module use ~/modules; module load agent-sandbox;'
  runs_the_main_job "$home/anywhere"
}

# A /usr that has AlmaLinux 8's C library and conda-forge's shell. Slurm and hostname are Debian's, with a loader and libraries that
# no other program finds. `old COMMAND` runs in it.
make_old_usr() {
  local usr=$top/build-packages/old-usr debian=lib/x86_64-linux-gnu
  [[ -e $usr/lib64 ]] || {
    micromamba create --yes --quiet --override-channels -c conda-forge -p "$usr" --relocate-prefix /usr \
      bash coreutils grep sed sysroot_linux-64=2.28 >&2
    mkdir -p "$usr"/{sbin,$debian} && ln -sf bash "$usr/bin/sh" && touch "$usr/empty"
    for program in sbin/slurm{d,stepd} bin/{hostname,s{batch,cancel,control,info,queue,run}}; do
      patchelf --set-interpreter "/usr/$debian/ld-linux-x86-64.so.2" --output "$usr/$program" "/usr/$program"
    done
    cp -a "$usr"/x86_64-conda-linux-gnu/sysroot/lib64 "$usr/lib64" && rm -r "$usr"/x86_64-conda*
  }
  tar -C "$usr" -c . | as_root 'mkdir /usr/local/old && tar -x -C /usr/local/old'
  as_root 'install -D /dev/stdin /usr/local/sbin/old' <<END
#!/bin/sh
exec unshare -m sh -ec 'cd /usr/local/old; mount --bind /usr/$debian $debian; mount --bind empty /etc/ld.so.cache
  mount --rbind . /usr; cd /; exec "\$@"' - "\$@"
END
}

@test "the main job runs with glibc 2.28 on the login node and the nodes" {
  undo='rm -rf /usr/local/old /usr/local/sbin/{old,slurmd}'
  make_old_usr
  as_root 'install /dev/stdin /usr/local/sbin/slurmd' <<<$'#!/bin/sh\nexec old /usr/sbin/slurmd'
  change_slurm true
  put main-job <<<"$functions"'PATH=~/anywhere/bin:$PATH; version="/lib64/libc.so.6 | grep -o \"version 2\.[0-9]*\""
    agent-sandbox --quiet bash -c "$version; ./peek; sbatch -QW -w n1 -o log peek; cat log; srun -Q -w n2 sh -c \"./peek; \$0\"" "$version"
    srun -Q -w n2 ./peek; agent-sandbox verify --slurm >verified; echo $?'
  run as_root "old chroot --userspec=alice / env -C $project HOME=$home USER=alice bash main-job"
  is $'version 2.28\nlogin hidden\nn1 hidden\nn2 hidden\nversion 2.28\nn2 secret\n0'
}
