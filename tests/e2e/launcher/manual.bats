#!/usr/bin/env bats
# The manual's examples work as it says.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
top=$BATS_TEST_DIRNAME/../../..

# example PAGE LANGUAGE [NUMBER]
example() { awk -v start="\`\`\`$2" -v wanted="${3:-1}" '/^ *```$/ { on = 0 } on; $1 == start { on = ++count == wanted }' "$top/$1"; }

# Runs a transcript's commands, which must print the transcript.
replay() {
  needs_cluster
  example "$1" console | sed -n 's/^\$ //p' | put '~/commands'
  run outside 'mkdir -p ~/my-project; cd ~/my-project; while read -r -u 3 line; do echo "$ $line"; eval "$line"; done 3<~/commands'
  is "$(example "$1" console)"
}

@test "the README's transcript" {
  put '~/.ssh/id_ed25519' <<<secret
  replay README.md
}

@test "the transcript of explain" { replay docs/usage.md; }

@test "each example of a config loads without a warning" {
  outside 'mkdir -p ~/{data/reference,inputs}'
  put '~/.keys/huggingface' <<<made-up
  put '~/.keys/example.json' <<<'{"refresh_token": "made-up"}'
  put '~/.config/agent-sandbox/bot-token' <<<1:made-up
  for page in backends channel credentials 'credentials 2' 'credentials 3' network oversight settings; do
    read -r name number <<<"$page"
    example "docs/$name.md" toml "$number" | sed 's|work/genomics|project|; s|"/data|"~/data|' | grep . | put '~/.config/agent-sandbox/conf.d/example.toml'
    run outside 'SCRATCH=~ GH_TOKEN=made-up ANTHROPIC_API_KEY=made-up agent-sandbox config check'
    has '0 warnings'
  done
  [[ $(cat "$top"/docs/*.md | grep -c '^ *```toml') == 9 ]] # the ninth is the profile
}

@test "each preset has the variables and hosts of its row, and only google's secret goes in a URL" {
  rows=$(sed -n '/^| Preset |/,/^$/{/`/p}' "$top/docs/credentials.md" | tr -d '`')
  put '~/.keys/key' <<<made-up
  awk '{ printf "[[credential]]\npreset = \"%s\"\nfrom_file = \"~/.keys/key\"\n", $2 }' <<<"$rows" | configure
  put row.jq <<<'.credential[] | "| \(.env | join(", ")) | \(.hosts | map(rtrimstr(":443")) | join(", ")) |\(if .in_url then " URL" else "" end)"'
  run outside 'agent-sandbox config show --json | jq -rf row.jq'
  is "$(sed '/^| google /s/$/ URL/; s/^| [a-z]* //' <<<"$rows")"
  has api.openai.com
}

@test "the example of a profile" {
  example docs/agents.md toml | put '~/.config/agent-sandbox/agents/robot.toml'
  put '~/.local/bin/robot' <<<$'#!/bin/sh\necho "$* $ROBOT_API_KEY"; grep -c -m 1 agent-sandbox ~/.robot/AGENTS.md'
  run outside 'chmod +x ~/.local/bin/robot; ROBOT_API_KEY=made-up agent-sandbox --quiet robot go'
  is $'--no-questions go made-up\n1'
}

@test "the commands for the audit trail, for stopping, and for moving from the bash tool" {
  needs_cluster
  put '~/.config/agent-sandbox/user.conf' <<<'HOME_ACCESS=read'
  { example docs/moving.md sh && example docs/oversight.md sh 1 && example docs/oversight.md sh 2; } |
    sed '/--follow/s/.*/timeout 1 & || (($? == 124))/' | put commands
  run outside "$functions"'agent-sandbox --quiet sh -c "touch up; sleep 60" & await "ls up"
    sed -i "s/SESSION/$(agent-sandbox log --json | jq -r .session)/" commands
    bash -e commands && ! wait $!'
  exits 0
  has session_start
}

@test "each link in the manual leads somewhere" {
  cd "$top"
  while IFS=: read -r page link; do
    file=${link%#*}
    file=$(dirname "$page")/${file:-${page##*/}}
    [[ -e $file ]] || complain "$link, for $page"
    [[ $link != *'#'* ]] || sed -n 's/^#\+ //p' "$file" | tr -d "',\`" | tr 'A-Z ' a-z- | grep -qxe "${link#*#}" || complain "$link, for $page"
  done < <(grep -oP '\]\(\K[^):]+(?=\))' ./*.md docs/*.md)
}

@test "the man page and the completions know each option and subcommand of --help" {
  for word in $(outside 'agent-sandbox --help' | grep -oP '^  [a-z]+(?= {3,}[a-z])|--[a-z][a-z-]+' | sort -u); do
    for file in man/man1/agent-sandbox.1 bash-completion/completions/agent-sandbox zsh/vendor-completions/_agent-sandbox; do
      sed 's/\\-/-/g' "$TEST_STAGE/share/$file" | grep -qe "$word" || complain "$word in $file"
    done
  done
  run outside 'source /usr/local/share/bash-completion/completions/agent-sandbox
    try() { COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _agent_sandbox; echo "${COMPREPLY[*]}"; }
    try agent-sandbox --backend b; try agent-sandbox --network open log --d; try agent-sandbox --quiet --dry'
  is $'bwrap\n--denied\n--dry-run'
}
