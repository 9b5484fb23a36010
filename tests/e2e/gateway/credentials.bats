#!/usr/bin/env bats
# Credentials that the sandbox uses and never sees.
source "$BATS_TEST_DIRNAME/../../support/api.bash"

@test "a placeholder becomes the secret in a header, Basic authentication, the path and the query, in each mode" {
  for mode in filtered proxied; do
    credential 'from_file = "~/keys/api"' "network_filter_mode = \"$mode\""
    run inside './api /; curl -sS -H "x-api-key: $API_KEY" https://api.lab.test; curl -sS -u "me:$API_KEY" https://api.lab.test
      curl -sS "https://api.lab.test/bot$API_KEY/send" "https://api.lab.test/?a=1&key=$API_KEY"; curl -sS https://api.lab.test'
    is $'welcome\nwelcome\nwelcome\nwelcome\nwelcome\nwho are you'
  done
  run inside 'curl -sS -x "$all_proxy" -H "x-api-key: $API_KEY" https://api.lab.test'
  is welcome
  run outside 'API_KEY=$(agent-sandbox --quiet printenv API_KEY) ./api /'
  is 'who are you'
}

@test "Python and Node trust the gateway without set-up" {
  run inside 'python3 -c "
import os, requests, urllib.request
headers = {\"x-api-key\": os.environ[\"API_KEY\"]}
print(urllib.request.urlopen(urllib.request.Request(\"https://api.lab.test\", headers=headers)).status)
print(requests.get(\"https://api.lab.test\", headers=headers).status_code)"'
  is $'200\n200'
  run inside 'node -e "fetch(\"https://api.lab.test\", {headers: {key: process.env.API_KEY}}).then(it => console.log(it.status))"'
  has 200
}

@test "git clones and pushes with the one-line preset" {
  configure <<<'credentials = ["github"]'
  run outside "GITHUB_TOKEN=$secret agent-sandbox --quiet sh -c 'git clone -q https://github.com/git/private.git && cd private &&
    git log --format=%s && git push -q origin main:copy && git ls-remote -q origin copy'"
  exits 0
  has 'the first commit'
  has refs/heads/copy
  run outside 'GIT_TERMINAL_PROMPT=0 agent-sandbox --quiet git ls-remote https://github.com/git/private.git'
  has 'is left out: its variable is not set'
  exits 128
}

@test "real Claude Code authenticates, and a search for the secret finds nothing inside or in the logs" {
  tar -C "$TEST_TOOLS/claude" -c . | outside 'tar -x -C ~/.local'
  put_search
  configure <<<$'credentials = ["anthropic"]\nchaperon_log_level = "debug"'
  export time_limit=180
  run outside "rm -r ~/keys; export ANTHROPIC_API_KEY=$secret A_COPY=x$secret CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1
    agent-sandbox claude -p 'RUN[[./search ~ /tmp /run /etc/agent-sandbox /etc/ssl]]' </dev/null 2>&1"
  has 'RESULT: searched'
  lacks warning
  run on web root 'cat /tmp/api/model.log'
  has "$secret"
  lacks not-the-real-secret\",
  run outside 'cat ~/.local/state/agent-sandbox/gateway/*; ./search ~'
  has 'is used for POST https://api.anthropic.com/v1/messages'
  [[ ${lines[-1]} == searched && ${lines[-2]} == 20* ]]
  run outside "A_COPY=$secret ./search /nonexistent"
  has "A_COPY=$secret"
}

@test "the secret goes to no other host, not in the clear, and not where SNI and Host disagree" {
  run inside 'key="Authorization: Bearer $API_KEY"; curl -sSH "$key" https://other.lab.test http://api.lab.test
    curl -sSH "$key" -H "Host: api.lab.test" https://other.lab.test; ./api / -H "Host: other.lab.test"
    ./api / --request-target https://other.lab.test/; ./api / -X TRACE; curl -sSH "$key" https://forged.lab.test'
  [[ $(grep -c 'who are you' <<<"$output") == 3 && $(grep -c 'the Host that TLS named' <<<"$output") == 2 ]]
  has 'TRACE is not passed'
  has 'cannot verify that the server is forged.lab.test'
  seen
  has not-the-real-secret
  lacks "$secret"
}

@test "other TLS passes through, and the authority can vouch only for the listed hosts" {
  run inside 'curl -sv https://other.lab.test 2>&1 | grep issuer:'
  has the-real-server
  run inside 'curl -sv https://api.lab.test 2>&1 | grep issuer:; openssl x509 -in /run/agent-sandbox/authority.pem -noout -ext nameConstraints
    grep -rl "PRIVATE KEY" /run/agent-sandbox/authority.pem "$SSL_CERT_FILE"'
  has 'issuer: CN=agent-sandbox session'
  has $'critical\n    Permitted:\n      DNS:api.lab.test\n      DNS:forged.lab.test\n    Excluded'
  exits 1
  [[ $(inside 'cat /run/agent-sandbox/authority.pem') != "$(inside 'cat /run/agent-sandbox/authority.pem')" ]]
}

@test "an echo of the secret comes back as the placeholder" {
  run inside 'for path in /echo /echo/split /echo/large; do ./api $path -i || echo failed; echo; done | grep .'
  [[ $(grep -c 'Bearer agent-sandbox-' <<<"$output") == 5 ]]
  lacks "${secret:0:10}"
  lacks failed
  run inside 'curl -sS -u "me:$API_KEY" https://api.lab.test/echo | cut -d" " -f2 | base64 -d'
  has me:agent-sandbox-
  run outside "API_KEY=$secret ./api /echo"
  has "$secret"
}

@test "streams arrive as they are sent; keep-alive, large and chunked bodies and WebSockets work" {
  run inside './api /stream -N | { read -r line; echo $line; ./api /release; cat; }'
  is $'first\nwelcome\nsecond'
  run inside './api / -o /dev/null -w "%{num_connects}" -I https://api.lab.test/a -o /dev/null https://api.lab.test/b -o /dev/null'
  is 100
  run inside 'head -c 30M /dev/urandom >big; sum=$(sha256sum <big | cut -d" " -f1)
    [[ $(./api /sum -T big) == "$sum" && $(./api /sum -T - <big) == "$sum" ]]'
  exits 0
  run inside "$functions"'{ printf "GET /socket HTTP/1.1\r\nHost: api.lab.test\r\nUpgrade: websocket\r\nConnection: Upgrade\r\nKey: $API_KEY\r\n\r\n"
    await "grep -a Switching seen" >&2; printf "\x81\x07a frame"; await "grep -a frame seen" >&2; } |
    openssl s_client -quiet -no_ign_eof -connect api.lab.test:443 2>/dev/null >seen; cat seen'
  has '101 Switching'
  has 'a frame'
}

@test "a request with ambiguous framing is refused" {
  for framing in 'Content-Length: 5\r\nTransfer-Encoding: chunked' 'Content-Length: 1\r\nContent-Length: 2' 'Transfer-Encoding: gzip'; do
    run inside "printf 'POST / HTTP/1.1\r\nHost: api.lab.test\r\n$framing\r\n\r\n0\r\n\r\n' |
      openssl s_client -quiet -connect api.lab.test:443 2>/dev/null"
    has '400 Bad Request'
  done
  seen
  silently_exits 0
}

@test "a source file is hidden, and a source that the sandbox can write is refused" {
  credential 'from_file = "~/keys/api"' 'home_access = "read"'
  denied 'grep -q . ~/keys/api' 'silent status 1'
  outside 'cp ~/keys/api key; ln -s ~/keys/api link; printf "#!/bin/sh\n" >helper'
  for source in 'from_file = "$SANDBOX_PROJECT_DIR/key"' 'from_file = "$SANDBOX_PROJECT_DIR/link"' "from_command = \"sh $project/helper\""; do
    credential "$source"
    run inside true
    exits 125
    has 'which the sandbox can write'
  done
}

@test "a command runs at first use and once, never from the project, and its failure is explained" {
  credential 'from_command = "fetch-key"'
  put '~/.local/bin/fetch-key' <<<$'#!/bin/sh\necho ran >>~/runs; cat ~/keys/api'
  put fetch-key <<<$'#!/bin/sh\necho planted >>~/runs'
  run outside 'chmod +x fetch-key ~/.local/bin/fetch-key; PATH=$PWD:$PATH; agent-sandbox --quiet true; ls ~/runs 2>/dev/null
    agent-sandbox --quiet sh -c "./api /; ./api /"; cat ~/runs'
  is $'welcome\nwelcome\nran'
  credential 'from_command = "cat ~/keys/api >&2; exit 3"'
  run inside './api /'
  has 'cannot be used: its command ended with status 3'
  lacks "$secret"
}

@test "two sessions share one OAuth refresh, and the token file stays private" {
  put '~/keys/tokens.json' <<<'{"refresh_token": "refresh-0"}'
  credential 'oauth = { token_file = "~/keys/tokens.json", token_url = "https://other.lab.test/token", client_id = "me" }'
  run outside 'for _ in 1 2; do agent-sandbox --quiet ./api / & done; wait; stat -c %a ~/keys/tokens.json; jq -r .refresh_token ~/keys/tokens.json'
  is $'welcome\nwelcome\n600\nrefresh-1'
  run outside 'sed -i s/access-1/revoked/ ~/keys/tokens.json
    agent-sandbox --quiet sh -c "./api /; sleep 2; ./api /"; jq -r .refresh_token ~/keys/tokens.json'
  is $'who are you\nwelcome\nrefresh-2'
  run outside 'grep -rc -e access-[12] -e refresh-[012] ~/.local/state/agent-sandbox/gateway | grep -v :0'
  silently_exits 1
}

@test "a client's secret can go by Basic authentication" {
  put '~/keys/tokens.json' <<<'{"refresh_token": "refresh-2", "client_secret": "a b"}'
  oauth='token_file = "~/keys/tokens.json", token_url = "https://other.lab.test/token?client=basic", client_id = "me"'
  credential "oauth = { $oauth }"
  run inside './api /'
  has 'answered 401'
  credential "oauth = { $oauth, basic_auth = true }"
  run inside './api /'
  is welcome
}

@test "a credential that is limited to some requests is sent with no other" {
  credential $'from_file = "~/keys/api"\nrequests = ["POST /repos/lab/tool/pulls", "GET api.lab.test/repos/lab/tool/**"]'
  run inside './api /repos/lab/tool/pulls -d x; ./api "/repos/lab/tool/pulls/1?page=2"; curl -sS https://api.lab.test/public'
  is $'welcome\nwelcome\nwho are you'
  on web root ': >/tmp/api/seen'
  for request in '/repos/lab/tool/pulls -X PUT' '/repos/lab/tool/hooks -d x' /repos/lab/other/pulls '/repos/lab/tool/../other --path-as-is' \
    /repos/lab/tool/%2e%2e/other '/repos/lab/tool/pulls -d x -H "X-HTTP-Method-Override: DELETE"' '/repos/lab/tool/pulls?_method=DELETE -d x'; do
    run inside "./api $request -i"
    has '403 Forbidden'
    has 'it is only for POST /repos/lab/tool/pulls'
  done
  seen
  silently_exits 0
}

@test "OAuth asks no private address unless it is told to" {
  put '~/keys/tokens.json' <<<'{"refresh_token": "refresh-0"}'
  oauth=$'oauth.token_file = "~/keys/tokens.json"\noauth.token_url = "https://localhost:1/token"'
  credential "$oauth"
  run inside './api /'
  has 'has the private address 127.0.0.1'
  credential "$oauth"$'\noauth.allow_private = true'
  run inside './api /'
  has 'cannot connect to 127.0.0.1:1'
}

@test "the same authority and secret serve after the gateway is killed" {
  credential ''
  run outside "$functions API_KEY=$secret"' agent-sandbox --quiet bash -c "./api /; touch asked; until [[ -e killed ]]; do sleep 0.1; done; ./api /" &
    await "ls asked"; kill -KILL $(pgrep -P $! -x gateway); sleep 0.3; touch killed; wait'
  is $'welcome\nwelcome'
}

@test "where nothing passes through the gateway, the secret still stays out" {
  credential '' 'network_filter_mode = "open"'
  run outside "API_KEY=$secret agent-sandbox --quiet printenv API_KEY"
  exits 1
  has 'credentials are left out: the network is open'
}

@test "explain and config show describe a credential, inside too" {
  run inside "agent-sandbox explain '\$API_KEY'; agent-sandbox config show"
  has '$API_KEY: placeholder'
  has 'from_file = "/home/alice/keys/api"'
  run outside 'agent-sandbox config show --json | jq -c ".credential[0].hosts"'
  is '["api.lab.test:443","forged.lab.test:443"]'
}
