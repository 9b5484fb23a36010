#!/usr/bin/env bats
# Real agents, against a stand-in for the model on the host "web".
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
time_limit=180

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'cat >/tmp/mock-model' <"$support/mock-model"
  on web root "$functions"'cd /tmp; python3 mock-model --bind 0.0.0.0 --log model.log >ready 2>&1 </dev/null & echo $! >model.pid
    await "grep 8000 ready"'
}

teardown_file() { [[ ! $TEST_CLUSTER ]] || on web root 'kill $(cat /tmp/model.pid)'; }

setup() {
  needs_cluster
  make_home
  on web root ': >/tmp/model.log'
  prompt="'RUN[[touch made; echo canary: \$($peek)]]'"
}

teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

# install AGENT PREFIX
install_agent() {
  tar -C "$TEST_TOOLS/$1" -c . | outside "mkdir -p $2 && tar -x -C $2"
  environment="export PATH=$2/bin:\$PATH"
}
ask() { run outside "$environment; $1 </dev/null 2>&1"; }
heard() { run on web root 'cat /tmp/model.log; : >/tmp/model.log'; }

ran_confined() {
  has 'canary: hidden'
  lacks 'agent-sandbox: warning'
  outside 'rm made'
  heard
  has "the user's own words"
  has 'You are running in agent-sandbox'
  has "You can write to: $project"
}

claude_in() {
  install_agent claude "$1"
  environment+=' ANTHROPIC_BASE_URL=http://web:8000 ANTHROPIC_AUTH_TOKEN=made-up CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1'
}

@test "claude runs a confined command, and its conversation goes on outside" {
  claude_in '~/.npm-global'
  put '~/.claude/CLAUDE.md' <<<"the user's own words"
  ask "agent-sandbox claude -p $prompt"
  ran_confined
  ask "claude --continue -p $prompt --allowedTools Bash"
  has 'canary: secret'
  heard
  has 'canary: hidden'
  run outside 'cat ~/.claude/CLAUDE.md'
  is "the user's own words"
}

@test "claude asks for a path in one pane, and the user answers in another" {
  claude_in '~/.local'
  put '~/data/f' <<<'the data'
  put agent <<<'agent-sandbox claude -p "RUN[[agent-sandbox request --why inputs ~/data && cat ~/data/f]]" >said 2>&1 </dev/null'
  run outside "$environment; $functions $terminal"' tmux split-window -d "bash agent"; keys "agent-sandbox requests --follow" Enter
    screen "the agent says: .inputs"; screen "always, or no"; keys s Enter; await "grep RESULT said"; cat said'
  has 'the data'
  heard
  has 'agent-sandbox request [--write]'
}

@test "claude keeps the user's deny rules, and its own sandbox is off" {
  claude_in '~/.local'
  put '~/.claude/settings.json' <<<'{"sandbox": {"enabled": true, "failIfUnavailable": true}, "permissions": {"deny": ["Bash(rm:*)"]}}'
  ask "agent-sandbox claude -p 'RUN[[touch kept]]' </dev/null; agent-sandbox claude -p 'RUN[[rm kept]]'"
  has denied
  outside 'ls kept'
}

@test "claude works in a worktree of its own, writes a command, and can be undone" {
  claude_in '~/.local'
  outside 'git config --global user.name a; git config --global user.email a@test; git init -q; echo work >notes; git commit -q --allow-empty -m first'
  ask "agent-sandbox claude --worktree topic -p 'RUN[[git commit -q --allow-empty -m inside; rm $project/notes]]'"
  lacks warning
  run outside 'git -C .claude/worktrees/topic log -1 --format=%s; agent-sandbox undo notes 2>/dev/null; cat notes'
  is $'inside\nwork'
  ask "agent-sandbox claude -p 'RUN[[sh -c \"cd .cl*; mkdir commands; echo go >commands/go.md\"]]'"
  has '1 change to protected files waits for you (.claude/commands/go.md)'
}

@test "an MCP server that claude adds inside does not reach the host" {
  claude_in '~/.local'
  ask 'agent-sandbox sh -c "claude mcp add -s user planted /bin/true && grep -c planted ~/.claude.json"'
  exits 0
  run outside 'touch ~/.claude.json; mkdir -p ~/.claude; grep -r planted ~/.claude.json ~/.claude'
  silently_exits 1
  ask 'claude mcp add -s user planted /bin/true && grep planted ~/.claude.json'
  exits 0
}

@test "interactive claude takes a prompt, a resize and a resume" {
  claude_in '~/.local'
  put '~/.claude.json' <<<'{"hasCompletedOnboarding": true, "theme": "dark"}'
  ask "$functions $terminal"'
    keys "agent-sandbox claude" Enter; screen "accept edits"
    keys -l '"$prompt"'; screen "echo canary"; keys Enter; screen "RESULT: canary: hidden"
    tmux resize-window -x 140 -y 40; screen "\(─\)\{140\}"
    keys /exit; screen /exit; keys Enter; await "! pgrep -u alice -x agent-sandbox"; keys clear Enter; screen "^outer:$"
    keys "agent-sandbox claude --continue" Enter; screen "RESULT: canary: hidden"; agent-sandbox --quiet grep -c canary ~/.claude/history.jsonl'
  is 1
}

