/* Calls a driver function inside a context, and leaves the thread's context stack as it was. */
#ifndef LUACUDA_DRIVER_CALL_H
#define LUACUDA_DRIVER_CALL_H

#include "driver/loader.h"

/* Results of calls that never reached the driver. They are raised as not_supported and not_initialized. */
#define LUACUDA_MISSING_SYMBOL ((CUresult)0x7ffffffe)
#define LUACUDA_AFTER_FORK ((CUresult)0x7fffffff)

/* A result, and the name of the function that gave it. */
typedef struct Status {
  CUresult result;
  const char *call;
} Status;

#define LUACUDA_OK ((Status){CUDA_SUCCESS, NULL})

/* Calls `name` with `context` (a CUcontext) current, and evaluates to its Status. The arguments must not raise a Lua
 * error, because they are evaluated while the context is pushed. */
#define LUACUDA_TRY(context, name, ...)                                                                                \
  ((Status){luacuda_enter(context, luacuda_driver.name != NULL) ? luacuda_leave(luacuda_driver.name(__VA_ARGS__))      \
                                                                : luacuda_entry_result,                                \
            #name})

/* The same for a function that needs no context, or that works on the context stack itself. */
#define LUACUDA_TRY_BARE(name, ...)                                                                                    \
  ((Status){luacuda_forked        ? LUACUDA_AFTER_FORK                                                                 \
            : luacuda_driver.name ? luacuda_driver.name(__VA_ARGS__)                                                   \
                                  : LUACUDA_MISSING_SYMBOL,                                                            \
            #name})

/* The rest is the implementation of LUACUDA_TRY. */

/* Why this thread's latest luacuda_enter failed. */
extern _Thread_local CUresult luacuda_entry_result;

/* The context of this thread's latest LUACUDA_TRY that failed. */
extern _Thread_local CUcontext luacuda_failed_context;

static inline bool luacuda_enter(CUcontext context, bool has_symbol) {
  CUresult result = luacuda_forked ? LUACUDA_AFTER_FORK
                    : has_symbol   ? luacuda_driver.cuCtxPushCurrent(context)
                                   : LUACUDA_MISSING_SYMBOL;
  if (result) {
    luacuda_entry_result = result;
    luacuda_failed_context = context;
  }
  return !result;
}

/* A pop fails only when the driver is shutting down. We ignore that, because reporting a successful call as failed
 * would leak whatever it created. */
static inline CUresult luacuda_leave(CUresult result) {
  CUcontext popped = NULL;
  luacuda_driver.cuCtxPopCurrent(&popped);
  if (result) luacuda_failed_context = popped;
  return result;
}

#endif
