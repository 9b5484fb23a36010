#!/usr/bin/env bats
# The private home, and the temporary directories of a launch.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

@test "what is written in the home lasts for this project alone, and the launch says where it is" {
  outside 'mkdir -p ~/work/a ~/work/b'
  project=$home/work/a
  run outside 'agent-sandbox sh -c "mkdir ~/results; echo one >~/results/r; echo two >../run1; touch ~/.hidden"'
  private=$(outside 'agent-sandbox home')
  has "wrote ~/results, ~/work/run1 in the project's private home, $private"
  run outside "agent-sandbox cat ~/results/r ../run1; cat $private/results/r; agent-sandbox home --json | jq -r .home"
  has $'one\ntwo\none\n'"$private"
  lacks wrote
  outside '[[ ! -e ~/results && ! -e ../run1 ]]'
  project=$home/work/b denied "cat $private/results/r" "$ENOENT"
  configure <<<'home_access = "read"'
  project=$home/work/b denied "cat $private/results/r" "$ENOENT"
}

@test "a write that would not last fails" {
  for path in /new /etc/new /home/new /run/new /dev/new; do
    run inside "echo x >$path"
    [[ $output == *"$EROFS" || $output == *"$EACCES" ]]
  done
}

@test "home --reset empties it, but not under a running sandbox" {
  inside 'mkdir -p ~/deep/shut; touch ~/deep/shut/file; chmod 0 ~/deep/shut; ln -s "$PWD" ~/link; touch kept'
  run outside "$functions"'agent-sandbox --quiet sh -c "touch up; until [ -e go ]; do sleep 0.1; done" & await "ls up"
    agent-sandbox home --reset; touch go; wait'
  has 'it would lose its home'
  run outside 'ls -A "$(agent-sandbox home --reset)"; ls kept'
  is kept
}

@test "homes_dir moves the homes, and may hold the project" {
  outside 'mkdir -p ~/scratch/project'
  project=$home/scratch/project
  configure <<<'homes_dir = "~/scratch"'
  inside 'echo kept >~/file'
  run outside 'cat ~/scratch/agent-sandbox-homes-*/*/home/file'
  is kept
}

@test "links and files that a sandbox leaves at the places of mounts are moved aside, and not followed" {
  outside 'mkdir -p ~/victim ~/data/set; echo data >~/data/set/file'
  inside "ln -s $home/victim ~/data; echo mine >~/tool; chmod 500 ~"
  outside 'mkdir ~/tool'
  configure <<<'home_readonly = ["data/set", "tool"]'
  run inside 'cat ~/data/set/file ~/tool.displaced-*; readlink ~/data.displaced-*'
  is $'data\nmine\n'"$home/victim"
  run outside 'ls -A ~/victim'
  silently_exits 0
}

@test "a copied file keeps the changes of both sides, and the host's win a conflict" {
  outside 'git config --global user.name first; git config --global core.pager cat'
  inside 'git config --global alias.st status'
  outside 'git config --global user.name second'
  run inside 'git config user.name; git config alias.st'
  is $'second\nstatus'
  run outside 'git config alias.st'
  silently_exits 1
  inside 'git config --global user.name inside'
  outside 'git config --global user.name third'
  run inside 'git config user.name; grep -h inside ~/.gitconfig.displaced-*'
  has 'do not fit yours'
  has $'third\n\tname = inside'
}

@test "a copy goes when its original is blocked" {
  outside 'git config --global user.name first'
  inside 'grep -q first ~/.gitconfig'
  configure <<<'blocked_files = ["~/.gitconfig"]'
  denied 'grep -q first ~/.gitconfig' "$ENOENT"
}

