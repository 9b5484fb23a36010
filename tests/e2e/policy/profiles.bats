#!/usr/bin/env bats
# Agent profiles, with a script for an agent.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

login='~/.claude/.credentials.json'

# Its name is the one with a profile.
fake_agent() {
  put "$1" <<<$'#!/bin/sh\necho "started with $*"'
  outside "chmod +x $1"
}

@test "a user's profile applies when its agent is launched, and not otherwise" {
  fake_agent '~/opt/robot'
  put '~/.config/agent-sandbox/agents/robot.md' <<<'Beep.'
  put '~/.config/agent-sandbox/agents/robot.toml' <<'END'
agent_private_dirs = [".robot"]
home_writable = [".robot/sessions"]
[agent]
instruction_files = [".robot/AGENTS.md"]
[[agent.arguments]]
words = ["--in", "{project}", "it's $HOME"]
unless = ["--in"]
END
  run outside 'PATH=~/opt:$PATH; agent-sandbox --quiet robot go; agent-sandbox --quiet ../opt/robot --in=here'
  is "started with --in $project it's \$HOME go"$'\nstarted with --in=here'
  outside 'ls -d ~/.robot/sessions'
  denied 'ls ~/.robot/sessions' "$ENOENT"
  configure <<<'enabled_agents = ["robot"]'
  run inside 'cat ~/.robot/AGENTS.md'
  has 'agent-sandbox explain'
  has Beep.
  denied 'echo >>~/.config/agent-sandbox/agents/robot.toml' "$ENOENT"
}

@test "a profile cannot lift what the admin denies" {
  needs_cluster
  fake_agent '~/.local/bin/claude'
  configure_site <<<$'blocked_env_vars = ["ANTHROPIC_API_KEY"]\nextra_blocked_paths = ["~/.claude"]'
  put "$login" <<<'{"token": "old"}'
  put '~/.claude/CLAUDE.md' <<<'private words'
  denied "grep old $login" "$ENOENT"
  denied 'grep "private words" ~/.claude/CLAUDE.md' "$ENOENT"
  run outside 'ANTHROPIC_API_KEY=made-up agent-sandbox claude'
  has 'claude has no login that the sandbox can use: $ANTHROPIC_API_KEY is blocked by'
  has '.credentials.json is blocked'
}

@test "programs are found in conda and virtual environments, and a link to a data file reveals nothing" {
  put '~/conda/envs/a/share/words' <<<'from conda'
  put '~/conda/envs/a/bin/codex' <<<$'#!/bin/sh\ncat "$(dirname "$0")/../share/words"'
  put '~/pipx/aider/bin/aider' <<<$'#!/bin/sh\ncat ~/pipx/aider/pyvenv.cfg'
  put '~/data/private' <<<'data'
  outside 'mkdir ~/conda/envs/a/conda-meta ~/other; echo from pipx >~/pipx/aider/pyvenv.cfg
    chmod +x ~/conda/envs/a/bin/codex ~/pipx/aider/bin/aider ~/data/private
    ln -s ~/pipx/aider/bin/aider ~/.local/bin; ln -s ~/data/private ~/other/gemini'
  run outside 'PATH=~/conda/envs/a/bin:$PATH; agent-sandbox codex; agent-sandbox aider'
  has 'from conda'
  has 'from pipx'
  run outside 'PATH=~/other:$PATH; agent-sandbox cat ~/data/private'
  has 'which is not granted'
  exits 1
  put '~/.netrc' <<<'password'
  put '~/other/bin/codex' <<<'#!/bin/sh'
  outside 'touch ~/other/pyvenv.cfg; chmod +x ~/.netrc ~/other/bin/codex; ln -s ~/.netrc ~/other/bin/python'
  run outside 'PATH=~/other/bin:$PATH; agent-sandbox cat ~/.netrc'
  has 'which is not granted'
  exits 1
}

@test "the launch warns of a missing login" {
  fake_agent '~/.local/bin/claude'
  run outside 'agent-sandbox --quiet claude'
  has 'warning: claude has no login that the sandbox can use; log in when it asks, or set $ANTHROPIC_API_KEY'
  run outside 'ANTHROPIC_API_KEY=made-up agent-sandbox claude'
  lacks warning
  configure <<<'suppress_agent_warnings = ["claude"]'
  run outside 'agent-sandbox claude'
  lacks warning
  configure </dev/null
  put "$login" <<<'{}'
  run outside 'agent-sandbox claude'
  lacks warning
}

