/* CUDA arrays, as buffers. */
#ifndef LUACUDA_BINDING_BUFFER_ARRAY_H
#define LUACUDA_BINDING_BUFFER_ARRAY_H

#include "binding/buffer/buffer.h"

/* The texel format of an element type. False if arrays and textures cannot hold it. */
bool luacuda_array_format(const Element *element, CUarray_format *format);

/* Gives a new buffer a CUDA array, and opens it. If no array can have its type, the error is about argument 2. */
void luacuda_allocate_array(lua_State *L, Buffer *buffer, bool allows_surface);

/* Whether the buffer's array was allocated with {surface = true}. */
bool luacuda_allows_surface(lua_State *L, const Buffer *buffer);

/* Pushes a closed buffer around a host's array, whose parent is at index `parent`. Errors name `call`. */
Buffer *luacuda_borrow_array(lua_State *L, const char *call, int parent, CUarray array);

void luacuda_register_arrays(lua_State *L);

#endif
