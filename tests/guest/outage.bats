#!/usr/bin/env bats
# The server of the home directory goes down during a session.
source "$BATS_TEST_DIRNAME/../support/nfs.bash"

at_project() { as_root "cd /shared/project && runuser -u alice -- env PATH=/usr/local/bin:/usr/bin bash -c ${1@Q}"; }

@test "connections and Slurm go on, the launcher exits, and the records arrive once the server is back" {
  configure <<<$'extra_writable_paths = ["/shared"]\nnetwork_blocklist = ["*:81"]\nnetwork_blocklist_except = ["198.51.100.80:80"]'
  as_root 'install -d -o alice /shared/project'
  on web root 'mkdir -p /tmp/www; echo served >/tmp/www/file; timeout 200 busybox httpd -f -h /tmp/www >/dev/null 2>&1 &'
  # The script itself must use nothing on that server, which has ~/.curlrc and the first directory of PATH.
  as_root 'cat >/shared/project/work' <<<"$functions"'export PATH=${PATH/$HOME\/.local\/sandbox\/bin:/} HOME=/tmp; pause up
    for _ in 1 2 3; do curl -q -so /dev/null 198.51.100.80:81; curl -q -s 198.51.100.80/file; done; sinfo -ho %P; exit 7'
  at_project 'agent-sandbox --quiet bash work >out 2>&1; echo "status $?" >>out' &
  paused up
  server_down
  resume up
  wait $!
  run as_root 'cat /shared/project/out'
  has $'served\nserved\nserved\nmain*'
  has 'status 7'
  server_up
  run at_project "$functions"'for _ in 1 2 3 4; do await "agent-sandbox log | grep -q \"status 7\"" >/dev/null && break; done; agent-sandbox log'
  has 'network_denial  web:81 at 198.51.100.80 is denied'
  has 'status 7'
}

@test "doctor names a hung mount, and a stale one" {
  as_root 'install -d -o alice /shared/project'
  server_down
  run at_project 'agent-sandbox doctor'
  exits 1
  has '/home is hung'
  server_up
  as_root "mkdir -p /run/stale; mount -t nfs4 -o noac $server:/data/late /run/stale"
  on web root 'rm -r /run/exports/data/late'
  run at_project 'agent-sandbox doctor'
  as_root 'umount -l /run/stale'
  exits 1
  has '/run/stale is stale'
  has 'umount -l'
}
