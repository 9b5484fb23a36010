# shellcheck shell=bash disable=SC2016,SC2034,SC2088,SC2154
# Starts ./providers on the cluster's host "web", under the real providers' names, and as llm.lab.test.
# shellcheck source=e2e.bash
source "$(dirname "${BASH_SOURCE[0]}")/e2e.bash"
key=made-up-s3cret-key-0123456789
names=(api.anthropic.com platform.claude.com claude.com claude.ai api.openai.com auth.openai.com chatgpt.com accounts.google.com
  {oauth2,www,cloudcode-pa,generativelanguage}.googleapis.com llm.lab.test)
bundle=/etc/ssl/certs/ca-certificates.crt
time_limit=180

# Makes the names lead to "web", and a certificate for them in /etc/provider.{key,crt}.
claim_names() {
  local make='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes' listed=${names[*]/#/DNS:}
  as_root "cd /etc; cp hosts hosts.saved; cp $bundle bundle.saved; echo 198.51.100.80 ${names[*]} >>hosts
    { $make -subj /CN=test-authority -keyout root.key -out root.crt
      $make -subj /CN=provider -CA root.crt -CAkey root.key -keyout provider.key -out provider.crt \
        -addext basicConstraints=CA:FALSE -addext subjectAltName=${listed// /,}; } 2>/dev/null
    cat root.crt >>$bundle"
}
release_names() { as_root "cat /etc/hosts.saved >/etc/hosts; cat /etc/bundle.saved >$bundle"; }

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  claim_names
  tar -C "$support" -c providers mock-model | on web root 'mkdir -p /tmp/providers && tar -x -C /tmp/providers'
  on web root "$functions"'cd /tmp/providers; cat /etc/provider.{key,crt} >pem
    python3 providers pem 0.0.0.0 >>seen 2>errors </dev/null & echo $! >pid; await "grep ready seen"'
}

teardown_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'kill $(cat /tmp/providers/pid); rm -r /tmp/providers'
  release_names
}

# ./search prints the places in the sandbox that hold a secret of the stand-in's.
setup() {
  needs_cluster
  make_home
  on web root ': >/tmp/providers/seen'
  put search <<'END'
#!/bin/bash
env | grep 's3c[r]et'
grep -lsa 's3c[r]et' /proc/[0-9]*/{environ,cmdline}
grep -rlsa -e '-s3c[r]et' -D skip --exclude-dir=node_modules ~ /tmp /run
echo searched
END
  outside 'chmod +x search; git init -q'
  environment="export CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 NODE_EXTRA_CA_CERTS=/etc/root.crt GEMINI_MODEL=gemini-2.5-flash"
}

teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

ask() { run outside "$environment; $functions { $1; } </dev/null 2>&1"; }
seen() { run on web root 'cat /tmp/providers/seen /tmp/providers/errors; : >/tmp/providers/seen'; }
refreshes_are() { seen; [[ $(grep -c refreshed <<<"$output") == "$1" && $output != *400\ POST* ]] || complain "$1 refreshes, and none refused"; }

# log_in AGENT LIFETIME: as if outside.
log_in() {
  local host=platform.claude.com file=.claude/.credentials.json shape='{claudeAiOauth: {accessToken: .access_token,
    refreshToken: .refresh_token, expiresAt: $ends, scopes: (.scope | split(" ")), subscriptionType: "max"}}'
  [[ $1 != codex ]] || host=auth.openai.com file=.codex/auth.json shape='{auth_mode: "chatgpt", OPENAI_API_KEY: null,
    tokens: {id_token, access_token, refresh_token, account_id: "a"}, last_refresh: (now | todate)}'
  [[ $1 != gemini ]] || host=oauth2.googleapis.com file=.gemini/oauth_creds.json shape='{access_token, refresh_token, id_token, scope,
    token_type, expiry_date: $ends}'
  outside "mkdir -p ~/.$1; curl -sS https://$host/test/login?lifetime=$2 | jq --argjson ends \$(((\$(date +%s) + $2) * 1000)) '$shape' >~/$file"
}
