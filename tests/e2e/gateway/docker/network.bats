#!/usr/bin/env bats
# The network of containers, builds and compose, against real engines.
source "$BATS_TEST_DIRNAME/../../../support/world.bash"
source "$BATS_TEST_DIRNAME/../../../support/engines.bash"
export time_limit=120

@test "a container has the session's network: its rules, names and audit trail, and nothing else" {
  configure <<<'docker = true
    network_blocklist = ["evil.lab.test"]'
  probes='wget -qO- http://www.lab.test/a; wget -qO- http://evil.lab.test; echo | nc 198.51.100.80 25; ls /sys/class/net'
  run inside "docker run --rm box sh -c '$probes; ip link set lo down'; docker run --rm --network none box wget -qO- http://198.51.100.80"
  has $'served GET /a HTTP/1.1 for www.lab.test\n'
  has '403 Forbidden'
  has "$EPERM"
  has 'Network is unreachable'
  lacks hello
  lacks eth0
  run outside 'agent-sandbox log --denied'
  has 'is denied by evil.lab.test'
  has 'is denied by 25'
  run directly "docker run --rm --network host box sh -c '$probes'"
  has $'for evil.lab.test\nhello'
  has eth0
  denied "docker -H unix://$engine ps" 'Cannot connect to the Docker daemon|permission denied'
}

@test "containers reach each other by name under any rules, and -p publishes to the sandbox alone" {
  configure <<<'docker = true
    network_blocklist = ["*"]
    network_blocklist_except = ["registry-1.docker.io"]'
  put script <<<"$functions"'serve() { docker run -d --name $1 "${@:2}" box sh -c "mkdir /w; echo $1 >/w/index.html; exec httpd -f -h /w" >/dev/null; }
    serve one -p 8080:80; serve two -p 80; await "curl localhost:8080"; curl localhost:8080; await "curl $(docker port two 80)"; curl $(docker port two 80)
    docker run --rm box sh -c "wget -qO- http://one; wget -qO- http://two"; docker ps --format {{.Ports}} | grep -c 8080
    serve three -p 8080:80 2>&1 | grep -o "already allocated"; docker kill one >/dev/null; docker start three >/dev/null; await "curl localhost:8080"; curl localhost:8080
    touch up; await "ls down"'
  for way in namespace broker; do
    [[ $way == namespace ]] || without_namespaces
    run outside "$functions"'rm -f up down; agent-sandbox --quiet bash script & await "ls up"; curl -s localhost:8080 2>/dev/null || echo closed; touch down; wait'
    is $'one\ntwo\none\ntwo\n1\nalready allocated\nthree\nclosed'
    [[ $TEST_ENGINE == rootless ]] || break # in that namespace, the admin's file is not root's
  done
}

@test "a container can use a credential, and not see it" {
  put '~/keys/key' <<<made-up-secret
  as_root 'cp /etc/ssl/certs/ca-certificates.crt /etc/bundle.saved; cat /etc/web.crt >>/etc/ssl/certs/ca-certificates.crt'
  configure <<<'docker = true
    [[credential]]
    hosts = ["www.lab.test"]
    env = "API_KEY"
    from_file = "~/keys/key"'
  outside 'mkdir libs; cp -L /usr/bin/curl $(ldd /usr/bin/curl | grep -o "/[^ ]*") libs'
  run inside 'docker run --rm '"$self"' -e API_KEY -v $PWD/libs:/l:ro box sh -c "/l/ld-* --library-path /l /l/curl -sS -H \"Authorization: Bearer \$API_KEY\" https://www.lab.test/a; env"'
  as_root 'cat /etc/bundle.saved >/etc/ssl/certs/ca-certificates.crt'
  has 'served GET /a'
  lacks made-up-secret
  run outside 'agent-sandbox log'
  has credential_use
}

