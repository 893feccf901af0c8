/* The fixed half of a driver that passes each call on to another and keeps a record; spy.lua writes the other half.
 * It is also the Lua module through which a script reads the record and makes calls fail. */
#include "spy.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_SIZE = 1 << 16 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const char *call_log[LOG_SIZE];
static size_t logged;
static long long countdown, injected;
static long live;
static int injected_result;
static char target[64];

static void *backend(void) {
  static void *library;
  if (!library) library = dlopen(getenv("SPY_BACKEND"), RTLD_NOW | RTLD_LOCAL);
  return library;
}

/* Read from the environment, so that it applies from the first call on. */
static bool is_skipped(const char *name) {
  const char *skipped = getenv("SPY_SKIP");
  return skipped && strcmp(skipped, name) == 0;
}

static const char *const MAKERS = " cuCtxCreate cuDevicePrimaryCtxRetain cuCtxAttach cuMemAlloc cuMemAllocPitch "
                                  "cuMemAllocHost cuMemHostAlloc cuMemAllocManaged cuMemAllocAsync cuArrayCreate "
                                  "cuMemAllocFromPoolAsync cuMemPoolCreate "
                                  "cuArray3DCreate cuStreamCreate cuStreamCreateWithPriority cuEventCreate "
                                  "cuModuleLoad cuModuleLoadData cuModuleLoadDataEx cuModuleLoadFatBinary cuLinkCreate "
                                  "cuTexRefCreate cuTexObjectCreate cuSurfObjectCreate cuStreamEndCapture "
                                  "cuGraphInstantiate cuIpcOpenMemHandle cuIpcOpenEventHandle ";
static const char *const FREERS = " cuCtxDestroy cuDevicePrimaryCtxRelease cuCtxDetach cuMemFree cuMemFreeHost "
                                  "cuMemFreeAsync cuArrayDestroy cuStreamDestroy cuEventDestroy cuModuleUnload "
                                  "cuLinkDestroy cuTexRefDestroy cuTexObjectDestroy cuSurfObjectDestroy cuGraphDestroy "
                                  "cuGraphExecDestroy cuIpcCloseMemHandle cuMemPoolDestroy ";
/* A real driver fails these, and the frees, to report an earlier fault: it has done what was asked all the same. */
static const char *const ENDERS = " cuCtxPopCurrent cuCtxSynchronize cuStreamSynchronize cuEventSynchronize "
                                  "cuStreamQuery cuStreamEndCapture ";

static bool is_among(const char *name, const char *list) {
  size_t length = strlen(name);
  for (const char *found = list; (found = strstr(found, name)); found += length)
    if (found[length] == ' ') return true;
  return false;
}

bool spy_enter(const char *name, const char *symbol, void **function, int *answer) {
  pthread_mutex_lock(&lock);
  if (!*function) *function = dlsym(backend(), symbol);
  if (logged < LOG_SIZE) call_log[logged++] = name;
  bool fails = countdown > 0 && (!*target || strcmp(target, name) == 0) && --countdown == 0;
  *answer = fails ? injected_result : 0;
  if (fails) {
    injected++;
    snprintf(target, sizeof target, "%s", name);
  }
  pthread_mutex_unlock(&lock);
  return fails ? is_among(name, FREERS) || is_among(name, ENDERS) : !is_skipped(name);
}

int spy_leave(const char *name, int result, int answer) {
  int change = result ? 0 : is_among(name, MAKERS) ? 1 : is_among(name, FREERS) ? -1 : 0;
  pthread_mutex_lock(&lock);
  live += change;
  pthread_mutex_unlock(&lock);
  return answer ? answer : result;
}

long spy_live(void) { return live; }

/* spy.live() -> how many resources have been made and not freed */
static int count_live(lua_State *L) {
  lua_pushinteger(L, live);
  return 1;
}

/* spy.calls() -> the names called since it was last asked, in order */
static int calls(lua_State *L) {
  size_t count = logged;
  lua_createtable(L, (int)count, 0);
  for (size_t i = 0; i < count; i++) {
    lua_pushstring(L, call_log[i]);
    lua_rawseti(L, -2, (lua_Integer)i + 1);
  }
  logged = 0;
  return 1;
}

void spy_fail(long long nth, int result, const char *name) {
  countdown = nth;
  injected_result = result;
  injected = 0;
  snprintf(target, sizeof target, "%s", name ? name : "");
}

const char *spy_failed(void) { return injected ? target : NULL; }

/* spy.fail(n, code [, name]): the nth call from now (of that function, if one is named) fails with that code */
static int fail(lua_State *L) {
  spy_fail(luaL_checkinteger(L, 1), (int)luaL_checkinteger(L, 2), luaL_optstring(L, 3, NULL));
  return 0;
}

/* spy.failed() -> the name of the call that was made to fail, or nil */
static int failed(lua_State *L) {
  lua_pushstring(L, spy_failed());
  return 1;
}

/* A state that is opened while Ctrl-C has a handler polls before each wait, any number of times. Without the handler,
 * the record is the same in every run. */
int without_polling(lua_State *L) {
  (void)L;
  signal(SIGINT, SIG_DFL);
  return 0;
}

int luaopen_spy(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"calls", calls}, {"fail", fail}, {"failed", failed}, {"live", count_live}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
