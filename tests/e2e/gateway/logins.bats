#!/usr/bin/env bats
# Real agents use, refresh and make their logins, and never hold them.
source "$BATS_TEST_DIRNAME/../../support/providers.bash"

use_agent() {
  agent=$1
  tar -C "$TEST_TOOLS/$agent" -c . | outside 'tar -x -C ~/.local'
  case $agent in
    claude) prompt='claude -p' ;;
    codex) prompt='codex exec' && put '~/.codex/config.toml' <<<$'analytics.enabled = false\nfeatures.enable_request_compression = false\nfeatures.plugins = false' ;;
    gemini) prompt='gemini --skip-trust -p' && put '~/.gemini/settings.json' <<<'{"security": {"auth": {"selectedType": "oauth-personal"}},
      "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}' ;;
  esac
}

works_without_secret() {
  ask "${1:-} agent-sandbox $prompt 'RUN[[./search]]'"
  [[ $output =~ RESULT:[^/]*searched ]] || complain 'RESULT: searched'
  lacks s3cret
  lacks 'agent-sandbox: warning'
  lacks 'can read the secrets'
}

works_outside() {
  ask "$prompt hello"
  has OK
}

use_and_refresh() {
  use_agent "$1"
  log_in "$1" 3600
  works_without_secret
  refreshes_are 0
  ask ./search
  has "/home/alice/.$1/"

  log_in "$1" 1
  works_without_secret
  works_outside
  refreshes_are 1

  # With or without a sandbox, gemini asks for a new login instead.
  [[ $1 != gemini ]] || return 0
  outside 'curl -sS https://llm.lab.test/test/expire'
  works_without_secret
  works_outside
  refreshes_are 1
}
@test "claude uses and refreshes its login, when that has expired and when it is refused" { use_and_refresh claude; }
@test "so does codex" { use_and_refresh codex; }
@test "so does gemini" { use_and_refresh gemini; }

@test "two projects' sessions and claude outside share one refresh" {
  use_agent claude
  log_in claude 1
  ask 'mkdir ~/other; claude -p hello & agent-sandbox --quiet claude -p hello & cd ~/other; agent-sandbox --quiet claude -p hello; wait'
  is $'OK\nOK\nOK'
  refreshes_are 1
}

# The browser is curl, outside. It follows the URL that the sandbox shows on its terminal.
log_in_inside() {
  run outside "$environment; $functions $terminal"' tmux resize-window -x 2000; keys "DISPLAY=:0 agent-sandbox '"$1"'; echo ended \$?" Enter
    '"${2:-}"'
    await "tmux capture-pane -pS - | grep \"open this in your browser\"" || tmux capture-pane -p
    url=$(tmux capture-pane -pS - | grep -oP "open this in your browser.*: \K\S+" | tail -1)
    curl -sSL -b session=private "$url'"${3:-}"'"; '"${4:-}"'
    screen "ended 0"'
  has 'the agent has got your login'
  exits 0
  works_without_secret
  works_outside
}

@test "a login of claude's from inside lands outside" {
  use_agent claude
  log_in_inside 'claude auth login'
  outside 'jq -e ".claudeAiOauth | (.refreshToken | test(\"s3cret\")) and (.scopes | index(\"user:inference\"))" ~/.claude/.credentials.json'
}

@test "so does the key that a login to the Console makes" {
  use_agent claude
  log_in_inside 'claude auth login --console' '' '&as=console'
  run outside 'jq -r .primaryApiKey ~/.claude.json'
  is "$key"
}

@test "so does a login of codex's" {
  use_agent codex
  log_in_inside 'codex login'
}

@test "so does a login of gemini's" {
  use_agent gemini
  log_in_inside 'gemini -p hello' 'screen "Y/n"; keys y Enter'
}

@test "each agent's API key is a placeholder, also for the server of its base URL" {
  use_agent claude
  works_without_secret "ANTHROPIC_API_KEY=$key"
  for url in https://llm.lab.test http://llm.lab.test:8000 http://198.51.100.80:8000; do
    works_without_secret "ANTHROPIC_AUTH_TOKEN=$key ANTHROPIC_BASE_URL=$url"
  done
  put '~/.claude/settings.json' <<<'{"env": {"ANTHROPIC_BASE_URL": "https://llm.lab.test", "ANTHROPIC_AUTH_TOKEN": "'$key'"}}'
  works_without_secret
  use_agent codex
  works_without_secret "CODEX_API_KEY=$key"
  outside "echo $key | codex login --with-api-key"
  works_without_secret
  use_agent gemini
  outside 'sed -i s/oauth-personal/gemini-api-key/ ~/.gemini/settings.json'
  works_without_secret "GEMINI_API_KEY=$key"
}

@test "with --ide claude reaches the editor that has the project open, and otherwise not" {
  use_agent claude
  put editor <"$support/editor"
  editor="python3 editor & trap 'kill \$!' EXIT; await 'ls ~/.claude/ide/*.lock'; export ANTHROPIC_AUTH_TOKEN=$key"
  put '~/.claude.json' <<<'{"hasCompletedOnboarding": true, "theme": "dark"}'
  run outside "$environment; $functions $editor"'; (
    '"$terminal"' keys "agent-sandbox --ide claude --ide" Enter; screen "run code outside"; await "grep initialize heard"; cat heard)
    port=$(basename ~/.claude/ide/*.lock .lock); try="cat ~/.claude/ide/$port.lock | grep -c authToken; echo >/dev/tcp/127.0.0.1/$port"
    agent-sandbox --quiet bash -c "$try"; agent-sandbox --quiet --ide srun bash -c "$try"'
  has '"method":"initialize"'
  [[ $(grep -c '^0$' <<<"$output") == 2 && $(grep -c 'connect: Connection refused' <<<"$output") == 2 ]]
}
