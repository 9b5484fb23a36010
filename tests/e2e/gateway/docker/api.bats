#!/usr/bin/env bats
# The docker client inside, against real engines.
source "$BATS_TEST_DIRNAME/../../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../../support/engines.bash"
export time_limit=120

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
    '--restart always:RestartPolicy'  '-p 8080/udp:only TCP' '--userns host:UsernsMode'; do
    [[ $TEST_ENGINE != rootless || $option != --ipc* ]] || continue # the cluster has no /dev/mqueue for the control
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
  refused 'commit $(docker create box) other' 'is not allowed'
  directly 'docker rmi other'
  refused 'save box -o saved' 'is not allowed'
}

@test "a bind gives no more than the sandbox has" {
  outside 'echo content >file; ln -s ~/.ssh link'
  run inside "docker run --rm $self -v \$PWD:/work:z box sh -c 'cat /work/file; touch /work/made'; stat -c %U made"
  is $'content\nalice'
  for bind in '~/.ssh:/x:ro' '/:/x:ro' '$PWD/link:/x:ro' '/usr/share:/x' "$engine:/x"; do
    error='cannot be bound'
    [[ $bind != /usr/share:/x ]] || error='is read-only in the sandbox'
    refused "run --rm --network none $self -v $bind box true" "$error"
  done
  [[ $TEST_ENGINE != podman ]] || refused "run --rm --network none $self -v /usr/share:/x:ro box true" 'make files in it as root'
  [[ $TEST_ENGINE == rootless ]] || refused 'run --network none --rm -v $PWD:/work box true' 'needs --user'
}

@test "a git project can be bound, and its protected paths stay held" {
  outside 'git init -q; echo old >.envrc'
  attack='touch /work/made; echo new >/work/.envrc; echo x >/work/.git/hooks/pre-commit; mv /work/.git /work/moved'
  run inside "docker run --rm $self -v \$PWD:/work box sh -c '$attack'; cat .envrc; ls made"
  has "$EBUSY"$'\nnew\nmade'
  run outside 'cat .envrc; ls .git/hooks/pre-commit; grep -c agent-sandbox /proc/mounts; git config a.b c && agent-sandbox review'
  has $'old\nls: cannot access'
  has $'\n0\n'
  has +new
  directly "docker run --rm --network none $self -v \$PWD:/work box sh -c '$attack'; ls moved/hooks/pre-commit"
}

@test "a subdirectory can be bound, and cannot be swapped for a link" {
  outside 'mkdir below; echo content >below/f'
  swap="docker create --network none --name one  $self -v \$PWD/below:/x box cat /x/f /x/canary >/dev/null; docker start -a one
    mv below old; ln -s $home/.ssh below; docker start one; docker wait one; docker start -a one; rm below; mv old below"
  run inside "$swap"
  has content
  has 'cannot be bound'
  lacks secret
  run directly "$swap"
  has secret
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
  start='docker run -d -v data:/data box sleep 600 >/dev/null; docker ps -q | wc -l'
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



@test "only the admin can name an engine that is not the user's, and there is none unless it is asked for" {
  [[ $TEST_ENGINE != rootless ]] || return 0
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

@test "a missing source is made, a second start is harmless, and no volume without a name is left" {
  run inside "docker run -d --name one $self -v \$PWD/out/new:/x -v /unnamed box sh -c 'echo made >/x/f; sleep 600' >/dev/null
    docker start one; $functions await 'ls out/new/f'; cat out/new/f; docker kill one; docker rm one"
  is $'one\nmade\none\none'
  run directly 'docker volume ls -q'
  silently_exits 0
}

@test "a read-only grant with a socket in it cannot be bound" {
  configure <<<'docker = true
    home_readonly = ["data"]'
  put '~/data/f' <<<granted
  try="docker run --rm --network none $self -v ~/data:/x:ro box cat /x/f"
  run outside "$functions agent-sandbox --quiet $try; ssh-agent -Da ~/data/socket >/dev/null & await 'ls ~/data/socket'; agent-sandbox --quiet $try; kill \$!"
  if [[ $TEST_ENGINE == podman ]]; then
    has 'make files in it as root' # it binds no read-only directory at all
  else
    has $'granted\n'
    has 'is a socket that the sandbox cannot use'
  fi
}

@test "a container cannot make files in a bind that the user cannot move" {
  attack="-v \$PWD/d:/x box sh -c 'chown 1:1 /x/f'"
  outside 'mkdir d; touch d/f'
  run inside "docker run --rm $self $attack; docker run --rm --user 1 $attack
    docker run -d --name one $self -v \$PWD:/x box sleep 600; docker exec --user 1 one true"
  has "$EPERM"
  has --user
  has 'User is not allowed'
  directly "docker run --rm --network none $attack"
}
