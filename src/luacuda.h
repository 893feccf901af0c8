/* The interface for host programs, which lend contexts, streams and memory to Lua scripts. To *lend* is to let scripts
 * use something that the host still owns, and to *revoke* is to take it back. docs/topics/embedding.md is the manual.
 *
 * This header is valid C99 and C++11. It needs neither NVIDIA's cuda.h nor dlpack.h, and may be included before or
 * after them.
 *
 * Errors. Only luacuda_check_buffer raises a Lua error. Every other function is safe outside lua_pcall, even when Lua
 * is out of memory. An int result is 0 for success and a CUresult otherwise. When a function marked [error] fails, it
 * pushes one error value in place of its results, as lua_pcall does. Like the functions of lauxlib, each needs four
 * free stack slots beyond its results.
 *
 * Threads. Any thread may call these functions, as long as only one thread at a time uses a lua_State. No context needs
 * to be current, and the thread's context stack is left as it was.
 *
 * Modules. A Lua C module defines LUACUDA_MODULE before it includes this header, and links nothing. Its calls go to the
 * copy of luacuda that the state uses, which is loaded with `require` if there is none yet. If Lua is compiled as C++,
 * include lua.h first.
 *
 * Structs. Each struct begins with its size, which its _INIT macro sets. Later versions only add fields at the end, and
 * zero in such a field will mean the behaviour described here. */
#ifndef LUACUDA_H
#define LUACUDA_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(LUACUDA_MODULE)
#define LUACUDA_API static inline
#elif !defined(LUACUDA_API)
#define LUACUDA_API extern
#endif

/* The version is stated here alone. The makefiles and CMake read these three lines. */
#define LUACUDA_VERSION_MAJOR 0
#define LUACUDA_VERSION_MINOR 2
#define LUACUDA_VERSION_PATCH 0

#define LUACUDA_QUOTE(major, minor, patch) #major "." #minor "." #patch
#define LUACUDA_EXPAND(major, minor, patch) LUACUDA_QUOTE(major, minor, patch)
#define LUACUDA_VERSION LUACUDA_EXPAND(LUACUDA_VERSION_MAJOR, LUACUDA_VERSION_MINOR, LUACUDA_VERSION_PATCH)
#define LUACUDA_VERSION_NUM (LUACUDA_VERSION_MAJOR * 10000 + LUACUDA_VERSION_MINOR * 100 + LUACUDA_VERSION_PATCH)

struct lua_State;
struct CUctx_st;    /* a CUcontext points to one */
struct CUstream_st; /* a CUstream or cudaStream_t points to one */
struct CUevent_st;  /* a CUevent or cudaEvent_t */
struct CUfunc_st;   /* a CUfunction */
struct CUarray_st;  /* a CUarray */
struct DLManagedTensor;
struct DLManagedTensorVersioned;

/* Pass this instead of a stream to ask for no ordering. NULL means the legacy default stream, as in the driver API. */
#define LUACUDA_NO_STREAM ((struct CUstream_st *)-1)

/* ---- Setting up a state ---- */

/* Lets `require` find cuda and all its submodules without any file on disk. Does not load the driver. A module has no
 * files to offer, so there this is luacuda_require. [error] */
LUACUDA_API int luacuda_preload(struct lua_State *L);

/* Opens luacuda in the state unless it is open, and fails if the state uses a version that does not suit this header.
 * Every call that takes a state does the same, but a module should start its luaopen_ function with this one: the calls
 * that take no state work in a module only after one that does. [error] */
LUACUDA_API int luacuda_require(struct lua_State *L);

/* Makes allocations raise out_of_memory once the state would own more than `bytes` of driver memory. Loans do not
 * count. (size_t)-1, the default, is no limit. [error] */
LUACUDA_API int luacuda_set_quota(struct lua_State *L, size_t bytes);

/* The bytes that count against the quota now. */
LUACUDA_API size_t luacuda_memory_in_use(struct lua_State *L);

/* From now on, denies the state's scripts raw addresses, driver paths and file access through our modules. This stops
 * accidents and is no sandbox: a kernel can still reach all of its context's memory. [error] */
LUACUDA_API int luacuda_restrict(struct lua_State *L);

/* ---- Staying in charge ---- */

/* From now on, the state's scripts can launch only checked Lua kernels, which are made interruptible, and lent kernels.
 * A bug in a script's kernel can then neither ruin the context nor run past an interrupt. [error] */
LUACUDA_API int luacuda_restrict_kernels(struct lua_State *L);

