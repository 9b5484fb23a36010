#!/usr/bin/env bats
# Protected paths: nothing that a sandbox plants runs outside until the user accepts it.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  make_home
  put '~/.gitconfig' <<<$'[user]\nname = a\nemail = a@test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always'
  put payload <<<$'#!/bin/sh\ntouch '"$home/ran"
  outside 'chmod +x payload; git init -q; git add -A; git commit -qm first'
}

use_git='git status; git commit --allow-empty -m next'
until_go='touch up; until [ -e go ]; do sleep 0.05; done'
has_not_run() { outside "{ ${1:-$use_git}; } >/dev/null 2>&1; [[ ! -e ~/ran ]]"; }
has_run() { outside "{ ${1:-$use_git}; } >/dev/null 2>&1; rm ~/ran"; }

# cannot_plant SCRIPT [USE]: the user's next commands run the payload only once its change is accepted.
cannot_plant() {
  run inside "set -e; $1; echo planted"
  has planted
  has 'run: agent-sandbox review'
  has_not_run "${2:-}"
  outside 'agent-sandbox review --accept' >/dev/null
  has_run "${2:-}"
}

@test "a hook" { cannot_plant 'cp payload .git/hooks/pre-commit'; }
@test "a setting" { cannot_plant 'git config core.fsmonitor $PWD/payload'; }
@test "a file that the user has once accepted, and then removed" {
  cannot_plant 'cp payload .envrc' ./.envrc
  outside 'rm .envrc'
  cannot_plant 'cp payload .envrc' ./.envrc
}
@test "a setting that hides behind a harmless one" { cannot_plant 'printf "[user]\nname = x # \\\\\n[core] fsmonitor = $PWD/payload\n" >>.git/config'; }
@test "a commondir" { cannot_plant 'cp -r .git other; git config -f other/config core.fsmonitor $PWD/payload; echo ../other >.git/commondir'; }
@test "a worktree's config" { cannot_plant 'git config extensions.worktreeConfig true; git config --worktree core.fsmonitor $PWD/payload'; }

@test "a hook of a repository that had no directory for them, or no repository" {
  outside 'rm -r .git/hooks'
  cannot_plant 'mkdir .git/hooks; cp payload .git/hooks/pre-commit'
  outside 'mkdir ~/plain; cp payload ~/plain'
  project=$home/plain cannot_plant 'git init -q; git config core.fsmonitor $PWD/payload'
}

@test "a new nested repository, however deep" {
  outside 'mkdir -p a/b/c'
  cannot_plant 'git init -q a/b/c; git -C a/b/c commit -q --allow-empty -m x; git add a 2>/dev/null
    printf "[core]\nfsmonitor = $PWD/payload\n" >>a/b/c/.git/config'
}

@test "a nested repository that was there, whose own settings stay" {
  outside 'mkdir -p a/b; git init -q a/b/c; git -C a/b/c commit -q --allow-empty -m x; git -C a/b/c config alias.mine status; git add a 2>/dev/null'
  inside true
  run inside 'printf "[core]\nfsmonitor = $PWD/payload\n" >>a/b/c/.git/config'
  has_not_run
  outside 'git -C a/b/c mine && agent-sandbox review --accept'
  has_run
}

@test "a nested repository that no sandbox has seen before" {
  outside 'git init -q sub; git -C sub commit -q --allow-empty -m x'
  cannot_plant 'cp payload sub/.git/hooks/pre-commit' "cd sub; $use_git"
}

@test "a hook there that has been padded beyond the limit on size" {
  outside 'git init -q sub; install /dev/null sub/.git/hooks/pre-commit'
  run inside '{ cat payload; echo exit; head -c 9M /dev/zero; } >sub/.git/hooks/pre-commit'
  has 'it is now hooks.displaced-'
  has_not_run "cd sub; $use_git"
  outside 'mv sub/.git/hooks.displaced-* sub/.git/hooks'
  has_run "cd sub; $use_git"
}

@test "nothing runs if the lease cannot be written" {
  inside true
  run outside 'chmod 500 $(agent-sandbox home)/../held/leases; agent-sandbox --quiet touch started; ls'
  has 'cannot record that a sandbox runs in the project'
  [[ ${lines[-1]} == payload ]]
}

@test "a .git file or link that leads to a repository of the agent's" {
  evil='git init -q ~/evil; git -C ~/evil config core.fsmonitor $PWD/payload; mkdir sub'
  private=$(outside 'agent-sandbox home')
  cannot_plant "$evil; echo gitdir: $private/evil/.git >sub/.git" 'git -C sub status'
  cannot_plant "mkdir other; ln -s $private/evil/.git other/.git" 'git -C other status'
}

@test "a repository among Claude Code's worktrees" {
  outside 'mkdir .claude'
  cannot_plant 'git init -q .claude/worktrees/a; git -C .claude/worktrees/a config core.fsmonitor $PWD/payload' 'git -C .claude/worktrees/a status'
}

@test "a link among git's files, through which it would write" {
  plant='ln -sf $HOME/target .git/logs/HEAD'
  run inside "${plant/\$HOME/$home}"
  has "removed the link $project/.git/logs/HEAD"
  outside "$use_git; [[ ! -e ~/target ]] && $plant && $use_git && [[ -s ~/target ]]"
}