@test "caches that are linked to another file system get a private one there" {
  needs_cluster
  outside 'mkdir -p /shared/alice/{cache,conda,xdg}; echo token >/shared/alice/cache/token; ln -s /shared/alice/cache ~/.cache; ln -s /shared/alice/conda ~/.conda'
  run outside 'XDG_CACHE_HOME=/shared/alice/xdg agent-sandbox --quiet sh -c "touch ~/.cache/a ~/.conda/b \$UV_CACHE_DIR/c \$XDG_CACHE_HOME/d"
    find /shared/alice -type f -name "?" | cut -d/ -f4 | sort | xargs'
  is 'cache cache conda xdg'
  inside 'ls ~/.cache/a'
  denied 'cat ~/.cache/token' "$ENOENT"
  configure <<<'readonly_mounts = ["/shared/alice"]
home_access = "tmpwrite"'
  denied 'ls ~/.conda/agent-sandbox-homes-*/*/directories/*/b' "$ENOENT"
}

@test "/tmp is on disk and goes at the end, even after a kill, and what stays in memory is capped" {
  needs_cluster
  left='find /var/tmp/agent-sandbox-5001 -name mark'
  run outside "$functions"'agent-sandbox --quiet sh -c "mkdir -p /tmp/a/b; touch /tmp/a/b/mark /var/tmp/mark; chmod 0 /tmp/a/b; touch up; sleep 60" &
    await "ls up"; '"$left"' 2>/dev/null | wc -l; kill -KILL $!; await "! ls /var/tmp/agent-sandbox-5001/*"; echo gone'
  has $'1\n'
  has gone
  lacks 'gave up'
  run inside 'touch /tmp/mark; stat -f -c %T /tmp /var/tmp ~ | grep -c tmpfs
    for path in /dev/shm $XDG_RUNTIME_DIR; do echo $(($(df -k --output=size $path | tail -n 1) * 9 < $(awk "/MemTotal/ { print \$2 }" /proc/meminfo))); done'
  is $'0\n1\n1'
  run outside "$left"
  silently_exits 0
}

@test "a launch in a repository's subdirectory has the repository, but never the home directory" {
  outside 'git init -q ~; git init -q; mkdir -p src/deep ~/plain; touch top'
  run outside 'cd src/deep; agent-sandbox --quiet sh -c "pwd; echo \$SANDBOX_PROJECT_DIR; git status -s"
    agent-sandbox --quiet --project-dir . printenv SANDBOX_PROJECT_DIR; cd ~/plain; agent-sandbox --quiet printenv SANDBOX_PROJECT_DIR'
  is "$project/src/deep"$'\n'"$project"$'\n?? ../../top\n'"$project/src/deep"$'\n'"$home/plain"
  put '~/.config/agent-sandbox/conf.d/src.toml' <<<"match = [\"$project/src\"]"
  run outside 'cd src; agent-sandbox --quiet printenv SANDBOX_PROJECT_DIR'
  is "$project/src"
}

@test "a umask of 277 and a name in Latin-1 work" {
  run outside 'name=$(printf "caf\351"); mkdir ~/$name; cd ~/$name; umask 277
    for _ in 1 2; do agent-sandbox --quiet sh -c "umask; touch ~/file /tmp/file"; done; agent-sandbox --dry-run --json true | jq -r .backend
    ls "$(agent-sandbox home)/file" | wc -l; agent-sandbox config check >/dev/null && stat -c %a ~/.config/agent-sandbox/sandbox.toml'
  is $'0277\n0277\nnative\n1\n600'
}

@test "a version 1 store opens" {
  store=$(outside 'echo ~/.local/share/agent-sandbox-homes-$(id -un)/$(pwd | cut -c2- | tr / +)')
  outside "mkdir -p -m 700 ${store%/*}; mkdir -p $store/{home,originals}; echo result >$store/home/file
    printf '[user]\nname = Old\n' >$store/originals/\$(echo ~/.gitconfig | cut -c2- | tr / +)
    printf '[user]\nname = Old\n[alias]\nst = status\n' >$store/home/.gitconfig
    printf '[user]\nname = New\n' >~/.gitconfig"
  run inside 'cat ~/file; git config user.name; git config alias.st'
  is $'result\nNew\nstatus'
}