@test "a refreshed login reaches the host and another sandbox, and the host's reaches both" {
  put "$login" <<<'{"token": "first"}'
  put wait <<<"$functions touch ready; await 'grep second $login' && touch seen && await 'grep third $login' && echo waiter: third"
  put refresh <<<"$functions grep -q first $login && echo '{\"token\": \"second\"}' >$login.new && mv $login.new $login &&
    await 'grep third $login' && echo refresher: third"
  run outside "$functions"'agent-sandbox --quiet bash wait & await "ls ready"; agent-sandbox --quiet bash refresh &
    await "ls seen && grep second '"$login"'"; sed -i s/second/third/ '"$login; wait; stat -c %a $login"
  has 'waiter: third'
  has 'refresher: third'
  has 600
  lacks 'gave up'
}

@test "a login that is a link, is no JSON or could run a command stays inside" {
  configure <<<'enabled_agents = ["pi"]'
  file='~/.pi/agent/auth.json'
  put "$file" <<<'{"key": "good"}'
  for plant in "ln -sf ~/.ssh/canary $file" "echo words >$file" "echo '{\"key\": \"\\u0021id\"}' >$file" "rm $file; mkfifo $file"; do
    run inside "$plant"
    has "the sandbox's login was not kept"
    run outside "cat $file"
    is '{"key": "good"}'
  done
  inside "echo '{\"key\": \"better\"}' >$file"
  outside "grep better $file"
}

@test "a refresh leaves the host's other logins alone, even one that runs a command" {
  configure <<<'enabled_agents = ["pi"]'
  file='~/.pi/agent/auth.json'
  put "$file" <<<'{"a": "old", "b": "!pass", "c": "kept"}'
  inside "echo '{\"a\": \"new\", \"b\": \"!pass\"}' >$file"
  run outside "jq -c . $file"
  is '{"a":"new","b":"!pass","c":"kept"}'
}

@test "huge or deep settings are not carried out" {
  put '~/.claude.json' <<<'{"theme":"dark"}'
  for value in '[range(100000) | {}]' 'reduce range(100) as $i (0; [.])'; do
    run inside "jq -nc '{theme: ($value)}' >~/.claude.json"
    has 'was not kept'
    run outside 'cat ~/.claude.json'
    is '{"theme":"dark"}'
  done
}

@test "profiles that are linked into the project are read-only" {
  outside 'mkdir -p profiles ~/.config/agent-sandbox; touch robot.toml; ln -s $PWD/robot.toml profiles; ln -s $PWD/profiles ~/.config/agent-sandbox/agents'
  denied 'touch profiles/codex.toml' "$EROFS"
  denied 'echo >>robot.toml' "$EROFS"
}

@test "a directory that hides its links at exit is reported" {
  own=${project//\//-}
  outside "mkdir -p ~/.claude/projects/$own"
  for mode in 300 600; do
    run inside "cd ~/.claude/projects/$own; mkdir $mode; ln -s ~/.bashrc $mode/talk.jsonl; chmod $mode $mode"
    has "there may be a new link among the agent's files: $home/.claude/projects/$own/$mode"
    outside "chmod 700 ~/.claude/projects/$own/$mode"
  done
}

@test "a new link among conversations is listed at exit" {
  outside "mkdir -p ~/.claude/projects/${project//\//-}"
  run inside ' cd ~/.claude/projects/*; ln -s ~/.bashrc talk.jsonl'
  has 'talk.jsonl is a new link'
}

@test "of an agent's settings only the listed keys come out" {
  put '~/.claude.json' <<<'{"theme": "dark", "mine": 1}'
  inside 'echo "{\"theme\": \"light\", \"mcpServers\": {}}" >~/.claude.json
    for file in .claude/{settings.json,.config.json} .codex/{config.toml,.env} .gemini/settings.json; do echo {} >~/$file || exit; done'
  run outside 'jq -c . ~/.claude.json; cd; find .claude .codex .gemini -type f 2>/dev/null'
  is '{"mine":1,"theme":"light"}'
}

@test "tmux nests, cannot reach the outer server, and passes sandbox-notify on" {
  run outside "$functions"'
    export TMUX_TMPDIR=/tmp; tmux() { command tmux -L "outer-$$" "$@"; }; trap "tmux kill-server" EXIT
    tmux new-session -d -x 100 -y 40 "PS1=outer: bash --norc"; tmux set-hook -g alert-bell "run-shell \"touch $PWD/rang\""
    tmux send-keys "tmux -L outer-$$ ls >control; agent-sandbox tmux new-session \"tmux -L outer-$$ ls >attempt 2>&1; tmux ls >inner;
      until tmux list-clients | grep -q .; do sleep 0.1; done; setsid -w sandbox-notify </dev/null; sleep 30\"" Enter
    await "ls rang" && grep -c windows control attempt inner'
  is $'control:1\nattempt:0\ninner:1'
}
