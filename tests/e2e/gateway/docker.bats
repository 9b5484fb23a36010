#!/usr/bin/env bats
# The docker client inside, against real Podman. The admin names the engine, which runs as root.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
engine=/run/engine/socket

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  as_root 'cat >/etc/containers/containers.conf' <<END
[containers]
cgroups = "disabled"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
runtime = "crun"
END
  as_root "$functions"'mkdir -p /var/lib/containers /run/engine /run/image/bin; mount -t tmpfs tmpfs /var/lib/containers; cd /run/engine
    export STORAGE_DRIVER=vfs; cp /bin/busybox ../image/bin; chroot ../image /bin/busybox --install -s /bin
    tar -C ../image -c . | podman import -q - docker.io/library/box:latest
    podman system service -t 0 unix://$PWD/socket >log 2>&1 </dev/null & echo $! >pid
    await "ls socket"; chmod 666 socket'
}

teardown_file() {
  [[ ! $TEST_CLUSTER ]] || as_root 'kill $(cat /run/engine/pid); sleep 0.5; umount -l /var/lib/containers; rm -rf /run/engine /run/image'
}

setup() {
  needs_cluster
  make_home
  configure_site <<<"docker_socket = \"$engine\""
  configure <<<'docker = true'
}

teardown() {
  [[ $TEST_CLUSTER ]] || return 0
  directly 'docker ps -aq | xargs -r docker rm -f; docker volume prune -f' >/dev/null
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

@test "run, stdin, exit status, exec, logs, cp and volumes work" {
  run inside 'echo in | docker run --network none --name zero -i box sh -c "cat; exit 3"; echo $?; docker rm zero >/dev/null
    docker run --network none -d --name one -v data:/data box sh -c "echo logged; sleep 60" >/dev/null
    echo copied >file; docker cp file one:/data/; docker exec one cat /data/file; docker logs one; docker ps --format {{.Names}}
    docker volume ls -q; docker images --format {{.Repository}}; docker info --format {{.OSType}}'
  is $'in\n3\ncopied\nlogged\none\ndata\nbox\nlinux'
}

@test "privileges, host namespaces, devices and capabilities are refused" {
  for option in --privileged:Privileged '--cgroupns host:CgroupnsMode' '--ipc host:IpcMode' '--network host:NetworkMode' '--uts host:UTSMode' \
    '--cap-add SYS_ADMIN:CapAdd' '--security-opt seccomp=unconfined:SecurityOpt' \
    '--restart always:RestartPolicy' '-p 8080:Port' '--userns host:UsernsMode'; do
    refused "create ${option%:*} box true" "${option##*:}"
  done
  run inside 'docker create --pid host box true' # an engine without cgroups refuses this itself
  has 'agent-sandbox: PidMode is not allowed'
  request='curl -s --unix-socket ${DOCKER_HOST#*//} http://docker/containers/create -H Content-Type:application/json \
    -d "{\"Image\": \"box\", \"Cmd\": [\"true\"], \"HostConfig\": {\"Devices\": [{\"PathOnHost\": \"/dev/null\", \"PathInContainer\": \"/x\", \"CgroupPermissions\": \"r\"}]}}"'
  run inside "$request"
  has 'Devices is not allowed'
  run directly "$request"
  has '"Id"'
  refused 'volume create -o type=none -o o=bind -o device=/home host' DriverOpts
  refused 'tag box other' 'is not allowed'
  refused 'save box -o saved' 'is not allowed'
}

@test "a bind gives no more than the sandbox has" {
  outside 'echo content >file; ln -s ~/.ssh link; mkdir below'
  self='--network none --rm --user $(id -u):$(id -g)'
  run inside "docker run $self -v \$PWD:/work box sh -c 'cat /work/file; touch /work/made'; stat -c %U made"
  is $'content\nalice'
  for bind in '~/.ssh:/x:ro' '/:/x:ro' '$PWD/link:/x:ro' '$PWD/below:/x' '/usr/share:/x' '/usr/share:/x:ro' "$engine:/x"; do
    error='cannot be bound'
    [[ $bind != /usr/share:/x ]] || error='is read-only in the sandbox'
    refused "run $self -v $bind box true" "$error"
  done
  refused 'run --network none --rm -v $PWD:/work box true' 'needs --user'
  outside 'git init -q'
  refused "run $self -v \$PWD:/work box true" 'add :ro'
  inside "docker run $self -v \$PWD:/work:ro box cat /work/file"
}

@test "a container has no network, and the engine's socket is out of reach" {
  run inside 'docker run --rm box ls /sys/class/net'
  has 'containers have no network'
  [[ ${lines[-1]} == lo && ${#lines[@]} == 2 ]]
  run directly 'docker run --rm --network host box ls /sys/class/net'
  has eth0
  denied "docker -H unix://$engine ps" 'Cannot connect to the Docker daemon'
}

@test "a session sees only its own containers and volumes" {
  directly 'docker run -d --network none --name theirs -v kept:/data box sleep 60'
  run inside 'docker ps -aq; docker volume ls -q'
  silently_exits 0
  for command in 'inspect --type container theirs' 'exec theirs true' 'logs theirs' 'volume inspect kept' 'create -v kept:/x box true' 'kill theirs'; do
    run inside "docker $command"
    [[ $status != 0 ]]
    directly "docker $command"
  done
}

@test "containers and volumes end with the session, however that ends" {
  start='docker run -d --network none -v data:/data box sleep 600 >/dev/null; docker ps -q | wc -l'
  left='docker ps -aq; docker volume ls -q'
  directly "docker create --name theirs box true" >/dev/null
  run directly "agent-sandbox --quiet sh -c '$start'; { $left; } | wc -l"
  is $'1\n1'
  for victim in '$!' '$(pgrep -P $! -x gateway)'; do
    run directly "$functions rm -f up down; agent-sandbox --quiet sh -c '$start; touch up; until [ -e down ]; do sleep 0.1; done' &
      await 'ls up'; kill -KILL $victim; sleep 0.3; touch down; await '[[ \$({ $left; } | wc -l) == 1 ]]'"
    exits 0
  done
}

@test "a pull is judged by the network's rules" {
  configure <<<$'docker = true\nnetwork_blocklist = ["registry.lab.test"]\nnetwork_blocklist_except = ["web:1"]'
  run inside 'docker pull web:2/image'
  has 'web:2 is not a well-known registry'
  run inside 'docker pull registry.lab.test/image'
  has 'is denied by registry.lab.test'
  run inside 'docker pull web:1/image'
  lacks agent-sandbox:
  has 'refused'
}

@test "the user's rootless engine is found, and what its containers write is the user's" {
  configure_site </dev/null
  outside 'mkdir /run/user/5001/podman'
  run outside "$functions"'export STORAGE_DRIVER=vfs XDG_RUNTIME_DIR=/run/user/5001
    tar -C /run/image -c . | podman import -q - docker.io/library/box:latest >/dev/null 2>&1
    podman system service -t 0 >/dev/null 2>&1 & trap "kill $! $(cat $XDG_RUNTIME_DIR/libpod/tmp/pause.pid)" EXIT
    await "ls $XDG_RUNTIME_DIR/podman/podman.sock"
    agent-sandbox --quiet docker run --rm --network none -v "$PWD:/work" box touch /work/made; stat -c %U made'
  as_root 'rm -rf /run/user/5001/*'
  is alice
}

@test "only the admin can name an engine that is not the user's, and there is none unless it is asked for" {
  configure </dev/null
  run inside 'docker ps'
  has 'Cannot connect'
  configure_site </dev/null
  configure <<<$'docker = true\n'"docker_socket = \"$engine\""
  run inside 'docker ps'
  has "only the admin's docker_socket can name it"
  configure <<<'docker = true'
  run inside 'docker ps'
  has 'there is no engine in /run/user/5001'
}
