#!/usr/bin/env bats
# Ordinary git in a sandbox.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

setup() {
  make_home
  put '~/.gitconfig' <<<$'[user]\nname = a\nemail = a@test\n[init]\ndefaultBranch = main\n[protocol "file"]\nallow = always'
  outside 'git init -q; mkdir .claude; echo old | tee .pre-commit-config.yaml .claude/settings.json file >/dev/null; git add -A; git commit -qm first'
}

quietly() { inside "set -e; $1" 2> >(grep -v 'run: agent-sandbox review' >&2); }

@test "a checkout across protected files works, and no later commit on either side reverts it" {
  outside 'git switch -qc theirs; echo new | tee .pre-commit-config.yaml .mcp.json .claude/added >/dev/null; git rm -q .claude/settings.json
    git add -A; git commit -qm theirs; git switch -q main'
  run quietly 'git merge -q theirs; cat .pre-commit-config.yaml .mcp.json; ls .claude/*.json 2>/dev/null || true; git status -s; echo 2 >file; git commit -qam inside'
  is $'new\nnew'
  run outside 'cat .pre-commit-config.yaml; git status -s; echo 3 >file; git add -A; git commit -qam outside; git diff --name-only theirs'
  is $'old\nfile'
  run outside 'agent-sandbox review --accept >/dev/null 2>&1; cat .pre-commit-config.yaml; echo mine >.mcp.json; git status -s; grep -c agent-sandbox .git/info/exclude'
  is $'new\n M .mcp.json\n0'
}

@test "the marks in the index go when a copy of the project has no held change" {
  quietly 'echo new >.pre-commit-config.yaml; git commit -qam inside'
  run outside 'cp -a . ~/copy; git status -s; cd ~/copy; agent-sandbox --quiet true; git status -s'
  is ' M .pre-commit-config.yaml'
}

@test "a commit outside reverts nothing while the sandbox still runs" {
  run outside "$functions"'agent-sandbox --quiet sh -c "echo new >.pre-commit-config.yaml; git commit -qam inside; touch ../up .git/up; until [ -e .git/go ]; do sleep 0.05; done
      git status -s" 2>/dev/null &
    await "ls .git/up"; echo 2 >file; git commit -qam outside; touch .git/go; wait; git show HEAD:.pre-commit-config.yaml; cat .pre-commit-config.yaml'
  is $'new\nold'
}

@test "a second sandbox in the project does not get in the way" {
  outside 'agent-sandbox --quiet sh -c "until [ -e .git/go ]; do sleep 0.05; done" 2>/dev/null' &
  run quietly 'for n in 1 2 3; do echo $n >.pre-commit-config.yaml; git commit -qam $n
      git -c alias.slow="!sleep 0.3; echo $n$n >.pre-commit-config.yaml; git commit -qam x" slow; git show HEAD:.pre-commit-config.yaml; done; touch .git/go'
  wait
  is $'11\n22\n33'
}

@test "remotes, upstreams and the like reach the real config by themselves, and other settings wait" {
  outside 'git config alias.mine status'
  run inside 'git remote add origin https://example.org/a.git; git remote add hub https://example.org/a/b.git; git update-ref refs/remotes/origin/main HEAD
    git branch -qu origin/main; git branch -m trunk; git config pull.rebase true; git config alias.mine'
  is status
  run outside 'git remote get-url hub; git rev-parse --abbrev-ref trunk@{u}; git config pull.rebase; git config alias.mine; git remote | xargs'
  is $'https://example.org/a/b.git\norigin/main\ntrue\nstatus\nhub origin'
  before=$(outside 'cat .git/config')
  quietly 'git config alias.x "!sh"; git config remote.evil.url "ext::sh -c x"; git remote add ssh git@example.org:a/b; git config remote.self.url ssh://localhost$PWD; git config remote.here.url $PWD
    git remote remove hub; git remote set-url origin https://example.net/a.git; git config branch.trunk.remote folder; git config core.worktree $PWD; git config include.path x'
  run outside 'cat .git/config'
  is "$before"
  run quietly 'git config alias.x'
  is '!sh'
}

