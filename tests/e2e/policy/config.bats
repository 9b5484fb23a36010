#!/usr/bin/env bats
# Layers, the admin's file, the bash tool's files, and the commands that report on them.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"

directory='~/.config/agent-sandbox'

@test "variables are blocked by name and pattern, allowed and set" {
  configure <<'END'
blocked_env_vars = ["PLAIN"]
blocked_env_patterns = ["lab_*/i"]
allowed_env_vars = ["KEPT_TOKEN"]
sandbox_env = ["DATA=$HOME/data"]
END
  run outside 'PLAIN=x LAB_A=x Lab_b=x KEPT_TOKEN=kept agent-sandbox --quiet printenv PLAIN LAB_A Lab_b KEPT_TOKEN DATA'
  is $'kept\n'"$home/data"
}

@test "modules are loaded inside, from the launch's MODULEPATH" {
  put '~/modules/tool/1.lua' <<<'setenv("TOOL", os.getenv("SANDBOX_ACTIVE") or "outside")'
  configure <<<'sandbox_modules = ["tool/1"]'
  run outside 'MODULEPATH=~/modules agent-sandbox --quiet printenv TOOL'
  is 1
  configure <<<'sandbox_modules = ["missing"]'
  run outside 'MODULEPATH=~/modules agent-sandbox --quiet echo ran'
  exits 125
  has 'cannot load sandbox_modules: missing'
}

@test "the process limit and the system call filter can be adjusted" {
  configure <<<$'sandbox_nproc_limit = 777\nblocked_syscalls = ["getpriority"]\nallowed_syscalls = ["keyctl"]'
  run inside 'ulimit -Hu; probe syscall keyctl >/dev/null'
  exits 0
  is 777
  denied 'probe syscall getpriority' "$EPERM"
}

@test "conf.d files apply in order, to the projects that they match" {
  put "$directory/conf.d/10.toml" <<<'sandbox_env = ["A=first", "B=first"]'
  put "$directory/conf.d/20.toml" <<<$'match = ["~/project-*"]\nsandbox_env = ["A=second"]'
  put "$directory/conf.d/30.toml" <<<$'match = ["/elsewhere/*"]\nsandbox_env = ["A=third"]'
  run inside 'echo $A $B'
  is 'second first'
}

@test "the first launch writes the template, and nothing overwrites edits" {
  run outside "agent-sandbox --quiet true; grep -c '^# *home_access' $directory/sandbox.toml"
  is 1
  run outside "echo 'sandbox_quiet = true' >$directory/sandbox.toml; agent-sandbox true; agent-sandbox config init; cat $directory/sandbox.toml"
  has $'exists, and is left as it is\nsandbox_quiet = true'
}

@test "the sample admin file loads" {
  needs_cluster
  as_root 'install -Dm644 /usr/local/share/agent-sandbox/examples/sandbox.toml /etc/agent-sandbox/sandbox.toml'
  run outside 'agent-sandbox config check'
  has 'valid'
  has '0 warnings'
}

@test "the admin's denials hold against the user's grants" {
  needs_cluster
  outside 'mkdir -p /shared/lab/{open,closed,secret} ~/tools; echo data >/shared/lab/secret/file; ln -s /shared/lab/closed ~/link'
  configure_site <<'END'
denied_writable_paths = ["/shared/lab/closed"]
extra_blocked_paths = ["/shared/lab/secret"]
home_readonly = ["tools"]
blocked_env_vars = ["LICENCE"]
private_tmp = true
slurm_scope = "session"
locked = ["slurm_scope"]
END
  configure <<'END'
replace = ["extra_blocked_paths", "home_readonly", "blocked_env_vars"]
extra_blocked_paths = []
home_readonly = []
blocked_env_vars = []
extra_writable_paths = ["/shared/lab", "~/link"]
readonly_mounts = ["/shared/lab/secret"]
home_writable = ["tools"]
allowed_env_vars = ["LICENCE"]
private_tmp = false
END
  inside 'touch /shared/lab/open/file'
  denied 'touch /shared/lab/closed/file' "$EROFS"
  denied 'touch ~/link/file' "$EROFS"
  denied 'cat /shared/lab/secret/file' "$ENOENT"
  denied 'touch ~/tools/file' "$EROFS"
  outside 'touch /tmp/host'
  denied 'cat /tmp/host' "$ENOENT"
  run outside 'LICENCE=hunter2 SLURM_SCOPE=user agent-sandbox env'
  lacks hunter2
  has 'the admin locked it to session'
}

