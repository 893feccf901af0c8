/* Contexts: created, primary and borrowed. */
#ifndef LUACUDA_BINDING_CONTEXT_CONTEXT_H
#define LUACUDA_BINDING_CONTEXT_CONTEXT_H

#include "binding/lifetime/object.h"
#include "binding/order/failure.h"

enum { LUACUDA_MAX_PEERS = 16 };

/* Two Context objects may have the same handle, as with the primary context or a loan. Compare their handles, not their
 * addresses. */
typedef struct Context {
  Object object;
  CUcontext handle;
  CUdevice device;
  Timeline *timeline;                          /* of its default stream */
  const char *origin;                          /* "created", "primary", "borrowed", ... */
  void (*release_handle)(struct Context *ctx); /* destroys or releases the handle; NULL if it is borrowed */

  struct Guard *newest_guard; /* the list of its pushes that are still on a thread's stack */
  CUmemoryPool pool;          /* NULL until memory is allocated in a stream */
  Timeline *internal;         /* a stream for the pool's own use, or NULL until it is needed */
  CUcontext retained_primary; /* the device's primary context, if DLPack had to order with it */

  uint8_t kernel_rules; /* beyond those of the state */
  uint64_t id;
  uint64_t peers[LUACUDA_MAX_PEERS]; /* ids of the contexts whose memory its kernels can reach; 0 in a free slot */

  struct Unreported *unreported; /* set while a call that can report a failure is closing it */
} Context;

extern const Kind luacuda_context_kind;

static inline Context *luacuda_arg_context(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_context_kind);
}

/* Pushes a closed context, and loads the driver if need be. Acquire a handle, then call luacuda_open_context_object. */
Context *luacuda_new_context(lua_State *L, const char *origin);

/* Opens the context on top of the stack. If this raises, `release_handle` has been called. Returns 1. */
int luacuda_open_context_object(lua_State *L, Context *ctx, CUcontext handle, void (*release_handle)(Context *ctx));

static inline uint8_t luacuda_kernel_rules(const Context *ctx) {
  return ctx->kernel_rules | ctx->object.state->kernel_rules;
}

/* Waits for all of its streams. */
static inline Status luacuda_wait_for_context(Context *ctx) { return luacuda_timeline_wait_for_context(ctx->timeline); }

/* A failure that had not been reported to the script when its context closed. */
typedef struct Unreported {
  Status status;
  char text[ERROR_TEXT_SIZE];
} Unreported;

/* Closes the context, and stores such a failure in `unreported` instead of logging it. Never raises. */
void luacuda_close_context(lua_State *L, Context *ctx, Liveness reason, Unreported *unreported);

/* Call this after out_of_memory. It collects garbage and trims the pools, and returns whether to retry the
 * allocation. */
bool luacuda_reclaim_memory(lua_State *L, State *state);

/* These create and destroy a non-blocking stream that scripts never see. */
Status luacuda_private_stream_new(Timeline *default_stream, int priority, Timeline **made);
void luacuda_private_stream_destroy(Timeline *timeline);

void luacuda_register_contexts(lua_State *L);

#endif
