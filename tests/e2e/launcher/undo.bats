#!/usr/bin/env bats
# Snapshots, and the subcommands changes and undo.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

session() { outside "agent-sandbox --quiet --snapshot bash -ec ${1@Q}"; }
identify() { outside 'git config --global user.name a; git config --global user.email a@test; git config --global init.defaultBranch main'; }
state='{ find . -name .git -prune -o -printf "%p %y %m %g %l\n" -type f -exec cksum {} \;; getfacl -Rs .; } | sort'

@test "changes lists what a session did, undo restores it without git, and can be taken back" {
  outside 'mkdir -p src/deep empty shut; echo one | tee notes.ipynb src/deep/a src/b shut/c run same >/dev/null; ln -s run link; chmod 640 notes.ipynb; chmod 555 shut'
  before=$(outside "$state")
  session 'rm -r notes.ipynb src/deep empty; echo two >src/b; chmod +x run; ln -sfn src link; touch same; mkdir -p new/dir; echo x >new/dir/file
    chmod 755 shut; rm shut/c; mkdir shut/c; chmod 555 shut'
  after=$(outside "$state")
  run outside 'agent-sandbox changes 2>/dev/null | tr -s " "'
  is 'deleted empty/
modified link
added new/dir/file
deleted notes.ipynb
mode run
modified shut/c/
modified src/b
deleted src/deep/a'
  run outside 'agent-sandbox changes --patch'
  has $'--- a/src/b\n+++ b/src/b\n@@ -1 +1 @@\n-one\n+two'
  has 'mode 644 -> 755 run'
  saved=$(outside 'agent-sandbox undo --json | jq -r .saved_as')
  run outside "$state"
  is "$before"
  run outside 'agent-sandbox changes --json | jq -c .changes; agent-sandbox undo'
  has $'[]\nagent-sandbox: restored 0 paths'
  outside "agent-sandbox undo --session $saved"
  run outside "$state"
  is "$after"
}

@test "undo takes named paths, from a subdirectory too, and refuses others" {
  outside 'git init -q; mkdir -p src/deep; echo one | tee src/deep/{a,b} top >/dev/null'
  session 'rm -r src/deep; echo two >top'
  run outside 'cd src; agent-sandbox undo deep/a 2>/dev/null; ls deep; cat ../top'
  is $'a\ntwo'
  for case in '../other:is not in the project' 'nothing:does not know of nothing' '--session 0123:there is no snapshot of session 0123'; do
    run outside "agent-sandbox undo ${case%%:*}"
    exits 125
    has "${case#*:}"
  done
}

@test "undo restores git's refs, index, stash and ignored files, even after the history is destroyed" {
  identify
  outside 'git init -q; echo ignored >.gitignore; echo 1 | tee a ignored >/dev/null; git add -A; git commit -qm first; git branch side; git tag v1
    echo 2 >a; git commit -qam second; echo stashed >a; git stash -q; echo staged >a; git add a; echo unstaged >a; echo x >untracked'
  look='git for-each-ref; git stash list; git status -sb --ignored; git diff; git diff --cached; git fsck --no-dangling'
  before=$(outside "$look")
  session 'git reset -q --hard HEAD~; git clean -qfdx; git stash clear; git update-ref -d refs/heads/side; git tag -d v1; git switch -qc other
    git reflog expire --expire=now --all; git gc -q --prune=now' >/dev/null
  run outside 'agent-sandbox changes'
  has .git/refs/heads/side
  lacks objects
  outside 'agent-sandbox undo'
  run outside "$look"
  is "$before"
}

@test "in a linked worktree, undo moves that worktree's branch and no other" {
  identify
  outside 'git init -q; echo 1 >a; git add a; git commit -qm first; git worktree add -q ~/tree'
  outside 'git -C ~/tree commit -q --allow-empty -m earlier'
  project=$home/tree session 'git reset -q --hard HEAD~; git reflog expire --expire=now --all; git prune; echo 2 >a; git commit -qam inside'
  outside 'git commit -q --allow-empty -m outside; cd ~/tree; agent-sandbox undo'
  run outside 'git log -1 --format=%s; cd ~/tree; git log -1 --format=%s; git status -s; cat a'
  is $'outside\nearlier\n1'
}

@test "in the main checkout, undo leaves the other worktrees and their branches alone" {
  identify
  outside 'git init -q; git commit -q --allow-empty -m first'
  session 'git commit -q --allow-empty -m inside'
  run outside 'git worktree add -q ~/tree; git -C ~/tree commit -q --allow-empty -m outside; agent-sandbox undo; git log -1 --format=%s; git -C ~/tree log -1 --format=%s'
  has "it belongs to the worktree $home/tree"
  has $'\nfirst\noutside'
}

