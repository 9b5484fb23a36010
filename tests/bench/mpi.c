/* Prints the seconds that two ranks take for 100 small round trips or, with "allreduce", as many sums. That
 * is the median of many tries, which leaves out those in which a rank lost its core. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { tries = 200 };

static double try_once(int rank, int sums) {
    int value = 0;
    const double start = MPI_Wtime();
    for (int turn = 0; turn < (sums ? 100 : 200); ++turn) {
        if (sums)
            MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        else if (turn % 2 == rank)
            MPI_Send(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(&value, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Wtime() - start;
}

static int order(const void* one, const void* other) {
    const double difference = *(const double*)one - *(const double*)other;
    return (difference > 0) - (difference < 0);
}

int main(int argc, char** argv) {
    int rank = 0;
    double times[tries];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < tries; ++i) times[i] = try_once(rank, argc > 1 && strcmp(argv[1], "allreduce") == 0);
    qsort(times, tries, sizeof *times, order);
    if (rank == 0) printf("%.9f\n", times[tries / 2]);
    return MPI_Finalize();
}
