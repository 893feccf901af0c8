/* Passes a device buffer to and fro between two ranks, as a C program does with an MPI that is not CUDA-aware: it
 * copies to pinned memory, sends, receives and copies back. Prints the best seconds for one way, for each size and
 * count. */
#include "driver/abi/abi.h"
#include "driver/abi/functions.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define DECLARE(name, symbol, need, parameters) CUresult CUDAAPI symbol parameters;
LUACUDA_FUNCTIONS(DECLARE)

enum { ROUNDS = 5 };

static void must(CUresult result) {
  if (result) MPI_Abort(MPI_COMM_WORLD, (int)result);
}

static double best_seconds(int rank, int size, int count) {
  CUdeviceptr data = 0;
  void *staging = NULL;
  double best = 1e9;
  must(cuMemAlloc_v2(&data, (size_t)size));
  must(cuMemAllocHost_v2(&staging, (size_t)size));
  must(cuMemsetD8_v2(data, 1, (size_t)size));
  for (int round = 0; round < ROUNDS; round++) {
    MPI_Barrier(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < 2 * count; i++) {
      if (i % 2 == rank) {
        must(cuMemcpyDtoH_v2(staging, data, (size_t)size));
        MPI_Send(staging, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD);
      } else {
        MPI_Recv(staging, size, MPI_BYTE, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        must(cuMemcpyHtoD_v2(data, staging, (size_t)size));
      }
    }
    double seconds = (MPI_Wtime() - start) / (2 * count);
    if (seconds < best) best = seconds;
  }
  return best;
}

int main(int argc, char **argv) {
  int rank = 0;
  CUcontext context = NULL;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  must(cuInit(0));
  must(cuCtxCreate_v2(&context, 0, 0));
  for (int i = 1; i + 1 < argc; i += 2) {
    double seconds = best_seconds(rank, (int)strtol(argv[i], NULL, 10), (int)strtol(argv[i + 1], NULL, 10));
    if (rank == 0) printf("%g\n", seconds);
  }
  return MPI_Finalize();
}