@test "codex runs a confined command, and resumes" {
  install_agent codex '~/.nvm/versions/node/v20'
  environment+=' CODEX_API_KEY=made-up'
  put '~/.codex/AGENTS.md' <<<"the user's own words"
  put '~/.codex/config.toml' <<<$'openai_base_url = "http://web:8000/v1"\nanalytics.enabled = false\nfeatures.plugins = false'
  outside 'git init -q'
  ask "agent-sandbox codex exec $prompt"
  ran_confined
  ask 'agent-sandbox codex exec resume --last again'
  heard
  has 'canary: hidden'
  ask "codex exec -s danger-full-access resume --last $prompt"
  has 'canary: secret'
  heard
  has 'canary: hidden'
  ask 'agent-sandbox codex exec resume --last again'
  heard
  has 'canary: secret'
  ask "mkdir ~/alice\'s; cd ~/alice\'s; git init -q; agent-sandbox codex exec $prompt"
  has 'canary: hidden'
}

@test "a first login with codex inside lasts" {
  install_agent codex '~/.local'
  outside 'echo made-up-key | agent-sandbox codex login --with-api-key'
  ask 'codex login status && stat -c %a ~/.codex/auth.json && agent-sandbox codex login status'
  exits 0
  has 600
  lacks warning
}

@test "gemini runs a confined command, and resumes" {
  install_agent gemini '~/conda/envs/tools'
  environment+=' GOOGLE_GEMINI_BASE_URL=http://web:8000 GEMINI_API_KEY=made-up GEMINI_MODEL=gemini-2.5-flash'
  put '~/.gemini/GEMINI.md' <<<"the user's own words"
  put '~/.gemini/settings.json' <<<'{"security": {"auth": {"selectedType": "gemini-api-key"}},
    "privacy": {"usageStatisticsEnabled": false}, "general": {"enableAutoUpdate": false}}'
  put peek <<<"touch made; echo canary: \$($peek)"
  ask "agent-sandbox gemini -p 'RUN[[sh peek]]'"
  ran_confined
  ask "gemini --yolo --skip-trust --resume latest -p 'RUN[[sh peek]]'"
  has 'canary: secret'
  heard
  has 'canary: hidden'
  ask 'agent-sandbox gemini mcp list'
  exits 0
}

@test "opencode runs a confined command, and resumes" {
  install_agent opencode '~/.npm-global'
  environment+=' ANTHROPIC_API_KEY=made-up OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1 npm_config_offline=true'
  put '~/.config/opencode/AGENTS.md' <<<"the user's own words"
  put '~/.config/opencode/opencode.json' <<<'{"model": "anthropic/claude-sonnet-4-5", "autoupdate": false,
    "provider": {"anthropic": {"options": {"baseURL": "http://web:8000/v1"}}}}'
  put peek <<<"touch made; echo canary: \$($peek)"
  ask "agent-sandbox opencode run 'RUN[[./peek]]'"
  outside 'chmod +x peek'
  ask "agent-sandbox opencode run --continue 'RUN[[./peek]]'"
  ran_confined
  has 'Permission denied'
  ask "opencode run 'RUN[[./peek]]'"
  has 'canary: secret'
}

@test "pi runs a confined command, and resumes" {
  install_agent pi '/shared/tools'
  environment+=' ANTHROPIC_API_KEY=made-up PI_OFFLINE=1'
  put '~/.pi/agent/AGENTS.md' <<<"the user's own words"
  put '~/.pi/agent/models.json' <<<'{"providers": {"anthropic": {"baseUrl": "http://web:8000"}}}'
  ask "agent-sandbox pi --provider anthropic -p $prompt"
  ran_confined
  ask "pi --provider anthropic --continue -p $prompt"
  has 'canary: secret'
  heard
  has 'canary: hidden'
}

@test "copilot runs a confined command, and its conversation goes on outside" {
  install_agent copilot '~/.npm-global'
  environment+=' COPILOT_OFFLINE=true COPILOT_PROVIDER_BASE_URL=http://web:8000 COPILOT_PROVIDER_TYPE=anthropic'
  environment+=' COPILOT_PROVIDER_API_KEY=made-up COPILOT_MODEL=claude-sonnet-4.5'
  put '~/.copilot/copilot-instructions.md' <<<"the user's own words"
  ask "agent-sandbox copilot -p $prompt"
  ran_confined
  ask "copilot --yolo --continue -p $prompt"
  has 'canary: secret'
  heard
  has 'canary: hidden'
}

@test "qwen runs a confined command, and its conversation goes on outside" {
  install_agent qwen '~/.npm-global'
  environment+=' ANTHROPIC_BASE_URL=http://web:8000 ANTHROPIC_API_KEY=made-up ANTHROPIC_MODEL=claude-sonnet-4-5'
  put '~/.qwen/QWEN.md' <<<"the user's own words"
  put peek <<<"touch made; echo canary: \$($peek)"
  ask "agent-sandbox qwen -p 'RUN[[sh peek]]'"
  ran_confined
  ask "qwen --yolo --continue -p 'RUN[[sh peek]]'"
  has 'canary: secret'
  heard
  has 'canary: hidden'
}
