#!/usr/bin/env bats
# The channel and the session's jobs.
source "$BATS_TEST_DIRNAME/../../support/channel.bash"

@test "the user and the agent hear of each batch job's end, once, and of no other job's" {
  open_channel
  outside 'sbatch -Q -J plain --wrap true; agent-sandbox --quiet sbatch -Q -J another --wrap true'
  put submit <<<'srun -J direct true; sbatch -J fails --wrap "sleep 1; false"; sbatch -J many -a 1-3 --wrap "test \$SLURM_ARRAY_TASK_ID != 2"'
  phone say '!sh("sh submit")'
  phone await '^\| Job \d+ has ended: FAILED, run time 0:0\d; its name is fails'
  phone await '^\| Job \d+ has ended: 2 COMPLETED, 1 FAILED, longest run time [0:]+\d; its name is many'
  outside "$functions"'await "grep many heard" && await "grep fails heard" && kill $(cat ~/pid) && await "cat ~/status"'
  open_channel
  phone say '!sh("sbatch -J last --wrap true")'
  outside "$functions"'await "grep \"name is last\" heard"'
  run outside 'grep -o "name is .*" heard | sort'
  is $'name is fails\nname is last\nname is many'
}

@test "jobs prompt the agent only ten times in a row" {
  put on-news <<<'sbatch --wrap true'
  open_channel
  phone say '!sh("sh on-news")'
  phone await 'A job has ended' 6
  phone await 'A job has ended' 11
  run outside 'phone read | grep -c "10 times in a row"; grep -c "has ended" heard; rm on-news'
  is $'1\n10'
  phone say more
  phone await 'has ended: COMPLETED.*\n\| \n\| From the user:\n\| more'
}

@test "/jobs lists its jobs, and /stop ends them, the agent and the channel" {
  open_channel
  outside 'agent-sandbox --quiet sbatch -Q -H -J another --wrap true'
  phone say '!sh("sbatch -J long --wrap \"sleep 600\"")'
  phone await Submitted
  phone say /new
  phone say /jobs
  phone await '^1 batch job:\n\| \d+ long: (RUNNING|PENDING)'
  phone say /stop
  phone await 'Cancelled: 1 batch job'
  status_is 0
  run outside 'squeue -h -t PD,R -o %j; agent-sandbox ps | grep -c acp-agent'
  is $'another\n0'
  phone say /stop
  sleep 1
  open_channel
  phone await 'That /stop is from before'
  phone say again
  phone await 'echo again'
}
