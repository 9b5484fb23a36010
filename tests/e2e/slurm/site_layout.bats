#!/usr/bin/env bats
# Where sites keep Slurm, its config and the home directories, and how they authenticate.
source "$BATS_TEST_DIRNAME/../../support/site.bash"

@test "Slurm's commands can lie under a prefix of their own, and need LD_LIBRARY_PATH" {
  undo='umount /usr/bin/{sbatch,srun}; rm -rf /usr/local/opt'
  as_root 'mkdir -p /usr/local/opt/{bin,lib}; cd /usr/local/opt; ln -s /usr/lib/*/slurm-wlm/libslurmfull.so lib/libslurmsite.so
    for name in sbatch srun salloc squeue scancel scontrol sinfo sacct; do sed s/libslurmfull/libslurmsite/g /usr/bin/$name | install /dev/stdin bin/$name; done'
  for host in login n1 n2; do on $host root 'for name in sbatch srun; do mount --bind /bin/false /usr/bin/$name; done'; done
  run outside '/usr/local/opt/bin/sbatch --version || true'
  has 'libslurmsite.so: cannot open'
  before='export PATH=/usr/local/opt/bin:$PATH LD_LIBRARY_PATH=$PWD:/usr/local/opt/lib;'
  put libslurmsite.so <<<'not a library'
  run outside "$before agent-sandbox --quiet sinfo -ho %P; rm libslurmsite.so"
  is 'main*'
  jobs_are_confined
  verify_passes
}

@test "SLURM_CONF can differ between the login node and the nodes, and the spool's path can have %n" {
  undo='rm -rf /run/site'
  change_slurm 'sed -i "s|^SlurmdSpoolDir=.*|SlurmdSpoolDir=/var/spool/slurmd/%n|" slurm.conf'
  as_root 'cp -a /etc/slurm /run/site'
  before='export SLURM_CONF=/run/site/slurm.conf;'
  jobs_are_confined
  verify_passes
}

@test "jobs run and have their logs where the nodes have no home directory, or a read-only one" {
  undo='! mountpoint -q /home/alice || umount /home/alice'
  as_root 'install -d -o alice /shared/project; install /home/alice/project-*/peek /shared/project'
  # shellcheck disable=SC2034
  project=/shared/project
  inside true
  for mount in '--bind -o ro /home/alice' '-t tmpfs -o ro,mode=755 none'; do
    on_nodes "mount $mount /home/alice"
    run inside "$functions"'show -w n1 -n2 --wrap "./peek; srun ./peek"; srun -Q -w n2 -n2 ./peek'
    is $'n1 hidden\nn1 hidden\nn1 hidden\nn2 hidden\nn2 hidden'
    run inside "$functions"'submit --wrap "echo up; exec sleep 60"; await "grep up slurm-$id.out"; scancel $id; finish $id; cat slurm-$id.out'
    has 'CANCELLED AT'
    run outside "$functions"'show -w n1 peek'
    [[ $mount == *tmpfs* ]] || is 'n1 secret'
    on_nodes 'umount /home/alice'
  done
  on_nodes 'mount -t tmpfs -o ro,mode=755 none /home'
  undo='[[ -e /home/alice ]] || umount /home'
  run inside "$functions"'show -w n1 -n2 --wrap "./peek; srun ./peek"'
  is $'n1 hidden\nn1 hidden\nn1 hidden'
}

# Before 23.11 Slurm has no auth/slurm, and auth/none is the only way to run without munge.
@test "Slurm can run without munge, with nothing in the admin's file" {
  undo='chmod 755 /run/munge; rm -f /run/slurm*/sack.socket'
  change_slurm 'kind=none; ! ls /usr/lib/*/slurm-wlm/auth_slurm.so >/dev/null 2>&1 || kind=slurm
    head -c 1024 /dev/urandom | install -m 600 -o slurm /dev/stdin slurm.key
    sed -i /^Accounting/d slurm.conf; printf "AuthType=auth/$kind\nCredType=cred/$kind\n" >>slurm.conf'
  for host in login n1 n2; do on $host root 'chmod 700 /run/munge'; done
  jobs_are_confined
  verify_passes
  run outside 'agent-sandbox doctor --slurm'
  exits 0
  has 'tickets hold your own key'
  denied 'cat ~/.local/state/agent-sandbox/tickets/key' "$ENOENT"
  run outside "$functions"'id=$(agent-sandbox --quiet sbatch --parsable -H peek); echo other >~/.local/state/agent-sandbox/tickets/key
    scontrol release $id; finish $id; cat ~/.local/state/agent-sandbox/jobs/$id.log; ls slurm-$id.out'
  has 'does not hold the key'
  has 'No such file'
}
