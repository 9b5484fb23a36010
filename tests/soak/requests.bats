#!/usr/bin/env bats
# A session that lasts does not grow.
source "$BATS_TEST_DIRNAME/../support/e2e.bash"
setup() { needs_cluster && make_home; }

@test "100,000 requests, answered and refused, leave the chaperon's memory and descriptors as they were" {
  put requests <<'END'
ask() { seq "$1" | xargs -P 2 -I N sinfo -ho %P; seq "$1" | xargs -P 2 -I N strigger N 2>&1 | grep -o 'do not work around'; }
ask 500 >/dev/null; touch up; until [[ -e go ]]; do sleep 0.1; done
ask 50000 | sort | uniq -c | xargs; touch done; until [[ -e end ]]; do sleep 0.1; done
END
  time_limit=900 run outside "$functions"'agent-sandbox --quiet bash requests &
    largest() { for pid in $(pgrep -x chaperon); do echo $(grep RssAnon /proc/$pid/status | tr -dc 0-9) $(ls /proc/$pid/fd | wc -l); done | sort -n | tail -n 1; }
    await "ls up"; read -r size files < <(largest); touch go; until [[ -e done ]]; do sleep 1; done
    read -r new_size new_files < <(largest); echo $((new_size - size < 256)) $((new_files - files < 8)); touch end; wait'
  is $'50000 do not work around 50000 main*\n1 1'
}
