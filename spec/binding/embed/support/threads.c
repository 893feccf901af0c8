/* A host with many states, on many threads or one after another: threads MODE COUNT. Any failure ends it. */
#include "driver/call.h"

#include <lauxlib.h>
#include <luacuda.h>
#include <lualib.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { THREADS = 8, WIDTH = 64 };

static CUcontext contexts[2];
static atomic_int releases;
static int rounds;

static void expect(bool holds, const char *what) {
  if (holds) return;
  fprintf(stderr, "%s\n", what);
  exit(1);
}

static void must(lua_State *L, int failed) { expect(!failed, failed ? luacuda_error_text(L, -1) : ""); }

#define DRIVER(context, name, ...) expect(!LUACUDA_TRY(context, name, __VA_ARGS__).result, #name)

static lua_State *new_state(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  must(L, luacuda_preload(L));
  return L;
}

static void on_threads(void *(*work)(void *), void *const *data, int count) {
  pthread_t threads[THREADS];
  for (int i = 0; i < count; i++) expect(!pthread_create(&threads[i], NULL, work, data[i]), "pthread_create");
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
}

static void expect_no_context(void) {
  CUcontext current = contexts[0];
  expect(!LUACUDA_TRY_BARE(cuCtxGetCurrent, &current).result && !current, "a context was left current");
}

static size_t free_memory(CUcontext context) {
  size_t free_bytes = 0, total = 0;
  DRIVER(context, cuMemGetInfo, &free_bytes, &total);
  return free_bytes;
}

static void count_release(void *unused) {
  (void)unused;
  releases++;
}

typedef struct Frame {
  CUdeviceptr address;
  CUstream stream;
} Frame;

static Frame new_frame(void) {
  Frame frame = {0, NULL};
  DRIVER(contexts[0], cuMemAlloc, &frame.address, WIDTH);
  DRIVER(contexts[0], cuStreamCreate, &frame.stream, CU_STREAM_NON_BLOCKING);
  return frame;
}

/* Fills the frame with `value`, late, and calls the function on top of the stack with it and its stream. The frame
 * stays on the stack. */
static void call_with_frame(lua_State *L, Frame frame, unsigned char value) {
  DRIVER(contexts[0], cuMemsetD8Async, frame.address, value, WIDTH, frame.stream);
  luacuda_Buffer buffer = {sizeof buffer, contexts[0], frame.address, .type = "u8", .width = WIDTH};
  luacuda_Loan loan = LUACUDA_LOAN_INIT;
  loan.producer = frame.stream;
  loan.release = count_release;
  must(L, luacuda_push_buffer(L, &buffer, &loan));
  lua_pushvalue(L, -2);
  lua_pushvalue(L, -2);
  must(L, luacuda_push_stream(L, contexts[0], frame.stream));
  must(L, lua_pcall(L, 2, 0, 0));
}

static void expect_frame(Frame frame, unsigned char value) {
  unsigned char bytes[WIDTH];
  DRIVER(contexts[0], cuMemcpyDtoH, bytes, frame.address, WIDTH);
  expect(bytes[0] == value && memcmp(bytes, bytes + 1, WIDTH - 1) == 0, "a frame is wrong");
}

static const char filter[] =
    "local cuda, gpu = require 'cuda', require 'cuda.gpu'\n"
    "local add = gpu.kernel(function(dst, src) local i = gpu.index() dst[i] = src[i] + 1 end)\n"
    "return function(frame, lent)\n"
    "  local ctx, done = frame.context, false\n"
    "  local s = ctx:stream { non_blocking = true }\n"
    "  local copy = cuda.copy(ctx:alloc('u8', frame.width), frame, { stream = s })\n"
    "  add:launch({ threads = frame.width, stream = lent:wait(s) }, frame, copy)\n"
    "  s:on_done(function() done = true end):synchronize()\n"
    "  assert(done)\n"
    "  kept = copy\n"
    "end";

static void *filter_frames(void *tensor) {
  lua_State *L = new_state();
  Frame frame = new_frame();
  must(L, luaL_dostring(L, filter));
  for (int round = 0; round < rounds; round++) {
    call_with_frame(L, frame, (unsigned char)round);
    expect(luacuda_revoke(L, -1) == 0, "revoke");
    expect_frame(frame, (unsigned char)(round + 1));
    lua_settop(L, 1);
  }
  must(L, luacuda_push_dlpack(L, contexts[0], NULL, tensor)); /* deleted here, while its own state collects */
  lua_close(L);
  DRIVER(contexts[0], cuMemFree, frame.address);
  expect_no_context();
  return NULL;
}

