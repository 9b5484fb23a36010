#!/usr/bin/env bats
# The network in jobs. These run with the plugin, and without it.
source "$BATS_TEST_DIRNAME/../../support/world.bash"

@test "a job has the session's network rules" {
  configure <<<'network_blocklist = ["evil.lab.test"]'
  inside 'srun -N2 -n4 curl https://www.lab.test http://six.lab.test'
  denied 'srun curl https://evil.lab.test' "$ECONNRESET"
  denied 'srun ./tcp www.lab.test 25' "$ECONNRESET|$EPERM"
  denied 'srun ./udp 198.51.100.80 25' "$EPIPE|$EPERM"
  inside 'sbatch -W --wrap "./tcp 198.51.100.80 7"'
  denied 'sbatch -W -o out --wrap "./tcp 198.51.100.80 25" || ! cat out' "$ECONNRESET|$EPERM"
}

@test "MPI between the job's nodes works under deny-all, and the node list cannot be forged" {
  configure <<<'network_blocklist = ["*"]'
  without_ipv6
  put mpi_hello.c <"$BATS_TEST_DIRNAME/../../workloads/mpi_hello.c"
  outside 'mpicc mpi_hello.c -o hello'
  for launch in 'srun --mpi=pmix' 'mpirun --bind-to none'; do
    if [[ $launch == *pmix ]] && lacks_pmix; then continue; fi
    run_mpi inside "$functions show -N2 --ntasks-per-node=2 --wrap '$launch ./hello'"
    [[ $(grep -c sum=6 <<<"$output") == 4 ]]
  done
  denied 'sbatch -W -o out --wrap "SLURM_JOB_NODELIST=n1,web SLURM_NODELIST=n1,web srun -N1 ./tcp web 7" || ! cat out' "$ECONNRESET|$EPERM"
}

@test "proxied mode holds in a job" {
  configure <<<'network_filter_mode = "proxied"'
  inside 'srun curl https://www.lab.test'
  denied 'srun ./tcp 198.51.100.80 7' "$ECONNRESET|$EPERM"
}
