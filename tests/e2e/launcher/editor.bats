#!/usr/bin/env bats
# An agent that an editor starts, and talks to in the Agent Client Protocol.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

# Makes an agent of the script on stdin.
robot() {
  { echo '#!/bin/bash'; cat; } | put robot-acp
  outside 'chmod +x robot-acp'
}

@test "the editor runs no command for the agent, which is told so" {
  robot <<'END'
read -r offer; echo "$offer" >offer
echo '{"id":1,"method":"terminal/create","params":{"command":"touch ~/ran"}}'
read -r answer; echo "$answer" >answer
echo '{"id":0,"result":{}}'
END
  put editor <<'END'
coproc "$@"
exec 3<&"${COPROC[0]}" 4>&"${COPROC[1]}"
echo '{"id":0,"method":"initialize","params":{"clientCapabilities":{"terminal":true}}}' >&4
while read -r line <&3; do
  echo "$line"
  [[ $line != *terminal/create* ]] || { sh -c "$(jq -r .params.command <<<"$line")"; echo '{"id":1,"result":{}}' >&4; }
done
END
  run outside 'bash editor agent-sandbox ./robot-acp; cat offer answer; ls ~/ran'
  has 'messages to the editor are filtered'
  has 'warning: a message from the agent was kept from the editor: it calls "terminal/create"'
  has $'{"id":0,"result":{}}\n{"id":0,"method":"initialize","params":{"clientCapabilities":{}}}\n{"error":{"code":-32601,'
  has "$ENOENT"
  outside 'bash editor ./robot-acp >/dev/null; grep -q terminal offer && rm ~/ran'
}

@test "long messages pass both ways at once, to the last one, and the agent's status is the launch's" {
  robot <<<'cat; exit 3'
  outside 'for id in {1..20}; do printf "{\"id\":$id,\"result\":\"%0500000d\"}\n" 0; done >sent'
  run outside 'for backend in native bwrap; do agent-sandbox --quiet --backend $backend ./robot-acp <sent >received 2>/dev/null; echo $?; cmp sent received; done'
  is $'3\n3'
}

@test "a message past the limit ends the connection" {
  robot <<<'exec tr "\0" x </dev/zero 2>/dev/null'
  run outside 'agent-sandbox --quiet ./robot-acp </dev/null | wc -c'
  has 'a message from the agent is larger than the limit of 32 MiB'
  [[ ${lines[-1]} == 0 ]]
}

@test "the launch ends with the agent, although the editor keeps its stdin open" {
  robot <<<'echo "{\"id\":1,\"result\":null}"'
  run outside 'mkfifo input; exec 3<>input; agent-sandbox --quiet ./robot-acp <input | cat'
  is '{"id":1,"result":null}'
}

@test "it also ends if the agent has read none of the answers to its calls" {
  robot <<<'cat calls'
  outside 'yes "{\"id\":1,\"method\":\"x\"}" | head -n 2000 >calls'
  run outside 'mkfifo input; exec 3<>input; agent-sandbox --quiet ./robot-acp <input 2>errors >/dev/null; echo $?; wc -l <errors'
  is $'0\n3'
}

@test "a refused call does not stop the agent's output while a long prompt waits for it" {
  robot <<<'head -c 1 >/dev/null; echo "{\"id\":1,\"method\":\"x\"}"; cat long'
  outside 'printf "{\"id\":2,\"result\":\"%02000000d\"}\n" 0 >long'
  run outside 'agent-sandbox --quiet ./robot-acp <long 2>/dev/null | cmp - long && echo same'
  is same
}

@test "an agent that could reach the editor through stderr or a terminal is refused" {
  robot <<<'touch ran'
  run outside 'agent-sandbox ./robot-acp 2>&1 | cat; script -qc "agent-sandbox ./robot-acp" /dev/null; ls'
  [[ $(grep -c 'must be neither a terminal nor joined with stderr' <<<"$output") == 2 ]]
  lacks ran
}

@test "an agent that enters a session is filtered too" {
  robot <<<'echo "{\"id\":1,\"method\":\"terminal/create\"}"; echo "{\"id\":2,\"result\":null}"'
  live 'launch; agent-sandbox enter ./robot-acp </dev/null 2>/dev/null'
  is '{"id":2,"result":null}'
}

@test "the agent's help and version are printed as they are" {
  robot <<<'echo "robot [1.0]"'
  run outside 'agent-sandbox --quiet ./robot-acp --version | cat'
  is 'robot [1.0]'
}