@test "push -u works, and so does cloning a dependency" {
  outside 'git clone -q --bare . ~/library.git'
  configure <<<'home_readonly = ["library.git"]'
  run inside 'git clone -q ~/library.git dependency; sleep 1.5; git -C dependency pull -q; git -C dependency status -sb; rm -rf dependency'
  is '## main...origin/main'
  run quietly 'git init -q --bare ~/own.git; git remote add origin ~/own.git; git push -qu origin main; git status -sb'
  is '## main...origin/main'
}

@test "worktrees and submodules can be added, used and removed, on both sides" {
  outside 'git clone -q --bare . ~/library.git'
  configure <<<'home_readonly = ["library.git"]'
  run inside 'set -e; git worktree add -q .claude/worktrees/a; git -C .claude/worktrees/a commit -q --allow-empty -m tree
    git submodule -q add ~/library.git third/library; git commit -qm submodule; sleep 1.5; git -C third/library status -s; echo added'
  is added
  run outside 'git -C .claude/worktrees/a log -1 --format=%s; git -C third/library remote -v | wc -l; git submodule status | wc -l'
  is $'tree\n2\n1'
  run inside 'set -e; git worktree remove .claude/worktrees/a; git submodule -q deinit -f third/library; git submodule -q update --init; git status -s; cat third/library/file'
  is old
}

@test "in a linked worktree, an upstream reaches the repository's config, and a command does not" {
  outside 'git worktree add -q ~/tree'
  project=$home/tree quietly 'git branch -qu main; git config core.editor evil'
  run outside 'git config branch.tree.merge; git config core.editor'
  is refs/heads/main
}

@test "LFS and pre-commit install their hooks, which run inside" {
  put hooks.yaml <<<'repos: [{repo: local, hooks: [{id: a, name: a, entry: "sh -c \"touch .git/checked\"", language: system, always_run: true}]}]'
  run quietly 'git lfs install --local >/dev/null; git lfs track "*.bin" >/dev/null; echo data >a.bin; cat hooks.yaml >.pre-commit-config.yaml
    pre-commit install >/dev/null; git add -A; git commit -qm large >/dev/null 2>&1; rm .git/checked; git lfs ls-files -n'
  is a.bin
  run outside 'ls .git/hooks | grep -v sample; git config filter.lfs.process'
  is 'git-lfs filter-process'
}

@test "git by its full path works too, and so does the bwrap backend" {
  run outside 'agent-sandbox --quiet --backend bwrap sh -c "/usr/bin/git config user.name b; echo new >.pre-commit-config.yaml; git stash -q; cat .pre-commit-config.yaml"; git config user.name'
  is $'old\nb'
}

@test "seeded random commands give the same refs, index and files inside and outside" {
  put '~/.local/bin/git-sequence' <"$support/git-sequence"
  outside 'chmod +x ~/.local/bin/git-sequence; cp -a . ~/start'
  for seed in ${GIT_SEEDS:-1 2 3 4}; do
    outside "cp -a ~/start ~/plain-$seed; cp -a ~/start ~/confined-$seed"
    plain=$(project=$home/plain-$seed outside "git-sequence $seed 60")
    confined=$(project=$home/confined-$seed quietly "git-sequence $seed 60")
    diff <(echo "$plain") <(echo "$confined")
    has_work=$(grep -c ': 0$' <<<"$plain")
    ((has_work > 20))
    finish='git reset -q; git add -A; git write-tree; git for-each-ref'
    run outside "cd ~/confined-$seed; agent-sandbox review --accept >/dev/null 2>&1; $finish"
    is "$(outside "cd ~/plain-$seed; $finish")"
  done
}
