#!/usr/bin/env bats
# Credentials in jobs, with the plugin and without it.
source "$BATS_TEST_DIRNAME/../../support/api.bash"

# Slurm's state, with a job held in it, and our logs. What is in base64 there is decoded too.
slurm_has_no_secret() {
  run as_root "cd /run/slurm/state; { cat hash.*/job.*/* job_state; cat /var/log/slurm/* /home/alice/.local/state/agent-sandbox/*/*.log
    for text in \$(grep -ahoP 'AGENT_SANDBOX_JOB_0=\K[^\0]*' hash.*/job.*/environment); do base64 -d <<<\$text; done
    for text in \$(grep -ahoP 'AGENT_TICKET=\K[^\0]*' hash.*/job.*/environment); do runuser -u alice -- unmunge <<<\$text; done
    } 2>/dev/null | tr -d '\0'"
  [[ $output == *'agent-sandbox ticket 1'* && $output == *MARK*visible* ]]
  [[ $output != *"$secret"* ]]
}

@test "file, command and OAuth sources work in jobs, where the secret is not to be found" {
  put_search
  put '~/keys/tokens.json' <<<'{"refresh_token": "refresh-0"}'
  for source in 'from_file = "~/keys/api"' 'from_command = ["cat", "/home/alice/keys/api"]' \
    'oauth = { token_file = "~/keys/tokens.json", token_url = "https://other.lab.test/token" }'; do
    credential "$source" 'home_readonly = ["keys/api"]'
    [[ $source != oauth* ]] || credential "$source"
    run inside "$functions show --wrap './api /; srun ./api /; ./search ~ /tmp /run'; srun -N2 ./api /"
    [[ $(grep -v warning <<<"$output") == $'welcome\nwelcome\nsearched\nwelcome\nwelcome' ]] || complain welcomes
  done
}

@test "an environment source follows a job, and does not enter Slurm's state" {
  credential '' 'sandbox_env = ["COPY=$API_KEY"]'
  run outside "API_KEY=$secret MARK=visible agent-sandbox --quiet bash -c '"'sbatch --hold --wrap true; srun ./api /'"'"
  has welcome
  has 'COPY in sandbox_env'
  slurm_has_no_secret
}

@test "and so it is when the job is submitted by hand" {
  [[ $TEST_MODE == plugin ]] || use_mode plugin
  credential ''
  run outside "API_KEY=$secret COPY=$secret MARK=visible sbatch --agent-sandbox -Q --hold --wrap true; API_KEY=$secret srun --agent-sandbox ./api /"
  is welcome
  outside "API_KEY=$secret salloc --agent-sandbox sbatch --hold --wrap true"
  slurm_has_no_secret
  outside "API_KEY=control-$$ sbatch --hold --wrap true"
  as_root "grep -rqa control-$$ /run/slurm/state"
}