/* Makes each wait for the device give up after this long. 0, the default, is no limit. A script's call then raises
 * timeout, a close defers its release, and luacuda_revoke returns 909. lua_close interrupts the kernels and waits one
 * more second. If work is still running then, it logs that, frees nothing more and calls no more `release`. [error] */
LUACUDA_API int luacuda_set_wait_limit(struct lua_State *L, int milliseconds);

typedef struct luacuda_Interrupter luacuda_Interrupter;

/* Makes the checked Lua kernels that the state launches from now on interruptible, and returns a handle that lasts
 * until lua_close. On failure it returns NULL and pushes an error. */
LUACUDA_API luacuda_Interrupter *luacuda_interrupter(struct lua_State *L);

/* Stops the state's interruptible kernels that are running or queued. The wait that depends on them raises an error
 * that is not fatal. Any thread may call this at any time, but a signal handler may not. */
LUACUDA_API void luacuda_interrupt(luacuda_Interrupter *handle);

/* As cuda.poll and cuda.pollfd, these return how many handlers ran, and the descriptor. On failure they return -1 and
 * push an error. */
LUACUDA_API int luacuda_poll(struct lua_State *L);
LUACUDA_API int luacuda_pollfd(struct lua_State *L);

/* Gets one line, with no prefix or newline. It runs on a thread that is using a state, perhaps inside the collector, so
 * it must neither use luacuda or that state, nor throw. */
typedef void (*luacuda_Log)(void *data, const char *line);

/* Sends what luacuda would write to stderr to `function` instead, for the whole process. NULL restores stderr. It
 * pushes nothing, and fails only in a module that has made no call with a state yet. */
LUACUDA_API int luacuda_set_log(luacuda_Log function, void *data);

/* ---- Lending ---- */

/* A block of memory. `pitch` counts bytes, and the other sizes count elements. What the comments say of 0 holds for a
 * loan. A script's buffer is described with its real sizes, so there a width, height or depth of 0 means it is empty.
 */
typedef struct luacuda_Buffer {
  size_t struct_size;
  struct CUctx_st *context;
  unsigned long long address; /* a CUdeviceptr: device, managed or mapped pinned memory */
  const char *type;           /* "u8", "f32x4", ... */
  size_t width;
  size_t height;       /* 0 counts as 1 */
  size_t depth;        /* 0 counts as 1 */
  size_t pitch;        /* bytes from one row to the next; 0 for no padding */
  size_t slice_height; /* rows from one slice to the next; 0 for `height` */
  int rank;            /* 1, 2 or 3; 0 for 3 if `depth` is set, else 2 if `height` is, else 1 */
  int memory_type;     /* a CUmemorytype: 1 pinned, 2 device, 4 managed. Ignored in a loan: the driver is asked */
  int read_only;       /* nonzero if the memory must not be written */
} luacuda_Buffer;

#define LUACUDA_BUFFER_INIT                                                                                            \
  { sizeof(luacuda_Buffer), NULL, 0, NULL, 0, 0, 0, 0, 0, 0, 0, 0 }

/* The terms of a loan of memory. */
typedef struct luacuda_Loan {
  size_t struct_size;
  /* All of the script's work on the memory, in any stream, waits for the work that is in this stream now. */
  struct CUstream_st *producer;
  /* May be NULL. It is called exactly once, after the work that the script queued on the memory has run. That happens
   * at the first of these events: luacuda_revoke, the last plane being closed or collected, its context being closed or
   * revoked, and lua_close. A push that fails calls it too. It runs on the thread that is using the state, perhaps
   * inside the collector, so it must neither use the state nor throw. It may call CUDA. */
  void (*release)(void *data);
  void *data;
  /* Nonzero to refuse the script's writes, and passing the memory for a kernel's pointer that is not const. */
  int read_only;
} luacuda_Loan;

#define LUACUDA_LOAN_INIT                                                                                              \
  { sizeof(luacuda_Loan), LUACUDA_NO_STREAM, NULL, NULL, 0 }

/* Pushes a context or a stream, which Lua never destroys. Keep it valid until luacuda_revoke or lua_close. Lending it
 * again gives the same value, or a fresh one if that was closed. [error] */
LUACUDA_API int luacuda_push_context(struct lua_State *L, struct CUctx_st *context);
LUACUDA_API int luacuda_push_stream(struct lua_State *L, struct CUctx_st *context, struct CUstream_st *stream);

