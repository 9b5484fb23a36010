#!/usr/bin/env bats
# Groups and ACLs, in a lab's directory.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  needs_cluster
  make_home
  as_root 'getent group other >/dev/null || groupadd -g 5100 -U alice other; install -d -g lab -m 770 /shared/lab; install -d -o alice -g lab /shared/lab/project'
  project=/shared/lab/project
}

teardown() { [[ ! $TEST_CLUSTER ]] || { clean_up && as_root 'groupdel other'; }; }

@test "chgrp takes the user's own groups and no others, in a job too" {
  outside 'touch a b c; ln -s a link'
  for mode in wrapper plugin; do
    use_mode $mode
    "$support/cluster" restart "$TEST_CLUSTER" 3>&- # Slurm remembers a user's groups
    outside 'chgrp -h alice a b link'
    inside 'chgrp lab a; chgrp -h other link; srun chgrp other b'
    run outside 'stat -c %G a b link'
    is $'lab\nother\nother'
  done
  run inside 'chgrp 5002 c'
  has "$EPERM"
  denied 'chgrp lab ~/.local/bin/probe' "$EROFS"
}

@test "editing and copying keep a file's group and its ACL" {
  outside 'echo a | tee edited copied >/dev/null; chgrp other edited copied; chmod 640 *; setfacl -m u:bob:r,g:lab:rw edited copied'
  before=$(outside 'getfacl edited | tail -n +2')
  inside 'sed -i s/a/b/ edited; cp -p copied copy'
  for file in edited copy; do
    run outside "getfacl $file | tail -n +2"
    is "$before"
  done
  has user:bob:r--
  inside 'setfacl -x g:lab edited'
  run outside 'getfacl -c edited | grep -e bob -e lab'
  is user:bob:r--
}

@test "rsync -a works in the lab's directory" {
  outside 'mkdir -p from/sub; echo a >from/sub/file; chgrp -R lab from'
  inside 'rsync -a from/ to/'
  run outside 'stat -c %G to to/sub to/sub/file | xargs'
  is 'lab lab lab'
}

@test "services with high ids keep their names, and people do not" {
  as_root 'useradd -u 70000 -d /var/lib/service -s /usr/sbin/nologin service; useradd -u 70001 -M -s /usr/sbin/nologin former'
  run inside 'getent passwd slurm service former bob | cut -d: -f1 | xargs; getent group slurm | cut -d: -f1'
  as_root 'userdel service; userdel former'
  is $'slurm service\nslurm'
}
