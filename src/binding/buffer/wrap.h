/* Buffers over memory that someone else owns. */
#ifndef LUACUDA_BINDING_BUFFER_WRAP_H
#define LUACUDA_BINDING_BUFFER_WRAP_H

#include "binding/buffer/buffer.h"

/* Asks the driver what memory lies under a new buffer's address and span, and sets its memory type. Returns NULL, or
 * what is wrong with the range. Allocates only in that case, or to raise. */
const char *luacuda_locate_memory(lua_State *L, Buffer *buffer);

void luacuda_register_wrapping(lua_State *L);

#endif
