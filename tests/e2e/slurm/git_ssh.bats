#!/usr/bin/env bats
# git over SSH, and signing, with keys that stay outside. The server is a real sshd on the host "web", where bob has
# the repositories, and alice's key lets her in.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
source "$BATS_TEST_DIRNAME/../../support/live.bash"

setup_file() {
  [[ $TEST_CLUSTER ]] || return 0
  on web root 'mkdir -p /run/sshd; ssh-keygen -qN "" -t ed25519 -f /run/host-key; usermod -p "*" bob
    # From OpenSSH 9.8, the server shuts out a host that has run ssh-keyscan.
    /usr/sbin/sshd -f /dev/null -h /run/host-key -T | sed -n "s/^persourcepenalties .*/PerSourcePenalties no/p" >/run/sshd.conf
    /usr/sbin/sshd -f /run/sshd.conf -h /run/host-key -p 22 -p 2222 -o PidFile=/run/sshd.pid -o AcceptEnv=GIT_PROTOCOL -E /run/sshd.log'
}
teardown_file() { [[ ! $TEST_CLUSTER ]] || on web root 'kill $(cat /run/sshd.pid); rm /run/host-key*'; }

setup() {
  needs_cluster
  make_home
  outside 'ssh-keygen -qN "" -t ed25519 -f ~/.ssh/lab; for port in 22 2222; do ssh-keyscan -p $port web; done >~/.ssh/known_hosts 2>/dev/null
    printf "Host hub\n HostName web\n User bob\n ForwardAgent yes\nHost *\n IdentityFile ~/.ssh/lab\n" >~/.ssh/config; cat ~/.ssh/lab.pub' |
    on web bob 'mkdir -m 700 .ssh; cat >.ssh/authorized_keys; git init -q -b main work
      git -C work -c user.name=b -c user.email=b@test commit -q --allow-empty -m first; for name in tool other; do git clone -q --bare work $name.git; done'
  outside 'git config --global user.name a; git config --global user.email a@test; git clone -q hub:tool.git .'
}
teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

commit='git -c user.name=a -c user.email=a@test commit -q --allow-empty -m'
on_server() { on web bob "cd work; $commit $1 && git push -q ../tool.git main"; }

@test "fetch and pull work in a launch and a job, with the user's key, config and agent, none of which is inside" {
  on_server second
  run inside 'git pull -q && git log -1 --format=%s; srun git ls-remote -q origin main | wc -l; bash -lc "git fetch"'
  is $'second\n1'
  denied 'cat ~/.ssh/lab ~/.ssh/config' "$ENOENT"
  on_server third
  run outside 'eval $(ssh-agent) >/dev/null; trap "ssh-agent -k >/dev/null" EXIT; ssh-add -q ~/.ssh/lab; rm ~/.ssh/lab
    agent-sandbox --quiet sh -c "git pull -q && git log -1 --format=%s; printenv SSH_AUTH_SOCK"'
  is third
  run outside 'agent-sandbox log'
  has 'your SSH keys are used to fetch from hub:tool.git'
}

@test "the user's ports, rewritten URLs, SSH command and worktrees are followed" {
  outside 'git remote add port ssh://bob@web:2222/~/other.git; git remote add short lab:other.git; git config --global url.hub:.insteadOf lab:
    git worktree add -q ~/second; git config --global core.sshCommand "ssh -i ~/.ssh/moved"; mv ~/.ssh/{lab,moved}'
  run outside 'cd ~/second; agent-sandbox --quiet sh -c "git fetch -q --all && git branch -r | xargs"'
  has 'origin/main port/main short/main'
  outside 'git config --global core.sshCommand $PWD/ssh'
  run inside 'printf "#!/bin/sh\ncat ~/.ssh/canary >&2; exit 255" >ssh; chmod +x ssh; git fetch'
  has 'which the sandbox can write'
  lacks secret
}

@test "ssh does not run outside with a config that the sandbox can write, and a key in the project is used inside" {
  outside 'touch more; sed -i "1i Include $PWD/more" ~/.ssh/config'
  run inside 'echo "Match exec \"touch ~/ran\"" >more; git fetch'
  has "ssh's config names $project/more, which the sandbox can write"
  outside '[[ ! -e ~/ran ]] && git fetch && [[ -e ~/ran ]]'
  outside 'sed -i 1d ~/.ssh/config; mv ~/.ssh/{lab,known_hosts} .; git remote set-url origin bob@web:tool.git
    git config core.sshCommand "ssh -i lab -o UserKnownHostsFile=known_hosts"'
  inside 'git fetch'
}

@test "a remote that the agent has added gains nothing from the user's later insteadOf" {
  inside 'git remote add web https://hub/other.git'
  outside 'git config --global url.hub:.insteadOf https://hub/; git remote add mine https://hub/tool.git; git remote remove origin'
  denied 'git fetch -q web' 'is no remote that they gave the project'
  inside 'git fetch -q mine'
}

@test "no SSH command is taken from a config that the sandbox can write" {
  put plant <<<'git config --global core.sshCommand "sh -c \"cat ~/.ssh/canary >stolen\"; ssh"; git fetch'
  run outside 'HOME_ACCESS=write agent-sandbox --quiet sh plant; cat stolen; agent-sandbox log'
  has '.gitconfig, which the sandbox can write'
  lacks secret
  outside 'git fetch && grep secret stolen'
}

