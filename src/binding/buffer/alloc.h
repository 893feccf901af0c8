/* Allocates device, pinned and managed memory. */
#ifndef LUACUDA_BINDING_BUFFER_ALLOC_H
#define LUACUDA_BINDING_BUFFER_ALLOC_H

#include "binding/buffer/buffer.h"
#include "binding/stream/stream.h"

/* Each of these may run finalizers, and its `stream` may be NULL. */

/* Pushes what ctx:alloc gives, in the context at index `context`. */
Buffer *luacuda_new_device_buffer(lua_State *L, int context, Shape shape, const Stream *stream);

/* Pushes its context, and then a packed buffer in the same kind of memory as the buffer at `index`. */
void luacuda_new_like(lua_State *L, int index, Shape shape, const Stream *stream);

/* Gives a new buffer device memory, from the pool where there is one, and opens it. */
void luacuda_allocate_temporary(lua_State *L, Buffer *buffer, const Stream *stream);

void luacuda_register_allocation(lua_State *L);

#endif
