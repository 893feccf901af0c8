/* Device memory that is allocated and freed in stream order, from a pool that each context has for itself. */
#ifndef LUACUDA_BINDING_BUFFER_POOL_H
#define LUACUDA_BINDING_BUFFER_POOL_H

#include "binding/buffer/buffer.h"
#include "binding/stream/stream.h"

/* Allocates a new buffer's memory in `stream` or, for NULL, in the current one, and opens it. It blocks only when
 * memory has run out. Finalizers may run. Returns 1. */
int luacuda_allocate_pooled(lua_State *L, Buffer *buffer, const Stream *stream);

/* Zeroes pooled memory that has just been allocated, as a part of its allocation. So this is never captured. */
void luacuda_zero_pooled(lua_State *L, Buffer *buffer);

/* Whether the driver has pools for the context's device. */
bool luacuda_has_pools(Context *ctx);

#endif