@test "users can only narrow the admin's project parents" {
  needs_cluster
  configure_site <<<'allowed_project_parents = ["/shared"]'
  configure <<<'allowed_project_parents = ["~", "/shared/mine"]'
  run outside 'mkdir /shared/{mine,other}; for d in . /shared/other /shared/mine; do agent-sandbox --project-dir $d true 2>/dev/null; echo $?; done'
  is $'125\n125\n0'
}

@test "an admin file that is malformed, unreadable or not root's alone refuses the launch" {
  needs_cluster
  for fault in 'echo "x = [" >>sandbox.toml' 'echo "private_tpm = true" >>sandbox.toml' 'chmod 600 sandbox.toml' 'chmod 666 sandbox.toml' \
    'chown alice sandbox.toml' 'chmod 777 .' 'chmod 700 .' 'ln -sf /nowhere sandbox.toml'; do
    as_root 'rm -rf /etc/agent-sandbox'
    configure_site <<<'private_ipc = true'
    inside true
    as_root "cd /etc/agent-sandbox; $fault"
    run inside true
    exits 125
    has /etc/agent-sandbox
  done
}

@test "a network rule that cannot be enforced warns, and the admin's refuses" {
  needs_cluster
  configure <<<'network_blocklist = ["example.net"]'
  run outside 'agent-sandbox --network open true'
  exits 0
  has 'cannot be enforced'
  configure_site <<<'network_blocklist = ["example.org"]'
  run outside 'agent-sandbox --network open true'
  exits 125
  has 'cannot be enforced'
}

@test "the bash tool's files are read, never run, and can be imported" {
  put "$directory/sandbox.conf" <<<$'HOME_READONLY+=(\n  "notes" # mine\n)\nSANDBOX_ENV+=("A=$HOME/a")'
  put "$directory/user.conf" <<<"SANDBOX_ENV+=('B=b b')"
  put "$directory/conf.d/here.conf" <<<$'[[ "$_PROJECT_DIR" == "$HOME"/project-* ]] || return 0\nSANDBOX_ENV+=(C=c)'
  put "$directory/conf.d/there.conf" <<<$'[[ "$_PROJECT_DIR" == /elsewhere/* ]] || return 0\nSANDBOX_ENV+=(C=wrong)'
  outside 'echo notes >~/notes'
  run inside 'cat ~/notes; echo "$A $B $C"'
  is $'notes\n'"$home/a b b c"
  outside "agent-sandbox config import && rm $directory/*.conf $directory/conf.d/*.conf"
  run inside 'cat ~/notes; echo "$A $B $C"'
  is $'notes\n'"$home/a b b c"

  outside "rm $directory/sandbox.toml"
  put "$directory/user.conf" <<<$'PRIVATE_TMP=true\nHOME_READONLY+=("$(touch ran)")'
  run outside 'agent-sandbox true; echo $?; ls'
  has 'user.conf:2: '
  [[ ${lines[-1]} == 125 ]]
}

@test "the admin's file in the bash tool's syntax is enforced too" {
  needs_cluster
  as_root 'mkdir /etc/agent-sandbox; echo "BLOCKED_ENV_VARS+=(LICENCE)" >/etc/agent-sandbox/sandbox.conf'
  configure <<<'allowed_env_vars = ["LICENCE"]'
  run outside 'LICENCE=hunter2 agent-sandbox env'
  has SANDBOX_ACTIVE
  lacks hunter2
}

