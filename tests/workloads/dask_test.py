import json, os, socket, sys
from dask.distributed import Client
from dask_jobqueue import SLURMCluster
if __name__ == "__main__":
    with SLURMCluster(cores=1, processes=1, memory="500MB", queue="main", walltime="00:03:00", nanny=False,
                      log_directory="dask_logs",
                      scheduler_options=json.loads(sys.argv[1]) if sys.argv[1:] else None) as cluster:
        print(cluster.job_script(), flush=True)
        cluster.scale(jobs=1)
        with Client(cluster) as client:
            client.wait_for_workers(1, timeout=60)
            print("RESULT", client.submit(
                lambda: (socket.gethostname(), os.path.exists("/home/alice/.ssh/canary"))).result(), flush=True)
