#!/usr/bin/env bats
# What the automounter mounts and drops below a granted directory, in a launch and in a job.
source "$BATS_TEST_DIRNAME/../support/nfs.bash"

grant() { configure <<<"extra_writable_paths = [\"/shared\"]"$'\n'"$1"; }

@test "an entry that was not mounted at the start appears, and is as read-only as its parent" {
  grant 'readonly_mounts = ["/data"]'
  run inside 'cat /data/lab/file; touch /data/lab/new; srun -Q -w n1 sh -c "cat /data/late/file; touch /data/late/new || true"'
  is $'lab\ntouch: cannot touch \'/data/lab/new\': Read-only file system\nlate\ntouch: cannot touch \'/data/late/new\': Read-only file system'
  outside 'touch /data/{lab,late}/new'
}

@test "one below a writable parent is writable" {
  configure <<<'extra_writable_paths = ["/data"]'
  inside 'echo here >/data/lab/new; srun -Q -w n2 sh -c "echo there >/data/late/new"'
  run outside 'cat /data/{lab,late}/new'
  is $'here\nthere'
}

@test "a blocked entry and a blocked file stay hidden, however long the sandbox lives" {
  grant $'readonly_mounts = ["/data"]\nextra_blocked_paths = ["/data/other", "/data/late/file"]'
  for case in login: 'n1:srun -Q -w n1'; do
    host=${case%:*}
    put look <<<"$functions"'cat /data/{lab,other,late}/file 2>/dev/null; pause $HOSTNAME; cat /data/{lab,other,late}/file 2>/dev/null; true'
    inside "${case#*:} bash look >seen" &
    paused "$host"
    expire "$host"
    run on "$host" alice 'cat /data/{lab,other,late}/file | xargs'
    is 'lab other late'
    resume "$host"
    wait $!
    run outside 'cat seen'
    is $'lab\nlab'
  done
}

@test "an automounted project outlasts the automounter's timeout, and expires afterwards" {
  grant ''
  project=/data/lab/project
  on login alice "mkdir $project"
  for case in login: 'n1:srun -Q -w n1'; do
    host=${case%:*}
    put work <<<"$functions"'cd /; pause $HOSTNAME; echo kept >/data/lab/project/result.$HOSTNAME'
    on login alice "cd /; agent-sandbox --quiet --project-dir $project ${case#*:} bash $project/work" &
    paused "$host"
    expire "$host"
    resume "$host"
    wait $!
    run outside "cat result.$host" # a new name each time, since NFS remembers that a name was missing
    is kept
  done
  run expire n1
  silently_exits 0
}

@test "an entry comes back after it has expired outside" {
  grant 'readonly_mounts = ["/data"]'
  inside "$functions"'cat /data/lab/file >seen; pause used; cat /data/lab/file >>seen' &
  paused used
  expire login
  resume used
  wait $!
  run outside 'cat seen'
  is $'lab\nlab'
  run expire login
  silently_exits 0
}