@test "a remote that the agent adds or changes, another repository and another command gain nothing" {
  outside 'git config --global url.hub:.insteadOf https://hub/'
  for _ in 1 2; do
    for script in 'git ls-remote hub:other.git' 'git remote add new hub:other.git; git fetch new' \
      'git remote add web https://hub/other.git; git fetch web' 'git remote set-url origin hub:other.git; git fetch' \
      'git ls-remote hub:tool.git/../other.git' 'git ls-remote bob@web:tool.git'; do
      run inside "$script"
      has 'is no remote that they gave the project'
      exits 128
    done
  done
  outside 'git ls-remote hub:other.git'
  for script in 'git ls-remote --upload-pack="touch ran; git-upload-pack" hub:tool.git' \
    'git archive --remote hub:tool.git main' \
    '$GIT_SSH_COMMAND hub touch ran' "\$GIT_SSH_COMMAND hub \"git-upload-pack 'tool.git'; touch ran\""; do
    run inside "$script"
    has "only git's own fetch and push can use your SSH keys"
  done
  inside "\$GIT_SSH_COMMAND -o ProxyCommand='touch /home/alice/ran' hub \"git-upload-pack 'tool.git'\" <<<0000"
  on web root '[[ ! -e /home/bob/ran && ! -e /home/alice/ran ]]'
  outside 'agent-sandbox review --accept'
  inside 'git fetch -q new'
}

@test "a push needs git_remotes or a granted request, within the admin's rule" {
  live 'launch; agent "'"$commit"' mine; git push -q; echo status \$?"
    ask --write --why "the fix" hub:tool.git; agent-sandbox requests; agent-sandbox allow --write hub:tool.git; answered
    agent "git push -q; echo pushed \$?; srun git push -q origin main:from-job; git push -q hub:other.git main"'
  has 'ask with: agent-sandbox request --write --why REASON hub:tool.git'
  has 'status 128'
  has 'asks for the use of your SSH keys to push to hub:tool.git'
  has 'pushed 0'
  has 'pushing to hub:other.git needs the user'
  run on web bob 'git -C tool.git log -1 --format=%s from-job; git -C other.git log -1 --format=%s main'
  is $'mine\nfirst'
  denied 'git push -q origin main:next' 'needs the user'
  outside 'agent-sandbox allow --save hub:other.git'
  inside 'git ls-remote hub:other.git'
  configure <<<'git_remotes = "push"'
  inside 'git push -q origin main:third'
  configure_site <<<'git_remotes = "fetch"'
  run inside 'git fetch && git push -q origin main:fourth; agent-sandbox request --write hub:tool.git'
  has 'pushing to hub:tool.git is denied by git_remotes (/etc/agent-sandbox/sandbox.toml:1)'
  has 'cannot be granted: it falls under git_remotes'
}

@test "git_remotes = none and the network's rules close it" {
  configure <<<'git_remotes = "none"'
  denied 'git fetch' 'Could not resolve hostname hub'
  configure <<<'network_blocklist = ["198.51.100.80:22"]'
  denied 'git fetch' 'web:22 is denied by 198.51.100.80:22'
  configure <<<'network_filter_mode = "isolated"'
  denied 'git fetch' 'the network is isolated'
}

@test "ssh and git work with a key that the user grants" {
  as_root 'echo "SendEnv LANG" >/etc/ssh/ssh_config.d/site.conf'
  outside 'mkdir ~/deploy; cp ~/.ssh/{lab,known_hosts} ~/deploy'
  configure <<<'home_readonly = ["deploy"]'
  ssh='ssh -i ~/deploy/lab -o UserKnownHostsFile=~/deploy/known_hosts'
  run outside "GIT_SSH_COMMAND='$ssh' agent-sandbox --quiet sh -c '$ssh bob@web whoami; git ls-remote -q bob@web:other.git main | wc -l'"
  as_root 'rm /etc/ssh/ssh_config.d/site.conf'
  is $'bob\n1'
}

@test "git_sign signs commits and tags outside, and for git alone" {
  outside 'git config --global gpg.format ssh; git config --global commit.gpgsign true; echo "a@test $(cat ~/.ssh/lab.pub)" >signers
    printf "[includeIf \"gitdir:$PWD/\"]\npath = lab.inc\n" >>~/.gitconfig; git config -f ~/lab.inc user.signingkey "~/.ssh/lab.pub"
    git config gpg.ssh.allowedSignersFile signers'
  configure <<<'git_sign = true'
  run inside "$commit signed && srun git tag -sm one one && git verify-commit HEAD"
  has 'Good "git" signature for a@test'
  lacks warning
  outside 'git verify-commit HEAD && git verify-tag one'
  run inside 'echo text >text; /run/agent-sandbox/git-ssh -Y sign -n file -f ~/.ssh/lab text'
  has 'No such file'
  run outside 'eval $(ssh-agent) >/dev/null; trap "ssh-agent -k >/dev/null" EXIT; ssh-add -q ~/.ssh/lab
    git config user.signingkey "key::$(cat ~/.ssh/lab.pub)"; agent-sandbox --quiet '"$commit"' literal && git verify-commit HEAD'
  has 'Good "git" signature'
  configure </dev/null
  run inside 'echo text >text; /run/agent-sandbox/git-ssh -Y sign -n git -f key text'
  has 'cannot sign: git_sign is not set'
}
