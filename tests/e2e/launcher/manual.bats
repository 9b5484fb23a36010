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
  [[ $(cat "$top"/docs/*.md | grep -c '^ *```toml') == 10 ]] # the others are the profile, and the policy that tutorials.bats tries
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
    [[ $link != *'#'* ]] || sed -n 's/^#\+ //p' "$file" | tr -d "',.\`" | tr 'A-Z ' a-z- | grep -qxe "${link#*#}" || complain "$link, for $page"
  done < <(grep -oP '\]\(\K[^):]+(?=\))' ./*.md docs/*.md)
}

# The table of the command line: a row "SUBCOMMAND WORD" for each subcommand, and for each option or verb that it takes.
# The subcommand of the general options is "-".
help_table() {
  outside 'agent-sandbox --help' | sed 's/--\[no-\]\([a-z]*\)/--\1, --no-\1/' | awk '
    function add_options(owner, text) {
      for (; match(text, /--[a-z][a-z-]*/); text = substr(text, RSTART + RLENGTH)) print owner, substr(text, RSTART, RLENGTH)
    }
    /^  --/ { split($0, columns, /  +/); add_options("-", columns[2]) }
    sub(/^       agent-sandbox (\[OPTION...\] )?/, "") {
      for (i = 1; $i ~ /^[a-z]+$/; i += 2) { print "-", $i; add_options($i, $0); if ($(i + 1) != "|") break }
      if ($1 == "config") for (i = 2; i <= NF; i++) if ($i ~ /^[a-z]+$/) print $1, $i
    }' | sort -u
}

@test "each subcommand's help has its usage and purpose, and no other's" {
  for subcommand in $(help_table | awk '$1 == "-" && $2 !~ /^-/ { print $2 }'); do
    run outside "agent-sandbox $subcommand --help"
    [[ ${lines[0]} == usage:*\ $subcommand* && ${lines[1]} == "  $subcommand "* ]] || complain "the help of $subcommand"
    lacks examples:
  done
}

# same_rows NAME ROWS: those are the table's. Any subcommand may list the general option --json again.
same_rows() {
  run diff --label --help --label "$1" -U0 <(help_table) <(grep -vx '[a-z]* --json' <<<"$2" | sort -u)
  silently_exits 0
}

@test "--help has each subcommand and option that the parser defines" {
  run help_table
  has $'\nallow --save\n'
  defined=$(sed '/^constexpr const char\* help/,/^)";/d' "$top/launcher/arguments.cpp" | tr -d '\n' |
    grep -oP 'add_(flag|option)[\w<>:]*\(\s*"(-\w,)?\K--[a-z-]+|is_one_of\(\*rest, "\Kexplain[^)]*' | grep -oP '[a-z-]+' | sort -u)
  run diff <(help_table | awk '$1 == "-" || $2 ~ /^-/ { print $2 }' | sort -u) - <<<"$defined"
  silently_exits 0
  run outside "$(help_table | awk '$1 != "-" && $2 ~ /^-/ { print "agent-sandbox", $0, "1 --help | grep -c ^usage:" }')"
  [[ $(sort -u <<<"$output") == 1 ]] || complain 'that each subcommand takes its options'
}

@test "the man page has the subcommands and options of --help" {
  # The first line of an entry names the subcommand, if any, and then what it takes.
  same_rows 'the man page' "$(sed -n '/^# OPTIONS/,/^# ENVIRONMENT/p' "$top/docs/agent-sandbox.1.scd" | grep '^\*' | tr -d '*,[]|' | awk '
    /^-/ { for (i = 1; i <= NF; i++) if ($i ~ /^--[a-z]/) print "-", $i; next }
    { print "-", $1; for (i = 2; i <= NF; i++) if ($i ~ /^(--)?[a-z]+$/) print $1, $i }')"
  [[ -s $TEST_STAGE/share/man/man1/agent-sandbox.1 ]]
}

@test "bash completes the subcommands and options of --help" {
  source "$top/etc/completions/agent-sandbox"
  # shellcheck disable=SC2034
  offered() { COMP_WORDS=(agent-sandbox "$@") COMP_CWORD=$# COMPREPLY=() && { _agent_sandbox || true; } && printf '%s\n' "${COMPREPLY[@]}"; }
  # channel is offered the agents' commands.
  same_rows bash "$(offered '' | while read -r first; do
    echo "- $first"
    [[ $first == -* || $first == channel ]] || offered "$first" '' | sed -n "s/^./$first &/p"
  done)"
  run echo "$(offered --backend b) $(offered --network open log --d) $(offered --quiet --dry)"
  is 'bwrap --denied --dry-run'
}

@test "zsh's completion lists the subcommands and options of --help" {
  script=$top/etc/completions/_agent-sandbox
  same_rows zsh "$({ grep -oP "'\*?\K--[a-z-]+" "$script" && grep -oP '\{compadd \K[a-z ]+' "$script" | xargs -n 1; } | sed 's/^/- /'
    sed -n 's/^  \([a-z |]*\)) compadd -- \([a-z -]*\).*/\1:\2/p' "$script" | tr -d '|' |
      while IFS=: read -r subcommands words; do for it in $subcommands; do xargs -n 1 echo "$it" <<<"$words"; done; done)"
}
