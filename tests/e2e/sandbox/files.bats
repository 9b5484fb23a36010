#!/usr/bin/env bats
# The settings that decide which files a sandbox has, in the situations that make that hard.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

commit='git -c user.name=a -c user.email=a@test commit -q --allow-empty -m'

@test "each home mode shows and keeps what it says, and none shows credentials" {
  try='cat ~/notes; echo x >~/new && echo wrote; cat ~/.ssh/canary; echo kept >file'
  for expected in 'restricted:' 'tmpwrite:wrote' 'read:notes' 'write:notes wrote new'; do
    run outside "echo notes >~/notes; rm -f file; { HOME_ACCESS=${expected%:*} agent-sandbox sh -c '$try'; ls ~ | grep new; } 2>/dev/null | xargs; cat file"
    is "${expected#*:}"$'\nkept'
  done
  run outside 'HOME_ACCESS=write agent-sandbox --quiet true'
  has 'warning: home_access ($HOME_ACCESS) is "write"'
}

@test "read-only, writable and seeded files in the home directory" {
  configure <<<$'home_readonly = ["ro"]\nhome_writable = ["rw", "made"]\nhome_seeded_files = ["seed"]'
  outside 'mkdir ~/ro ~/rw; echo ro >~/ro/file; echo seed >~/seed'
  run inside 'cat ~/ro/file ~/seed; echo rw >~/rw/file; echo made >~/made/file; echo changed >~/seed.new; mv ~/seed.new ~/seed; cat ~/seed'
  is $'ro\nseed\nchanged'
  run outside 'cat ~/rw/file ~/made/file ~/seed'
  is $'rw\nmade\nseed'
  denied 'touch ~/ro/file' "$EROFS"
}

@test "a read-only path inside the project stays read-only" {
  configure <<<"readonly_mounts = [\"$project/data/raw\"]"
  outside 'mkdir -p data/raw'
  denied 'touch data/raw/file' "$EROFS"
  denied 'mv data moved' "$EBUSY"
}

@test "\$HOME may be a link" {
  run outside 'mkdir ~/real; cp -r ~/.ssh ~/real; mkdir ~/real/project; echo rc >~/real/.bashrc; ln -s real ~/link; export HOME=~/link; cd ~/project
    agent-sandbox --quiet sh -c "cat ~/.bashrc; touch ~/project/file; pwd; ls ~/.ssh"; ls'
  has $'rc\n'"$home/link/project"
  has $'No such file or directory\nfile'
}

@test "a dotfile may link into a repository, which stays hidden" {
  outside 'mkdir ~/dotfiles; echo rc >~/dotfiles/vimrc; echo private >~/dotfiles/other; ln -s dotfiles/vimrc ~/.vimrc'
  run inside 'cat ~/.vimrc'
  is rc
  denied 'cat ~/dotfiles/other' "$ENOENT"
  denied 'touch ~/.vimrc' "$EROFS"
}

@test "a start-up file that links into the project is not writable" {
  outside 'mkdir shell; touch shell/rc; ln -sf $PWD/shell/rc ~/.bashrc'
  denied 'echo >>shell/rc' "$EROFS"
  denied 'mv shell elsewhere' "$EBUSY"
}

