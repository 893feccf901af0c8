/* A lock that keeps cuCtxSynchronize from running during a capture in the same context, because the driver would fail
 * both. Lua states on several threads may share a context, so the lock is global to the process. */
#ifndef LUACUDA_BINDING_ORDER_CAPTURE_GATE_H
#define LUACUDA_BINDING_ORDER_CAPTURE_GATE_H

#include "driver/abi/abi.h"

#include <stdbool.h>

/* One holder of the lock. It is linked into a list, so it must not move until luacuda_gate_leave. */
typedef struct GatePass {
  CUcontext context;
  bool captures;
  struct GatePass *next;
} GatePass;

/* Blocks until no thread waits for the whole context. */
void luacuda_gate_enter_to_capture(GatePass *pass, CUcontext context);

/* Returns false, without entering, if a capture is under way in the context or about to begin. */
bool luacuda_gate_enter_to_wait(GatePass *pass, CUcontext context);

void luacuda_gate_leave(GatePass *pass);

#endif