/* Pushes a buffer on the host's memory, and lends its context too. `loan` may be NULL. [error] */
LUACUDA_API int luacuda_push_buffer(struct lua_State *L, const luacuda_Buffer *buffer, const luacuda_Loan *loan);

/* Like luacuda_push_buffer, for `count` planes of one context, at most LUACUDA_MOST_PLANES. It pushes one buffer for
 * each plane, in order. Together they are one loan. [error] */
LUACUDA_API int luacuda_push_planes(struct lua_State *L, const luacuda_Buffer *planes, int count,
                                    const luacuda_Loan *loan);

#define LUACUDA_MOST_PLANES 64

/* Like luacuda_push_buffer, for a CUDA array of that context. The driver is asked for its shape and type. [error] */
LUACUDA_API int luacuda_push_array(struct lua_State *L, struct CUctx_st *context, struct CUarray_st *array,
                                   const luacuda_Loan *loan);

/* Push a kernel or an event of that context, and lend the context too. Each push is a loan of its own; keep the handle
 * valid until that is revoked. `name` is for messages, and `signature` is as for mod:kernel, such as "i32, const f32*,
 * f32*". Both are copied. [error] */
LUACUDA_API int luacuda_push_kernel(struct lua_State *L, struct CUctx_st *context, struct CUfunc_st *function,
                                    const char *name, const char *signature);
LUACUDA_API int luacuda_push_event(struct lua_State *L, struct CUctx_st *context, struct CUevent_st *event);

/* Takes back the loan of the value at `index`: a context with all that scripts made in it, a handle, or every plane
 * that was lent with a buffer. It waits for the work that scripts queued on the loan, and any later use raises. It
 * does no harm if the script has closed the value, or if it was revoked before. It pushes nothing, and gives
 *   0    done;
 *   1    (invalid_value) the value is not a loan, and nothing was done;
 *   401  (illegal_state) done, and a check had failed in the script's work on the loan without the script being told;
 *   900  (stream_capture_unsupported) called from inside a script's capture: the script has lost the loan, but its
 *        work is waited for, and `release` called, only when the capture ends;
 *   909  (timeout) the wait limit was reached, and nothing was done: the work still runs, and the loan stands;
 *   any other code: done, and the script's work had failed with that code. */
LUACUDA_API int luacuda_revoke(struct lua_State *L, int index);

/* Like luacuda_revoke, with this in place of the wait limit. 0 does not wait, and a negative time is no limit. */
LUACUDA_API int luacuda_try_revoke(struct lua_State *L, int index, int milliseconds);

/* ---- Reading a script's values ---- */

/* Describes the buffer at `index` in `buffer`, whose struct_size must be set. Every field gets its actual value, never
 * a 0 that stands for a default. Work queued in `consumer` from now on waits for the work that the script has queued on
 * the memory. The address is valid until the script next runs or the collector can free the value. Use a DLPack tensor
 * to keep it for longer. [error] */
LUACUDA_API int luacuda_to_buffer(struct lua_State *L, int index, struct CUstream_st *consumer, luacuda_Buffer *buffer);

/* Like luacuda_to_buffer, for an argument of a lua_CFunction. It RAISES a Lua error unless that is an open buffer with
 * an address. */
LUACUDA_API void luacuda_check_buffer(struct lua_State *L, int arg, struct CUstream_st *consumer,
                                      luacuda_Buffer *buffer);

/* Give the handle of the open context, stream or event at `index`. It is valid until the script next runs or the
 * collector can free the value. [error] */
LUACUDA_API int luacuda_to_context(struct lua_State *L, int index, struct CUctx_st **context);
LUACUDA_API int luacuda_to_stream(struct lua_State *L, int index, struct CUstream_st **stream);
LUACUDA_API int luacuda_to_event(struct lua_State *L, int index, struct CUevent_st **event);

/* The CUresult of the error object at `index`, or 0 for any other value, such as the string of a plain Lua error. */
LUACUDA_API int luacuda_error_code(struct lua_State *L, int index);

/* "out_of_memory" for 2, and "unknown" for a code that is not listed. The text is static. */
LUACUDA_API const char *luacuda_error_name(int code);

/* Whether the context cannot be used again after that error. */
LUACUDA_API int luacuda_error_is_fatal(int code);

/* Returns the text of the error value at `index`, which may be of any type. It pushes one value, and the text is valid
 * until that value is popped. */
LUACUDA_API const char *luacuda_error_text(struct lua_State *L, int index);

/* ---- DLPack ---- */