@test "a build has the same rules, and its images are the session's alone" {
  configure <<<'docker = true
    network_blocklist = ["evil.lab.test"]'
  put Dockerfile <<'END'
ARG BASE=unpulled
FROM $BASE AS first
RUN wget -qO /page http://www.lab.test/built && \
    { wget -q http://evil.lab.test || echo denied >>/page; }
FROM box
COPY --from=first /page /
COPY . /context
CMD cat /page; ls -A /context
END
  run inside 'docker build -q -t box -t other:1 . >/dev/null 2>log || cat log; docker run --rm box; docker tag other:1 third; docker rmi other:1 >/dev/null
    docker images --format {{.Repository}}:{{.Tag}} | sort -u | xargs; docker rmi unpulled'
  has $'served GET /built HTTP/1.1 for www.lab.test\ndenied\nDockerfile\nlog\ntcp\nudp\n'
  has 'third:latest'
  lacks other:1
  has 'this session has not built it'
  run directly 'docker run --rm --network none box; docker images -a | grep -c -e agent-sandbox -e "<none>"; docker ps -aq'
  is $'the default command\n0'
}

@test "a Dockerfile cannot get around the gateway" {
  for line in 'ADD http://www.lab.test/x /' 'RUN --network=host true' 'COPY --from=web:1/image /a /'; do
    put Dockerfile <<<$'FROM box\n'"$line"
    run inside 'docker build .'
    has agent-sandbox:
    exits 1
  done
  put Dockerfile <<<$'FROM box\nRUN true'
  refused 'build --network host .' 'NetworkMode host is not allowed'
}

@test "a session does not see the images that the user has built, or that it may not pull" {
  directly 'tar -C /usr/local/share/box -c . | docker import - private.example/secret' >/dev/null
  run inside 'docker images --format {{.Repository}}; docker run private.example/secret true; echo FROM private.example/secret | docker build -'
  has box
  lacks $'\nprivate.example/secret\n'
  [[ $(grep -c 'is not a well-known registry' <<<"$output") == 2 ]]
  directly 'docker run --rm --network none private.example/secret true && docker rmi private.example/secret'
}

@test "docker compose starts two services, one of them built, with a current client" {
  [[ -d $TEST_TOOLS/docker ]] || skip 'needs micromamba, for compose'
  tar -C "$TEST_TOOLS/docker/bin" -ch docker docker-compose | outside 'tar -x -C ~/.local/bin'
  put site/Dockerfile <<<$'FROM box\nRUN mkdir /w; echo from the site >/w/index.html\nCMD ["httpd", "-f", "-h", "/w"]'
  put compose.yaml <<'END'
services:
  site:
    build: site
    ports: ["8080:80"]
    stop_grace_period: 0s
  client:
    image: box
    depends_on: [site]
    volumes: ["kept:/kept"]
    command: sh -c 'until wget -qO- http://site; do sleep 0.1; done'
volumes:
  kept:
END
  run inside "$functions"'mkdir -p ~/.docker/cli-plugins; ln -s ~/.local/bin/docker-compose ~/.docker/cli-plugins; export DOCKER_API_VERSION=1.41
    docker compose up --exit-code-from client; echo status $?; docker compose up -d site; await "curl -f localhost:8080"; curl localhost:8080; docker images; docker compose down -v; docker ps -aq | wc -l'
  [[ $output =~ client-1\ +\|\ from\ the\ site.*status\ 0.*from\ the\ site.*-site ]]
  [[ ${lines[-1]} == 0 ]]
}

@test "a context cannot add to the Dockerfile, or have the engine read a file of the host's" {
  put Dockerfile <<<$'FROM box\nCOPY . /context\nRUN ls /context'
  put /shared/patterns <<<kept
  # The last header would change the next member, here by giving it another name.
  put pack <<'END'
import sys, tarfile
with tarfile.open("context.tar", "w", format=tarfile.GNU_FORMAT) as archive:
    for name in "Dockerfile", "kept", ".containerignore":
        archive.add(name)
    if sys.argv[1:]:
        archive.fileobj.write(tarfile.TarInfo("x").create_pax_header({**tarfile.TarInfo("x").get_info(), "name": "é"}, "utf-8")[:-512])
END
  run inside 'touch kept; ln -s /shared/patterns .containerignore; python3 pack; docker build --no-cache - <context.tar 2>/dev/null | grep -c "^kept"
    python3 pack dangling; curl -s --unix-socket ${DOCKER_HOST#unix://} --data-binary @context.tar "http://docker/build?nocache=1" | grep -c "[n\"]kept"'
  is $'1\n1'
}

@test "an image cannot ask for the engine's variables, and a pull does not replace one that the user has made" {
  refused 'run --rm --network none bare true' 'has no value'
  directly 'docker rmi bare' >/dev/null
  [[ $TEST_ENGINE == dockerd ]] || return 0 # Podman gives each image a digest
  directly 'tar -C /usr/local/share/box -c . | docker import - mine' >/dev/null
  refused 'pull mine' 'it would replace an image that was made outside'
}
