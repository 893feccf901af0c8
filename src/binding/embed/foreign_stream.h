/* Orders our work with streams that belong to a host or to another library.
 *
 * To PyTorch, CuPy and the like, "the default stream" is that of the device's primary context. A DLPack exchange in a
 * context of any other kind therefore orders with that stream as well as with its own default one. */
#ifndef LUACUDA_BINDING_EMBED_FOREIGN_STREAM_H
#define LUACUDA_BINDING_EMBED_FOREIGN_STREAM_H

#include "binding/buffer/buffer.h"

static inline bool luacuda_is_default_stream(CUstream stream) {
  return !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

/* The context that a stream belongs to. A default stream is taken as that of `ctx`. */
CUcontext luacuda_context_of_stream(lua_State *L, const Context *ctx, CUstream stream);

/* Makes `consumer`, unless it is LUACUDA_NO_STREAM, follow the work queued on the buffer. From now on, others may have
 * work on the memory that we know nothing of. */
void luacuda_hand_over(lua_State *L, const Buffer *buffer, CUstream consumer);

/* Makes the primary context's default stream follow the work queued on the buffer. */
void luacuda_precede_primary(lua_State *L, const Buffer *buffer);

/* Makes the context's default stream follow the work that is in the primary context's default stream now. */
void luacuda_follow_primary(lua_State *L, Context *ctx);

#endif
