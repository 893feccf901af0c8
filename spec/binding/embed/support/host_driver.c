/* The specs' host in its own right: raw driver calls, witnesses of release callbacks, and hand-made DLPack tensors. */
#include "binding/dlpack/abi.h"
#include "host.h"

#include <pthread.h>

static void must(lua_State *L, Status status) {
  if (status.result) luaL_error(L, "%s gave %d", status.call, status.result);
}

static int push_pointer(lua_State *L, void *pointer) {
  lua_pushlightuserdata(L, pointer);
  return 1;
}

/* host.pointer(integer) -> light userdata */
static int pointer(lua_State *L) { return push_pointer(L, (void *)(intptr_t)luaL_checkinteger(L, 1)); }

/* host.current() -> CUcontext */
static int current(lua_State *L) {
  CUcontext context = NULL;
  must(L, LUACUDA_TRY_BARE(cuCtxGetCurrent, &context));
  return push_pointer(L, context);
}

/* host.stream(context) -> a non-blocking CUstream, which goes with the context */
static int stream(lua_State *L) {
  CUstream made = NULL;
  must(L, LUACUDA_TRY(lua_touserdata(L, 1), cuStreamCreate, &made, CU_STREAM_NON_BLOCKING));
  return push_pointer(L, made);
}

/* host.memset(context, stream, address, byte, count), only queued */
static int queue_memset(lua_State *L) {
  must(L, LUACUDA_TRY(lua_touserdata(L, 1), cuMemsetD8Async, (CUdeviceptr)lua_tointeger(L, 3),
                      (unsigned char)lua_tointeger(L, 4), (size_t)lua_tointeger(L, 5), lua_touserdata(L, 2)));
  return 0;
}

/* host.synchronize(context, stream) */
static int synchronize(lua_State *L) {
  must(L, LUACUDA_TRY(lua_touserdata(L, 1), cuStreamSynchronize, lua_touserdata(L, 2)));
  return 0;
}

/* host.destroy_stream(context, stream) */
static int destroy_stream(lua_State *L) {
  must(L, LUACUDA_TRY(lua_touserdata(L, 1), cuStreamDestroy, lua_touserdata(L, 2)));
  return 0;
}

/* Counts releases, and notes one byte of the memory at that moment, without waiting for any non-blocking stream. */
typedef struct Witness {
  int calls;
  unsigned char seen;
  CUcontext context;
  CUdeviceptr address;
} Witness;

void witness_release(void *data) {
  Witness *witness = data;
  witness->calls++;
  if (witness->address) (void)LUACUDA_TRY(witness->context, cuMemcpyDtoH, &witness->seen, witness->address, 1);
}

/* What a callback may reach stays for the whole run. */
static void *new_lasting(lua_State *L, size_t size) {
  void *block = lua_newuserdatauv(L, size, 0);
  lua_pushvalue(L, -1);
  (void)luaL_ref(L, LUA_REGISTRYINDEX);
  return block;
}

/* host.witness([context, address]) */
static int witness(lua_State *L) {
  Witness made = {.context = lua_touserdata(L, 1), .address = (CUdeviceptr)lua_tointeger(L, 2)};
  *(Witness *)new_lasting(L, sizeof made) = made;
  return 1;
}

/* host.releases(witness) -> count, byte */
static int releases(lua_State *L) {
  const Witness *seen = lua_touserdata(L, 1);
  lua_pushinteger(L, seen->calls);
  lua_pushinteger(L, seen->seen);
  return 2;
}

typedef struct Made {
  VersionedTensor versioned;
  int64_t shape[8], strides[8];
} Made;

static void delete_made(VersionedTensor *tensor) { witness_release(tensor->manager); }

static int64_t *read_list(lua_State *L, const char *name, int64_t *list, int32_t *count) {
  if (lua_getfield(L, 1, name) == LUA_TNIL) return NULL;
  *count = (int32_t)lua_rawlen(L, -1);
  for (int i = 0; i < *count; i++, lua_pop(L, 1)) list[i] = (lua_rawgeti(L, -1, i + 1), lua_tointeger(L, -1));
  return list;
}

/* host.tensor{address =, shape =, strides =, witness =, ...} -> a versioned tensor, of u8 on device 0 unless told */
static int tensor(lua_State *L) {
  Made *made = new_lasting(L, sizeof *made);
  Tensor fields = {.data = (void *)(intptr_t)get_integer(L, 1, "address", 0),
                   .device_type = (int32_t)get_integer(L, 1, "device_type", 2),
                   .device_id = (int32_t)get_integer(L, 1, "device_id", 0),
                   .code = (uint8_t)get_integer(L, 1, "code", 1),
                   .bits = (uint8_t)get_integer(L, 1, "bits", 8),
                   .lanes = (uint16_t)get_integer(L, 1, "lanes", 1),
                   .byte_offset = (uint64_t)get_integer(L, 1, "byte_offset", 0)};
  fields.strides = read_list(L, "strides", made->strides, &fields.ndim);
  fields.shape = read_list(L, "shape", made->shape, &fields.ndim);
  void *seen = get_pointer(L, 1, "witness", NULL);
  made->versioned = (VersionedTensor){.major = (uint32_t)get_integer(L, 1, "major", 1),
                                      .manager = seen,
                                      .deleter = seen ? delete_made : NULL,
                                      .flags = (uint64_t)get_integer(L, 1, "flags", 0),
                                      .tensor = fields};
  return push_pointer(L, made);
}

static void *call_deleter(void *data) {
  VersionedTensor *versioned = data;
  versioned->deleter(versioned);
  return NULL;
}

/* host.delete_on_thread(versioned tensor) */
static int delete_on_thread(lua_State *L) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, call_deleter, lua_touserdata(L, 1))) return luaL_error(L, "no thread");
  pthread_join(thread, NULL);
  return 0;
}

void open_host_driver(lua_State *L, const char *path) {
  static const luaL_Reg functions[] = {{"pointer", pointer},
                                       {"current", current},
                                       {"stream", stream},
                                       {"memset", queue_memset},
                                       {"synchronize", synchronize},
                                       {"destroy_stream", destroy_stream},
                                       {"witness", witness},
                                       {"releases", releases},
                                       {"tensor", tensor},
                                       {"delete_on_thread", delete_on_thread},
                                       {NULL, NULL}};
  LoadFailure failure;
  luacuda_prepare_loader();
  if (!luacuda_load_driver(path, &failure)) luaL_error(L, "%s", failure.message);
  luaL_newlib(L, functions);
}
