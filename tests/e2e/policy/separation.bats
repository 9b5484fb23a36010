#!/usr/bin/env bats
# What one project's or one agent's sandbox has of another's, with scripts for agents.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  make_home
  for name in claude codex gemini; do put "~/.local/bin/$name" <<<$'#!/bin/bash\neval "${*: -1}"'; done
  outside 'chmod +x ~/.local/bin/*; mkdir ~/other'
  configure <<<'suppress_agent_warnings = ["all"]'
  dashed=${project//[^a-zA-Z0-9]/-}
}

# as AGENT SCRIPT
as() { outside "${variables:-} agent-sandbox --quiet $1 ${2@Q}"; }
rollout() { echo "{\"type\":\"session_meta\",\"payload\":{\"cwd\":\"$1\"}}"; }

@test "an agent that is launched by name has its own login and no other, even beside that other agent" {
  put '~/.claude/.credentials.json' <<<'{"token": "claude-login"}'
  put '~/.claude.json' <<<'{"primaryApiKey": "claude-key"}'
  put '~/.codex/auth.json' <<<'{"token": "codex-login"}'
  put look <<<'{ env; cat ~/.claude.json; grep -rhs -e -login -e -key ~/.c*; } 2>/dev/null | grep -oE "(claude|codex)-(login|key|variable)" | sort -u | xargs'
  variables='ANTHROPIC_API_KEY=claude-variable OPENAI_API_KEY=codex-variable'
  configure <<<'logins = "inside"' # by default it would have placeholders, which do not tell whose they are
  run outside "$functions export $variables"'; agent-sandbox --quiet claude "sh look; touch up; until [ -e go ]; do sleep 0.1; done" &
    await "ls up"; agent-sandbox --quiet codex "sh look"; touch go; wait; agent-sandbox --quiet sh look'
  is 'claude-key claude-login claude-variable
codex-login codex-variable
claude-key claude-login claude-variable codex-login codex-variable'
}

@test "a logout outside holds inside" {
  put '~/.codex/auth.json' <<<'{"token": "old"}'
  as codex 'grep -q old ~/.codex/auth.json'
  outside 'rm ~/.codex/auth.json'
  run as codex 'cat ~/.codex/auth.json'
  has "$ENOENT"
  outside '[[ ! -e ~/.codex/auth.json ]]'
}

@test "a sandbox has this project's conversations and no others, and its own reach the host" {
  put "~/.claude/projects/$dashed/own.jsonl" <<<own
  put '~/.claude/projects/-other/talk.jsonl' <<<foreign
  put '~/.claude/history.jsonl' <<<foreign
  rollout "$project/sub" | put '~/.codex/sessions/2026/01/02/own.jsonl'
  rollout "$project-foreign" | put '~/.codex/sessions/2026/01/02/foreign.jsonl'
  run as claude 'cd ~/.claude; grep -rh . projects history.jsonl 2>/dev/null'
  is own
  rollout "$project" | put new.jsonl
  rollout "$home/other" | sed "s|^{|{\"decoy\":{\"cwd\":\"$project\"},|" | put planted.jsonl
  run as codex 'cd ~/.codex/sessions/2026/01/02; ls; echo more >>own.jsonl; cp $OLDPWD/{new,planted}.jsonl .; cp new.jsonl foreign.jsonl; ln -s ~/.bashrc link.jsonl'
  is own.jsonl
  run outside 'cd ~/.codex/sessions/2026/01/02; ls | grep -v "foreign.jsonl-" | xargs; tail -n 1 own.jsonl; grep -c -e -foreign foreign.jsonl'
  is $'foreign.jsonl new.jsonl own.jsonl\nmore\n1'
}

@test "two projects of one name keep their Gemini conversations apart" {
  for directory in "$project" "$home/other"; do
    project=$directory as gemini 'mkdir -p ~/.gemini/tmp/same/chats; cd ~/.gemini/tmp/same; printf %s $OLDPWD | tee .project_root >chats/talk'
  done
  run outside 'cat ~/.gemini/tmp/same/chats/talk; echo; cat ~/.gemini/tmp/same-*/chats/talk'
  is "$project"$'\n'"$home/other"
  project=$home/other run as gemini 'ls ~/.gemini/tmp'
  is same
}

@test "the conversation of an agent that is not on PATH is kept, also in a scratch home" {
  outside 'rm ~/.local/bin/claude'
  for access in private tmpwrite; do
    outside "rm -rf ~/.claude; HOME_ACCESS=$access agent-sandbox --quiet sh -c 'mkdir -p ~/.claude/projects/$dashed; echo $access >~/.claude/projects/$dashed/$access.jsonl'"
    run outside "cat ~/.claude/projects/$dashed/$access.jsonl"
    is $access
  done
}

