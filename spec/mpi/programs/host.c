/* A host that starts and finalizes MPI itself, and runs a script in two Lua states meanwhile. */
#include <lauxlib.h>
#include <lualib.h>
#include <mpi.h>

static int run_script(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int failed = luaL_dostring(L, "local world = require('cuda.mpi').world() assert(world:allreduce(1, 'sum') == 2)");
  if (failed) puts(luaL_tolstring(L, -1, NULL));
  lua_close(L);
  return failed;
}

int main(void) {
  int rank = 0, finalized = 1;
  MPI_Errhandler handler;
  MPI_Init(NULL, NULL);
  int failures = run_script();
  failures += run_script();
  MPI_Finalized(&finalized);
  MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Barrier(MPI_COMM_WORLD);
  if (rank == 0) printf("finalized %d, handler kept %d\n", finalized, handler == MPI_ERRORS_ARE_FATAL);
  return MPI_Finalize() || failures;
}