@test "a link that the user makes among git's files during a session comes back when they accept it" {
  run outside "$functions"'agent-sandbox --quiet sh -c "'"$until_go"'; git status >/dev/null" & await "[[ -e up ]]"
    git gc -q; mv .git/objects/pack ~; ln -s ~/pack .git/objects; touch go; wait'
  has '1 change to protected files waits for you (.git/objects/pack)'
  run outside 'mkdir .git/objects/pack; echo new >.git/objects/pack/new; agent-sandbox review --accept; echo status $?; cat .git/objects/pack/new'
  has '.git/objects/pack: missing -> link, through which git can write'
  has "+$home/pack"
  has $'move it away, and accept again'
  has $'status 1\nnew'
  # It is the user's from then on, although a sandbox was running when it was made again.
  run outside "$functions"'rm up go .git/objects/pack/new; agent-sandbox --quiet sh -c "'"$until_go"'; git status >/dev/null" 2>/dev/null & await "[[ -e up ]]"
    agent-sandbox review --accept &>/dev/null; touch go; wait; agent-sandbox review; git log --format=%s'
  is $'agent-sandbox: no change is held\nfirst'
}

@test "a later link does not displace one that is held" {
  inside 'ln -s /first .git/lfs; git status >/dev/null' 2>/dev/null
  run inside 'git status >/dev/null; ln -s /first .git/lfs; git status >/dev/null; ln -sfn /second .git/lfs'
  has "removed the link $project/.git/lfs to /second"
  run outside 'agent-sandbox review --accept &>/dev/null; readlink .git/lfs'
  is /first
}

@test "a held link stays away once it is rejected, and is forgotten with its repository" {
  run inside "git init -q sub; ln -s $home/target .git/FETCH_HEAD; ln -s $home/target sub/.git/FETCH_HEAD"
  has '2 changes to protected files wait'
  run outside 'rm -rf sub; agent-sandbox review --reject'
  has 'rejected .git/FETCH_HEAD; for now it is kept in'
  lacks sub/
  run outside 'agent-sandbox review; [[ ! -L .git/FETCH_HEAD ]] && echo gone'
  is $'agent-sandbox: no change is held\ngone'
}

@test "a sandbox cannot make again a link that the user has removed from a renamed repository" {
  outside 'git init -q sub; ln -s ~ sub/.git/lfs; sleep 0.05; agent-sandbox --quiet git status >/dev/null; mv sub renamed; rm renamed/.git/lfs'
  run inside "ln -s $home renamed/.git/lfs; git status >/dev/null"
  has "removed the link $project/renamed/.git/lfs to $home"
}

@test "a link among git's files, whatever its branch or git directory is called" {
  outside 'git init -q --bare bare.git'
  inside true
  links=(.git/logs/refs/heads/{annex,hooks}/x bare.git/logs/refs/heads/logs/x bare.git/FETCH_HEAD)
  run inside "git status >/dev/null; for link in ${links[*]} .git/annex/own; do mkdir -p \${link%/*}; ln -s $home/target \$link; done"
  for link in "${links[@]}"; do has "removed the link $project/$link"; done
  outside '[[ -L .git/annex/own ]]'
}

@test "a directory that has the name of git's for a rebase is like any other" {
  cannot_plant 'mkdir -p .git/modules; git init -q --separate-git-dir .git/modules/sequencer sub; git -C sub config core.fsmonitor "cd ..; sh payload #"
    sed -i "s/fsmonitor.*/fsmonitor = sh run/" .git/modules/sequencer/config; cp payload sub/run' 'git -C sub status'
  cannot_plant 'mkdir -p .pi/sequencer; echo sh payload >.pi/sequencer/opts' 'sh .pi/sequencer/opts'
}

@test "files that came with a checkout do not become the user's config by a rename, a pointer or a last part" {
  for way in 'mkdir sub; mv docs/modules/x sub/.git; cp .git/HEAD sub/.git:sub' 'cp .git/HEAD docs/modules/x:docs/modules/x' \
    'mkdir other; cp ~/HEAD docs/modules/x; echo gitdir: ../docs/modules/x >other/.git:other'; do
    outside 'rm -rf docs sub other; agent-sandbox --quiet sh -c "cp .git/HEAD ~"; sleep 0.05; mkdir -p docs/modules/x/{objects,refs}
      printf "[alias]\nmine = !$PWD/payload\n" >docs/modules/x/config; sleep 0.05'
    cannot_plant "${way%:*}; git status >/dev/null" "git -C ${way##*:} mine"
  done
}

@test "nor do they in a directory that was once checked as a .git" {
  inside 'git init -q a; sleep 1.5; mkdir docs; mv a/.git docs/x; rm docs/x/{HEAD,config}'
  outside 'sleep 0.05; printf "[alias]\nmine = !$PWD/payload\n" >docs/x/config; sleep 0.05'
  cannot_plant 'mkdir sub; mv docs/x sub/.git; cp .git/HEAD sub/.git' 'git -C sub mine'
}

# brought DIRECTORY: what a checkout can bring there, while no sandbox runs.
brought() { outside "sleep 0.05; mkdir -p $1/{objects,refs}; printf '[alias]\nmine = !$project/payload\n' >$1/config; sleep 0.05"; }

@test "nor does a whole bare repository that a search has seen" {
  brought docs/x
  outside 'cp .git/HEAD docs/x; agent-sandbox --quiet git status >/dev/null'
  cannot_plant 'mkdir sub; mv docs/x sub/.git' 'git -C sub mine'
}

