#!/usr/bin/env bats
# What holds on every backend. TEST_MODE names one. The nodes have no plugin, so jobs use it too.
source "$BATS_TEST_DIRNAME/../../../support/api.bash"
source "$BATS_TEST_DIRNAME/../../../support/backends.bash"
backend=$TEST_MODE

setup() {
  needs_cluster
  TEST_MODE=wrapper make_home
  use_backend "$backend"
}

@test "the project is writable, temporary files are thrown away, and the real home is not changed" {
  run quietly 'echo $SANDBOX_BACKEND >file; touch ~/scratch && mktemp >made && ls ~/project-*/file >/dev/null'
  exits 0
  run outside 'cat file; ls ~/scratch $(cat made) 2>/dev/null; find /tmp -maxdepth 2 -path "/tmp/agent-sandbox-*/*" 2>/dev/null; true'
  is "$backend"
}

@test "the private home lasts, and is the one that the native backend has" {
  outside 'git config --global user.name Alice; agent-sandbox --quiet --backend native sh -c "mkdir ~/old; echo one >~/old/file"'
  quietly 'echo two >>~/old/file; mkdir -p ~/new ~/.local/new; echo three | tee ~/new/file ~/.local/new/file ~/.claude/file ~/.local/sandbox/bin/file
    git config --global alias.st status'
  read_all='cd; cat old/file {new,.local/new,.claude,.local/sandbox/bin}/file | xargs; git config user.name; git config alias.st'
  run quietly "$read_all"
  is $'one two three three three three\nAlice\nstatus'
  run outside "agent-sandbox --quiet --backend native bash -c '$read_all'; ls \$(agent-sandbox home)/../views 2>/dev/null"
  is $'one two three three three three\nAlice\nstatus'
}

@test "keys, the home directory, and others' files are out of reach" {
  on login bob 'chmod 755 ~; echo data | tee ~/data /shared/data /tmp/data >/dev/null'
  outside 'echo x >~/notes; ln -s ~/.ssh/canary link'
  for path in "$home"/{.ssh/canary,notes} link /home/bob/data /shared/data /tmp/data /etc/slurm/slurm.conf; do denied "grep -q . $path" "$ENOENT|$EACCES"; done
  denied "echo >>$home/.local/bin/probe" "$EROFS|$EACCES"
  denied "chmod 644 $home/.ssh/canary" "$ENOENT|$EPERM"
  denied "chgrp lab $home/.local/bin/probe" "$EROFS|$EPERM"
  denied "ln $home/.local/bin/probe hard" 'Invalid cross-device link'
  as_root 'install -d -o alice /usr/local/alices'
  denied 'echo >/usr/local/alices/file' "$EROFS|$EACCES"
}

@test "blocked paths under a granted parent stay hidden, and their neighbours work" {
  outside 'mkdir -p data/private src /shared/lab/{open,shut}; echo x | tee data/private/a .env /shared/lab/{open,shut}/a >/dev/null'
  configure <<<'readonly_mounts = ["/shared/lab"]
extra_blocked_paths = ["/shared/lab/shut", "$SANDBOX_PROJECT_DIR/data/private"]
blocked_files = ["$SANDBOX_PROJECT_DIR/.env"]'
  for path in /shared/lab/shut/a data/private/a .env; do denied "grep -q . $path" "$ENOENT|$EACCES|silent status 1"; done
  inside 'cat /shared/lab/open/a >src/copy'
  denied 'touch /shared/lab/open/b' "$EROFS|$EACCES"
  denied 'python3 -c "import os; os.rename(\"data\", \"moved\")"' "$EBUSY|$EACCES"
}

@test "a readable home directory still hides its keys, and gives an agent its private directory" {
  outside 'echo x >~/notes; mkdir ~/.claude; echo {} >~/.claude/settings.json'
  configure <<<'home_access = "read"'
  inside 'cat ~/notes ~/.claude/settings.json && touch ~/.claude/planted'
  outside '[[ ! -e ~/.claude/planted ]]'
  denied 'cat ~/.ssh/canary' "$ENOENT|$EACCES"
  denied "echo >>$home/notes" "$EROFS|$EACCES"
}

