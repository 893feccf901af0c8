/* Copies between buffers, and between a buffer and the host's own memory. */
#ifndef LUACUDA_BINDING_COPY_COPY_H
#define LUACUDA_BINDING_COPY_COPY_H

#include "binding/buffer/buffer.h"
#include "binding/stream/stream.h"

/* One end of a copy: a block in the buffer at `index` or, if `buffer` is NULL, in the string or userdata there. */
typedef struct Side {
  int index;
  Buffer *buffer;
  const Location *location;
} Side;

static inline Side luacuda_whole_side(int index, Buffer *buffer) { return (Side){index, buffer, &buffer->location}; }

/* Copies a block whose bounds have been checked, in `stream` unless that is NULL. A copy into a string or a userdata
 * has always finished on return. So has any other copy to or from host memory, if no stream is named or current. This
 * checks that the buffers and the stream are open, so finalizers may have run before the call. */
void luacuda_copy(lua_State *L, Side dst, Side src, Extent extent, Stream *stream);

void luacuda_register_copies(lua_State *L);

#endif
