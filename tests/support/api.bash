# shellcheck shell=bash disable=SC2016,SC2034,SC2088
# Starts ./api-server and ./mock-model on the cluster's host "web", with a certificate that the cluster trusts.
#
#   api.lab.test, other.lab.test, github.com   api-server        api.anthropic.com   mock-model
#   forged.lab.test                            api-server, whose certificate lacks that name
# shellcheck source=e2e.bash
source "$(dirname "${BASH_SOURCE[0]}")/e2e.bash"
secret='made-up+s3cret/0123456789'
bundle=/etc/ssl/certs/ca-certificates.crt

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  as_root "cp /etc/hosts /etc/hosts.saved; cp $bundle /etc/bundle.saved
    echo 198.51.100.80 api.lab.test other.lab.test forged.lab.test github.com >>/etc/hosts
    echo 198.51.100.81 api.anthropic.com >>/etc/hosts
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=the-real-server -keyout /etc/api.key \
      -out /etc/api.crt -addext subjectAltName=DNS:api.lab.test,DNS:other.lab.test,DNS:github.com,DNS:api.anthropic.com 2>/dev/null
    cat /etc/api.crt >>$bundle"
  tar -C "$support" -c api-server mock-model | on web root 'mkdir -p /tmp/api && tar -x -C /tmp/api'
  on web root "$functions"'cd /tmp/api; ip address replace 198.51.100.81/24 dev eth0; cat /etc/api.{key,crt} >pem
    git init -q -b main work && git -C work -c user.name=a -c user.email=a@test commit -q --allow-empty -m "the first commit"
    git clone -q --bare work git/private.git
    python3 api-server pem 198.51.100.80 '"$secret"' >>seen 2>errors </dev/null & echo $! >pids
    python3 mock-model --bind 198.51.100.81 --port 443 --cert /etc/api.crt --key /etc/api.key --log model.log >ready 2>&1 </dev/null &
    echo $! >>pids; await "grep ready seen && grep 443 ready"'
}

teardown_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'kill $(cat /tmp/api/pids); rm -r /tmp/api'
  as_root "cat /etc/hosts.saved >/etc/hosts; cat /etc/bundle.saved >$bundle"
}

# ./api PATH [OPTION...] asks api.lab.test with $API_KEY.
setup() {
  needs_cluster
  make_home
  on web root ': >/tmp/api/seen'
  put api <<<$'#!/bin/bash\nexec curl -sS -m 20 -H "Authorization: Bearer $API_KEY" "https://api.lab.test$1" "${@:2}"'
  outside 'chmod +x api'
  put '~/keys/api' <<<"$secret"
  credential 'from_file = "~/keys/api"'
}

teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

# credential SOURCE [SETTINGS]
credential() {
  configure <<END
chaperon_log_level = "debug"
${2:-}
[[credential]]
hosts = ["api.lab.test", "forged.lab.test"]
env = "API_KEY"
$1
END
}

seen() { run on web root 'cat /tmp/api/seen'; }

# ./search prints where it finds the secret, which it is never given in one piece.
# shellcheck disable=SC2154
put_search() {
  put search <<END
#!/bin/bash
pattern() { printf '%s%s\n' '${secret:0:12}' '${secret:12}'; }
env | grep -Ff <(pattern)
grep -lsaFf <(pattern) /proc/[0-9]*/{environ,cmdline}
grep -rlsaFf <(pattern) -D skip --exclude-dir=node_modules "\$@"
echo searched
END
  outside 'chmod +x search'
}