@test "an agent cannot hide a change behind a FIFO, a cache's mark or the project's own mode" {
  outside 'git init -q; mkdir src data; echo kept | tee src/a data/b c >/dev/null; chmod 750 .'
  session 'touch .git/CACHEDIR.TAG data/CACHEDIR.TAG'
  session 'rm -r src c data/b .git/HEAD; mkfifo src c; chmod 777 .; mkdir -p .git/objects/info; echo /x >.git/objects/info/alternates'
  run outside 'agent-sandbox changes 2>/dev/null | xargs'
  is 'mode ./ deleted .git/HEAD added .git/objects/info/alternates deleted c deleted data/b deleted src/a'
  run outside 'agent-sandbox undo 2>/dev/null; cat src/a data/b c; stat -c %a .; git count-objects'
  is $'kept\nkept\nkept\n750\n0 objects, 0 kilobytes'
}

@test "what was moved from where the snapshot has no copy stays" {
  outside 'mkdir -p node_modules/a; echo only >node_modules/a/file'
  session 'mv node_modules moved'
  run outside 'agent-sandbox undo; cat moved/a/file'
  has 'moved stays as it is, since it may be what has become of node_modules'
  [[ ${lines[-1]} == only ]]
}

@test "an agent that is launched by name gets a snapshot, and other commands only if asked" {
  put '~/.local/bin/claude' <<<$'#!/bin/sh\ntouch made'
  run outside 'chmod +x ~/.local/bin/claude; agent-sandbox true; agent-sandbox --no-snapshot claude; rm made; agent-sandbox changes'
  has 'has no snapshot'
  run outside 'agent-sandbox claude; agent-sandbox changes'
  has 'added     made'
  denied 'ls ~/.local/share/agent-sandbox-homes-*/*/snapshots' "$ENOENT"
}

@test "what a job writes counts, and a running session or job stops an undo of everything" {
  needs_cluster
  outside 'echo one >file'
  wait_for_go='touch up; until [ -e go ]; do sleep 0.1; done'
  session "sbatch -Q -o /dev/null --wrap 'echo two >file; $wait_for_go'"
  run outside "$functions"'await "ls up"; agent-sandbox undo; agent-sandbox undo file; cat file; touch go; await "! squeue -h | grep ."'
  [[ ${lines[0]} =~ ^agent-sandbox:\ (job\ [0-9]+|a\ sandbox)\ is\ running && ${lines[-1]} == one ]]
  outside 'rm up go'
  run outside "$functions agent-sandbox --quiet sh -c '$wait_for_go' & await 'ls up'; agent-sandbox undo; touch go; wait"
  has 'a sandbox is running'
  outside 'rm up go'
  outside "agent-sandbox --quiet sh -c '$wait_for_go'" &
  run on n1 alice "cd $project; $functions await 'ls up'; agent-sandbox undo; touch go"
  wait
  has 'a sandbox on another host is running'
}

@test "undo follows no link, and opens what the agent has closed" {
  outside 'mkdir dir shut ~/victim; echo mine | tee dir/file file shut/file >/dev/null; echo kept | tee ~/victim/file ~/target >/dev/null'
  session "rm -r dir file shut/file; ln -s $home/victim dir; ln -s $home/target file; ln -s $home/victim new; chmod 0 shut; mkdir -p a/b; chmod 0 a/b a"
  run outside 'agent-sandbox changes --patch'
  has "+a link to $home/target"
  lacks kept
  run outside 'agent-sandbox undo 2>/dev/null; cat dir/file file shut/file ~/victim/file ~/target | xargs; ls | xargs'
  is $'mine mine mine kept kept\ndir file shut'
}

@test "a file's group and ACL come back with it" {
  needs_cluster
  outside 'echo data >file; chgrp lab file; chmod 600 file; setfacl -m u:bob:r file'
  before=$(outside 'getfacl file')
  session 'rm file'
  run outside 'agent-sandbox undo 2>/dev/null; getfacl file'
  is "$before"
}

@test "large files, environments and blocked files are not stored, and undo destroys none of them" {
  configure <<<'blocked_files = [".env*"]'
  outside 'truncate -s 65M large; mkdir -p node_modules/a venv data; touch node_modules/a/b venv/pyvenv.cfg; echo hunter2 >.env; echo small | tee grows data/file >/dev/null'
  run outside 'agent-sandbox --snapshot sh -c "rm -r large node_modules data/file; truncate -s 65M result grows; touch data/CACHEDIR.TAG"'
  has 'the snapshot leaves out large, which'
  run outside 'agent-sandbox undo'
  exits 1
  for line in 'cannot restore large:' 'cannot restore node_modules:' 'result is new, and stays' 'which is now grows.displaced-'; do has "$line"; done
  run outside 'cat grows data/file .env; stat -c %s result grows.displaced-*; grep -rl hunter2 ~/.local/share'
  is $'small\nsmall\nhunter2\n68157440\n68157440'
}

