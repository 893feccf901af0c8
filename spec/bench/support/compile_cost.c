/* compile_cost LIBRARY TURNS prints the least and the median milliseconds of a small compile with NVRTC in this
 * process, and then those of the same compile through luacuda. The two take turns. */
#define _POSIX_C_SOURCE 200809L
#include <dlfcn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define CALL(name, ...) ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__)
#define SOURCE "__global__ void saxpy(float a, float *x, float *y) { y[threadIdx.x] += a * x[threadIdx.x]; }"

enum { MAX_TURNS = 100 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

static int ascending(const void *a, const void *b) {
  return (*(double *)a > *(double *)b) - (*(double *)a < *(double *)b);
}

int main(int argc, char **argv) {
  void *library = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
  int turns = library ? (int)strtol(argv[2], NULL, 10) : 0;
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  if (turns < 1 || turns > MAX_TURNS || luaL_dostring(L, "ctx = require('cuda').context() ctx:compile ''")) return 1;
  double times[2][MAX_TURNS];
  for (int turn = 0; turn < turns; turn++) {
    double start = now();
    nvrtcProgram program;
    if (CALL(nvrtcCreateProgram, &program, SOURCE, "source.cu", 0, NULL, NULL) ||
        CALL(nvrtcCompileProgram, program, 1, (const char *[]){"-arch=sm_80"}) || CALL(nvrtcDestroyProgram, &program))
      return 1;
    times[0][turn] = now() - start;
    if (luaL_dostring(L, "ctx:compile_ptx('" SOURCE "', { options = { '-arch=sm_80' } })")) return 1;
    times[1][turn] = now() - start - times[0][turn];
  }
  for (int i = 0; i < 2; i++) {
    qsort(times[i], (size_t)turns, sizeof **times, ascending);
    printf("%f %f ", times[i][0], times[i][turns / 2]);
  }
  lua_close(L);
  return 0;
}
