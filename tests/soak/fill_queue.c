// Submits jobs that start tomorrow:  fill_queue COUNT COMMENT
#include <slurm/slurm.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char** argv) {
    if (argc != 3) return 2;
    slurm_init(NULL);
    char* environment[] = {"A=b", NULL};
    job_desc_msg_t job;
    slurm_init_job_desc_msg(&job);
    job.name = "ours";
    job.comment = argv[2];
    job.work_dir = "/";
    job.script = "#!/bin/sh\n";
    job.environment = environment;
    job.env_size = 1;
    job.begin_time = time(NULL) + 86400;
    job.user_id = getuid();
    job.group_id = getgid();
    for (long left = atol(argv[1]); left > 0; --left) {
        submit_response_msg_t* answer = NULL;
        if (slurm_submit_batch_job(&job, &answer) != SLURM_SUCCESS) return 1;
        slurm_free_submit_response_response_msg(answer);
    }
    return 0;
}