static void *filter_on_threads(void *tensors) {
  on_threads(filter_frames, tensors, THREADS);
  return NULL;
}

/* Eight states share a context, and each ends a tensor that a ninth has exported. */
static void share(void) {
  lua_State *L = new_state();
  struct DLManagedTensorVersioned *tensors[THREADS];
  must(L, luaL_loadstring(L, "return (...):alloc('u8', 16)"));
  must(L, luacuda_push_context(L, contexts[0]));
  must(L, lua_pcall(L, 1, 1, 0));
  for (int i = 0; i < THREADS; i++) must(L, luacuda_to_dlpack(L, 1, NULL, &tensors[i]));
  lua_settop(L, 0);
  pthread_t thread;
  expect(!pthread_create(&thread, NULL, filter_on_threads, tensors), "pthread_create");
  for (int i = 0; i < 50; i++) lua_gc(L, LUA_GCCOLLECT);
  pthread_join(thread, NULL);
  lua_gc(L, LUA_GCCOLLECT);
  printf("%d releases, %zu bytes kept\n", (int)releases, luacuda_memory_in_use(L));
  lua_close(L);
}

static void *take_turn(void *state) {
  lua_State *L = state;
  must(L, luaL_dostring(L, "for i, ctx in ipairs { first, second } do\n"
                           "  local old = blocks[i]\n"
                           "  assert(ctx.device.ordinal == i - 1)\n"
                           "  blocks[i] = ctx:alloc('i32', 1000):fill(old and old:get(999) + i or 0)\n"
                           "end collectgarbage()"));
  expect_no_context();
  return NULL;
}

static void *close_state(void *state) {
  lua_close(state);
  expect_no_context();
  return NULL;
}

/* One state uses two devices, from a new thread each time, and is closed on yet another. */
static void move(void) {
  void *L = new_state();
  for (int i = 0; i < 2; i++) {
    must(L, luacuda_push_context(L, contexts[i]));
    lua_setglobal(L, i ? "second" : "first");
  }
  must(L, luaL_dostring(L, "blocks = {}"));
  for (int round = 0; round <= rounds; round++) on_threads(take_turn, &L, 1);
  must(L, luaL_dostring(L, "print(blocks[1]:get(0), blocks[2]:get(0))"));
  on_threads(close_state, &L, 1);
}

static const char untidy[] = "local cuda, frame, lent = require 'cuda', ...\n"
                             "local ctx = frame.context\n"
                             "s, own = ctx:stream(), cuda.context()\n"
                             "block, pinned = own:alloc_pitch('u8', 64, 2), ctx:alloc_host('u8', 64)\n"
                             "graph = s:capture(function() pinned:fill(1, { stream = s }) end)\n"
                             "cuda.copy(ctx:alloc('u8', 64), frame, { stream = lent })\n"
                             "event, guard = lent:record(), ctx:push()\n"
                             "frame:fill(7, { stream = lent })";

/* Opens, uses and closes a state that leaves everything open. The first hundred fill the caches. */
static void cycle(void) {
  Frame frame = new_frame();
  size_t before = 0;
  for (int round = -100; round < rounds; round++) {
    if (round == 0) before = mallinfo2().uordblks;
    lua_State *L = new_state();
    must(L, luaL_loadstring(L, untidy));
    call_with_frame(L, frame, 1);
    lua_close(L);
    expect_frame(frame, 7);
    expect_no_context();
  }
  long growth = (long)(mallinfo2().uordblks - before);
  DRIVER(contexts[0], cuMemFree, frame.address);
  printf("%d releases, heap grew by %ld\n", releases - 100, growth);
}

int main(int argc, char **argv) {
  expect(argc == 3, "usage: threads share|move|cycle COUNT");
  rounds = (int)strtol(argv[2], NULL, 10);
  LoadFailure failure;
  luacuda_prepare_loader();
  expect(luacuda_load_driver(NULL, &failure), failure.message);
  int devices = strcmp(argv[1], "move") == 0 ? 2 : 1;
  size_t free_before[2];
  for (int i = 0; i < devices; i++) {
    expect(!LUACUDA_TRY_BARE(cuCtxCreate, &contexts[i], 0, i).result, "cuCtxCreate");
    luacuda_leave(CUDA_SUCCESS);
    free_before[i] = free_memory(contexts[i]);
  }
  (devices == 2 ? move : strcmp(argv[1], "share") == 0 ? share : cycle)();
  for (int i = 0; i < devices; i++) {
    printf("device %d lost %ld\n", i, (long)(free_before[i] - free_memory(contexts[i])));
    expect(!LUACUDA_TRY_BARE(cuCtxDestroy, contexts[i]).result, "cuCtxDestroy");
  }
  return 0;
}