/* Pushes a buffer on the tensor's memory. This is a loan whose `release` is the tensor's deleter, so the deleter is
 * called even if the push fails. A tensor that luacuda exported is refused, and left untouched, if it was already
 * imported or deleted. [error] */
LUACUDA_API int luacuda_push_dlpack(struct lua_State *L, struct CUctx_st *context, struct CUstream_st *producer,
                                    struct DLManagedTensorVersioned *tensor);
LUACUDA_API int luacuda_push_dlpack_unversioned(struct lua_State *L, struct CUctx_st *context,
                                                struct CUstream_st *producer, struct DLManagedTensor *tensor);

/* Makes a tensor of the buffer at `index`, and orders `consumer` as luacuda_to_buffer does. On failure `*tensor` is
 * NULL. The memory stays valid until the deleter is called, even if the buffer is closed or collected. It ends earlier
 * if its context is closed, its loan is revoked or lua_close runs. In every case the deleter must be called, from any
 * thread, after the consumer's work has run. [error] */
LUACUDA_API int luacuda_to_dlpack(struct lua_State *L, int index, struct CUstream_st *consumer,
                                  struct DLManagedTensorVersioned **tensor);
LUACUDA_API int luacuda_to_dlpack_unversioned(struct lua_State *L, int index, struct CUstream_st *consumer,
                                              struct DLManagedTensor **tensor);

/* ---- Implementation. Programs use nothing below by name. ----
 *
 * A process can hold several copies of luacuda, such as one in the host and one in a rock, but a state uses only one.
 * That copy puts its luacuda_Api in the registry, and each function above forwards to it. The library compiles these
 * same definitions, so a host and a module behave alike.
 *
 * LUACUDA_CALLS lists the functions of that table: X(result, name, parameters, arguments, how the copy is reached, what
 * to do if it cannot be). The order is part of the ABI, so new rows go at the end. */
/* clang-format off */
#define LUACUDA_CALLS(X) \
  X(int, require, (struct lua_State *L), (L), LOAD, (void)0) \
  X(int, set_quota, (struct lua_State *L, size_t bytes), (L, bytes), LOAD, (void)0) \
  X(size_t, memory_in_use, (struct lua_State *L), (L), FIND, 0) \
  X(int, restrict, (struct lua_State *L), (L), LOAD, (void)0) \
  X(int, push_context, (struct lua_State *L, struct CUctx_st *context), (L, context), LOAD, (void)0) \
  X(int, push_stream, (struct lua_State *L, struct CUctx_st *context, struct CUstream_st *stream), \
    (L, context, stream), LOAD, (void)0) \
  X(int, push_buffer, (struct lua_State *L, const luacuda_Buffer *buffer, const luacuda_Loan *loan), \
    (L, buffer, loan), LOAD, luacuda_refuse_loan(loan)) \
  X(int, push_planes, (struct lua_State *L, const luacuda_Buffer *planes, int count, const luacuda_Loan *loan), \
    (L, planes, count, loan), LOAD, luacuda_refuse_loan(loan)) \
  X(int, revoke, (struct lua_State *L, int index), (L, index), FIND, 1) \
  X(int, to_buffer, (struct lua_State *L, int index, struct CUstream_st *consumer, luacuda_Buffer *buffer), \
    (L, index, consumer, buffer), LOAD, (void)0) \
  X(void, check_buffer, (struct lua_State *L, int arg, struct CUstream_st *consumer, luacuda_Buffer *buffer), \
    (L, arg, consumer, buffer), RAISE, lua_error(L)) \
  X(int, error_code, (struct lua_State *L, int index), (L, index), FIND, 0) \
  X(const char *, error_name, (int code), (code), LATEST, "unknown") \
  X(int, error_is_fatal, (int code), (code), LATEST, 0) \
  X(int, push_dlpack, (struct lua_State *L, struct CUctx_st *context, struct CUstream_st *producer, \
    struct DLManagedTensorVersioned *tensor), (L, context, producer, tensor), LOAD, luacuda_refuse_tensor(tensor, 8)) \
  X(int, push_dlpack_unversioned, (struct lua_State *L, struct CUctx_st *context, struct CUstream_st *producer, \
    struct DLManagedTensor *tensor), (L, context, producer, tensor), LOAD, luacuda_refuse_tensor(tensor, 48)) \
  X(int, to_dlpack, (struct lua_State *L, int index, struct CUstream_st *consumer, \
    struct DLManagedTensorVersioned **tensor), (L, index, consumer, tensor), LOAD, if (tensor) *tensor = NULL) \
  X(int, to_dlpack_unversioned, (struct lua_State *L, int index, struct CUstream_st *consumer, \
    struct DLManagedTensor **tensor), (L, index, consumer, tensor), LOAD, if (tensor) *tensor = NULL) \
  X(int, restrict_kernels, (struct lua_State *L), (L), LOAD, (void)0) \
  X(int, set_wait_limit, (struct lua_State *L, int milliseconds), (L, milliseconds), LOAD, (void)0) \
  X(luacuda_Interrupter *, interrupter, (struct lua_State *L), (L), LOAD_OR, NULL) \
  X(int, poll, (struct lua_State *L), (L), LOAD_OR, -1) \
  X(int, pollfd, (struct lua_State *L), (L), LOAD_OR, -1) \
  X(int, set_log, (luacuda_Log function, void *data), (function, data), LATEST, 3) \
  X(int, push_array, (struct lua_State *L, struct CUctx_st *context, struct CUarray_st *array, \
    const luacuda_Loan *loan), (L, context, array, loan), LOAD, luacuda_refuse_loan(loan)) \
  X(int, push_kernel, (struct lua_State *L, struct CUctx_st *context, struct CUfunc_st *function, const char *name, \
    const char *signature), (L, context, function, name, signature), LOAD, (void)0) \
  X(int, push_event, (struct lua_State *L, struct CUctx_st *context, struct CUevent_st *event), (L, context, event), \
    LOAD, (void)0) \
  X(int, try_revoke, (struct lua_State *L, int index, int milliseconds), (L, index, milliseconds), FIND, 1) \
  X(int, to_context, (struct lua_State *L, int index, struct CUctx_st **context), (L, index, context), LOAD, (void)0) \
  X(int, to_stream, (struct lua_State *L, int index, struct CUstream_st **stream), (L, index, stream), LOAD, (void)0) \
  X(int, to_event, (struct lua_State *L, int index, struct CUevent_st **event), (L, index, event), LOAD, (void)0)
