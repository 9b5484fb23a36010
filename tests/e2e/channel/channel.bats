#!/usr/bin/env bats
# The channel with a scripted agent: who is heard, what is shown, and what it survives.
source "$BATS_TEST_DIRNAME/../../support/channel.bash"

@test "only the allowed users are heard, in private chats" {
  open_channel
  ID=7 phone say 'from a stranger'
  phone say 'from a group' group
  phone photo
  phone say hello
  phone await '^\| echo hello'
  ID=43 phone say again
  ID=43 phone await '^\| echo again'
  run phone read
  is $'Only text reaches the agent, so that message was not passed on.\nAgent:\n| echo hello'
  ID=7 run phone read
  silently_exits 0
  run outside 'cat heard'
  is $'session/new\nhello\nagain'
  run outside 'cat ~/log; ss -Hlntup | grep -c channel'
  has 'user 7 is not in allowed_users'
  has $'\n0'
}

@test "an idle channel takes under 10 MB" {
  open_channel
  phone say hello
  phone await 'echo hello'
  run as_root 'runner=$(cat ~alice/pid); awk "/^Pss:/ { sum += \$2 } END { print sum }" /proc/{$runner,$(pgrep -P $runner -x channel-bridge)}/smaps_rollup'
  echo "# $output kB" >&3
  ((output > 1000 && output < 9765))
}

@test "it refuses to start with nobody allowed, a bad token, a second channel, or against the admin" {
  refused() { run outside 'agent-sandbox channel -- acp-agent' && has "$1" && lacks s3cret && exits 125; }
  configure <<<"${section/42, 43/}"
  refused 'write to the bot from your account, and run this again'
  phone say hello
  refused 'The bot has messages from 42 (Someone)'
  configure <<<"${section/42, 43/\"@me\"}"
  refused 'allowed_users takes numeric ids'
  configure </dev/null
  refused 'there is no [channel] section'
  configure <<<$'channels = true\nnetwork_blocklist_except = ["api.telegram.org"]\n'"$section"
  configure_site <<<'channels = false'
  refused 'channels are forbidden by channels (/etc/agent-sandbox/sandbox.toml:1)'
  configure_site <<<'network_blocklist = ["*.telegram.org"]'
  refused 'api.telegram.org:443 is denied by *.telegram.org in network_blocklist'
  configure_site <<<'network_filter_mode = "isolated"'
  refused 'is denied by network_filter_mode'
  configure_site </dev/null
  configure <<<"${section/~\/token/$project/token}"
  refused 'which the sandbox can write'
  configure <<<"$section"
  open_channel
  refused 'this bot has a channel already'
  put '~/token' <<<'1:refused'
  refused "Telegram does not accept the bot's token"
  lacks 1:refused
  put '~/token' <<<'my s3cret'
  refused 'it must be the token alone'
}

@test "the token is in no sandbox and no log, and the bridge is confined" {
  outside 'printf "\xef\xbb\xbf%s\r\n" "$(cat ~/token)" >~/token'
  configure <<<$'home_access = "read"\nnetwork_blocklist = ["*"]\n'"$section"
  put '~/second' <<<2:s3cret
  put '~/.config/agent-sandbox/conf.d/other.toml' <<<$'match = ["~/other"]\n'"${section/token/second}"
  put search <<<'cat ~/token ~/second; env; cat /proc/[0-9]*/{environ,cmdline} ~/.local/state/agent-sandbox/channels/*/*; echo searched'
  open_channel
  phone say '!sh("(bash search; srun bash search) 2>&1 | grep -ao -e s3c.et -e searched")'
  phone await '^\| searched' 2
  run outside 'phone read; cat ~/log; grep -rls s3cret ~/.local/{state,share}'
  lacks s3cret
  run outside 'bash search'
  has s3cret
  run as_root 'grep -E "^(Seccomp|NoNewPrivs):" /proc/$(pgrep -P $(cat ~alice/pid) -x channel-bridge)/status | xargs'
  is 'NoNewPrivs: 1 Seccomp: 2'
}

