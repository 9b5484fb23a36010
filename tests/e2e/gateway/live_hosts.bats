#!/usr/bin/env bats
# Hosts that are granted and denied while a session runs.
source "$BATS_TEST_DIRNAME/../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

both_ways() {
  "$@"
  without_namespaces
  "$@"
}

granted_and_taken_back() {
  live 'launch; agent "curl http://www.lab.test"; ask www.lab.test; agent-sandbox requests; agent-sandbox allow www.lab.test; answered
    agent "curl http://www.lab.test/a; curl http://inner.lab.test; agent-sandbox explain www.lab.test"
    rm -f held; agent "{ exec 3<>/dev/tcp/www.lab.test/8; echo open >&3; cat <&3; echo ended; } >held 2>&1 &"; await "grep open held"
    agent-sandbox deny www.lab.test; await "grep ended held"; cat held; agent "curl http://www.lab.test/b"'
  has 'it is blocked by * in network_blocklist'
  has $'status 0\nserved GET /a'
  has 'Could not resolve host: inner.lab.test'
  has 'www.lab.test: reachable'
  has $'open\n'"cat: -: $ECONNRESET"
  has 'is denied by www.lab.test in network_blocklist (your answer in this session)'
  lacks 'GET /b'
}
@test "a host is granted, and deny takes it back and ends its connections" {
  configure <<<'network_blocklist = ["*"]'
  both_ways granted_and_taken_back
}

@test "deny blocks a host that no rule did, also behind an exception, and allow undoes that" {
  configure <<<'network_blocklist_except = ["www.lab.test:7"]'
  live 'launch; agent "./tcp www.lab.test 7; echo \$?"; agent-sandbox deny www.lab.test 2>/dev/null; agent "./tcp www.lab.test 7 2>/dev/null; echo \$?"
    agent-sandbox allow www.lab.test 2>/dev/null; agent "./tcp www.lab.test 7; echo \$?"'
  is $'0\n1\n0'
}

@test "the admin's rules and the mode bound every answer" {
  configure_site <<<'network_blocklist = ["*.lab.test"]'
  live 'launch; agent "agent-sandbox request www.lab.test:443"; agent-sandbox allow --save www.lab.test; echo status $?; agent "curl http://www.lab.test"
    agent-sandbox allow web.test:25; agent "./tcp web.test 25 && echo mail"; for bad in "*.test" a..b:x @none localhost.; do agent-sandbox allow "$bad"; done'
  [[ $(grep -c 'cannot be granted: it falls under \*.lab.test in network_blocklist (/etc/agent-sandbox' <<<"$output") == 2 ]]
  has $'nothing is saved\nstatus 1'
  lacks served
  has $'\nmail\n'
  has '"*.test" is not HOST'
  has 'there is no set of hosts named @none'
  has 'name a port'
  live 'launch --network isolated; agent "agent-sandbox request web.test"'
  has 'the network is isolated'
}

own_host() {
  live 'python3 -m http.server 8123 >/dev/null 2>&1 & server=$!; await "curl localhost:8123"; launch
    for host in localhost login.test; do
      agent "curl -o /dev/null $host:8123 2>/dev/null || echo closed"; ask $host:8123; agent-sandbox requests | grep -c WARNING
      agent-sandbox allow $host:8123 2>/dev/null; agent "curl -o /dev/null $host:8123 && echo open"
    done; kill $server'
  is $'closed\n1\nopen\nclosed\n1\nopen'
}
@test "a server on this host can be granted, with a warning" { both_ways own_host; }

@test "a granted name does not open this host, unless the user was told that it leads here" {
  configure <<<'network_blocklist = ["*"]'
  live 'python3 -m http.server 8123 >/dev/null 2>&1 & server=$!; await "curl localhost:8123"; launch
    for _ in 1 2; do ask login.test:8123; agent-sandbox requests | grep -c WARNING; agent-sandbox allow login.test:8123 2>/dev/null; agent "curl -o /dev/null login.test:8123 2>/dev/null; echo \$?"; done
    kill $server'
  is $'0\n22\n1\n0'
}

@test "deny holds though the agent has stopped its supervisor" {
  put agent.sh <<<'{ exec 3<>/dev/tcp/www.lab.test/8; echo open >&3; cat <&3; } >held 2>&1 & until grep -q open held; do sleep 0.1; done; kill -STOP $$; wait'
  live 'agent-sandbox --quiet bash agent.sh 2>/dev/null & await "ps -o stat= -p $! | grep T"; agent-sandbox deny www.lab.test; wait; cat held'
  has "$ECONNRESET"
}

asked() {
  on web root ': >/tmp/queries'
  live 'launch; waits() { await "agent-sandbox requests | grep \"host $1\""; }; rm -f page greeted refused
    agent "curl https://www.lab.test/a >page 2>&1 &"; waits www.lab.test:443; agent-sandbox allow www.lab.test:443; await "grep served page"; cat page
    agent "{ exec 3<>/dev/tcp/inner.lab.test/7; head -c 5 <&3; } >greeted 2>&1 &"; waits inner.lab.test:7; agent-sandbox allow inner.lab.test; await "grep hello greeted"; cat greeted
    agent "curl -x localhost:61080 http://never.lab.test >refused 2>&1 &"; waits never.lab.test:80; agent-sandbox deny never.lab.test; await "grep 403 refused"
    agent "curl http://never.lab.test; curl http://evil.lab.test; ./tcp six.lab.test 25"; agent-sandbox requests'
  has 'served GET /a'
  has hello
  has 'is denied by never.lab.test'
  has 'is denied by evil.lab.test'
  has 'no request is waiting'
  lacks 'gave up'
  run on web root 'cat /tmp/queries'
  has inner.lab.test
  lacks never
}
@test "network_ask holds a connection that only * blocks, and looks up no name before the answer" {
  configure <<<'network_blocklist = ["*", "evil.lab.test"]
    network_ask = true'
  both_ways asked
}

@test "a set stands for its hosts, in any list and any letter case" {
  configure <<<'network_blocklist = ["*", "@GitHub"]
    network_blocklist_except = ["@python", " @huggingface"]'
  live 'launch; agent-sandbox allow @cran; agent "for host in files.pythonhosted.org cdn-lfs.hf.co cloud.r-project.org registry.npmjs.org github.com; do agent-sandbox explain \$host; done"'
  [[ $(grep -c ': reachable' <<<"$output") == 3 ]]
  has 'registry.npmjs.org: blocked'
  has 'rule: github.com in network_blocklist'
  configure <<<'network_blocklist_except = ["@pyton"]'
  run outside 'agent-sandbox true'
  has 'sandbox.toml:1: there is no set of hosts named @pyton; the sets are @models'
}

@test "log --denied --suggest prints a config under which the session's work succeeds" {
  configure <<<'network_blocklist = ["*"]'
  configure_site <<<'network_blocklist = ["six.lab.test"]'
  work='curl https://www.lab.test && ./tcp 198.51.100.81 7 && ls ~/data'
  run outside "mkdir ~/data; agent-sandbox --quiet bash -c '${work//&&/;}; curl http://six.lab.test; agent-sandbox request --timeout 1 ~/data' >/dev/null 2>&1
    agent-sandbox log --denied --suggest | tee ~/suggested.toml; mv ~/suggested.toml ~/.config/agent-sandbox/conf.d"
  has '"198.51.100.81:7", # blocked by *'
  has '# No grant helps: access to the host six.lab.test'
  inside "$work"
}
