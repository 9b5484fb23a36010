# shellcheck shell=bash disable=SC2016,SC2034,SC2088,SC2154
# Starts ./bot-api on the cluster's host "web", as api.telegram.org, with the mock model and a site's proxy.
# shellcheck source=providers.bash
source "$(dirname "${BASH_SOURCE[0]}")/providers.bash"
names=(api.telegram.org)
time_limit=240

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  claim_names
  tar -C "$support" -c bot-api mock-model -C "$TEST_TOOLS/telegram/lib" node_modules | on web root 'mkdir -p /tmp/bot && tar -x -C /tmp/bot'
  on web root "$functions"'cd /tmp/bot; node bot-api /etc/provider.{key,crt} >>calls 2>errors </dev/null & echo $! >pids
    python3 mock-model --bind 0.0.0.0 --log model.log >ready 2>&1 </dev/null & echo $! >>pids
    await "grep ready errors" && await "grep 8000 ready"'
}

teardown_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'kill $(cat /tmp/bot/pids); rm -r /tmp/bot'
  release_names
}

section='[channel]
kind = "telegram"
allowed_users = [42, 43]
from_file = "~/token"'

setup() {
  needs_cluster
  make_home
  environment=:
  at_bot ': >calls; : >model.log; rm -f outage flood'
  put '~/token' <<<"$$$BATS_TEST_NUMBER:made-up-s3cret"
  put '~/.local/bin/phone' <"$support/phone"
  put '~/.local/bin/acp-agent' <"$support/acp-agent"
  outside 'chmod +x ~/.local/bin/*'
  configure <<<"$section"
}

teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  outside 'cat ~/log; [[ ! -e ~/pid ]] || kill $(cat ~/pid)' || true
  clean_up
}

at_bot() { on web root "cd /tmp/bot; $1"; }

# With the arguments in $words. Its messages go to ~/log, and its exit status to ~/status.
open_channel() {
  outside "$environment; $functions rm -f ~/status; : >>~/log; before=\$(grep -c 'is open to' ~/log)
    (agent-sandbox channel ${words:--- acp-agent} & echo \$! >~/pid; wait \$!; echo \$? >~/status; rm ~/pid) >>~/log 2>&1 </dev/null &
    await '((\$(grep -c \"is open to\" ~/log) > before))'"
}
phone() { outside "ID=${ID:-42} phone ${*@Q}"; }
status_is() { run outside "$functions"'await "cat ~/status"; cat ~/status' && is "$1"; }
