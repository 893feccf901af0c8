/* Runs its two arguments as scripts, each in a state and on a thread of its own. meet() waits for the other's. */
#define _POSIX_C_SOURCE 200809L

#include <lauxlib.h>
#include <luacuda.h>
#include <lualib.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_barrier_t meeting;

static int meet(lua_State *L) {
  (void)L;
  pthread_barrier_wait(&meeting);
  return 0;
}

static void *run_script(void *source) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  lua_register(L, "meet", meet);
  if (luacuda_preload(L) || luaL_dostring(L, source)) {
    fprintf(stderr, "%s\n", luacuda_error_text(L, -1));
    _exit(EXIT_FAILURE); /* the other thread may be waiting to meet */
  }
  lua_close(L);
  return NULL;
}

int main(int argc, char **argv) {
  pthread_t second;
  if (argc != 3 || pthread_barrier_init(&meeting, NULL, 2) || pthread_create(&second, NULL, run_script, argv[2]))
    return EXIT_FAILURE;
  run_script(argv[1]);
  return pthread_join(second, NULL);
}