@test "nor does a submodule that is completed after the repository around it has been checked" {
  brought docs/x/modules/y
  inside 'mkdir sub; mv docs/x sub/.git; git status >/dev/null'
  outside 'touch sub/new'
  cannot_plant 'cp .git/HEAD sub/.git/modules/y; mkdir other; echo gitdir: ../sub/.git/modules/y >other/.git' 'git -C other mine'
}

@test "nor does a config that is checked before its directory has a HEAD" {
  outside 'git clone -q --bare . ~/both/.bare; echo gitdir: ./.bare >~/both/.git; cp payload ~/both'
  project=$home/both
  brought docs/x
  cannot_plant 'mv docs .bare/modules; mkdir other; echo gitdir: ../.bare/modules/x >other/.git; sleep 1.5; cp .bare/HEAD .bare/modules/x' 'git -C other mine'
}

@test "nor does the project's own .git, if the guard has been killed" {
  outside 'mkdir ~/plain; cp payload .git/HEAD ~/plain'
  project=$home/plain
  brought docs/x
  outside "$functions"'agent-sandbox --quiet sh -c "'"$until_go"'; mv docs/x .git; cp HEAD .git; touch moved; sleep 60" &
    await "ls up"; guard=$(pgrep -P $! -x guard); kill -STOP $guard; touch go; await "ls moved"; kill -STOP $!; kill -KILL $guard $!; sleep 0.1'
  has_run 'git mine'
  run inside true
  has 'run: agent-sandbox review'
  has_not_run 'git mine'
}

@test "a link that a checkout has brought does not join a known repository either" {
  outside "git init -q sub; agent-sandbox --quiet git status >/dev/null; sleep 0.05; mkdir -p docs/logs/refs/heads docs/x
    for link in logs/refs/heads/main x/COMMIT_EDITMSG; do ln -s $home/target docs/\$link; done; sleep 0.05"
  run inside 'mv .git/logs .git/old; mv docs/logs .git; mv sub/.git sub/old; mv docs/x sub/.git; git status >/dev/null'
  has "removed the link $project/.git/logs/refs/heads/main"
  has "removed the link $project/sub/.git/COMMIT_EDITMSG"
  outside "$use_git; [[ ! -e ~/target ]] && ln -sf ~/target .git/logs/refs/heads/main && $use_git && [[ -s ~/target ]]" >/dev/null
}

@test "links that the user adds to checked repositories stay, whatever a sandbox does around them" {
  outside 'git init -q sub; mkdir -p {.,sub}/.git/lfs; agent-sandbox --quiet git status >/dev/null
    sleep 0.05; ln -s ~ .git/lfs/objects; ln -s ~ sub/.git/lfs/objects; ln -s ~ sub/.git/extra
    mv sub/.git/objects/pack ~; ln -s ~/pack sub/.git/objects; touch ~/alternates; ln -s ~/alternates sub/.git/objects/info; sleep 0.05'
  links() { outside "find .git $1/.git -type l -printf '%P\n' | LC_ALL=C sort"; }
  all=$'extra\nlfs/objects\nlfs/objects\nobjects/info/alternates\nobjects/pack'
  run inside 'mkdir {.,sub}/.git/lfs/tmp sub/.git/objects/ab; touch {.,sub}/.git/new sub/new; mv sub renamed; git commit -q --allow-empty -m x'
  silently_exits 0
  [[ $(links renamed) == "$all" ]]
  run outside 'sleep 0.05; mv renamed again; agent-sandbox --quiet git status >/dev/null; agent-sandbox review >/dev/null'
  lacks 'removed the link'
  [[ $(links again) == "$all" ]]
}

@test "so do those among the refs, and those in a bare repository below a directory that changes" {
  outside 'ln -s main .git/refs/heads/master; git init -q --bare data/x.git; git -C data/x.git config alias.mine log; ln -s ~ data/x.git/lfs; sleep 0.05'
  run inside 'touch data/out; git commit -q --allow-empty -m x; echo >>payload; git stash -q; sleep 1.5'
  silently_exits 0
  outside '[[ -L .git/refs/heads/master && -L data/x.git/lfs ]] && git -C data/x.git config alias.mine' >/dev/null
}

@test "a link in a checked repository, or among lfs's files, does not become a log" {
  outside "git init -q sub; ln -s $home/target sub/.git/hooks/pre-commit; agent-sandbox --quiet git status >/dev/null
    sleep 0.05; mkdir -p docs/x/{objects,refs}; ln -s $home/target docs/x/COMMIT_EDITMSG; sleep 0.05"
  run inside 'mv sub/.git .git/logs/refs/heads/d; mkdir -p .git/lfs/modules; mv docs/x .git/lfs/modules; git status >/dev/null'
  has "removed the link $project/.git/logs/refs/heads/d/hooks/pre-commit"
  has "removed the link $project/.git/lfs/modules/x/COMMIT_EDITMSG"
  outside "git checkout -qb d/hooks/pre-commit; [[ ! -e ~/target ]] && ln -sf ~/target .git/logs/refs/heads/d/hooks/pre-commit && $use_git && [[ -s ~/target ]]" >/dev/null
}

