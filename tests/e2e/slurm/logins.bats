#!/usr/bin/env bats
# What a script can do with the placeholders of agents' logins and keys, in a launch and in its jobs.
source "$BATS_TEST_DIRNAME/../../support/providers.bash"

file='~/.claude/.credentials.json'
# ./call TOKEN [URL] prints the status of a request with that token. ./refresh [FIELDS] prints the answer.
put_clients() {
  put call <<<$'#!/bin/bash\ncurl -sS -o /dev/null -w "%{http_code}\\n" -H "Authorization: Bearer $1" "${2:-https://api.anthropic.com/api/oauth/profile}" "${@:3}"'
  put token <<<$'#!/bin/bash\njq -r .claudeAiOauth.${1:-access}Token '"$file"
  put refresh <<<$'#!/bin/bash\ncurl -sS https://platform.claude.com/v1/oauth/token -d "grant_type=refresh_token&refresh_token=$(./token refresh)$1"; echo'
  outside 'chmod +x call token refresh'
}

@test "a key from the environment works in jobs, also after the launch has ended, and is stored nowhere in the clear" {
  put_clients
  ask "ANTHROPIC_API_KEY=$key"' agent-sandbox --quiet bash -c "srun -N2 ./call \$ANTHROPIC_API_KEY
    for _ in 1 2; do sbatch -Q --hold -o out --wrap \"./call \\\$ANTHROPIC_API_KEY; ./search\"; done"'
  is $'200\n200'
  run as_root "cd /run/slurm/state; { cat hash.*/job.*/* job_state; grep -rah . /home/alice
    for text in \$(grep -ahoP 'AGENT_SANDBOX_JOB_0=\K[^\0]*' hash.*/job.*/environment); do base64 -d <<<\$text; done
    for text in \$(grep -ahoP 'AGENT_TICKET=\K[^\0]*' hash.*/job.*/environment); do runuser -u alice -- unmunge <<<\$text; done
    } 2>/dev/null | grep -ao -e 'agent-sandbox ticket 1' -e $key | sort -u"
  is 'agent-sandbox ticket 1'
  ask 'id=$(squeue -ho %i | head -1); scontrol release $id; finish $id; cat out; ls ~/.local/share/agent-sandbox-homes-*/keys | wc -l'
  is $'200\nsearched\n1'
}

@test "a job uses and refreshes a login file's placeholders, and the host's file gets the new tokens" {
  put_clients
  log_in claude 1
  run inside 'srun sh -c "./refresh; ./call \$(./token); ./search"; ./refresh; ./call $(./token)'
  [[ $(grep -c '"refresh_token":"agent-sandbox-claude-refreshToken-not' <<<"$output") == 2 && $(grep -cx 200 <<<"$output") == 2 ]]
  lacks s3cret
  refreshes_are 1
  run outside './call $(./token); stat -c %a '"$file"'; ls -A ~/.claude'
  has $'200\n600\n.credentials.json'
  lacks lock
}

@test "no other place gets a secret, and no answer or file brings one in" {
  put_clients
  log_in claude 1
  log_in gemini 3600
  run inside 'access=$(jq -r .access_token ~/.gemini/oauth_creds.json); ./call $access https://www.googleapis.com/oauth2/v2/userinfo
    ./call $access https://www.googleapis.com/storage/v1/b; ./call $access https://llm.lab.test/tokeninfo; ./call $access http://www.googleapis.com:8000/tokeninfo'
  is $'200\n403\n401\n401'
  run inside "jq '.token_url = \"https://llm.lab.test\"' ~/.gemini/oauth_creds.json >new; mv new ~/.gemini/oauth_creds.json"
  has 'it holds token_url, which is no part of such a login'
  outside '! grep token_url ~/.gemini/oauth_creds.json'
  # That login has made claude's invalid, and the stand-in's error quotes the request.
  run inside './refresh "&scope=$(./token refresh)"; ./call $(./token refresh)'
  has invalid_grant
  lacks s3cret
  log_in claude 3600
  run inside "./call \$(./token) https://api.anthropic.com/api/oauth/claude_cli/create_api_key?a -o /dev/stdout
    curl -sSH \"Authorization: Bearer \$(./token)\" https://api.anthropic.com/api/oauth/claude_cli/create_api_key
    jq '.claudeAiOauth.subscriptionType = .claudeAiOauth.refreshToken' $file >new; mv new $file"
  has '"raw_key":"agent-sandbox-claude-primaryApiKey-not'
  has 'it holds a placeholder, which is of no use outside'
  lacks s3cret
  run inside ./search
  is searched
  run outside "jq -r .claudeAiOauth.subscriptionType $file"
  is max
}

@test "a login that stays inside is named by the banner and by explain, and is kept apart from the placeholders" {
  put_clients
  log_in claude 3600
  ask "ANTHROPIC_API_KEY=$key agent-sandbox agent-sandbox explain $file"
  has 'the sandbox has placeholders for the login in it'
  lacks 'can read'
  for settings in 'logins = "inside"' 'network_filter_mode = "open"'; do
    configure <<<"$settings"
    ask "ANTHROPIC_API_KEY=$key agent-sandbox sh -c './token; ./call \$ANTHROPIC_API_KEY; agent-sandbox explain $file; agent-sandbox explain \\\$ANTHROPIC_API_KEY'"
    has 'the sandbox can read the secrets in $ANTHROPIC_API_KEY, /home/alice/.claude/.credentials.json'
    has $'access-s3cret'
    has $'\n200\n'
    has 'copy (the sandbox can read its secrets)'
    has 'passed (the sandbox can read this secret'
  done
  configure <<<'allowed_env_vars = ["AWS_SECRET_ACCESS_KEY"]'
  outside "jq '.mcpOAuth.server.accessToken = \"another-made-up-token\"' $file >new; mv new $file"
  ask 'AWS_SECRET_ACCESS_KEY=made-up agent-sandbox ./search'
  has 'the sandbox can read the secrets in $AWS_SECRET_ACCESS_KEY, /home/alice/.claude/.credentials.json'
  lacks s3cret
  [[ ${lines[1]} == searched ]]
  configure_site <<<'logins = "outside"'
  configure <<<'logins = "inside"'
  run inside ./token
  has 'the admin requires outside'
  has not-the-real-secret
}

@test "a callback's port is for this user and for a login's end alone, and passes no cookie in and no page out" {
  log_in claude 3600
  put server.py <<'END'
import http.server
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, self.headers["cookie"], file=open("heard", "a"))
        self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n<script>planted</script>")
http.server.HTTPServer(("127.0.0.1", 8041), Handler).serve_forever()
END
  inside "$functions"'python3 server.py & await "ss -tl | grep 8041"
    $BROWSER "https://example.org/?redirect_uri=http%3A%2F%2Flocalhost%3A8041%2Fcallback" 2>shown; touch up; await "ls done"' &
  outside "$functions"'await "ls up"'
  # If the reset comes before curl has seen that it is connected, only -v names it.
  run on login bob 'curl -sSv "http://127.0.0.1:8041/callback?state=bob"'
  has 'reset by peer'
  run outside 'curl -sS -b a=private http://127.0.0.1:8041/tree "http://127.0.0.1:8041/callback?state=1" -o /dev/null; curl -sS http://127.0.0.1:8041; cat heard shown; touch done'
  wait $!
  has 'the agent has got your login'
  has 'Failed to connect'
  has $'\n/callback?state=1 None\nagent-sandbox: open this in your browser, with port 8041'
  lacks planted
  lacks tree
}
