/*
 * Runs several jobs side by side in one MPI world under SMPI. Each computes and
 * communicates in turn until the time is up, and prints its mean seconds in a
 * round of communication.
 *
 * Arguments: BYTES SECONDS, and for each job NODES TRAFFIC COMPUTE_SECONDS.
 * In a round each rank sends BYTES in all, whatever the traffic.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { DIMENSIONS = 3 };

/*
 * The most even three factors, the largest first, as the MPI standard asks of
 * MPI_Dims_create. SimGrid 3.32's own makes 9 x 1 x 1 of nine ranks.
 */
static void even_grid(int nodes, int sizes[DIMENSIONS])
{
	int least_spread = nodes;

	for (int z = 1; z <= nodes; z++) {
		for (int y = z; y * y * z <= nodes; y++) {
			int x = nodes / (y * z);

			if (x * y * z == nodes && x - z < least_spread) {
				least_spread = x - z;
				sizes[0] = x;
				sizes[1] = y;
				sizes[2] = z;
			}
		}
	}
}

static void halo(MPI_Comm grid, char *out, char *in, int bytes)
{
	MPI_Request requests[4 * DIMENSIONS];
	int sizes[DIMENSIONS], periods[DIMENSIONS], at[DIMENSIONS];
	int faces = 0, count = 0;

	MPI_Cart_get(grid, DIMENSIONS, sizes, periods, at);
	for (int d = 0; d < DIMENSIONS; d++)
		faces += sizes[d] > 1 ? 2 : 0;
	for (int d = 0; d < DIMENSIONS; d++) {
		for (int step = -1; step <= 1 && sizes[d] > 1; step += 2) {
			int from, to, tag = 3 * d + step + 1;

			MPI_Cart_shift(grid, d, step, &from, &to);
			MPI_Irecv(in, bytes / faces, MPI_CHAR, from, tag, grid, &requests[count++]);
			MPI_Isend(out, bytes / faces, MPI_CHAR, to, tag, grid, &requests[count++]);
		}
	}
	MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
}

static void communicate(const char *traffic, MPI_Comm grid, char *out, char *in, int bytes)
{
	int nodes;

	MPI_Comm_size(grid, &nodes);
	if (!strcmp(traffic, "alltoall")) {
		int each = bytes / (nodes - 1);

		MPI_Alltoall(out, each, MPI_CHAR, in, each, MPI_CHAR, grid);
	} else if (!strcmp(traffic, "allreduce")) {
		/* A ring sends each of the vector's parts on twice, all but one. */
		int part = bytes / sizeof(double) / (2 * (nodes - 1));

		MPI_Allreduce(out, in, part * nodes, MPI_DOUBLE, MPI_SUM, grid);
	} else {
		halo(grid, out, in, bytes);
	}
}

int main(int argc, char **argv)
{
	int rank, job = 0, nodes, rounds = 0, more = 1;
	int sizes[DIMENSIONS] = { 0 }, periods[DIMENSIONS] = { 1, 1, 1 };
	double talking = 0;
	MPI_Comm own, grid;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	int bytes = atoi(argv[1]);
	double seconds = atof(argv[2]);
	char **spec = argv + 3;
	for (; rank >= (nodes = atoi(spec[0])); spec += 3, job++)
		rank -= nodes;
	MPI_Comm_split(MPI_COMM_WORLD, job, rank, &own);
	even_grid(nodes, sizes);
	MPI_Cart_create(own, DIMENSIONS, sizes, periods, 0, &grid);

	char *out = SMPI_SHARED_MALLOC(2L * bytes), *in = SMPI_SHARED_MALLOC(2L * bytes);
	/* A job's ranks draw the same pauses, and different jobs drift apart. */
	unsigned short seed[3] = { 1, job, job };
	for (; more; rounds++) {
		usleep(2e6 * atof(spec[2]) * erand48(seed));
		double began = MPI_Wtime();
		communicate(spec[1], grid, out, in, bytes);
		int in_time = MPI_Wtime() < seconds;
		MPI_Allreduce(&in_time, &more, 1, MPI_INT, MPI_MIN, grid);
		talking += MPI_Wtime() - began;
	}
	if (!rank)
		printf("job %d %g\n", job, talking / rounds);
	MPI_Finalize();
	return 0;
}
