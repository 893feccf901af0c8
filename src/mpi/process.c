/* Starts and ends MPI in this process, and keeps its ranks from waiting for one that has ended. */
#define _GNU_SOURCE /* for on_exit */

#include "mpi/mpi_module.h"

#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { POLLS_BEFORE_YIELDING = 200, MICROSECONDS_FOR_OUTPUT = 100000 };

static pid_t starter; /* the process in which we started MPI, or 0 */
static MPI_Comm end_comm;
static bool has_end_comm;

void luacuda_mpi_raise(lua_State *L, const char *name, const char *call, const char *message) {
  lua_getfield(L, LUA_REGISTRYINDEX, "cuda.mpi.raise");
  lua_pushstring(L, name);
  lua_pushstring(L, call);
  lua_pushstring(L, message);
  lua_call(L, 3, 0);
  __builtin_unreachable();
}

void luacuda_mpi_check(lua_State *L, int code, const char *call) {
  if (code == MPI_SUCCESS) return;
  char text[MPI_MAX_ERROR_STRING] = "";
  int length = 0, class = MPI_ERR_UNKNOWN;
  MPI_Error_string(code, text, &length);
  MPI_Error_class(code, &class);
  luacuda_mpi_raise(L, class == MPI_ERR_NO_MEM ? "out_of_memory" : "unknown", call, text);
}

int luacuda_mpi_wait(int count, MPI_Request *requests, int *index, MPI_Status *status) {
  for (unsigned polls = 0;; polls++) {
    int done = 0, code = MPI_Testany(count, requests, index, &done, status);
    if (code != MPI_SUCCESS || done) return code;
    if (polls >= POLLS_BEFORE_YIELDING) sched_yield();
  }
}

static int finish(int code, MPI_Request *request) {
  int index;
  return code == MPI_SUCCESS ? luacuda_mpi_wait(1, request, &index, MPI_STATUS_IGNORE) : code;
}

/* The ranks agree if the greatest hash is also the least. */
int luacuda_mpi_agree(MPI_Comm comm, const char *description, bool *same) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char *c = description; *c; c++) hash = (hash ^ (unsigned char)*c) * 0x100000001b3;
  int64_t mine[] = {(int64_t)hash, ~(int64_t)hash}, greatest[2] = {0, 0};
  MPI_Request request;
  int code = finish(MPI_Iallreduce(mine, greatest, 2, MPI_INT64_T, MPI_MAX, comm, &request), &request);
  *same = greatest[0] == ~greatest[1];
  return code;
}

int luacuda_mpi_gather(MPI_Comm comm, const void *mine, int size, void *all) {
  MPI_Request request;
  return finish(MPI_Iallgather(mine, size, MPI_BYTE, all, size, MPI_BYTE, comm, &request), &request);
}

/* A rank that ends takes part in the others' collective calls until they end too, so that those fail and do not hang.
 */
static void announce_end(int size) {
  static const char description[DESCRIPTION_SIZE] = "has ended";
  void *all = malloc((size_t)size * DESCRIPTION_SIZE);
  for (bool same = !all; !same && luacuda_mpi_agree(end_comm, description, &same) == MPI_SUCCESS;)
    if (!same && luacuda_mpi_gather(end_comm, description, DESCRIPTION_SIZE, all) != MPI_SUCCESS) break;
  free(all);
}

/* Only the exit status tells an uncaught error from a script's end. A launcher drops output that it has not read yet.
 */
static void end(int status, void *unused) {
  (void)unused;
  int finalized = 0, size = 1;
  if (getpid() != starter || MPI_Finalized(&finalized) != MPI_SUCCESS || finalized) return;
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  (void)fflush(NULL);
  if (status != 0 && size > 1) {
    usleep(MICROSECONDS_FOR_OUTPUT);
    MPI_Abort(MPI_COMM_WORLD, status);
  }
  if (has_end_comm) announce_end(size);
  MPI_Finalize();
}

bool luacuda_mpi_announce_end_on(MPI_Comm comm) {
  if (!starter || has_end_comm) return false;
  end_comm = comm;
  return has_end_comm = true;
}

/* Under the launcher of another MPI, each process would take itself for a whole job. */
static void check_launcher(lua_State *L) {
  static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL};
  int size = 0, length = 0;
  const char *const *name = variables, *started = NULL;
  while (*name && !(started = getenv(*name))) name++;
  CALL_MPI(L, MPI_Comm_size, MPI_COMM_WORLD, &size);
  if (size > 1 || !started || strtol(started, NULL, 10) <= 1) return;
  char library[MPI_MAX_LIBRARY_VERSION_STRING];
  CALL_MPI(L, MPI_Get_library_version, library, &length);
  luacuda_mpi_raise(L, "not_supported", "world",
                    lua_pushfstring(L,
                                    "the launcher started %s processes (%s), but MPI sees only this one; use the "
                                    "launcher of the MPI that cuda.mpi was built with, or build it with the "
                                    "launcher's MPICC. It was built with %s",
                                    started, *name, library));
}

MPI_Comm luacuda_mpi_start(lua_State *L) {
  int initialized = 0, finalized = 0, provided = 0;
  CALL_MPI(L, MPI_Finalized, &finalized);
  if (finalized) luacuda_mpi_raise(L, "deinitialized", "world", "MPI has been finalized, and cannot start again");
  CALL_MPI(L, MPI_Initialized, &initialized);
  if (!initialized) {
    CALL_MPI(L, MPI_Init_thread, NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    starter = getpid();
    if (on_exit(end, NULL) != 0) luacuda_mpi_raise(L, "out_of_memory", "world", "no exit handler can be added");
    CALL_MPI(L, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  }
  if (starter) check_launcher(L);
  MPI_Comm comm;
  CALL_MPI(L, MPI_Comm_dup, MPI_COMM_WORLD, &comm);
  CALL_MPI(L, MPI_Comm_set_errhandler, comm, MPI_ERRORS_RETURN);
  return comm;
}