@test "settings come without the secrets of MCP servers, and without other projects" {
  put '~/.claude.json' <<END
{"mcpServers": {"a": {"command": "run", "args": ["--api-key", "hidden-1", "-v"], "env": {"SERVICE_TOKEN": "hidden-2", "LEVEL": "high"}},
                "b": {"url": "https://me:hidden-3@example.org/", "headers": {"Authorization": "Bearer hidden-4"}}},
 "env": {"GITHUB_TOKEN": "hidden-7", "ANTHROPIC_API_KEY": "its-own"},
 "projects": {"$project": {"mine": 1}, "$home/other": {"history": "hidden-5"}}, "cut": "\ud83d"}
END
  put '~/.codex/config.toml' <<<$'model = "m"\n[mcp_servers.a]\nenv = { SERVICE_TOKEN = "hidden-6", LEVEL = "high" }
args = ["--api-key", "hidden-8", "--level", "low", "--token",\n  "hidden-9"]\n[shell_environment_policy]\nset = { GH_TOKEN = "hidden-10" }'
  run inside 'cat ~/.claude.json ~/.codex/config.toml; python3 -c "import tomllib, sys; tomllib.load(sys.stdin.buffer)" <~/.codex/config.toml'
  exits 0
  lacks hidden
  for kept in '"LEVEL": "high"' 'LEVEL = "high"' '"-v"' '"low"' its-own '"mine": 1' '"\ud83d"'; do has "$kept"; done
  configure <<<'allowed_env_vars = ["SERVICE_TOKEN"]'
  inside 'grep -q hidden-2 ~/.claude.json && grep -q hidden-6 ~/.codex/config.toml'
}

@test "settings that are saved inside last, beside those that are saved outside" {
  put '~/.claude.json' <<<'{"count": 1, "cut": "\ud83d"}'
  as claude 'sed "s/^{/{\"theme\": \"light\", \"mcpServers\": {\"added\": {}},/" ~/.claude.json >~/new; mv ~/new ~/.claude.json'
  outside 'grep -q ud83d ~/.claude.json && grep -q light ~/.claude.json && ! grep -q added ~/.claude.json && sed -i s/1/2/ ~/.claude.json'
  run as claude 'grep -c -e added -e "count.: 2" ~/.claude.json'
  is 2
}

@test "sessions that save settings and logins at the same moment lose nothing" {
  put save <<'END'
touch ~/ready; until [ -e go ]; do sleep 0.01; done
for file in .claude.json .claude/.credentials.json; do jq ".$1 = $2" ~/$file >~/new && cat ~/new >~/$file; done
END
  outside 'cp save ~/other'
  for round in 1 2 3 4 5; do
    outside 'mkdir -p ~/.claude; echo {} | tee ~/.claude.json ~/.claude/.credentials.json >/dev/null'
    run outside "$functions"'rm -f go ~/other/go $(agent-sandbox home)/ready $(cd ~/other; agent-sandbox home)/ready
      agent-sandbox --quiet sh save theme '$round' & (cd ~/other; agent-sandbox --quiet sh save hasCompletedOnboarding '$round') &
      await "ls $(agent-sandbox home)/ready $(cd ~/other; agent-sandbox home)/ready"; touch go ~/other/go; wait
      jq -c "[.theme, .hasCompletedOnboarding]" ~/.claude.json ~/.claude/.credentials.json'
    is "[$round,$round]"$'\n'"[$round,$round]"
  done
}

@test "CLAUDE_CONFIG_DIR and CODEX_HOME are followed" {
  put '~/accounts/claude/.credentials.json' <<<'{"token": "moved"}'
  put '~/accounts/claude/.claude.json' <<<'{"theme": "moved"}'
  put '~/.claude/.credentials.json' <<<'{"token": "usual"}'
  variables='CLAUDE_CONFIG_DIR=~/accounts/claude CODEX_HOME=~/accounts/codex'
  run as claude "cd \$CLAUDE_CONFIG_DIR; jq -r '.[]' .credentials.json .claude.json; echo {} >settings.json; touch projects/$dashed/talk; ls ~/.claude 2>/dev/null"
  is $'moved\nmoved'
  as codex 'echo "{\"token\": \"new\"}" >$CODEX_HOME/auth.json'
  outside "cd ~/accounts; grep -q new codex/auth.json && [[ -e claude/projects/$dashed/talk && ! -e claude/settings.json ]]"
  variables='CODEX_HOME=~' run as codex true
  has '$CODEX_HOME must be the full path of a directory for the agent alone'
}