/* clang-format on */

/* It carries its own function, so that it reaches the right copy without a state. */
struct luacuda_Interrupter {
  void (*call)(void *data);
  void *data;
};

/* The first three fields are the same in every version. */
typedef struct luacuda_Api {
  size_t struct_size;
  const char *version;
  int version_num;
  int (*open)(struct lua_State *L); /* luaopen_cuda_core */
#define LUACUDA_FIELD(result, name, parameters, arguments, how, otherwise) result(*call_##name) parameters;
  LUACUDA_CALLS(LUACUDA_FIELD)
#undef LUACUDA_FIELD
} luacuda_Api;

/* The registry holds the table, as a light userdata, under this name and under this address, which spells "luacuda".
 * Looking up a string can allocate, and so raise; looking up an address cannot. */
#define LUACUDA_API_NAME "luacuda.api"
#define LUACUDA_API_KEY ((void *)(size_t)0x6c756163756461)

#if defined(LUACUDA_MODULE) || defined(LUACUDA_DEFINE_CALLS)
#include <lauxlib.h>
#include <lua.h>
#include <string.h>

static inline const luacuda_Api *luacuda_registered_api(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, LUACUDA_API_KEY);
  const luacuda_Api *api = (const luacuda_Api *)lua_touserdata(L, -1);
  lua_pop(L, 1);
  return api;
}

static inline int luacuda_api_suits(const luacuda_Api *api) {
  return api->version_num / 10000 == LUACUDA_VERSION_NUM / 10000 && api->version_num >= LUACUDA_VERSION_NUM &&
         api->struct_size >= sizeof *api;
}

/* luacuda_find_api gives the copy that serves the state, or NULL, and allocates nothing. luacuda_latest_api gives the
 * copy for the calls that take no state. The library has its own definitions of both. */
#ifdef LUACUDA_MODULE
#if defined(_WIN32)
__declspec(selectany) const luacuda_Api *volatile luacuda_module_api = NULL;
#else
extern const luacuda_Api *luacuda_module_api;
__attribute__((weak, visibility("hidden"))) const luacuda_Api *luacuda_module_api; /* NOLINT: weak, so one is kept */
#endif

static inline const luacuda_Api *luacuda_latest_api(void) {
#ifdef _WIN32
  return luacuda_module_api;
#else
  return __atomic_load_n(&luacuda_module_api, __ATOMIC_RELAXED);
#endif
}

