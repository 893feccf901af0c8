/* Two Lua modules that read the clocks which Lua cannot read finely: the wall clock, and the process's CPU time. */
#define _POSIX_C_SOURCE 200809L
#include <lua.h>
#include <time.h>

/* now() -> seconds */
static int now(lua_State *L) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  lua_pushnumber(L, (double)time.tv_sec + (double)time.tv_nsec * 1e-9);
  return 1;
}

int luaopen_clock(lua_State *L) {
  lua_pushcfunction(L, now);
  return 1;
}

/* cpu_time() -> seconds. Linux adds another thread's time to the process's only when that thread stops, or at a tick,
 * so this first lets the driver's threads go to sleep. */
static int cpu_time(lua_State *L) {
  struct timespec time = {.tv_nsec = 1000000};
  nanosleep(&time, NULL);
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  lua_pushnumber(L, (double)time.tv_sec + (double)time.tv_nsec * 1e-9);
  return 1;
}

int luaopen_cpu_time(lua_State *L) {
  lua_pushcfunction(L, cpu_time);
  return 1;
}
