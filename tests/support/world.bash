# shellcheck shell=bash
# Starts a name server and ./servers on the cluster's host "web", for one file of tests.
#
#   www.lab.test, evil.lab.test   198.51.100.80      six.lab.test     fd00:5::80
#   inner.lab.test                198.51.100.81      rebind.lab.test  127.0.0.1
#   both.lab.test                 198.51.100.80, and an IPv6 address to which there is no route
#   dead-first.lab.test           an IPv6 address that no host has, and then 198.51.100.80
# shellcheck source=e2e.bash
source "$(dirname "${BASH_SOURCE[0]}")/e2e.bash"

# shellcheck disable=SC2016
setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  as_root 'cp /etc/resolv.conf /etc/resolv.saved; echo "search lab.test" >>/etc/resolv.conf
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -keyout /etc/web.key -out /etc/web.crt \
      -addext subjectAltName=DNS:www.lab.test,DNS:evil.lab.test,DNS:only.proxy.test 2>/dev/null'
  for host in login:10 n1:11 n2:12; do on "${host%:*}" root "ip address replace fd00:5::${host#*:}/64 dev eth0 nodad"; done
  on web root 'cat >/tmp/servers' <"$support/servers"
  on web root "$functions"'cd /tmp; ip address replace fd00:5::80/64 dev eth0 nodad; ip address replace 198.51.100.81/24 dev eth0
    dnsmasq --conf-file=/dev/null --pid-file=/tmp/dnsmasq.pid --no-resolv --no-hosts --local=/#/ --log-queries --log-facility=/tmp/queries \
      --host-record=www.lab.test,evil.lab.test,198.51.100.80 --host-record=inner.lab.test,198.51.100.81 \
      --host-record=dead-first.lab.test,198.51.100.80,fd00:5::99 \
      --host-record=six.lab.test,fd00:5::80 --host-record=both.lab.test,198.51.100.80,2001:db8::80 --host-record=rebind.lab.test,127.0.0.1 --server=/stalled.test/198.51.100.80#9
    cat /etc/web.{key,crt} >web.pem; python3 servers web.pem >served 2>&1 </dev/null & echo $! >servers.pid
    await "grep ready served"'
}

# shellcheck disable=SC2016
teardown_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'kill $(cat /tmp/dnsmasq.pid /tmp/servers.pid)'
  as_root 'cat /etc/resolv.saved >/etc/resolv.conf'
  without_ipv6
}

# MPI would use those addresses, which are not those of the nodes' names.
without_ipv6() { for host in login n1 n2; do on $host root 'ip -6 address flush dev eth0 scope global'; done; }

# shellcheck disable=SC2016
setup() {
  needs_cluster
  make_home
  # tcp|udp HOST PORT: succeeds if the server answers.
  put tcp <<<$'#!/bin/bash\nexec 3<>/dev/tcp/$1/$2 && read -r -N 5 -t 6 -u 3 word && [[ $word == hello ]]'
  put udp <<<$'#!/bin/bash\nexec 3<>/dev/udp/$1/$2 && printf ping >&3 && [[ $(timeout 4 head -c 4 <&3) == ping ]]'
  put .curlrc <<<$'silent\nshow-error\nfail-with-body\nmax-time = 10\ncacert = /etc/web.crt'
  outside 'chmod +x tcp udp; mv .curlrc ~; mkdir -p ~/.config/agent-sandbox/conf.d
    echo "home_readonly = [\".curlrc\"]" >~/.config/agent-sandbox/conf.d/curl.toml'
}

teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

# As a site does it, but for one launch: in a user namespace whose limit is 0.
# shellcheck disable=SC2088
without_namespaces() {
  put '~/.local/bin/agent-sandbox' <<'END'
#!/bin/sh
exec unshare --map-current-user --keep-caps sh -c 'echo 0 >/proc/sys/user/max_net_namespaces &&
  exec setpriv --ambient-caps -all --inh-caps -all $PROBE /usr/local/bin/agent-sandbox "$@"' - "$@"
END
  outside 'chmod +x ~/.local/bin/agent-sandbox'
}