static inline const luacuda_Api *luacuda_find_api(lua_State *L) {
  const luacuda_Api *api = luacuda_registered_api(L);
  if (!api || !luacuda_api_suits(api)) return NULL;
#ifdef _WIN32
  luacuda_module_api = api;
#else
  if (luacuda_latest_api() != api) __atomic_store_n(&luacuda_module_api, api, __ATOMIC_RELAXED);
#endif
  return api;
}

LUACUDA_API int luacuda_preload(lua_State *L) { return luacuda_require(L); }
#else
static const luacuda_Api *luacuda_latest_api(void);
static const luacuda_Api *luacuda_find_api(lua_State *L);
#endif

static inline int luacuda_load_api(lua_State *L) {
  if (!luacuda_registered_api(L)) {
    if (lua_getglobal(L, "require") == LUA_TNIL)
      return luaL_error(L, "luacuda is not loaded, and this state has no `require`; call luacuda_preload in the host");
    lua_pushliteral(L, "cuda.core");
    lua_call(L, 1, 0);
  }
  const luacuda_Api *api = luacuda_registered_api(L);
  if (api && luacuda_api_suits(api)) return 0;
  return luaL_error(L, "this code was built for luacuda %s, but the Lua state uses %s%s; build it against that one",
                    LUACUDA_VERSION, api ? "luacuda " : "an earlier release", api ? api->version : "");
}

/* Returns 0 and sets `*api`. Otherwise it pushes an error, and returns out_of_memory or not_supported. */
static inline int luacuda_need_api(lua_State *L, const luacuda_Api **api) {
  if ((*api = luacuda_find_api(L))) return 0;
  lua_pushcfunction(L, luacuda_load_api);
  int outcome = lua_pcall(L, 0, 0, 0);
  if (outcome != LUA_OK) return outcome == LUA_ERRMEM ? 2 : 801;
  *api = luacuda_find_api(L);
  return 0;
}

static inline void luacuda_refuse_loan(const luacuda_Loan *loan) {
  if (loan && loan->release) loan->release(loan->data);
}

/* In both of DLPack's structs, the deleter follows a pointer that lies at `offset`. */
static inline void luacuda_refuse_tensor(void *tensor, size_t offset) {
  void (*deleter)(void *) = NULL;
  if (tensor) memcpy(&deleter, (char *)tensor + offset + sizeof(void *), sizeof deleter);
  if (deleter) deleter(tensor);
}

#define LUACUDA_LOAD(call, otherwise)                                                                                  \
  const luacuda_Api *api;                                                                                              \
  int failure = luacuda_need_api(L, &api);                                                                             \
  if (!failure) return call;                                                                                           \
  otherwise;                                                                                                           \
  return failure;
#define LUACUDA_LOAD_OR(call, otherwise)                                                                               \
  const luacuda_Api *api;                                                                                              \
  return luacuda_need_api(L, &api) ? (otherwise) : call;
#define LUACUDA_RAISE(call, otherwise)                                                                                 \
  const luacuda_Api *api;                                                                                              \
  if (luacuda_need_api(L, &api)) otherwise;                                                                            \
  if (api) call;
#define LUACUDA_FIND(call, otherwise)                                                                                  \
  const luacuda_Api *api = luacuda_find_api(L);                                                                        \
  return api ? call : (otherwise);
#define LUACUDA_LATEST(call, otherwise)                                                                                \
  const luacuda_Api *api = luacuda_latest_api();                                                                       \
  return api ? call : (otherwise);
#define LUACUDA_FORWARD(result, name, parameters, arguments, how, otherwise)                                           \
  LUACUDA_API result luacuda_##name parameters { LUACUDA_##how(api->call_##name arguments, otherwise) }
LUACUDA_CALLS(LUACUDA_FORWARD)

LUACUDA_API void luacuda_interrupt(luacuda_Interrupter *handle) {
  if (handle) handle->call(handle->data);
}

static inline int luacuda_push_text(lua_State *L) {
  luaL_tolstring(L, 1, NULL);
  return 1;
}

LUACUDA_API const char *luacuda_error_text(lua_State *L, int index) {
  index = lua_absindex(L, index);
  lua_pushcfunction(L, luacuda_push_text);
  lua_pushvalue(L, index);
  return lua_pcall(L, 1, 1, 0) == LUA_OK ? lua_tostring(L, -1) : "(an error that cannot be turned into text)";
}
#endif

#ifdef __cplusplus
}
#endif

#endif