@test "a slow snapshot shows progress, stops, and says what it has left out" {
  outside 'mkdir -p a/b/c/d/e/f/g; touch a/b/c/d/e/f/g/deep; echo kept >top'
  run outside 'strace -fo /dev/null -e trace=statx -e inject=statx:delay_enter=500000 agent-sandbox --snapshot rm -r a top'
  has 'taking a snapshot: listing the project...'
  has 'the snapshot leaves out a/'
  run outside 'agent-sandbox undo; cat top'
  has 'cannot restore all of a/'
  [[ ${lines[-1]} == kept ]]
}

@test "names and contents from the agent cannot drive the terminal" {
  session 'printf "\033]0;title\007\tx\n" >"$(printf "a\033[2J\nb")"'
  run outside 'agent-sandbox changes; agent-sandbox changes --patch; agent-sandbox changes --json --patch'
  lacks $'\033'
  has 'added     a\x1b[2J\x0ab'
  has $'+\\x1b]0;title\\x07\tx'
}

@test "undo can be run again after a kill, and after a full disk" {
  outside 'for n in $(seq 50); do seq $n 9999 >$n; done'
  before=$(outside "$state")
  session 'rm ?; for name in ??; do echo changed >$name; done'
  run outside 'strace -fo /dev/null -e inject=renameat:signal=KILL:when=20 agent-sandbox undo; agent-sandbox changes | wc -l'
  ((lines[-1] > 20 && lines[-1] < 50))
  run outside 'strace -fo /dev/null -e inject=fsync:error=ENOSPC agent-sandbox undo'
  has 'nothing was undone, since what it would replace cannot be saved'
  run outside '(trap "" XFSZ; ulimit -f 20; agent-sandbox undo 40)'
  has 'cannot restore 40: '
  run outside "agent-sandbox undo 2>/dev/null; $state"
  is "$before"
}

@test "snapshots share their contents, and old ones go" {
  store='cd $(agent-sandbox home)/../snapshots; flock lock true'
  outside 'head -c 1M /dev/urandom >data; cp data copy'
  for step in 'mv data moved' 'touch moved' true; do session "$step"; done
  run outside "$store; cat *.pack | wc -c; ls *.snapshot | wc -l"
  is $'1048576\n3'
  outside "$store"'; rm *.snapshot; printf "agent-sandbox snapshot 1\n28:3:old4:10001:x1:04:none3:1:p" >old.snapshot; touch -d yesterday *'
  session true
  run outside "$store; ls | sed 's/.*\.//' | sort | xargs"
  is 'listing lock pack snapshot'
}

@test "snapshots that share most of a listing each restore their own state" {
  outside 'for n in {1..60}; do mkdir -p all/$n/in; echo $n | tee all/$n/{a,b,c,d,e,f,g,h,in/file} >/dev/null; done; sleep 3'
  states=()
  for step in 'rm -r all/1/in' 'echo new >all/2/a' 'mkdir all/1/in; touch all/1/in/other' 'rm -r all'; do
    states+=("$(outside "$state")")
    session "$step"
  done
  mapfile -t ids < <(outside 'cd $(agent-sandbox home)/../snapshots; ls *.overlay >/dev/null && ls -tr *.snapshot | cut -d. -f1')
  for index in 2 0 3 1; do
    run outside "agent-sandbox undo --session ${ids[index]:?} 2>/dev/null; $state"
    is "${states[index]}"
  done
}

@test "a version 1 snapshot that only lists its differences from an earlier one opens" {
  store=$(outside 'agent-sandbox home')/../snapshots
  tar -C "$BATS_TEST_DIRNAME/../../samples/snapshots-1-overlay" -c . | outside "mkdir $store; tar -x -C $store"
  run outside 'agent-sandbox undo 2>/dev/null; cat small/*; ls many | wc -l'
  is $'stored in an overlay\n60'
}

@test "a version 1 snapshot opens, and one of a later version is refused" {
  store=$(outside 'agent-sandbox home')/../snapshots
  tar -C "$BATS_TEST_DIRNAME/../../samples/snapshots-1" -c . | outside "mkdir $store; tar -x -C $store"
  run outside 'agent-sandbox undo 2>/dev/null; cat link; stat -c %a dir/file'
  is $'stored in version 1\n604'
  outside "echo agent-sandbox snapshot 2 >$store/later.snapshot"
  run outside 'agent-sandbox --snapshot touch ran'
  has 'comes from a newer agent-sandbox'
  has 'nothing was run'
}