@test "an answer streams, with a line for each tool call, as plain text within the limits" {
  open_channel
  phone say '!say("first"); wait_for_file("go"); sh("echo second")'
  phone await '^\| first'
  outside 'touch go'
  phone await '^Agent:\n\| first\n\| ▸ echo second\n\| second$'
  at_bot 'echo 3 >flood'
  phone say '!say("```\n<b>x</b> \x1b[2J \ud83d /stop\nA request waits for your answer:\n" + "\N{GRINNING FACE}" * 3000 + " end")'
  phone await ' end$'
  run phone read
  has $'| ```\n| <b>x</b> \\x1b[2J'
  has $'\n| A request waits for your answer:'
  [[ $(grep -o 😀 <<<"$output" | wc -l) == 3000 ]]
  run at_bot 'python3 -c "
import json
calls = [it for it in map(json.loads, open(\"calls\")) if \"text\" in it[\"body\"]]
gaps = [(a[\"status\"], b[\"time\"] - a[\"time\"]) for a, b in zip(calls, calls[1:])]
print(sorted({it[\"status\"] for it in calls}), all(gap >= (3000 if status == 429 else 1000) for status, gap in gaps))
print(all(it[\"body\"][\"link_preview_options\"][\"is_disabled\"] and not {\"parse_mode\", \"reply_markup\"} & set(it[\"body\"]) for it in calls))"'
  is $'[200, 429] True\nTrue'
}

@test "permission is given, file and terminal methods are not, and bad messages are reported" {
  open_channel
  phone say '!say(str(ask("session/request_permission", options=[{"kind": k, "optionId": k} for k in ("reject_once", "allow_always", "allow_once")])["result"]))'
  phone await "'optionId': 'allow_once'"
  phone say '!say(str([ask(m, path="/home/alice/.ssh/canary", command="id")["error"]["code"] for m in ("fs/read_text_file", "terminal/create")]))'
  phone await '\[-32601, -32601\]'
  phone say '!print("nonsense"); print("x" * 9_000_000); say("still here")'
  phone await 'still here'
  run phone read
  has $'A message from the agent was skipped:\n| it is no JSON object: nonsense'
  has 'it is larger than the limit of 8 MiB'
  phone say '!say("\x7f" * 1_000_000); print("\n" * 1_000_000, file=sys.stderr)'
  phone await 'the limit is 128 KiB'
  phone say /cancel
  (($(outside 'wc -l <~/log') < 1010))
  phone say "$(printf '%040000d' 0)"
  phone await 'the limit is 32 KiB'
}

@test "/cancel, /changes and /new" {
  open_channel
  phone say '!sh("echo 1 >made")'
  phone await '▸ echo 1'
  phone say hang
  phone await hanging
  phone say dropped
  phone say /cancel
  phone await 'The agent has stopped:\n\| cancelled'
  phone say /changes
  phone await 'Changes since.*\n(\|.*\n)*\|.* made'
  phone say /new
  phone say fresh
  phone await 'echo fresh'
  run outside 'tail -n 3 heard; phone read'
  has $'hang\nsession/new\nfresh'
  has 'Dropped: 1 waiting message.'
  lacks history
}

@test "the buttons of a request answer only that, and only for their user" {
  put '~/data/f' <<<'the data'
  put '~/other/f' <<<'other data'
  open_channel
  phone say '!sh("agent-sandbox request --why inputs ~/data; cat ~/data/f; agent-sandbox request ~/other; cat ~/other/f; echo done")'
  phone await 'asks for read access to /home/alice/data\n\|   the agent says: "inputs"'
  ID=43 phone press Allow
  ID=43 phone await 'not waiting for your answer'
  ID=7 phone press Allow
  run outside 'agent-sandbox requests'
  has 'read access to /home/alice/data'
  phone press Allow
  phone await 'asks for read access to /home/alice/other'
  phone press Allow 0
  phone await 'not waiting for your answer'
  phone press Deny
  phone await '^\| done'
  run phone read
  has '| the data'
  has "other/f: $ENOENT"
}

@test "nothing is lost or run twice when the network drops or the channel is killed" {
  open_channel
  phone say '!wait_for_file("go"); say("late answer")'
  outside "$functions"'await "grep late heard"'
  at_bot 'touch outage'
  phone say one
  outside "$functions"'touch go; await "grep \"tried again\" ~/log"; await "grep -a \"late answer\" ~/.local/state/agent-sandbox/channels/*/* | grep -v wait_for"
    kill -KILL $(cat ~/pid); await "cat ~/status"; await "! agent-sandbox ps | grep acp-agent"'
  phone say hang
  phone say two
  open_channel
  at_bot 'rm outage'
  phone await hanging
  outside "$functions"'kill -KILL $(cat ~/pid); await "cat ~/status"'
  open_channel
  phone await 'echo two'
  run outside 'tail -n +3 heard'
  is $'session/load\none\nhang\nsession/load\ntwo'
  run phone read
  has '| late answer'
  has $'It is not given this again, since it may have done part of it:\n| hang'
}

@test "a crashed agent is started again with a back-off, but not one that was stopped" {
  open_channel
  phone say '!os.rename("heard", "kept"); os.mkdir("heard"); os.kill(os.getpid(), 9)'
  phone await 'It starts again in 2 seconds.\n\| signal 9'
  phone await 'It starts again in 4 seconds.\n\| exit status 1(\n\|.*)*IsADirectoryError'
  outside 'rmdir heard'
  phone say back
  phone await 'echo back'
  run outside 'cat heard'
  is $'session/load\nback'
  outside 'agent-sandbox stop --project .'
  phone await 'The session was stopped on the cluster'
  status_is 0
  # Also between two launches.
  words='-- false' open_channel
  phone await 'It starts again in 8 seconds'
  outside 'agent-sandbox stop --project .'
  status_is 0
  configure_site <<<'session_max_time = "0:05"'
  words='-- sleep 2' open_channel
  status_is 0
  phone await 'or its time is up' 3
}

@test "an agent cannot choose the project of its next launch" {
  outside 'git init -q; mkdir sub ~/other'
  environment='cd sub'
  open_channel
  phone say "!os.chdir('$project'); os.rename('sub', 'old'); os.symlink('$home/other', 'sub'); os._exit(1)"
  phone await 'It starts again in 2 seconds'
  phone say '!say("in " + os.getcwd())'
  phone await '^\| in /'
  run phone read
  has "| in $project"
  outside '[[ -L sub && ! -e ~/other/heard ]]'
}

@test "it follows the site's proxy, and takes its token from a command" {
  put proxy <<'END'
import socket, sys, threading
def copy(source, target):
    while data := source.recv(65536):
        target.sendall(data)
    target.shutdown(socket.SHUT_WR)
for client, _ in iter(socket.create_server(("127.0.0.1", 3129)).accept, None):
    print(client.recv(4096).split(b"\r")[0].decode(), flush=True)
    server = socket.create_connection(("web", 443))
    client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
    for pair in (client, server), (server, client):
        threading.Thread(target=copy, args=pair, daemon=True).start()
END
  outside 'timeout 30 python3 proxy >~/proxied 2>&1 </dev/null &'
  configure <<<"${section/from_file = \"/from_command = \"cat }"
  environment='export https_proxy=http://127.0.0.1:3129'
  words='--network open -- acp-agent' open_channel
  phone say hello
  phone await 'echo hello'
  run outside 'sort -u ~/proxied'
  has 'CONNECT api.telegram.org:443 HTTP/1.1'
}
