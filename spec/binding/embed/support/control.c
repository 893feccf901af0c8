/* A Lua C module that gives a script the host's calls of luacuda.h, and driver handles to lend. */
#define _POSIX_C_SOURCE 200809L /* NOLINT: nanosleep */
#define LUACUDA_MODULE
#include "luacuda.h"

#include "driver/abi/abi.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <time.h>

static void *driver;
static int releases;

/* Calls a driver function that takes these types. */
#define DRIVER(name, types, ...) (((CUresult(*) types)dlsym(driver, name))(__VA_ARGS__))

static int check(lua_State *L, int failed, int results) { return failed ? lua_error(L) : results; }

static int push_integer(lua_State *L, int value) {
  lua_pushinteger(L, value);
  return 1;
}

static void count_release(void *count) { ++*(int *)count; }

static luacuda_Loan terms(int read_only) {
  luacuda_Loan loan = LUACUDA_LOAN_INIT;
  loan.release = count_release;
  loan.data = &releases;
  loan.read_only = read_only;
  return loan;
}

static CUcontext context_at(lua_State *L, int index) {
  CUcontext context = NULL;
  check(L, luacuda_to_context(L, index, &context), 0);
  return context;
}

/* lend(buffer [, read_only]) -> loan */
static int lend(lua_State *L) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  luacuda_Loan loan = terms(lua_toboolean(L, 2));
  luacuda_check_buffer(L, 1, LUACUDA_NO_STREAM, &buffer);
  return check(L, luacuda_push_buffer(L, &buffer, &loan), 1);
}

static int lend_context(lua_State *L) { return check(L, luacuda_push_context(L, context_at(L, 1)), 1); }

/* lend_stream(context, stream) and lend_event(context, event) lend the handle of the script's own object. */
static int lend_stream(lua_State *L) {
  CUstream stream = NULL;
  return check(L, luacuda_to_stream(L, 2, &stream) || luacuda_push_stream(L, context_at(L, 1), stream), 1);
}

static int lend_event(lua_State *L) {
  CUevent event = NULL;
  return check(L, luacuda_to_event(L, 2, &event) || luacuda_push_event(L, context_at(L, 1), event), 1);
}

/* lend_kernel(context, ptx, name, signature). This and lend_array need the context to be current. */
static int lend_kernel(lua_State *L) {
  CUmodule module = NULL;
  CUfunction function = NULL;
  const char *name = luaL_checkstring(L, 3);
  if (DRIVER("cuModuleLoadData", (CUmodule *, const void *), &module, luaL_checkstring(L, 2)) ||
      DRIVER("cuModuleGetFunction", (CUfunction *, CUmodule, const char *), &function, module, name))
    return luaL_error(L, "cannot load the kernel");
  return check(L, luacuda_push_kernel(L, context_at(L, 1), function, name, lua_tostring(L, 4)), 1);
}

/* lend_array(context [, read_only]) -> a loan of 5 x 3 elements of u16x2 */
static int lend_array(lua_State *L) {
  const CUDA_ARRAY_DESCRIPTOR shape = {5, 3, CU_AD_FORMAT_UNSIGNED_INT16, 2};
  CUarray array = NULL;
  luacuda_Loan loan = terms(lua_toboolean(L, 2));
  if (DRIVER("cuArrayCreate_v2", (CUarray *, const CUDA_ARRAY_DESCRIPTOR *), &array, &shape))
    return luaL_error(L, "cannot create the array");
  return check(L, luacuda_push_array(L, context_at(L, 1), array, &loan), 1);
}

/* revoke(loan [, milliseconds]) -> the result's name, and how many loans have been released so far */
static int revoke_loan(lua_State *L) {
  int result = lua_isinteger(L, 2) ? luacuda_try_revoke(L, 1, (int)lua_tointeger(L, 2)) : luacuda_revoke(L, 1);
  lua_pushstring(L, luacuda_error_name(result));
  return 1 + push_integer(L, releases);
}

static void *interrupt_after_pause(void *handle) {
  nanosleep(&(struct timespec){0, 50000000}, NULL);
  luacuda_interrupt(handle);
  return NULL;
}

/* with_watchdog(fn) calls it while another thread interrupts the state, and gives what pcall does. */
static int with_watchdog(lua_State *L) {
  pthread_t thread;
  luacuda_Interrupter *handle = luacuda_interrupter(L);
  if (!handle || pthread_create(&thread, NULL, interrupt_after_pause, handle)) return luaL_error(L, "no watchdog");
  lua_pushboolean(L, lua_pcall(L, 0, 1, 0) == LUA_OK);
  lua_insert(L, -2);
  pthread_join(thread, NULL);
  return 2;
}

static void print_line(void *prefix, const char *line) { printf("%s%s\n", (const char *)prefix, line); }

static int log_to_stdout(lua_State *L) { return push_integer(L, luacuda_set_log(print_line, "log: ")); }
static int restrict_kernels(lua_State *L) { return check(L, luacuda_restrict_kernels(L), 0); }
static int set_wait_limit(lua_State *L) { return check(L, luacuda_set_wait_limit(L, (int)luaL_checkinteger(L, 1)), 0); }
static int poll_handlers(lua_State *L) { return push_integer(L, luacuda_poll(L)); }
static int descriptor(lua_State *L) { return push_integer(L, luacuda_pollfd(L)); }

/* Takes the driver's path. */
int luaopen_control(lua_State *L) {
  static const luaL_Reg functions[] = {{"lend", lend},
                                       {"lend_context", lend_context},
                                       {"lend_stream", lend_stream},
                                       {"lend_event", lend_event},
                                       {"lend_kernel", lend_kernel},
                                       {"lend_array", lend_array},
                                       {"revoke", revoke_loan},
                                       {"with_watchdog", with_watchdog},
                                       {"log_to_stdout", log_to_stdout},
                                       {"restrict_kernels", restrict_kernels},
                                       {"set_wait_limit", set_wait_limit},
                                       {"poll", poll_handlers},
                                       {"pollfd", descriptor},
                                       {NULL, NULL}};
  check(L, luacuda_require(L), 0);
  driver = dlopen(luaL_checkstring(L, 1), RTLD_NOW);
  luaL_newlib(L, functions);
  return 1;
}
