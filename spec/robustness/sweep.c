/* Runs a script in a new Lua state again and again, making a later driver call or Lua allocation fail each time, and
 * checks what is left behind.   sweep driver|once|always SCRIPT ARGUMENT STEP
 *
 * The script is called with the argument, and returns the function to run under faults. `once` fails an allocation and
 * the retry that follows Lua's emergency collection; `always` fails every later one too. */
#include "../support/new_state.h"
#include "../support/spy.h"
#include "driver/abi/abi.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CUresult cuInit(unsigned flags);
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxDestroy_v2(CUcontext context);
CUresult cuCtxPopCurrent_v2(CUcontext *context);
CUresult cuCtxGetCurrent(CUcontext *context);

typedef struct Heap {
  long long countdown, failures_left, failed;
  size_t bytes;
} Heap;

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  Heap *heap = data;
  if (!block) old_size = 0;
  if (size > old_size && heap->failures_left > 0 && --heap->countdown <= 0) {
    heap->failures_left--;
    heap->failed++;
    return NULL;
  }
  heap->bytes += size - old_size;
  if (size > 0) return realloc(block, size);
  free(block);
  return NULL;
}

static const char *mode;
static long long nth;

static void require(bool holds, const char *what, const char *detail) {
  if (holds) return;
  const char *call = spy_failed();
  printf("%s, fault %lld (%s): %s %s\n", mode, nth, call ? call : "an allocation", what, detail ? detail : "");
  fflush(stdout);
  _Exit(1);
}

/* The fault itself: an error object, or Lua's own message for memory, to which coroutine.wrap adds a position. */
static bool is_clean_error(lua_State *L) {
  if (lua_type(L, -1) == LUA_TSTRING) return strstr(lua_tostring(L, -1), "not enough memory") != NULL;
  return luaL_getmetafield(L, -1, "__name") == LUA_TSTRING && strcmp(lua_tostring(L, -1), "cuda.error") == 0;
}

/* Tells whether the fault was reached. */
static bool run_script(const char *script, const char *argument) {
  Heap heap = {0};
  bool in_driver = strcmp(mode, "driver") == 0;
  lua_State *L = lua_newstate(allocate, &heap);
  luaL_openlibs(L);
  bool ready = luaL_loadfile(L, script) == LUA_OK && lua_pushstring(L, argument) && lua_pcall(L, 1, 1, 0) == LUA_OK;
  require(ready, "the script failed:", luaL_tolstring(L, -1, NULL));
  lua_pop(L, 1);

  spy_fail(in_driver ? nth : 0, nth % 2 ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN, NULL);
  heap.countdown = nth;
  heap.failures_left = in_driver ? 0 : strcmp(mode, "once") == 0 ? 2 : LUA_MAXINTEGER;
  int outcome = lua_pcall(L, 0, 0, 0);
  heap.failures_left = 0;
  if (outcome != LUA_OK) {
    const char *text = luaL_tolstring(L, -1, NULL);
    lua_pushvalue(L, -2);
    require((heap.failed || spy_failed()) && is_clean_error(L), "an error that is not the fault:", text);
  }
  lua_close(L);
  require(heap.bytes == 0, "Lua memory leaked", NULL);
  return heap.failed || spy_failed();
}

static bool failed_call_is(const char *name) { return spy_failed() && strcmp(spy_failed(), name) == 0; }

static bool run_once(const char *script, const char *argument) {
  CUcontext own = NULL, top = NULL;
  spy_fail(0, 0, NULL);
  require(cuCtxCreate_v2(&own, 0, 0) == CUDA_SUCCESS, "no context for the host", NULL);
  long before = spy_live();
  bool reached = run_script(script, argument);
  if (!reached) spy_fail(0, 0, NULL);

  /* What cannot be entered cannot be freed. A real driver refuses that only for a context that is gone, with all it
   * had. */
  long left = spy_live() - before;
  require(left == 0 || (left == 1 && failed_call_is("cuCtxPushCurrent")), "driver resources leaked", NULL);
  require(!cuCtxPopCurrent_v2(&top) && top == own && !cuCtxGetCurrent(&top) && !top, "the context stack changed", NULL);
  require(cuCtxDestroy_v2(own) == CUDA_SUCCESS, "the host's context is gone", NULL);
  return reached;
}

int main(int count, char **arguments) {
  if (count != 5 || cuInit(0) != CUDA_SUCCESS) return 2;
  mode = arguments[1];
  long long step = strtoll(arguments[4], NULL, 10), faults = 0;
  for (nth = 1; run_once(arguments[2], arguments[3]); nth += step) faults++;
  printf("%lld faults\n", faults);
  return 0;
}