@test "nor are git's, ssh's or an agent's settings that do" {
  outside 'mkdir -p dot ~/.claude ~/.config/git; for name in .gitconfig .config/git/config .ssh/config .claude/settings.json; do
    touch dot/${name//\//-}; ln -s $PWD/dot/${name//\//-} ~/$name; done'
  for name in .gitconfig .config-git-config .ssh-config .claude-settings.json; do denied "echo >>dot/$name" "$EROFS"; done
  configure <<<'enabled_agents = ["codex"]
    replace = ["enabled_agents"]'
  denied 'echo >>dot/.claude-settings.json' "$EROFS"
  outside 'mkdir ~/.claude/hooks dot/talks; touch dot/hook; ln -s $PWD/dot/hook ~/.claude/hooks; ln -s $PWD/dot/talks ~/.claude/projects'
  denied 'echo >>dot/hook' "$EROFS"
  inside 'touch dot/talks/new'
  outside 'mkdir dot/scripts dot/hooks ~/.copilot; ln -s $PWD/dot/scripts ~/.claude; ln -s $PWD/dot/missing ~/.copilot/mcp-config.json
    mkdir /shared/gemini-$$; ln -s /shared/gemini-$$ ~/.gemini; ln -s $PWD/dot/hooks ~/.gemini'
  for name in scripts/new missing hooks/new; do denied "echo >>dot/$name" "$EROFS"; done
}

@test "nor is a file deep among an agent's extensions, where each dotfile has a link of its own" {
  outside 'mkdir -p ~/.claude/skills/a/scripts; touch bashrc run other; ln -sf $PWD/bashrc ~/.bashrc; ln -s $PWD/run ~/.claude/skills/a/scripts'
  denied 'echo >>run' "$EROFS"
  inside 'echo >>other'
}

@test "nor is a file that a linked extension links to" {
  outside 'mkdir -p ~/.claude/skills skill; touch run; ln -s ../run skill; ln -s . skill/loop; ln -s $PWD/skill ~/.claude/skills'
  denied 'echo >>run' "$EROFS"
}

@test "a project that is an agent's directory has read-only extensions" {
  outside 'mkdir -p ~/.config plugins; ln -s $PWD ~/.config/opencode'
  denied 'touch plugins/new' "$EROFS"
}

@test "in a project that is a directory of extensions, the agent's links restrict nothing" {
  outside 'mkdir -p ~/.copilot; ln -s $PWD ~/.copilot/skills'
  inside 'mkdir -p env/lib; ln -s lib env/lib64; ln -s missing dangling'
  inside 'touch env/lib/new; [ ! -e missing ]'
}

@test "a listed path that does not exist is a warning" {
  configure <<<$'readonly_mounts = ["/no/such/place"]\nhome_readonly = ["nothing"]'
  run outside 'agent-sandbox --quiet echo ran'
  has 'warning: /no/such/place in readonly_mounts'
  has ran
}

@test "a link that the agent plants does not widen the next launch" {
  configure <<<"readonly_mounts = [\"$project/data\"]"
  outside 'mkdir ~/private; echo private >~/private/file'
  inside 'ln -s ~/private data' 2>/dev/null
  denied 'cat data/file' "$ENOENT"
}

@test "git works in a worktree, whose repository's hooks and config are held" {
  outside "git init -q ~/repository && cd ~/repository && $commit one && git worktree add -q $project/tree"
  project=$project/tree
  run inside "touch new && git add new && $commit two && git log --format=%s"
  is $'two\none'
  
  denied 'echo >>~/repository/.git/worktrees/tree/gitdir' "$EROFS"
  run inside 'touch ~/repository/.git/hooks/pre-commit; git config core.pager evil; echo /elsewhere >~/repository/.git/commondir'
  has '3 changes to protected files wait'
  outside 'cd ~/repository/.git; [[ ! -e hooks/pre-commit && ! -e commondir ]] && ! grep evil config'
}

@test "a worktree of a bare repository does not open the other checkouts in it" {
  outside "git init -q ~/source && cd ~/source && $commit one && git clone -q --bare . ~/bare.git && cd ~/bare.git && echo note >notes.txt &&
    for tree in main trees/mine trees/other branches/third; do git worktree add -qb \"b-\${tree/\//-}\" \$tree && echo secret >\$tree/.env; done"
  project=$home/bare.git/trees/mine
  run inside "$commit two && git branch new && git pack-refs --all && git update-ref -d refs/heads/new && git log --format=%s; cat ../*/.env ../../*/.env ../../*/*/.env ../../notes.txt 2>/dev/null"
  is $'two\none\nsecret\nsecret'
  denied 'touch ../other/planted' "$ENOENT"
  denied 'touch ../../main/planted' "$EROFS"
}

@test "a project is not reached through a link that a sandbox could have made" {
  outside 'mkdir ~/elsewhere ~/elsewhere/sub; ln -s ~/elsewhere ~/shortcut'
  inside 'ln -s ~/elsewhere analysis'
  for launch in 'cd analysis; agent-sandbox' 'cd analysis/sub; agent-sandbox --project-dir ..' 'agent-sandbox --project-dir analysis'; do
    run outside "$launch touch planted"
    exits 125
    has "the way to the project is the link $project/analysis, which a sandbox could have made; if you mean $home/elsewhere, go there by that path first: cd"
  done
  if [[ $TEST_CLUSTER ]]; then
    run outside 'cd analysis; srun --agent-sandbox touch planted'
    has 'the way to the project is the link'
  fi
  outside "$functions$terminal"'keys "cd analysis; mv $PWD/analysis $PWD/gone; agent-sandbox touch planted" Enter; screen "no longer leads to the"
    keys "clear; echo | agent-sandbox touch planted; echo ended \$?" Enter; screen "ended [1-9]"; mv gone analysis'
  run outside 'ls ~/elsewhere; cd -P analysis; agent-sandbox --quiet touch a; cd ~/shortcut; agent-sandbox --quiet touch b; echo *'
  is $'sub\na b sub'
}

@test "a forged .git file exposes no repository" {
  outside "git init -q ~/repository && cd ~/repository && $commit one && git worktree add -q ~/tree"
  for target in '~/repository/.git/worktrees/tree' '~/repository/.git'; do
    outside "echo gitdir: $target >.git"
    denied 'cat ~/repository/.git/HEAD' "$ENOENT"
    outside 'rm .git'
  done
}

@test "the project may lie outside the home directory, on a mount that root cannot enter" {
  needs_cluster
  for host in login n1; do
    on "$host" root 'chmod 666 /dev/fuse; mkdir -p /shared/squashed /shared/backing/project; chown -R alice /shared/{backing,squashed}'
    on "$host" alice 'bindfs --no-allow-other /shared/backing /shared/squashed >/dev/null 2>&1'
  done
  run as_root 'ls /shared/squashed/project'
  control=$status
  project=/shared/squashed/project run inside 'echo login >file; srun -w n1 sh -c "echo node >>file"; cat /shared/backing/project/file'
  for host in login n1; do on "$host" root 'umount /shared/squashed'; done
  [[ $control != 0 ]]
  has 'No such file'
  run as_root 'cat /shared/backing/project/file'
  is $'login\nnode'
}

@test "a blocked path in the project stays hidden when its parent is renamed, now and at the next launch" {
  configure <<<"extra_blocked_paths = [\"$project/a/b/private\"]"$'\n'"blocked_files = [\"$project/a/key\"]"
  outside 'mkdir -p a/b/private; echo secret >a/b/private/file; echo secret >a/key'
  run inside 'mv a x; mv a/b a/y; mv a/b/private a/b/z; ln a/key hard; cp -r a copy; grep -r secret .'
  has 'Device or resource busy'
  lacks :secret
  denied 'grep -rq secret .' 'silent status 1'
  inside 'touch a/b/file && python3 -c "import os; os.rename(\"a/b/file\", \"file\")"'
}

@test "a blocked path may lie below a link, which cannot be replaced" {
  outside 'mkdir -p real/private; echo secret >real/private/file; ln -s real link'
  configure <<<"extra_blocked_paths = [\"$project/link/private\"]"
  denied 'cat real/private/file' "$ENOENT"
  denied 'rm link' "$EBUSY"
}

@test "chmod does not lift a restriction at the next launch" {
  outside 'mkdir -p a data/raw real/private; ln -s ../real a/link'
  configure <<<"extra_blocked_paths = [\"$project/a/link/private\"]"$'\n'"readonly_mounts = [\"$project/data/raw\"]"
  for directory in a data; do
    inside "chmod 0 $directory"
    run inside true
    exits 125
    has "run: chmod u+x '$project/$directory'"
    outside "chmod 755 $directory"
  done
}

@test "the project cannot be swapped under a writable parent" {
  configure <<<"extra_writable_paths = [\"$project\"]"
  outside 'mkdir inner'
  project=$project/inner denied 'mv ../inner ../old' "$EBUSY"
}

@test "a link planted from one project widens no other" {
  configure <<<"extra_writable_paths = [\"$project/out\"]"
  outside 'mkdir ~/private ~/other'
  inside 'ln -s ~/private out'
  project=$home/other denied 'ls ~/private' "$ENOENT"
  inside 'chmod a-w .'
  project=$home/other denied 'ls ~/private' "$ENOENT"
}

@test "uv has a cache that lasts, and that is not the one used outside" {
  outside 'mkdir -p ~/.cache/uv'
  inside 'echo kept >$UV_CACHE_DIR/wheel; mkdir -p ~/.cache/uv; touch ~/.cache/uv/planted'
  run inside 'cat $UV_CACHE_DIR/wheel'
  is kept
  outside '[[ ! -e ~/.cache/uv/planted ]]'
  configure <<<'home_writable = [".cache/uv"]'
  inside '[[ ! $UV_CACHE_DIR ]] && touch ~/.cache/uv/planted'
  outside '[[ -e ~/.cache/uv/planted ]]'
}

@test "uv copies from its cache, unless the user chose another way" {
  run inside 'echo $UV_LINK_MODE'
  is copy
  run outside 'UV_LINK_MODE=symlink agent-sandbox --quiet printenv UV_LINK_MODE'
  is symlink
}

@test "a blocked directory that appears during a session stays hidden" {
  run outside "$functions"'HOME_ACCESS=read agent-sandbox --quiet sh -c "touch up; until [ -e go ]; do sleep 0.1; done; cat ~/.aws/key ~/control" &
    await "[[ -e up ]]"; mkdir -p ~/.aws; echo secret >~/.aws/key; echo visible >~/control; touch go; wait'
  has visible
  lacks secret
}

@test "a file in /proc can be blocked" {
  configure <<<'blocked_files = ["/proc/version"]'
  denied 'grep -q Linux /proc/version' 'silent status 1'
}

@test "a placeholder stays while another sandbox runs" {
  configure <<<"blocked_files = [\"$project/.env\"]"
  run outside "$functions"'agent-sandbox --cleanup-materialized sh -c "until [ -e up ]; do sleep 0.1; done" & first=$!; await "[[ -e .env ]]"
    agent-sandbox sh -c "touch up; until [ -e go ]; do sleep 0.1; done; echo x >.env" & wait $first; touch go; wait'
  has 'another sandbox of yours may be running'
  has 'Read-only file system'
}

@test "a blocked directory of 50,000 files is hidden without being read" {
  outside 'mkdir big && cd big && seq 50000 | xargs touch'
  configure <<<"extra_blocked_paths = [\"$project/big\"]"
  # A new directory makes the guard search the project for repositories.
  run outside 'strace -f -y -e trace=getdents64 -o ~/trace agent-sandbox --quiet sh -c "mkdir -p new/searched && test ! -e big/1" &&
    grep -q /new/searched ~/trace && grep -c /big ~/trace; ls big | wc -l'
  is $'0\n50000'
}

@test "a missing blocked path gets a placeholder, which --cleanup-materialized removes" {
  configure <<<"blocked_files = [\"$project/new/.env\"]"
  run outside 'agent-sandbox --quiet --cleanup-materialized sh -c "echo x >new/.env"; ls -A'
  has "warning: created the empty placeholder $project/new/.env"
  [[ ${lines[-1]} == *'Read-only file system' ]]
  run outside 'agent-sandbox true 2>/dev/null; find . -type f -empty'
  is ./new/.env
}

@test "the config is not writable, even under a writable parent" {
  configure <<<'home_writable = [".config"]'
  inside 'touch ~/.config/other'
  denied 'mkdir -p ~/.config/agent-sandbox/conf.d && touch ~/.config/agent-sandbox/conf.d/new.toml' "$EROFS"
  denied 'mv ~/.config/agent-sandbox ~/.config/moved' "$EBUSY"
}

@test "devices are granted by pattern, less the blacklist" {
  needs_cluster
  denied 'test -e /dev/net/tun' 'silent status 1'
  configure <<<'devices = ["/dev/net/t*"]'
  inside ': <>/dev/net/tun'
  configure <<<$'devices = ["/dev/net"]\ndevices_blacklist = ["/dev/net/tun"]'
  denied 'test -e /dev/net/tun' 'silent status 1'
}

@test "/tmp and IPC can be shared" {
  configure <<<$'private_tmp = false\nprivate_ipc = false'
  run outside 'a=$(mktemp) b=$(mktemp -p /dev/shm) c=$(ipcmk -M 8 | grep -o "[0-9]*$"); agent-sandbox --quiet sh -c "rm $a $b && ipcrm -m $c"'
  exits 0
}

@test "a user whom only a directory service knows keeps their name and groups" {
  needs_cluster
  as_root 'cp /etc/nsswitch.conf /etc/nsswitch.saved; sed -i -E "s/^(passwd|group):.*/\1: files extrausers/" /etc/nsswitch.conf
    mount -t tmpfs none /var/lib/extrausers; cd /var/lib/extrausers; install -d -o 6001 /home/carol /home/carol/project
    printf "carol:x:6001:6001::/home/carol:/bin/bash\ndave:x:6002:6001::/home/dave:/bin/bash\n" >passwd
    printf "carol:x:6001:\nremote:x:6100:carol,dave\nother:x:6101:dave\n" >group'
  script='id -un; id -gn; getent group remote; getent passwd dave | cut -d: -f1; getent group other'
  run on login carol "cd project; agent-sandbox --quiet sh -c '$script'; echo outside; $script"
  as_root 'mv /etc/nsswitch.saved /etc/nsswitch.conf; umount /var/lib/extrausers; rm -r /home/carol'
  has $'carol\ncarol\nremote:x:6100:carol\noutside'
  has $'dave\nother:'
  configure <<<'filter_passwd = false'
  inside 'getent passwd bob'
}
