# shellcheck shell=bash disable=SC2016
# For the tests in a guest. The host "web" serves /home by NFS, with root squashed, and the others mount it. They also
# automount /data/lab, /data/other and /data/late, each of which holds a file that says its name.
# shellcheck source=site.bash
source "$(dirname "${BASH_SOURCE[0]}")/site.bash"
server=198.51.100.90

on_clients() { for host in login n1 n2; do on $host root "$1"; done; }
server_down() { on web root "ip address delete $server/24 dev eth0"; }
server_up() { on web root "ip address replace $server/24 dev eth0"; }

# bats waits for whatever keeps its descriptor 4 open.
setup_file() {
  server_up
  on web root 'set -e; [[ ! -e /run/exports ]] || exit 0
    mkdir -p /run/exports/{home,data} /run/nfs; mount --bind /home /run/exports/home; mount -t tmpfs data /run/exports/data
    mount -t nfsd nfsd /proc/fs/nfsd; mount --bind /run/nfs /var/lib/nfs; touch /var/lib/nfs/etab; mkdir /var/lib/nfs/v4recovery
    for export in :0 /home:1 /data:2; do exportfs -o rw,sync,no_subtree_check,fsid=${export#*:} "*:/run/exports${export%:*}"; done
    rpc.mountd -N 3; rpc.nfsd -N 3 --grace-time 10 --lease-time 10; echo Y >/proc/fs/nfsd/v4_end_grace || true' >&2 4>&-
  as_root "mkdir -p /data; echo '/data /etc/auto.data --timeout 2' >/etc/auto.master
    for name in lab other late; do echo \"\$name -fstype=nfs4 $server:/data/\$name\"; done >/etc/auto.data"
}

# As under systemd, mounts are shared.
setup() {
  make_plugin_home
  on web root 'cd /run/exports/data; rm -rf ./*; for name in lab other late; do install -d -o alice $name; echo $name >$name/file; done'
  on_clients "mount --make-rshared /; mount -v -t nfs4 -o timeo=10 $server:/home /home && setsid -w automount --pid-file /run/automount.pid" >&2
}

# shellcheck disable=SC2016,SC2154
teardown() {
  server_up
  clean_up
  as_root 'timeout 30 pidwait -u alice' || true
  on_clients "$functions"'kill $(cat /run/automount.pid); await "! pgrep -x automount"; umount -l /home; umount -Rlq /data; true'
  restore_slurm
}

# Has the automounter on HOST drop what it can, and prints the entries that stay.
# shellcheck disable=SC2016
expire() { on "$1" root 'sleep 3; kill -USR1 $(cat /run/automount.pid); sleep 3; findmnt -rno TARGET -t nfs4 | grep ^/data | sort | xargs'; }

# A script of a test's calls `pause NAME`, and waits there until the test calls `resume NAME`. The test waits for that
# moment with `paused NAME`. They meet in /shared, which the sandbox must be granted.
# shellcheck disable=SC2016
functions+='pause() { touch /shared/$1.paused; until [[ -e /shared/$1.resumed ]]; do sleep 0.2; done; }
'
paused() { as_root "until [[ -e /shared/$1.paused ]]; do sleep 0.2; done"; }
resume() { as_root "touch /shared/$1.resumed"; }
