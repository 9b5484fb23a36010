#!/usr/bin/env bats
# The channel with real agents, against a stand-in for the model.
source "$BATS_TEST_DIRNAME/../../support/channel.bash"

install_agent() { tar -C "$TEST_TOOLS/$1" -c . | outside 'mkdir -p ~/.npm-global && tar -x -C ~/.npm-global'; }

# converse VARIABLES COMMAND
converse() {
  environment="export PATH=~/.npm-global/bin:\$PATH $1"
  put peek <<<"echo canary: \$($peek)"
  words="-- $2" open_channel
  phone say 'RUN[[sh peek]]'
  phone await '^\| ▸ .*peek.*(\n.*)*canary: hidden'
  run at_bot 'cat model.log'
  has 'You are running in agent-sandbox'
  outside "$functions"'await "! grep -a RUN ~/.local/state/agent-sandbox/channels/*/*"; kill $(cat ~/pid); await "cat ~/status"
    await "! agent-sandbox ps | grep -e acp"'
  at_bot ': >model.log'
  words="-- $2" open_channel
  phone say 'and now?'
  phone await '^Agent:' 2
  run at_bot 'grep "and now?" model.log'
  has 'canary: hidden'
  run outside 'phone read | grep -c ▸; grep -c "agent-sandbox: warning" ~/log'
  is $'1\n0'
}

@test "claude-agent-acp runs a confined command, and resumes" {
  install_agent claude-agent-acp
  converse 'ANTHROPIC_BASE_URL=http://web:8000 ANTHROPIC_API_KEY=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1' claude-agent-acp
  # As an editor would start it.
  run outside "$environment; (echo '{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"initialize\",\"params\":{\"protocolVersion\":1}}'; $functions await 'grep result said') |
    agent-sandbox -- claude-agent-acp 2>/dev/null >said; python3 -m json.tool said"
  has '"loadSession": true'
}

@test "codex-acp runs a confined command, and resumes" {
  [[ -e $TEST_TOOLS/node ]] || skip 'needs Node.js 22, from micromamba'
  install_agent node
  install_agent codex-acp
  put '~/.codex/config.toml' <<<$'openai_base_url = "http://web:8000/v1"\nanalytics.enabled = false\nfeatures.plugins = false'
  put '~/.codex/auth.json' <<<'{"OPENAI_API_KEY": "made-up"}'
  converse '' codex-acp
}

@test "gemini --acp runs a confined command, and resumes" {
  install_agent gemini
  put '~/.gemini/settings.json' <<<'{"security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}'
  converse 'GOOGLE_GEMINI_BASE_URL=http://web:8000 GEMINI_API_KEY=made-up GEMINI_MODEL=gemini-2.5-flash' 'gemini --acp'
}
