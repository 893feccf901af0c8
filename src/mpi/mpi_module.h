/* The C half of cuda.mpi. It is a Lua module of its own, which knows luacuda only through luacuda.h.
 *
 * A *link* is one MPI communicator as a userdata, with room for one send and one receive under way. Its methods move
 * strings, and ranges of packed buffers. lua/cuda/mpi decides what to move, and checks that the ranks agree. */
#ifndef LUACUDA_MPI_MPI_MODULE_H
#define LUACUDA_MPI_MPI_MODULE_H

#include <lauxlib.h>
#include <mpi.h>
#include <stdbool.h>

/* The most bytes of a description in luacuda_mpi_agree, its NUL included. */
enum { DESCRIPTION_SIZE = 256 };

/* Raises one of luacuda's error objects. */
_Noreturn void luacuda_mpi_raise(lua_State *L, const char *name, const char *call, const char *message);

/* Raises if `code` is a failure of MPI's. */
void luacuda_mpi_check(lua_State *L, int code, const char *call);
#define CALL_MPI(L, name, ...) luacuda_mpi_check(L, name(__VA_ARGS__), #name)

/* MPI_Waitany, but it lets other processes run once the wait is long, since ranks may share a core. */
int luacuda_mpi_wait(int count, MPI_Request *requests, int *index, MPI_Status *status);

/* Sets `same` to whether all ranks gave this description. If not, luacuda_mpi_gather must follow. */
int luacuda_mpi_agree(MPI_Comm comm, const char *description, bool *same);

/* Fills `all` with each rank's `size` bytes. */
int luacuda_mpi_gather(MPI_Comm comm, const void *mine, int size, void *all);

/* Starts MPI unless the host has, and returns a private copy of MPI_COMM_WORLD that reports its errors. */
MPI_Comm luacuda_mpi_start(lua_State *L);

/* Offers the communicator on which a rank announces its end. Tells whether it was taken, and so must never be freed. */
bool luacuda_mpi_announce_end_on(MPI_Comm comm);

/* How a reduction is done. `is_mpis_own` tells whether it may be given device memory. */
typedef struct Reduction {
  MPI_Datatype type;
  MPI_Op operation;
  int scalar_size;
  bool is_mpis_own;
} Reduction;

/* The reduction for the scalar type named at `arg` and the operation named after it. */
Reduction luacuda_mpi_reduction(lua_State *L, int arg);

#endif