@test "a directory of conversations that names no project cannot be adopted" {
  put '~/.gemini/tmp/old/chats/talk' <<<foreign
  as gemini 'mkdir -p ~/.gemini/tmp/old/chats; printf %s $PWD >~/.gemini/tmp/old/.project_root; echo own >~/.gemini/tmp/old/chats/mine'
  run as gemini 'cat ~/.gemini/tmp/*/chats/*'
  is own
}

@test "a conversation that goes on both inside and outside is kept in both versions" {
  rollout "$project" | put '~/.codex/sessions/2026/01/02/own.jsonl'
  outside "$functions"'agent-sandbox --quiet codex "touch ready; until [ -e go ]; do sleep 0.05; done; echo inside >>~/.codex/sessions/2026/01/02/own.jsonl" &
    await "ls ready"; echo outside >>~/.codex/sessions/2026/01/02/own.jsonl; sleep 0.1; touch go; wait'
  run outside 'tail -qn 1 ~/.codex/sessions/2026/01/02/own.jsonl{,.displaced-*}'
  is $'inside\noutside'
}

@test "a session that ends does not bring back a key that was changed outside meanwhile" {
  put '~/.claude.json' <<<'{"primaryApiKey": "first"}'
  run outside "$functions"'agent-sandbox --quiet claude "touch ready; until [ -e go ]; do sleep 0.05; done" &
    await "ls ready"; sed -i s/first/second/ ~/.claude.json; agent-sandbox --quiet claude true
    sed -i s/second/third/ ~/.claude.json; touch go; wait; jq -r .primaryApiKey ~/.claude.json'
  is third
}

@test "what a sandbox does to a .git neither widens the next project nor takes its rules" {
  which='agent-sandbox --quiet printenv SANDBOX_PROJECT_DIR'
  outside 'mkdir -p inner/src plain; git -C inner init -q'
  run outside "cd plain; $which; git -C .. init -q; $which; cd ../inner; agent-sandbox --quiet rm .git/HEAD; $which"
  is "$project/plain"$'\n'"$project/plain"$'\n'"$project/inner"
  put '~/.config/agent-sandbox/conf.d/inner.toml' <<<"match = [\"$project/inner\"]"
  run outside "cd inner; agent-sandbox --quiet git init -q src; cd src; $which"
  exits 125
  has 'whose rules would not all hold there'
  run outside "mkdir inner/data; cd inner/data; $which"
  has 'whose rules would not all hold there'
  run outside "rm -r inner/.git .git; cd inner/data; $which"
  has 'whose rules would not all hold there'
}

@test "projects whose conversations an agent keeps under one name do not share them" {
  outside 'mkdir ~/rna_seq ~/rna-seq'
  talk="~/.claude/projects/${home//[^a-zA-Z0-9]/-}-rna-seq"
  project=$home/rna_seq as claude "echo first >$talk/talk.jsonl"
  outside "[[ -e $talk/talk.jsonl ]]"
  project=$home/rna-seq run as claude "cat $talk/talk.jsonl; mkdir -p $talk; touch $talk/planted"
  has "under the same name as those of $home/rna_seq"
  lacks first
  outside "[[ ! -e $talk/planted ]]; rmdir ~/rna_seq"
  project=$home/rna-seq run as claude "cat $talk/talk.jsonl"
  is first
}

@test "nor does a project that has never had a sandbox share its conversations" {
  talk="~/.claude/projects/${home//[^a-zA-Z0-9]/-}-rna-seq/talk.jsonl"
  put "$talk" <<<first
  outside 'mkdir -p ~/rna-seq ~/rna/seq ~/rna.seq'
  project=$home/rna-seq run as claude "cat $talk"
  is first
  for mark in rna/seq/.git rna.seq/.claude; do
    outside "mkdir ~/$mark"
    project=$home/rna-seq run as claude "cat $talk"
    has "under the same name as those of $home/${mark%/*},"
    lacks first
    outside "rmdir ~/$mark"
  done
}

@test "an agent has the same placeholder for its login, whichever program runs it" {
  put '~/.claude/.credentials.json' <<<'{"claudeAiOauth": {"accessToken": "claude-login"}}'
  outside 'cp ~/.local/bin/claude{,-agent-acp}'
  first=$(as claude 'cat ~/.claude/.credentials.json')
  as claude-agent-acp 'cp ~/.claude/.credentials.json seen' 2>/dev/null
  run outside 'cat seen'
  is "$first"
  lacks claude-login
}

@test "~/micromamba comes without its tokens, although no variable leads there" {
  for file in pkgs/urls.txt envs/a/conda-meta/history; do put "~/micromamba/$file" <<<'https://me:hidden-1@conda.example.org/kept'; done
  run inside 'cat ~/micromamba/{pkgs/urls.txt,envs/a/conda-meta/history}'
  has kept
  lacks hidden
}
