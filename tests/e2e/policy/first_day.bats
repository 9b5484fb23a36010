#!/usr/bin/env bats
# A researcher's first day, with no config: conda, Lmod, a cache on scratch, git, and a real agent.
source "$BATS_TEST_DIRNAME/../../support/e2e.bash"
time_limit=300

setup_file() {
  [[ $TEST_CLUSTER && -d $TEST_TOOLS/conda ]] || return 0
  make_home
  on web root 'cat >/tmp/mock-model' <"$support/mock-model"
  on web root "$functions"'cd /tmp; python3 mock-model --bind 0.0.0.0 --log model.log >ready 2>&1 </dev/null & echo $! >model.pid
    await "grep 8000 ready"'
  tar -C "$TEST_TOOLS/conda" -c . | outside 'mkdir ~/miniforge3 && tar -x -C ~/miniforge3'
  tar -C "$TEST_TOOLS/claude" -c . | outside 'tar -x -C ~/.local'
  as_root 'cd /shared; mkdir -p apps/modules/all/{aligner,caller}; for name in aligner caller; do
    printf "#!/bin/sh\necho $name 1.0\n" | install -D /dev/stdin apps/software/$name/1.0/bin/$name
    echo "prepend_path(\"PATH\", \"/shared/apps/software/$name/1.0/bin\")" >apps/modules/all/$name/1.0.lua; done; echo secret >other-lab'
  put '~/.bashrc' <<'END'
source /etc/profile.d/lmod.sh
module use /shared/apps/modules/all
source ~/miniforge3/etc/profile.d/conda.sh
export ANTHROPIC_BASE_URL=http://web:8000 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 CONDA_NUMBER_CHANNEL_NOTICES=0
END
  # A conda package and a wheel, each with one program, stand for what the network would have.
  put make-packages <<'END'
mkdir -p package/{info,bin} wheel/greet-1.dist-info
printf '#!/bin/sh\necho hello from conda\n' | install /dev/stdin package/bin/hello
echo bin/hello >package/info/files
echo '{"name": "hello", "version": "1", "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}' >package/info/index.json
mkdir -p channel/{noarch,linux-64}; tar -C package -cjf channel/noarch/hello-1-0.tar.bz2 info bin
jq '{packages: {"hello-1-0.tar.bz2": (. + {size: $size, md5: $md5})}}' --argjson size "$(stat -c %s channel/noarch/*.bz2)" \
  --arg md5 "$(md5sum <channel/noarch/hello-1-0.tar.bz2 | cut -c-32)" package/info/index.json >channel/noarch/repodata.json
echo '{"packages": {}}' >channel/linux-64/repodata.json
cd wheel; echo 'def main(): print("hello from pip")' >greet.py
printf 'Metadata-Version: 2.1\nName: greet\nVersion: 1\n' >greet-1.dist-info/METADATA
printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greet-1.dist-info/WHEEL
printf '[console_scripts]\ngreet = greet:main\n' >greet-1.dist-info/entry_points.txt; touch greet-1.dist-info/RECORD
python3 -m zipfile -c ../greet-1-py3-none-any.whl greet.py greet-1.dist-info
END
  outside 'bash -e make-packages; git init -q; mkdir src; git config --global user.name Alice; git config --global user.email alice@example.org
    for name in cache conda; do mkdir -p /shared/scratch/$name; ln -s /shared/scratch/$name ~/.$name; done
    printf "channels:\n  - file://$PWD/channel\nchannel_alias: https://conda.example.org/t/made-up-token-12345/\n" >~/miniforge3/.condarc
    source ~/.bashrc; conda create -qy -p ~/.conda/envs/older hello >/dev/null || exit
    site=$(~/miniforge3/bin/python -m site --user-site); mkdir -p $site; echo "print(\"installed last year\")" >$site/older.py'
  export home project
}

teardown_file() { [[ ! $TEST_CLUSTER || ! -d $TEST_TOOLS/conda ]] || on web root 'kill $(cat /tmp/model.pid)'; }

setup() {
  needs_cluster
  [[ -d $TEST_TOOLS/conda ]] || skip 'needs micromamba, to fetch conda'
}

teardown() { [[ ! $TEST_CLUSTER ]] || clean_up; }

# From a subdirectory, with conda and a module active.
launch() { outside "source ~/.bashrc; conda activate base; module load aligner; cd src; ANTHROPIC_AUTH_TOKEN=made-up agent-sandbox $1 </dev/null"; }
shell() { launch "--quiet bash -c 'source ~/.bashrc; '${1@Q}"; }

@test "the agent has the active tools and the repository, and no secret" {
  put look <<'END'
echo "python is $(command -v python)"; aligner; python -c 'import older'
git commit -q --allow-empty -m first && git log --format=%an
cat ~/miniforge3/.condarc ~/.ssh/canary /shared/other-lab
END
  run launch "claude -p 'RUN[[bash ../look]]'"
  has $'python is /home/alice/miniforge3/bin/python\naligner 1.0\ninstalled last year\nAlice\n'
  has channel_alias
  for unwanted in warning secret made-up-token; do lacks $unwanted; done
}

@test "pip, conda and micromamba install, and a later job on another node has it all" {
  run shell 'pip install -q ../*.whl && conda create -qy -n fresh hello >/dev/null && micromamba create -qy -n other -c file://$PWD/../channel hello'
  exits 0
  put job <<'END'
#!/bin/bash
source ~/.bashrc
greet; module load caller; srun caller
for name in fresh other older; do conda activate $name; hello; done
mkdir ~/results; echo done >~/results/out
END
  for mode in wrapper plugin; do
    use_mode $mode
    run shell 'rm -rf ~/results; sbatch -QW -w n2 -o log ../job; cat log ~/results/out'
    is $'hello from pip\ncaller 1.0\nhello from conda\nhello from conda\nhello from conda\ndone'
  done
  run outside 'ls ~/.conda/envs ~/miniforge3/bin/greet ~/.local/bin/greet 2>/dev/null; find /shared/scratch/conda -path "*/envs/fresh/bin/hello" | wc -l'
  is $'/home/alice/.conda/envs:\nolder\n1'
}

@test "an MCP server that is added inside is there the next day" {
  launch 'claude mcp add -s user notes /bin/true'
  run launch 'claude mcp get notes'
  has 'Command: /bin/true'
}

@test "the launch reads no directory tree" {
  run outside 'source ~/.bashrc; conda activate base; strace -f -y -e trace=getdents64 -o ~/trace agent-sandbox --quiet true
    grep -oP "(?<=<)/(home|shared)[^>]*" ~/trace | sort -u | tee ~/listed | wc -l; grep -c -e /lib/python3.*/ -e /software -e /src ~/listed'
  ((lines[0] > 0 && lines[0] < 30 && lines[1] == 0))
}
