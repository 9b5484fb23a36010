#!/usr/bin/env bats
# bwrap lets the host's later mounts in, so they must not escape the rules.
source "$BATS_TEST_DIRNAME/../support/nfs.bash"

@test "under bwrap, a blocked entry stays hidden and a read-only one unwritten after they expire" {
  configure <<<$'sandbox_backend = "bwrap"\nextra_writable_paths = ["/shared"]\nreadonly_mounts = ["/data"]\nextra_blocked_paths = ["/data/other"]'
  outside "$functions"'exec 8</data/lab/file 9</data/other/file; pause held' &
  paused held
  inside "$functions"'cat /data/lab/file >seen; pause started; cat /data/other/file >>seen; touch /data/{lab,late}/new; true' &
  paused started
  resume held
  expire login
  outside 'cat /data/{lab,other,late}/file' >/dev/null
  resume started
  wait $!
  run outside 'cat seen; ls /data/{lab,late}; touch /data/late/new'
  is $'lab\n/data/lab:\nfile\n\n/data/late:\nfile'
}