@test "config show names the file and line of each value" {
  configure <<<$'\nhome_access = "read"\ndevices = [\n  "/dev/fuse",\n]'
  run outside 'agent-sandbox config show'
  [[ $output =~ home_access\ =\ \"read\"\ +#\ [^\ ]*sandbox.toml:2 && $output =~ \"/dev/fuse\",\ +#\ [^\ ]*sandbox.toml:4 ]]
  run outside 'SLURM_SCOPE=user agent-sandbox config show --json | jq -r ".slurm_scope.origin, .private_tmp.value"'
  is $'$SLURM_SCOPE\ntrue'
}

@test "config check warns of an unknown key, and suggests the nearest" {
  configure <<<'readonly_mount = ["/srv"]'
  run outside 'agent-sandbox config check'
  exits 0
  has 'sandbox.toml:1: unknown key "readonly_mount"; did you mean "readonly_mounts"?'
}

@test "--dry-run prints the plan and changes nothing" {
  configure <<<"blocked_files = [\"$project/.env\"]"
  run outside 'agent-sandbox --dry-run touch ran; ls -A'
  [[ $output =~ writable\ +$project\ +the\ project && ${lines[-1]} != ran && ${lines[-1]} != .env ]]
  run outside 'agent-sandbox --dry-run --json true | jq -r ".mounts[] | select(.path == \"/usr\") | .access"'
  is read-only
}

@test "explain gives the same verdicts inside and outside, and its line works" {
  outside 'mkdir ~/data; echo data >~/data/file'
  script='for target in . /usr/bin ~/data/file ~/.ssh/canary \$MY_TOKEN \$EDITOR example.org:443; do agent-sandbox explain --json $target | jq -r .verdict; done | xargs'
  run outside "$script"
  verdicts=$output
  is 'writable read-only private blocked blocked passed reachable'
  run inside "$script"
  is "$verdicts"
  line=$(inside 'agent-sandbox explain --json ~/data | jq -r .line; agent-sandbox explain --json \$MY_TOKEN | jq -r .line')
  configure <<<"$line"
  run outside 'MY_TOKEN=token agent-sandbox --quiet sh -c "cat ~/data/file; echo \$MY_TOKEN"'
  is $'data\ntoken'
}

@test "explain's advice works beside a config that has the key, offers writing, and exposes no token" {
  configure <<<$'home_readonly = ["notes"]\n[[credential]]\nenv = "MY_KEY"\nhosts = ["example.org"]'
  outside 'mkdir -p ~/data ~/.config/gh; touch ~/notes ~/.config/gh/hosts.yml'
  follow='follow() { advice=$(agent-sandbox explain --json $1); file=$(jq -r .file <<<"$advice"); mkdir -p ${file%/*}; jq -r .$2 <<<"$advice" >$file; }'
  outside "export MY_KEY=x; $follow; follow ~/data write_line"
  run outside 'MY_KEY=x agent-sandbox --quiet touch ~/data/new; ls ~/data'
  is new
  for target in '~/.config' '~/.config/gh' '~/.config/gh/hosts.yml' '~/.netrc'; do
    run outside "MY_KEY=x agent-sandbox explain $target"
    has 'logins or keys'
    lacks ' = ['
  done
}

@test "a config of the bash tool's usual kind launches, and says once what becomes of rules with a path" {
  put "$directory/sandbox.conf" <<'END'
READONLY_MOUNTS=("/usr" "/lib" "/lib64" "/bin" "/sbin" "/etc" "/no/such/software")
HOME_READONLY=(".bashrc" ".no-such-file")
HOME_WRITABLE=(".no-such-cache")
NETWORK_BLOCKLIST+=("[::]/0:25" "example.org/upload")
END
  run outside 'agent-sandbox true 2>&1 | grep -c -e warning -e "the whole host is blocked for example.org/upload"
    agent-sandbox true 2>&1 | grep -c -e warning -e example.org
    for target in [2001:db8::1]:25 example.org:443 example.net:443; do agent-sandbox explain --json $target | jq -r .verdict; done'
  is $'1\n0\nblocked\nblocked\nreachable'
}

@test "each setting that the environment can override is overridden" {
  run outside 'HOME_ACCESS=read SLURM_SCOPE=user SANDBOX_BACKEND=bwrap SANDBOX_QUIET=true SANDBOX_NPROC_LIMIT=321 \
    CLEANUP_MATERIALIZED_BLOCKED_FILES=1 agent-sandbox config show | grep -c "# .[A-Z_]*$"
    SANDBOX_NPROC_LIMIT=3210 agent-sandbox --quiet bash -c "ulimit -u"'
  is $'6\n3210'
}

@test "an empty choice and half of a surrogate pair are errors that name their line" {
  for line in 'home_access = ""' 'home_readonly = ["\ud83d"]'; do
    configure <<<$'\n'"$line"
    run outside 'agent-sandbox true'
    exits 125
    has sandbox.toml:2
  done
}