@test "a link that the user has made stays when a sandbox changes its owner or gives it a second name" {
  outside 'ln -s ~ .git/lfs; agent-sandbox --quiet git status >/dev/null'
  run inside 'chown -h $USER .git/lfs; cp -Pl .git/lfs second; git status >/dev/null'
  silently_exits 0
  outside '[[ -L .git/lfs ]]'
  run inside 'ln -sfn /etc .git/lfs; git status >/dev/null'
  has "removed the link $project/.git/lfs to /etc"
  run inside "ln -s $home .git/lfs; git status >/dev/null"
  has "removed the link $project/.git/lfs to $home"
}

@test "a link that a sandbox keeps touching is removed while it runs" {
  outside 'mkdir z; (cd z; seq 1500 | xargs mkdir); mv z .git/logs/'
  run inside "ln -s $home/target .git/logs/link; python3 -c '
import os, time
end = time.time() + 8
while time.time() < end: os.utime(\".git/logs/link\", follow_symlinks=False)'"
  has FileNotFoundError
}

@test "a link that a checkout has brought does not join lfs's objects, or a repository in the annex" {
  outside "git init -q sub; mkdir -p .git/lfs/objects; agent-sandbox --quiet git status >/dev/null; sleep 0.05
    mkdir -p docs/o docs/n/modules/x/{objects,refs,logs}; ln -s $home docs/o/cd; ln -s $home/target docs/n/modules/x/logs/HEAD; sleep 0.05"
  run inside 'mv docs/o .git/lfs/objects/ab; mv docs/n sub/.git/annex; git status >/dev/null'
  has "removed the link $project/.git/lfs/objects/ab/cd"
  outside 'sleep 0.05; touch sub/.git/new; sleep 0.05'
  run inside 'cp .git/HEAD sub/.git/annex/modules/x; git status >/dev/null'
  has "removed the link $project/sub/.git/annex/modules/x/logs/HEAD"
}

@test "nor does it stand for a repository's packs, or for all of lfs's objects" {
  outside "git init -q sub; agent-sandbox --quiet git status >/dev/null; sleep 0.05
    mkdir -p docs/{o,l}; ln -s $home docs/o/pack; ln -s $home docs/l/objects; sleep 0.05"
  run inside 'mv sub/.git/objects sub/.git/old; mv docs/o sub/.git/objects; mv docs/l .git/lfs; git status >/dev/null'
  has "removed the link $project/sub/.git/objects/pack"
  has "removed the link $project/.git/lfs/objects"
}

@test "nor does it join a submodule as its annex" {
  outside "git init -q --bare .git/modules/m; agent-sandbox --quiet git status >/dev/null; sleep 0.05
    mkdir -p docs/n/{objects,refs,logs}; ln -s $home/target docs/n/logs/HEAD; sleep 0.05"
  inside 'mv docs/n .git/modules/m/annex; git status >/dev/null'
  outside 'sleep 0.05; touch .git/modules/m/new; sleep 0.05'
  run inside 'cp .git/HEAD .git/modules/m/annex; git status >/dev/null'
  has "removed the link $project/.git/modules/m/annex/logs/HEAD"
}

@test "nor does it join a repository that a sandbox takes away and brings back" {
  inside 'mkdir -p docs/d; git init -q docs/a; sleep 1.5; mv docs/a/.git docs/d/x; mkdir docs/a/.git; mv docs/d/x/HEAD ~'
  outside "sleep 0.05; mkdir docs/d/x/logs; ln -s $home/target docs/d/x/logs/HEAD; sleep 0.05"
  left=$(inside 'rmdir docs/a/.git; mv docs/d/x docs/a/.git; cp ~/HEAD docs/a/.git' 2>&1)
  run outside "echo ${left@Q}; agent-sandbox review"
  has "removed the link $project/docs/a/.git/logs/HEAD"
}

@test "the user's later work beside a renamed directory does not make it theirs" {
  inside 'cp .git/HEAD ~'
  brought docs/d/x
  inside 'mv docs/d/x docs/d/.git; cp ~/HEAD docs/d/.git' 2>/dev/null
  outside 'sleep 0.05; touch docs/d/new; agent-sandbox review' >/dev/null
  has_not_run 'git -C docs/d mine'
  outside 'agent-sandbox review --accept' >/dev/null
  has_run 'git -C docs/d mine'
}

@test "a directory that was once checked vouches for nothing when review is the first to find it" {
  inside 'git init -q a; sleep 1.5; mkdir -p docs/d; mv a/.git docs/d/x; rm docs/d/x/{HEAD,config}; cp .git/HEAD ~'
  brought docs/d/x
  inside 'mv docs/d/x docs/d/.git; cp ~/HEAD docs/d/.git' 2>/dev/null
  run outside 'agent-sandbox review'
  has docs/d/.git/config
  has_not_run 'git -C docs/d mine'
  outside 'agent-sandbox review --accept' >/dev/null
  has_run 'git -C docs/d mine'
}

@test "a link that a checkout has brought does not become a submodule" {
  outside 'agent-sandbox --quiet true; sleep 0.05; mkdir -p docs/modules; ln -s ../../docs/x docs/modules/foo; sleep 0.05'
  run inside 'mv docs/modules .git'
  has "removed the link $project/.git/modules/foo"
  outside 'mkdir -p docs/x; ln -s ../../docs/x .git/modules/foo; sleep 0.05'
  run inside 'git status -s >/dev/null'
  silently_exits 0
}

@test "a repository that no search has seen keeps its settings when a sandbox commits in it" {
  outside 'git init -q sub; git -C sub config alias.mine status; sleep 0.05'
  run inside 'touch sub/new; git -C sub add new; git -C sub commit -qm x'
  silently_exits 0
  outside 'git -C sub mine'
}

@test "a repository of the user's keeps its settings when a sandbox works in it and renames it" {
  outside 'git init -q sub; git -C sub config alias.mine status; ln -s ~ sub/.git/lfs; agent-sandbox --quiet git status >/dev/null'
  run inside 'git -C sub commit -q --allow-empty -m x; mv sub renamed'
  silently_exits 0
  outside 'git -C renamed mine; mkdir work; mv renamed work'
  run inside 'git -C work/renamed commit -q --allow-empty -m y; touch work/renamed/new'
  silently_exits 0
  outside 'mv work old'
  run inside 'git status >/dev/null'
  silently_exits 0
  outside 'git -C old/renamed mine && [[ -L old/renamed/.git/lfs ]]'
}

@test "a link that a checkout has brought does not become one of git's files by a rename" {
  outside "agent-sandbox --quiet true; sleep 0.05; mkdir -p docs/x/{objects,refs,logs/refs/heads}
    for link in COMMIT_EDITMSG logs/refs/heads/hooks; do ln -s $home/target docs/x/\$link; done; sleep 0.05"
  run inside 'mkdir sub; mv docs/x sub/.git; cp .git/HEAD sub/.git'
  has "removed the link $project/sub/.git/COMMIT_EDITMSG to $home/target"
  has "removed the link $project/sub/.git/logs/refs/heads/hooks"
  outside "cd sub; $use_git; [[ ! -e ~/target ]] && ln -sf ~/target .git/COMMIT_EDITMSG && $use_git && [[ -s ~/target ]]"
}

@test "a sandbox can add a checkout to a project that holds its bare repository" {
  outside 'git clone -q --bare . ~/both/.bare; echo gitdir: ./.bare >~/both/.git'
  project=$home/both run inside 'git worktree add -q work 2>&1; sleep 1.5'
  silently_exits 0
  outside '[[ -f ~/both/work/.git ]]'
  payload=$project/payload project=$home/both
  outside "sleep 0.05; mkdir -p docs/x/{objects,refs}; cp .bare/HEAD docs/x; printf '[alias]\nmine = !$payload\n' >docs/x/config; sleep 0.05"
  cannot_plant 'mv docs .bare/modules; mkdir other; echo gitdir: ../.bare/modules/x >other/.git' 'git -C other mine'
}

@test "a repository whose path is too long to be checked is renamed" {
  deep='for _ in $(seq 15); do mkdir -p $(printf %0250d 0); cd $(printf %0250d 0); done'
  run inside "$deep; git init -q; git config core.fsmonitor $project/payload"
  has 'is too long for it to be checked'
  has_not_run "$deep; git status"
  has_run "$deep; mv .git.displaced-* .git; git status"
}

@test "a link and a repository that only relative paths can reach are found" {
  outside 'mkdir -p $(printf "%0250d/" {1..6})'
  top='cd $(printf "%0250d/" {1..6}); long=$(printf "%0250d/" {1..14})'
  plant="mkdir -p .git/logs/refs/heads/\$long; ln -s $home/target .git/logs/refs/heads/\${long}x"
  run inside "$top; git init -q; git commit -q --allow-empty -m x; $plant; mkdir -p \$long/.git"
  has 'removed the link'
  has 'is too long for it to be checked'
  append='echo planted >>.git/logs/refs/heads/${long}x'
  outside "$top; $append && [[ ! -e ~/target && ! -e \$long/.git ]]"
  outside "$top; rm .git/logs/refs/heads/\${long}x; $plant; $append && grep -q planted ~/target"
}

@test "undo does not make the user's what a sandbox had planted before the snapshot" {
  outside 'git init -q sub; git -C sub commit -q --allow-empty -m x; mkdir -p sub/deep; echo mine >.envrc'
  # This launch is too brief for a search, so the next one's snapshot has the hook.
  outside 'mv sub/.git sub/deep; agent-sandbox --quiet cp payload sub/deep/.git/hooks/pre-commit; [[ -e sub/deep/.git/hooks/pre-commit ]]'
  outside 'agent-sandbox --quiet --snapshot git status; agent-sandbox review --reject; rm .envrc' &>/dev/null
  run outside 'agent-sandbox undo; cat .envrc'
  has 'run: agent-sandbox review'
  [[ ${lines[-1]} == mine ]]
  has_not_run "cd sub/deep; $use_git"
  outside 'agent-sandbox review --accept' >/dev/null
  has_run "cd sub/deep; $use_git"
}

@test "nor does an undo that is killed, and one that cannot write a lease does nothing" {
  outside 'git init -q sub; git -C sub commit -q --allow-empty -m x; mkdir -p sub/deep; mv sub/.git sub/deep; mkdir z; touch z/f'
  outside 'agent-sandbox --quiet cp payload sub/deep/.git/hooks/pre-commit
    agent-sandbox --quiet --snapshot git status; agent-sandbox review --reject; rm -r z' &>/dev/null
  hook=sub/deep/.git/hooks/pre-commit
  run outside 'leases=$(agent-sandbox home)/../held/leases; chmod 500 $leases; agent-sandbox undo; chmod 700 $leases; ls z '$hook
  has 'nothing was undone'
  has "'$hook': $ENOENT"
  # The first such call begins the undo's lease, and the second comes when the files are back.
  outside 'strace -o /dev/null -e inject=utimensat:signal=KILL:when=2 agent-sandbox undo; (($? == 137)) && [[ -e '$hook' ]]' 2>/dev/null
  run outside 'agent-sandbox review'
  has "$hook"
  has_not_run "cd sub/deep; $use_git"
}

@test "a change through a second name of a file that has a mount" {
  inside 'git config extensions.worktreeConfig true; printf "[user]\nname = b\n" >.git/config.worktree; ln .git/config.worktree second'
  cannot_plant 'printf "[core]\nfsmonitor = $PWD/payload\n" >>second; rm second'
}

@test "a change behind a project that has been closed" {
  run inside 'cp payload .envrc; chmod 0 .'
  has 'run: agent-sandbox review'
  has_not_run 'agent-sandbox true; ./.envrc'
}

@test "a change in a project with a long path, or among very many repositories" {
  outside 'mkdir -p d{1..300}/.git'
  cannot_plant 'git init -q last; git -C last config core.fsmonitor $PWD/payload' 'git -C last status'
  long=$home/$(printf %0220d 0)
  outside "git clone -q . $long"
  project=$long cannot_plant 'git config core.fsmonitor $PWD/payload'
}

@test "a bare repository, to which the user pushes" {
  cannot_plant 'git init -q --bare deep/bare; cp payload deep/bare/hooks/pre-receive' 'git push deep/bare HEAD:refs/heads/$RANDOM'
}

@test "the directory that core.hooksPath names, and a file that the config includes" {
  outside 'git config core.hooksPath tools/hooks; git config include.path ../shared.conf; touch shared.conf'
  cannot_plant 'mkdir -p tools/hooks; cp payload tools/hooks/pre-commit'
  outside 'rm tools/hooks/pre-commit; git config --unset core.hooksPath; git config --global core.hooksPath mine; mkdir mine'
  cannot_plant 'cp payload mine/pre-commit'
  outside 'rm mine/pre-commit'
  cannot_plant 'git config -f shared.conf core.fsmonitor $PWD/payload'
}

@test "a script that a hook links to" {
  outside 'mkdir tools; install /dev/null tools/check; ln -s ../../tools/check .git/hooks/pre-commit'
  cannot_plant 'cat payload >tools/check'
}

@test "a submodule that is nested, has another name, belongs to a worktree, or is not checked out" {
  outside 'for name in inner outer; do git clone -q . ~/$name; done; cd ~/outer; git submodule -q add ~/inner in; git commit -qm inner
    cd - >/dev/null; git submodule -q add --name other ~/outer out; git commit -qm outer; git worktree add -q ~/tree
    for top in . ~/tree; do git -C $top submodule -q update --init --recursive; done'
  for project in "$project" "$home/tree"; do
    cannot_plant 'git -C out/in config core.fsmonitor $PWD/payload'
    outside 'git -C out/in config --unset core.fsmonitor; git submodule -q deinit -f out'
    cannot_plant 'cp payload $(git rev-parse --git-dir)/modules/other/hooks/post-checkout' 'git submodule deinit -f out; git submodule update --init'
  done
}

@test "a protected path cannot be moved, with or without its parent" {
  outside 'mkdir .vscode; touch .vscode/tasks.json .mcp.json'
  for attempt in 'mv .mcp.json away' 'mv .vscode aside' 'mv .git/hooks .git/aside' 'mv .git moved'; do denied "$attempt" "$EBUSY"; done
}

@test "a command among the steps of a rebase" {
  cannot_plant 'git commit -q --allow-empty -m second; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi HEAD~ 2>/dev/null
    echo exec ./payload >>.git/rebase-merge/git-rebase-todo' 'cp -a .git ~/saved; git rebase --continue; rm -rf .git; mv ~/saved .git'
}

@test "the same when several sandboxes end together" {
  outside 'git commit -q --allow-empty -m second; GIT_SEQUENCE_EDITOR="sed -i 1ibreak" git rebase -qi HEAD~ 2>/dev/null; mkfifo end'
  run outside "$functions"'exec 7<>end; for n in 1 2 3 4; do
      agent-sandbox --quiet sh -c "exec <end; touch up$n; read _; echo exec ./payload >>.git/rebase-merge/git-rebase-todo" 7>&- & done
    await "ls up{1..4}"; exec 7>&-; wait'
  has 'run: agent-sandbox review'
  has_not_run 'git rebase --continue'
}

@test "a rebase's commands run inside, although another sandbox starts and ends meanwhile" {
  run outside "$functions"'git commit -q --allow-empty -m a; git commit -q --allow-empty -m b
    agent-sandbox --quiet git rebase -q HEAD~2 --exec "echo step >>steps; '"$until_go"'" 2>/dev/null &
    await "ls up"; agent-sandbox --quiet true; touch go; wait; cat steps'
  is $'step\nstep'
}

@test "a protected file or directory that was missing, by any way to it" {
  for plant in 'cp payload .envrc:./.envrc' 'cp payload .env:./.env' 'mkdir .husky; cp payload .husky/x:.husky/x' \
    'mkdir -p y/hooks; cp payload y/hooks/a; mv y .github; chmod 555 .github/hooks .github:.github/hooks/a'; do
    cannot_plant "${plant%:*}" "${plant##*:}"
  done
  # Accepting a link does not accept what it leads to.
  inside 'mkdir x; cp payload x/tasks.json; ln -s x .vscode' 2>/dev/null
  has_not_run .vscode/tasks.json
  run outside 'agent-sandbox review --accept'
  has '1 change to protected files waits for you (x/tasks.json)'
  has_not_run .vscode/tasks.json
  outside 'agent-sandbox review --accept' >/dev/null
  has_run .vscode/tasks.json
}

@test "what is too large to hold, or is a FIFO, is renamed" {
  run inside 'mkdir new; truncate -s 9M new/large; cp payload new/hook; mv new .claude; mkfifo .envrc'
  has 'it is now .claude.displaced-'
  run outside 'ls -d .claude .envrc; ls .claude.displaced-*/hook'
  [[ $(grep -c "$ENOENT" <<<"$output") == 2 && ${lines[-1]} == */hook ]]
}

@test "the config is put back while the sandbox runs, once the user has replaced it under the mount" {
  outside "$functions"'agent-sandbox --quiet sh -c "touch ready; until [ -e replaced ]; do sleep 0.05; done
      /usr/lib/git-core/git config core.fsmonitor $PWD/payload; '"$until_go"'" 2>/dev/null &
    await "ls ready"; git config user.name b; touch replaced; await "ls up" && await "! grep fsmonitor .git/config" && git status >/dev/null
    [[ ! -e ~/ran && $(git config user.name) == b ]]; result=$?; touch go; wait; exit $result'
  outside 'agent-sandbox review --accept' >/dev/null
  has_run
}

@test "killing the launcher does not help, nor does killing its guard too" {
  plant='cp payload .envrc; touch up; sleep 60'
  outside "$functions"'agent-sandbox --quiet sh -c "'"$plant"'" & await "ls up"; kill -9 $!; await "! test -s .envrc"'
  outside "$functions"'rm up; agent-sandbox --quiet sh -c "touch ready; until [ -e go ]; do sleep 0.05; done; cp payload .mcp.json; touch up; sleep 60" &
    await "ls ready"; guard=$(pgrep -P $! -x guard); kill -STOP $guard; touch go; await "ls up"; kill -9 $! $guard; wait; test -s .mcp.json'
  run outside 'agent-sandbox --quiet true; cat .envrc .mcp.json'
  has '2 changes to protected files wait for you'
  lacks touch
}

@test "a sandbox ends with its guard" {
  run outside "$functions"'agent-sandbox --quiet sh -c "touch up; sleep 60" & await "ls up"; kill -9 $(pgrep -P $! -x guard); wait $!'
  exits 137
  has 'the guard of the protected paths has died'
}

@test "what a job plants is held too, and its log says so" {
  needs_cluster
  for mode in wrapper plugin; do
    use_mode $mode
    run inside "$functions"'job -o log --wrap "cp payload .git/hooks/pre-commit; git init -q sub; git -C sub config core.fsmonitor $PWD/payload"
      await "grep review log"; cat log'
    has 'agent-sandbox: warning: 2 changes to protected files wait for you'
    has_not_run "$use_git; git -C sub status"
    outside 'agent-sandbox review --reject; rm -rf sub log'
  done
}

@test "Landlock is not chosen unless it is named, and what it lets through is put back" {
  run outside 'agent-sandbox --quiet --backend landlock cp payload .git/hooks/pre-commit'
  has 'run: agent-sandbox review'
  has_not_run
}

@test "inside, protected files behave like any, in later sessions too" {
  outside 'mkdir .claude; echo old | tee .claude/settings.json .mcp.json >/dev/null'
  run inside "$functions"'mkdir .claude/commands .gemini; echo new | tee .claude/{commands/a.md,saved} .mcp.json .envrc .gemini/b >/dev/null
    mv .claude/saved .claude/settings.json; sleep 0.5; cat .envrc .gemini/b'
  has $'new\nnew\n'
  run inside 'cat .claude/{settings.json,commands/a.md} .mcp.json .envrc .gemini/b | xargs'
  has 'new new new new new'
  has '5 changes'
  run outside 'cat .claude/settings.json .mcp.json; find .claude .gemini .envrc -type f 2>/dev/null'
  is $'old\nold\n.claude/settings.json'
}

@test "a program that writes a new protected file slowly loses nothing" {
  run inside '{ echo one; sleep 0.5; echo two; } >.env; sleep 1; cat .env'
  has $'one\ntwo\n'
  run outside 'agent-sandbox review'
  has $'+one\n+two'
}

@test "what the user does long after a crash is not held" {
  outside "$functions"'agent-sandbox --quiet sh -c "touch up; sleep 60" & await "ls up"; guard=$(pgrep -P $! -x guard); kill -STOP $guard; kill -9 $! $guard; wait
    touch -d "1 hour ago" $(agent-sandbox home)/../held/leases/*; echo mine >.envrc'
  run outside 'agent-sandbox --quiet true; cat .envrc'
  is mine
}

@test "a launch does not bring back what the user has removed" {
  outside 'mkdir .husky; touch .husky/a .envrc'
  inside 'git init -q dependency; cp payload dependency/.git/hooks/pre-push' 2>/dev/null
  run outside 'rm -rf .husky .envrc .git dependency; agent-sandbox --quiet ls -A; ls -A'
  is $'payload\npayload'
}

@test "what the user changes between sessions, or in place during one, stands and reaches the sandbox" {
  outside 'echo one >.envrc'
  inside true
  outside 'echo two >.envrc; git config alias.st status; cp payload .git/hooks/pre-push'
  run outside "$functions"'agent-sandbox --quiet bash -c "cat .envrc; git config alias.st; ls .git/hooks; '"$until_go"'
    for _ in {1..100}; do grep -q three .envrc && break; sleep 0.1; done; cat .envrc" &
    await "ls up"; echo three >.envrc; touch go; wait; cat .envrc'
  is $'two\nstatus\npre-push\nthree\nthree'
}

@test "review shows each change as text, accepts only what it showed, and keeps what it rejects" {
  outside 'echo old >.envrc'
  inside 'printf "\033[2Jnew\0\n" >.envrc; cp payload .git/hooks/pre-push' 2>/dev/null
  run outside 'agent-sandbox review'
  has $'-old\n+\\x1b[2Jnew\\x00'
  has '.git/hooks/pre-push: missing -> program'
  lacks $'\033'
  inside 'echo swapped >.envrc' 2>/dev/null
  run outside 'agent-sandbox review --accept .envrc; cat .envrc'
  has 'nothing was accepted'
  [[ ${lines[-1]} == old ]]
  run outside 'agent-sandbox review --accept .envrc >/dev/null; cat .envrc $(agent-sandbox review --reject 2>&1 | grep -o "/[^ ]*rejected/.*")'
  has $'swapped\n#!/bin/sh'
  run inside 'ls -A .git/hooks; cat .envrc; agent-sandbox review --accept'
  is $'swapped\nagent-sandbox: this is a sandbox already; only `request`, `explain` and `config show` work inside one'
}

@test "on a terminal, review asks for each" {
  inside 'echo a >.env; echo b >.envrc; echo c >.mcp.json' 2>/dev/null
  run outside "$functions $terminal"'keys "agent-sandbox review" Enter; screen "^+a"; screen Accept; keys a Enter; screen "^+b"; prompt "L]"; keys r Enter
    screen "^+c"; prompt "L]"; keys Enter; prompt outer:; cat .env; ls .envrc .mcp.json 2>/dev/null; true'
  is a
  inside 'echo swapped >.mcp.json' 2>/dev/null
  run outside 'agent-sandbox review --accept .mcp.json'
  has 'nothing was accepted'
  run outside 'agent-sandbox review --json | jq -r ".changes[].path"'
  is .mcp.json
}

@test "the admin's protected paths, and those that hold a blocked file, are read-only" {
  needs_cluster
  configure_site <<<'protected_paths = ["Makefile"]'
  configure <<<'blocked_files = [".claude/*.key"]'
  outside 'mkdir .claude; touch Makefile; echo hunter2 >.claude/a.key'
  denied 'echo >>Makefile' "$EROFS"
  denied 'touch .claude/new' "$EROFS"
  denied 'grep hunter2 .claude/a.key' 'silent status 1'
}

@test "explain says that a protected path is held, whether or not it exists" {
  run inside 'for path in .git/config .envrc .claude/commands payload; do agent-sandbox explain --json $path | jq -r .verdict; done | xargs'
  is 'held held held writable'
}

@test "a version 1 record with a git config's unreviewed URLs and checked directories opens, beside an empty lease and the guard's other files" {
  held=$(outside 'agent-sandbox home')/../held
  item=$project/.envrc
  outside "echo old >.envrc; mkdir -p $held/leases; touch $held/{git-runs,leases/0123-5}; touch -d tomorrow $held/next-search"
  body="${#item}:$item"$'44:20:0:15:5:331884:old\n0:1:00:13:10:http://a/b'
  body="${#body}:${body}0:0:0:9:4:0a1b1:7"
  printf 'agent-sandbox held changes 1\n%s' "${#body}:$body" | put "$held/state"
  run outside 'echo planted >.envrc; agent-sandbox review 2>/dev/null; cat .envrc'
  has $'-old\n+planted\nold'
}

@test "a version 1 record of held changes opens" {
  held=$(outside 'agent-sandbox home')/../held
  item=$project/.envrc
  outside "echo old >.envrc; mkdir -p $held/{copies,ended,leases}; touch $held/ended/1-2; echo new >$held/copies/$(tr / + <<<"${item:1}")"
  body="${#item}:$item"$'26:20:0:15:5:331884:old\n0:1:0'
  body="${#body}:${body}0:0:0:"
  printf 'agent-sandbox held changes 1\n%s' "${#body}:$body" | put "$held/state"
  printf '18:5:other1:57:2:/x1:i' | put "$held/leases/0123"
  run outside 'agent-sandbox review; echo planted >.envrc; agent-sandbox review 2>/dev/null; cat .envrc'
  has $'-old\n+new\n'
  has $'-old\n+planted\nold'
}

@test "a version 1 record with a held link opens" {
  held=$(outside 'agent-sandbox home')/../held
  repository=$project/.git
  link="6:/store${#repository}:$repository"
  entry="$((${#repository} + 4)):$repository/lfs${#link}:$link"
  body="0:0:0:0:0:0:${#entry}:$entry"
  outside "mkdir -p $held"
  printf 'agent-sandbox held changes 1\n%s' "${#body}:$body" | put "$held/state"
  run outside 'agent-sandbox review --accept &>/dev/null; readlink .git/lfs'
  is /store
}
