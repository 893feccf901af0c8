/* Contexts: what they own, and which one is current. As on a GPU, a failure of queued work is sticky: it is stored as
 * the context's fault, and later calls in that context return it. */
#ifndef LUACUDA_CPU_CORE_CONTEXT_H
#define LUACUDA_CPU_CORE_CONTEXT_H

#include "cpu/core/device.h"
#include "cpu/ptx/check/check.h"

enum { LIMIT_COUNT = CU_LIMIT_PERSISTING_L2_CACHE_SIZE + 1 };

typedef struct Stream Stream;

struct Context {
  Object object;
  Device *device;
  unsigned flags;
  size_t attachments;
  bool inactive; /* a primary context that was released or reset, and not retained since */
  Link objects;  /* closed with the context, newest first */

  Link pooled; /* the stream-ordered blocks that it allocated; they belong to the device */

  size_t limits[LIMIT_COUNT];
  bool limit_fixed[LIMIT_COUNT]; /* set by a launch that uses the heap or printf; cuCtxSetLimit then refuses */

  struct Heap *heap; /* for malloc in kernels. It changes only under the driver's lock and the heap's */

  CUfunc_cache cache_config; /* a preference, which nothing here follows */

  Handles peers; /* the contexts whose memory this one may reach */

  Stream *legacy;
  Link busy;       /* streams with queued work, the most recently used last */
  Link unobserved; /* blocking streams with work that the legacy stream does not wait for yet */

  PtxClock *all_work, *blocking_work; /* what all of its streams, and its blocking ones, end with; see stream/order.h */

  CUresult fault;
  char fault_text[DETAIL_SIZE];
};

extern const ObjectKind luacuda_context_kind;

/* ENTER, then declares `Context *variable` as the current context; returns an error if there is none or it faulted. */
#define ENTER_CONTEXT(variable)                                                                                        \
  ENTER();                                                                                                             \
  Context *variable = NULL;                                                                                            \
  TRY(luacuda_context_current(&(variable)));                                                                           \
  TRY(luacuda_context_status(variable))

CUresult luacuda_context_current(Context **context);
CUresult luacuda_context_check(CUcontext handle, Context **context);

/* Returns success, the context's fault, or context_is_destroyed. */
CUresult luacuda_context_status(const Context *context);

/* The entry for `peer` in the context's list of peers, or NULL. */
uint64_t *luacuda_context_find_peer(const Context *context, const Context *peer);

CUresult luacuda_check_cache_config(CUfunc_cache config);

bool luacuda_context_reaches(const Context *context, const Context *owner);

#endif
