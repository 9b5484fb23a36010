#!/usr/bin/env bats
# The programs and settings that the launch's environment leads to. first_day.bats has conda and Lmod.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

# program PATH SCRIPT
program() { put "$1" <<<$'#!/bin/sh\n'"$2" && outside "chmod +x $1"; }

@test "a prefix on PATH is readable, but not the data or the tokens beside it" {
  program '~/tools/bin/tool' 'cat ~/tools/share/words'
  program '~/.cargo/bin/cargo' 'cat ~/.rustup/toolchains/stable/words'
  program '~/bin/script' 'echo script'
  put '~/tools/share/words' <<<tool
  put '~/.rustup/toolchains/stable/words' <<<rust
  outside 'echo secret | tee ~/tools/data ~/.cargo/credentials.toml ~/notes >/dev/null'
  launch='PATH=~/tools/bin:~/.cargo/bin:~/bin:~:$PATH agent-sandbox --quiet'
  run outside "$launch sh -c 'tool; cargo; script; cat ~/tools/data ~/.cargo/credentials.toml ~/notes; touch ~/tools/bin/new'"
  has $'tool\nrust\nscript\n'
  has "$EROFS"
  lacks secret
  lacks warning
}

@test "a virtual environment brings its interpreter, unless a sandbox could have chosen that" {
  program '~/python/bin/python3' 'echo own interpreter'
  outside 'mkdir -p ~/python/lib/python3.12 {~/venv,.venv}/bin; touch ~/python/lib/python3.12/os.py {~/venv,.venv}/pyvenv.cfg
    ln -s ~/python/bin/python3 ~/venv/bin/python; ln -s ~/python/bin/python3 .venv/bin/python; echo export HF_TOKEN=made-up-1234567 >~/venv/bin/activate'
  run outside 'VIRTUAL_ENV=~/venv PATH=~/venv/bin:$PATH agent-sandbox --quiet sh -c "python; cat ~/venv/bin/activate"'
  is $'own interpreter\nexport SANDBOX_REMOVED=HF_TOKEN'
  for directory in "$project" "$home/venv"; do
    run outside "cd $directory; VIRTUAL_ENV=$project/.venv PATH=$project/.venv/bin:\$PATH agent-sandbox --quiet ls ~/python/bin/python3"
    has "the sandbox lacks python, and may run another of the same name; see: agent-sandbox explain '$home/python/bin/python3'"
    has "$ENOENT"
  done
}

@test "a link that a sandbox has put on PATH grants nothing" {
  program '~/private/bin/tool' 'echo private'
  inside 'ln -s ~/private/bin bin'
  outside 'mkdir ~/other'
  for directory in "$project" "$home/other"; do
    run outside "cd $directory; PATH=$project/bin:\$PATH; tool; agent-sandbox --quiet cat ~/private/bin/tool"
    has $'private\nagent-sandbox: warning: of the programs on PATH, the sandbox lacks tool'
    has "$ENOENT"
  done
}

@test "the libraries of uv, R and Julia are readable, and those tools install in the private home" {
  outside 'cd; mkdir -p .local/share/uv/python/cpython R/x86_64-pc-linux-gnu-library/4.4 R/scripts .julia/{packages,servers}'
  inside 'cd; ls -d .local/share/uv/python/cpython R/*-library/4.4 .julia/packages && mkdir .local/share/uv/python/new "${R_LIBS_USER%%:*}/new" "${JULIA_DEPOT_PATH%%:*}"'
  denied 'ls ~/.julia/servers' "$ENOENT"
  denied 'ls ~/R/scripts' "$ENOENT"
}

@test "git has the user's identity and aliases from wherever it reads them, without their tokens" {
  put '~/.config/git/config' <<<$'[include]\n  path = ../../dotfiles/aliases # mine\n[includeIf "gitdir:~/"]\n  path = "~/dotfiles/work"'
  put '~/dotfiles/aliases' <<<$'[alias]\n  who = config user.name\n[url "https://me:made-up-password@example.org/"]\n  insteadOf = ex:'
  put '~/dotfiles/work' <<<$'[user]\n  name = Alice at work'
  put '~/elsewhere/git/config' <<<$'[user]\n  name = Alice elsewhere'
  outside 'git init -q; touch ~/dotfiles/other'
  run inside 'git who; git config -l | grep -c made-up; git config --global a.b c && git config a.b'
  is $'Alice at work\n0\nc'
  for variable in "GIT_CONFIG_GLOBAL=$home/elsewhere/git/config" "XDG_CONFIG_HOME=$home/elsewhere"; do
    run outside "$variable agent-sandbox --quiet git config user.name"
    is 'Alice elsewhere'
  done
  denied 'ls ~/dotfiles/other' "$ENOENT"
}

@test "another project's conda environment is not granted, and its sandbox cannot make launches fail" {
  outside 'mkdir -p ~/other/{envs/x/conda-meta,lib} ~/envs/y/conda-meta ~/.conda; printf "%s\n" ~/other/envs/x ~/envs/y >~/.conda/environments.txt
    cd ~/other; agent-sandbox --quiet true'
  launch='CONDA_EXE=/usr/bin/true PYTHONPATH=~/other/lib PATH=~/other/lib:$PATH agent-sandbox --quiet'
  run outside "$launch ls -d ~/envs/y/conda-meta ~/other/envs/x"
  has "$home/other/envs/x': $ENOENT"
  has $'\n'"$home/envs/y/conda-meta"
  outside 'cd ~/other; agent-sandbox --quiet sh -c "rm -r envs/x lib; ln -s $(printf %0300d 0) envs/x; ln -s envs/x lib"'
  run outside "$launch echo started"
  is started
}

@test "git commits unsigned where the key is outside, and signs with one that is granted" {
  outside 'git init -q; mkdir ~/keys; ssh-keygen -qN "" -t ed25519 -f ~/keys/signing; git config --global user.name A; git config --global user.email a@example.org
    git config --global gpg.format ssh; git config --global user.signingkey "~/keys/signing.pub"'
  commit='git commit -q --allow-empty -m m && git cat-file -p HEAD | grep -c ^gpgsig'
  for scope in --local --global; do
    run outside "git config $scope commit.gpgsign true; $commit; agent-sandbox --quiet sh -c '$commit'; git config $scope --unset commit.gpgsign"
    is $'1\nagent-sandbox: warning: git\'s commits and tags are not signed inside, since the sandbox has no signing key; git_sign = true signs them outside, with an SSH key\n0'
  done
  configure <<<'home_readonly = ["keys"]'
  run outside "git config commit.gpgsign true; agent-sandbox --quiet sh -c '$commit'"
  is 1
}

@test "ssh reads the config files that the site's includes" {
  needs_cluster
  as_root 'echo "Include ../crypto.conf" >/etc/ssh/ssh_config.d/site.conf; echo "Port 2222" >/etc/crypto.conf'
  run inside 'ssh -TG host | grep "^port "; srun ssh -TG host | grep "^port "'
  as_root 'rm /etc/ssh/ssh_config.d/site.conf /etc/crypto.conf'
  is $'port 2222\nport 2222'
}
