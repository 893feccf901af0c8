/* A Lua module that makes the driver calls which the binding would refuse, avoid or defer. It works in the current
 * context. A function returns the CUresult that its probe asks about; a failure while setting up raises. */
#define _POSIX_C_SOURCE 200809L
#define LUACUDA_CPU_CLIENT
#include "cpu/core/exports.h"

#include <dlfcn.h>
#include <lauxlib.h>
#include <time.h>

#define DRIVER(symbol) ((__typeof__(&(symbol)))find(L, #symbol))
#define MUST(symbol, ...) must(L, DRIVER(symbol)(__VA_ARGS__), #symbol)
/* Returns to Lua with the result of a call that fails. */
#define STEP(symbol, ...)                                                                                              \
  do {                                                                                                                 \
    CUresult step = DRIVER(symbol)(__VA_ARGS__);                                                                       \
    if (step) return give(L, step, #symbol);                                                                           \
  } while (0)

static void *library;

static void *find(lua_State *L, const char *symbol) {
  void *function = dlsym(library, symbol);
  if (!function) luaL_error(L, "the driver has no %s", symbol);
  return function;
}

static void must(lua_State *L, CUresult result, const char *symbol) {
  if (result) luaL_error(L, "%s failed with result %d", symbol, (int)result);
}

static int give(lua_State *L, CUresult result, const char *failed_call) {
  lua_pushinteger(L, result);
  lua_pushstring(L, failed_call);
  return 2;
}

static size_t size_at(lua_State *L, int index) { return (size_t)luaL_checkinteger(L, index); }

static double seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* now() -> wall seconds */
static int now(lua_State *L) {
  lua_pushnumber(L, seconds());
  return 1;
}

static CUfunction load(lua_State *L, CUmodule *module, const char *name) {
  CUfunction function = NULL;
  MUST(cuModuleLoadData, module, luaL_checkstring(L, 1));
  MUST(cuModuleGetFunction, &function, *module, name);
  return function;
}

/* copy_2d(call, dst, dst_pitch, src, src_pitch, width, height) -> result. `src` is an address or a string. */
static int copy_2d(lua_State *L) {
  static const char *const calls[] = {"cuMemcpy2D", "cuMemcpy2DUnaligned", "cuMemcpy2DAsync", NULL};
  int call = luaL_checkoption(L, 1, NULL, calls);
  CUDA_MEMCPY2D copy = {.dstMemoryType = CU_MEMORYTYPE_DEVICE,
                        .dstDevice = size_at(L, 2),
                        .dstPitch = size_at(L, 3),
                        .srcMemoryType = lua_isinteger(L, 4) ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                        .srcDevice = lua_isinteger(L, 4) ? size_at(L, 4) : 0,
                        .srcHost = lua_isinteger(L, 4) ? NULL : luaL_checkstring(L, 4),
                        .srcPitch = size_at(L, 5),
                        .WidthInBytes = size_at(L, 6),
                        .Height = size_at(L, 7)};
  CUresult result = call == 0   ? DRIVER(cuMemcpy2D_v2)(&copy)
                    : call == 1 ? DRIVER(cuMemcpy2DUnaligned_v2)(&copy)
                                : DRIVER(cuMemcpy2DAsync_v2)(&copy, NULL);
  return give(L, result ? result : DRIVER(cuCtxSynchronize)(), NULL);
}

/* memset_2d(bits, dst, pitch, byte, width in bytes, height) -> result */
static int memset_2d(lua_State *L) {
  size_t bits = size_at(L, 1), pitch = size_at(L, 3), width = size_at(L, 5) * 8 / bits, height = size_at(L, 6);
  CUdeviceptr dst = size_at(L, 2);
  unsigned value = (unsigned)size_at(L, 4) * 0x01010101U;
  CUresult result = bits == 8    ? DRIVER(cuMemsetD2D8_v2)(dst, pitch, (unsigned char)value, width, height)
                    : bits == 16 ? DRIVER(cuMemsetD2D16_v2)(dst, pitch, (unsigned short)value, width, height)
                                 : DRIVER(cuMemsetD2D32_v2)(dst, pitch, value, width, height);
  return give(L, result ? result : DRIVER(cuCtxSynchronize)(), NULL);
}

/* launches(ptx, count, push) -> the seconds to launch its kernel "empty" that often and wait. With `push`, the context
 * is pushed around each launch and not current in between, which is how the binding works. */
static int launches(lua_State *L) {
  CUmodule module = NULL;
  CUcontext context = NULL;
  CUfunction function = load(L, &module, "empty");
  __typeof__(&cuLaunchKernel) launch = DRIVER(cuLaunchKernel);
  __typeof__(&cuCtxPushCurrent_v2) push = DRIVER(cuCtxPushCurrent_v2);
  __typeof__(&cuCtxPopCurrent_v2) pop = DRIVER(cuCtxPopCurrent_v2);
  size_t count = size_at(L, 2);
  int pushing = lua_toboolean(L, 3);
  must(L, launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), "cuLaunchKernel");
  must(L, DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
  if (pushing) MUST(cuCtxPopCurrent_v2, &context);
  double start = seconds();
  for (size_t i = 0; i < count; i++) {
    if (pushing) must(L, push(context), "cuCtxPushCurrent");
    must(L, launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL), "cuLaunchKernel");
    if (pushing) must(L, pop(&context), "cuCtxPopCurrent");
  }
  if (pushing) MUST(cuCtxPushCurrent_v2, context);
  must(L, DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
  lua_pushnumber(L, seconds() - start);
  return 1;
}

/* acquire(call, size or ptx) -> an address or a handle, as an integer */
static int acquire(lua_State *L) {
  static const char *const calls[] = {"cuMemAlloc", "cuMemAllocHost", "cuModuleLoadData", NULL};
  int call = luaL_checkoption(L, 1, NULL, calls);
  CUdeviceptr address = 0;
  void *host = NULL;
  CUmodule module = NULL;
  if (call == 0) MUST(cuMemAlloc_v2, &address, size_at(L, 2));
  if (call == 1) MUST(cuMemAllocHost_v2, &host, size_at(L, 2));
  if (call == 2) MUST(cuModuleLoadData, &module, luaL_checkstring(L, 2));
  lua_pushinteger(L, (lua_Integer)(address | (uintptr_t)host | (uintptr_t)module));
  return 1;
}

/* release(call, what acquire gave) -> result */
static int release(lua_State *L) {
  static const char *const calls[] = {"cuMemFree", "cuMemFreeHost", "cuModuleUnload", NULL};
  int call = luaL_checkoption(L, 1, NULL, calls);
  size_t thing = size_at(L, 2);
  CUresult result = call == 0   ? DRIVER(cuMemFree_v2)(thing)
                    : call == 1 ? DRIVER(cuMemFreeHost)((void *)thing)
                                : DRIVER(cuModuleUnload)((CUmodule)thing);
  return give(L, result, NULL);
}

/* fetch(ptx, array?, texels, out) -> result, failed call. Binds the texture reference "ref" to four u32 at `texels`,
 * or to a CUDA array with a copy of them, and launches the kernel "fetch" on `out`. */
static int fetch(lua_State *L) {
  CUmodule module = NULL;
  CUfunction function = NULL;
  CUtexref ref = NULL;
  CUarray array = NULL;
  CUdeviceptr texels = size_at(L, 3), out = size_at(L, 4);
  size_t offset = 0, size = 4 * sizeof(uint32_t);
  STEP(cuModuleLoadData, &module, luaL_checkstring(L, 1));
  STEP(cuModuleGetFunction, &function, module, "fetch");
  STEP(cuModuleGetTexRef, &ref, module, "ref");
  if (lua_toboolean(L, 2)) {
    CUDA_ARRAY_DESCRIPTOR descriptor = {.Width = 4, .Format = CU_AD_FORMAT_UNSIGNED_INT32, .NumChannels = 1};
    MUST(cuArrayCreate_v2, &array, &descriptor);
    MUST(cuMemcpyDtoA_v2, array, 0, texels, size);
    STEP(cuTexRefSetArray, ref, array, CU_TRSA_OVERRIDE_FORMAT);
  } else {
    STEP(cuTexRefSetFormat, ref, CU_AD_FORMAT_UNSIGNED_INT32, 1);
    STEP(cuTexRefSetAddress_v2, &offset, ref, texels, size);
  }
  STEP(cuTexRefSetFlags, ref, CU_TRSF_READ_AS_INTEGER);
  STEP(cuLaunchKernel, function, 1, 1, 1, 4, 1, 1, 0, NULL, (void *[]){&out}, NULL);
  return give(L, DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
}

/* launch_grid(ptx, out) -> result, failed call. Launches the kernel "count" as 3 x 2 blocks of 4 threads. */
static int launch_grid(lua_State *L) {
  CUmodule module = NULL;
  CUfunction function = load(L, &module, "count");
  CUdeviceptr out = size_at(L, 2);
  STEP(cuFuncSetBlockShape, function, 4, 1, 1);
  STEP(cuParamSetv, function, 0, &out, sizeof out);
  STEP(cuParamSetSize, function, sizeof out);
  STEP(cuLaunchGrid, function, 3, 2);
  return give(L, DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
}

/* attach() -> result, failed call. Attaches to the current context, detaches, and uses the context again. */
static int attach(lua_State *L) {
  CUcontext current = NULL, attached = NULL;
  CUdeviceptr address = 0;
  MUST(cuCtxGetCurrent, &current);
  STEP(cuCtxAttach, &attached, 0);
  if (attached != current) return give(L, CUDA_ERROR_INVALID_CONTEXT, "comparing it with the current context");
  STEP(cuCtxDetach, attached);
  return give(L, DRIVER(cuMemAlloc_v2)(&address, 1), "cuMemAlloc after cuCtxDetach");
}

/* occupancy(ptx, block limit) -> the registers of its kernel "heavy", the best block, the smallest full grid
 */
static int occupancy(lua_State *L) {
  CUmodule module = NULL;
  CUfunction function = load(L, &module, "heavy");
  int registers = 0, block = 0, grid = 0;
  MUST(cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS, function);
  MUST(cuOccupancyMaxPotentialBlockSize, &grid, &block, function, NULL, 0, (int)size_at(L, 2));
  lua_pushinteger(L, registers);
  lua_pushinteger(L, block);
  lua_pushinteger(L, grid);
  return 3;
}

/* luaopen_raw(the path of the driver that the binding has loaded) */
int luaopen_raw(lua_State *L) {
  static const luaL_Reg functions[] = {{"now", now},
                                       {"copy_2d", copy_2d},
                                       {"memset_2d", memset_2d},
                                       {"launches", launches},
                                       {"acquire", acquire},
                                       {"release", release},
                                       {"fetch", fetch},
                                       {"launch_grid", launch_grid},
                                       {"attach", attach},
                                       {"occupancy", occupancy},
                                       {NULL, NULL}};
  library = dlopen(luaL_checkstring(L, 1), RTLD_NOW | RTLD_LOCAL);
  if (!library) return luaL_error(L, "%s", dlerror());
  luaL_newlib(L, functions);
  return 1;
}