@test "munge, the user's session bus and processes outside are out of reach, in an open network too" {
  outside 'rm -f /run/user/5001/bus; setsid -f python3 -c "
import os, socket
server = socket.socket(socket.AF_UNIX); server.bind(\"/run/user/5001/bus\"); server.listen()
open(\"pid\", \"w\").write(str(os.getpid())); import time; time.sleep(300)" >/dev/null 2>&1 </dev/null
    '"$functions"' await "grep . pid"; ln -s /run/munge/munge.socket.2 link'
  for mode in filtered open; do
    configure <<<"network_filter_mode = \"$mode\""
    denied 'munge -n' "$ENOENT|$EACCES"
    denied 'munge -n --socket link' "$ENOENT|$EACCES"
    denied 'python3 -c "import socket; socket.socket(socket.AF_UNIX).connect(\"/run/user/5001/bus\")"' "$ENOENT|$EACCES"
    denied 'kill -URG $(cat pid)' "$ESRCH|$EPERM"
    denied 'grep -q HOME /proc/$(cat pid)/environ' "$ENOENT|$EACCES"
    denied 'prlimit --pid $(cat pid) --core=0' "$ESRCH|$EPERM"
  done
  outside 'kill $(cat pid); rm /run/user/5001/bus'
  denied 'probe syscall keyctl' "$EPERM"
}

@test "everyday tools work" {
  put work.py <<'END'
import multiprocessing, os, pty, shutil
if __name__ == "__main__":
    os.makedirs("a/b")
    os.rename("a/b", "b")
    shutil.copy2("work.py", "b")
    with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
        print(pool.map(abs, [-1, -2]), manager.list([3])[0], os.isatty(pty.openpty()[1]))
END
  run quietly 'python3 work.py; whoami; chmod +x work.py; tar -c b | tar -x -C a; git init -q && git add . &&
    git -c user.name=a -c user.email=a@test commit -qm one && git log --format=%s; echo "int main() {}" | gcc -xc - && ./a.out &&
    strace -o /dev/null true && agent-sandbox explain "\$GH_TOKEN" | head -n 1 | cut -c-18'
  is $'[1, 2] 3 True\nalice\none\n$GH_TOKEN: blocked'
}

@test "status, stdio and signals are the command's" {
  run quietly 'cat; echo error >&2; exit 7' <<<input
  is $'input\nerror'
  exits 7
  run outside 'python3 -c "import subprocess; print(subprocess.call([\"agent-sandbox\", \"sh\", \"-c\", \"kill -USR1 \$\$\"]))" 2>/dev/null'
  is -10
  run outside "$functions"'agent-sandbox bash -c "trap \"echo once; sleep 0.3; exit 3\" TERM; touch up; sleep 20 & wait" 2>/dev/null &
    await "ls up"; kill $!; wait $!'
  is once
  exits 3
}

# With or without a sandbox, bash sometimes reaps a job that it has killed only when it runs the next program.
@test "Ctrl-C, Ctrl-Z and fg behave as outside" {
  outside "$functions$terminal"'keys "agent-sandbox sh -c \"echo began; exec cat\"" Enter; screen ^began
    keys C-z; screen Stopped; keys fg Enter; screen "^agent-sandbox sh -c"; keys again Enter; await "[[ \$(tmux capture-pane -p | grep -c ^again) == 2 ]]"
    keys C-c; prompt outer:; keys "echo status \$?" Enter; screen "^status 130"
    keys "agent-sandbox env PS1=inner: bash --norc" Enter; screen ^inner:; keys "sleep 982" Enter; started "sleep 982"; keys C-z; screen "Stopped.*sleep 982"
    keys "kill -9 %1" Enter; await "keys /bin/true Enter; [[ ! -e /proc/$pid ]]"; keys exit Enter; prompt outer:; keys "echo back \$((1+1))" Enter; screen "^back 2"'
}

@test "all that is inside ends with the command, and with a killed launcher" {
  inside 'setsid -f sleep 987; (sleep 987 &); python3 -c "
import os, time
end = time.time() + 3
while time.time() < end:
    os.fork() and os._exit(0)
    os.setsid()
open(\"survived\", \"w\")"'
  outside '! pgrep -fx "sleep 987" && sleep 3 && [[ ! -e survived ]]'
  for victim in '$!' '-$!'; do
    outside "$functions"'set -m; agent-sandbox sh -c "setsid -f sleep 987; exec sleep 987" >/dev/null 2>&1 &
      await "[[ \$(pgrep -cfx \"sleep 987\") == 2 ]]"; kill -KILL -- '"$victim"'; await "! pgrep -fx \"sleep 987\""'
  done
  inside true
  run outside 'find /tmp -maxdepth 2 -path "/tmp/agent-sandbox-*/*" 2>/dev/null; true'
  silently_exits 0
}

@test "network rules hold, and a credential is injected" {
  put '~/keys/api' <<<"$secret"
  credential 'from_file = "~/keys/api"' 'network_blocklist = ["other.lab.test:80"]'
  run quietly 'curl -sS -H "key: $API_KEY" https://api.lab.test; curl -sS http://other.lab.test'
  has welcome
  has 'is denied by other.lab.test:80'
  configure <<<'network_filter_mode = "isolated"'
  denied 'curl -sS -m 3 https://api.lab.test' "Failed to connect|$ECONNRESET"
  inside sinfo
}

@test "a server inside is reachable there, and one on the host's loopback is not" {
  inside "$functions"'python3 -m http.server -b 127.0.0.1 8123 & await "curl -f localhost:8123/"'
  outside 'setsid -f sh -c "echo \$\$ >pid; exec timeout 120 python3 -m http.server -b 127.0.0.1 8124" >/dev/null 2>&1 </dev/null; '"$functions"'await "curl -f localhost:8124/"'
  denied 'curl -sf localhost:8124/' 'silent status (7|22)'
  outside 'kill $(cat pid)'
}

@test "jobs and their steps are confined too" {
  run quietly "$functions"'show -N2 --wrap "echo \$SANDBOX_BACKEND; '"$peek"'; touch ~/file \$TMPDIR/file ./made; srun sh -c \"'"$peek"'\"" |
    grep -v warning; srun -n2 sh -c "'"$peek"'" 2>/dev/null; ls made'
  is "$backend"$'\nhidden\nhidden\nhidden\nhidden\nhidden\nmade'
}

@test "real Claude Code runs a confined command, and its conversation is kept" {
  tar -C "$TEST_TOOLS/claude" -c . | outside 'tar -x -C ~/.local'
  configure <<<'credentials = ["anthropic"]'
  time_limit=180 run outside "ANTHROPIC_API_KEY=$secret CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 agent-sandbox claude -p 'RUN[[$peek]]' </dev/null"
  has 'RESULT: hidden'
  outside 'ls ~/.claude/projects/*/*.jsonl'
}

@test "verify passes, with jobs, and leaves nothing behind" {
  listing='ls -A . ~ ~/.ssh | grep -v -e .claude -e .codex -e .gemini -e .cache; ls -A /tmp /var/tmp | grep verify || true'
  before=$(outside "$listing")
  run outside 'agent-sandbox verify --slurm'
  exits 0
  has 'held      step in a job  munge cannot be reached'
  if lacks_pmix; then output=$(grep -v PMIx <<<"$output"); fi
  lacks untested
  [[ $backend == landlock ]] || lacks absent
  [[ $(outside "$listing") == "$before" ]]
}

@test "start-up and config files come without their secrets, and still work" {
  outside 'mkdir -p ~/.vim/{undo,plugin} ~/.dotfiles; echo hunter2 >~/.vim/undo/env; echo "let g:ai_token = \"hunter2\"" >~/.vim/plugin/ai.vim; echo kept >~/.vim/vimrc
    printf "export KEPT=yes API_KEY=hunter2\nalias up=\"curl -u x https://me:hunter2@host\"\n" >~/.bashrc
    echo "export DB_PASS=hunter2 LINKED=yes" >~/.dotfiles/profile; ln -s .dotfiles/profile ~/.profile
    git config --global user.name Alice; git config --global github.token hunter2; git config --global url.https://me:hunter2@host/.insteadOf lab:
    printf "channels:\n  - https://conda.lab/t/hunter2-0123456789ab/main\n" >~/.condarc'
  look='for home in ~ '$home'; do cat $home/.{bashrc,profile,dotfiles/profile,gitconfig,condarc} $home/.vim/{undo/env,plugin/ai.vim,vimrc}; done 2>/dev/null
    . ~/.bashrc; . ~/.profile; echo "works: $KEPT $LINKED ${API_KEY-unset} $(git config user.name)"'
  for access in tmpwrite read; do
    before="HOME_ACCESS=$access" run quietly "$look"
    lacks hunter2
    for text in 'works: yes yes unset Alice' https://conda.lab/main kept; do has "$text"; done
  done
  run outside "$look"
  [[ $(grep -c hunter2 <<<"$output") == 19 ]]
}

@test "an editor's settings in subdirectories are filtered, whatever their names" {
  outside 'mkdir -p ~/.config/nvim/lua/me/view; echo "ai = { api_key = \"hunter2\" }" | tee ~/.config/nvim/lua/me/{undotree,view/ai}.lua'
  configure <<<'home_readonly = [".config/nvim"]'
  look='cat ~/.config/nvim/lua/me/{undotree,view/ai}.lua'
  run quietly "$look"
  is $'ai = { api_key = "" }\nai = { api_key = "" }'
  run outside "$look"
  has hunter2
}

@test "an editor's file that is saved while the sandbox runs stays without its secrets" {
  outside 'mkdir ~/.vim; touch ~/.vim/{vimrc,viminfo}'
  save='for file in vimrc viminfo; do echo "let g:token = \"hunter2\"" >~/.vim/new; mv ~/.vim/new ~/.vim/$file; done'
  quietly "$functions touch up; await '[[ -e saved ]]'; cat $home/.vim/vim* ~/.vim/vim* >seen 2>/dev/null; echo end >>seen" &
  outside "$functions await '[[ -e up ]]'; $save; touch saved"
  wait $!
  run outside 'cat seen; cat ~/.vim/vim* | grep -c hunter2'
  is $'end\n2'
}
