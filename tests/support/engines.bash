# shellcheck shell=bash disable=SC2016,SC2034,SC2154
# Starts the engine that TEST_MODE names: podman or dockerd as root, which the admin names, or the user's rootless Podman.
# Its Docker Hub is the registry on the host "web". Source world.bash first.
# shellcheck source=images.bash
source "$support/images.bash"
export TEST_ENGINE=${TEST_ENGINE:-$TEST_MODE} TEST_MODE=plugin
engine=/run/engine/socket
[[ $TEST_ENGINE != rootless ]] || engine=/run/user/5001/podman/podman.sock
# What a container with a bind needs.
self='--user $(id -u):$(id -g)'
[[ $TEST_ENGINE != rootless ]] || self=

eval "start_world() $(declare -f setup_file | tail -n +2); stop_world() $(declare -f teardown_file | tail -n +2)
  make_world_home() $(declare -f setup | tail -n +2)"

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  start_world
  start_registry
  as_root 'cat >/etc/containers/containers.conf' <"$support/containers.conf"
  # A build does not follow that file's first setting, and the cluster's hosts have no right to set up a cgroup.
  as_root 'install /dev/stdin /usr/local/libexec/crun' <<<$'#!/bin/sh\nexec /usr/bin/crun --cgroup-manager=disabled "$@"'
  as_root 'cat >/etc/containers/registries.conf' <<END
unqualified-search-registries = ["docker.io"]
[[registry]]
prefix = "docker.io"
location = "web.test:5000"
insecure = true
END
  as_root 'mkdir -p /var/lib/containers /run/engine; mount -t tmpfs tmpfs /var/lib/containers'
  start="STORAGE_DRIVER=vfs setsid podman system service -t 0 unix://$engine"
  if [[ $TEST_ENGINE == dockerd ]]; then
    tar -C "$TEST_TOOLS" -c dockerd | as_root 'tar -x -C /run/engine'
    start="PATH=/run/engine/dockerd:\$PATH setsid dockerd -H unix://$engine --data-root /var/lib/containers --exec-root /run/engine/root --storage-driver vfs \
      --iptables=false --userland-proxy=false --bridge none --registry-mirror http://web.test:5000 --insecure-registry web.test:5000 --default-ulimit nofile=1024:1024"
  fi
  if [[ $TEST_ENGINE == rootless ]]; then
    as_root 'install -d -o alice /run/engine/home /run/user/5001/podman'
    on login alice "export HOME=/run/engine/home XDG_RUNTIME_DIR=/run/user/5001; cd; $start >log 2>&1 </dev/null & echo \$! >pid"
  else
    as_root "cd /run/engine; $start >log 2>&1 </dev/null & echo \$! >pid"
  fi
  as_root "$functions await 'docker -H unix://$engine pull box'; [[ $TEST_ENGINE == rootless ]] || chmod 666 $engine"
}

teardown_file() {
  [[ $TEST_CLUSTER ]] || return 0
  as_root "$functions"'group=$(cat /run/engine/{,home/}pid 2>/dev/null); kill -- -$group $(cat /run/user/5001/libpod/tmp/pause.pid 2>/dev/null); await "! pgrep -g $group"
    findmnt -rno TARGET | grep -e ^/run/engine/ -e ^/var/lib/containers | tac | xargs -r umount -l; rm -rf /run/engine /run/user/5001/*'
  stop_registry
  stop_world
}

setup() {
  make_world_home
  [[ $TEST_ENGINE == rootless ]] || configure_site <<<"docker_socket = \"$engine\""
  configure <<<'docker = true'
}

teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  directly 'docker ps -aq | xargs -r docker rm -f; docker volume ls -q | xargs -r docker volume rm -f' >/dev/null
  clean_up
}

directly() { outside "export DOCKER_HOST=unix://$engine; $1"; }

# The engine would do it, and the gateway says why it does not.
refused() {
  run inside "docker $1"
  has "$2" && has agent-sandbox: || return
  run directly "docker $1"
  exits 0
}
