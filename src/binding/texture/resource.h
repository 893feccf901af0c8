/* A buffer as the memory under a texture, a texture reference or a surface. */
#ifndef LUACUDA_BINDING_TEXTURE_RESOURCE_H
#define LUACUDA_BINDING_TEXTURE_RESOURCE_H

#include "binding/buffer/buffer.h"

/* Whether it is 1D linear memory, which has no coordinates but an index. */
static inline bool luacuda_is_plain_row(const Buffer *buffer) {
  return !buffer->location.array && buffer->shape.rank == 1;
}

/* How many coordinates a fetch from it takes. */
static inline int luacuda_texture_rank(const Buffer *buffer) {
  return buffer->location.array ? buffer->location.array_rank : buffer->shape.rank > 1 ? 2 : 1;
}

/* The open buffer at `arg`, which must belong to `ctx`. */
Buffer *luacuda_check_texels(lua_State *L, int arg, const Context *ctx);

/* Describes the buffer at `arg` to the driver, or raises an error that says why it cannot back a texture. With
 * `any_start`, a 1D buffer need not be aligned. Allocates nothing. */
CUDA_RESOURCE_DESC luacuda_describe_resource(lua_State *L, int arg, const Buffer *buffer, bool any_start);

/* The flags of the buffer's array. Raises unless the buffer is all of it, in its own type. Allocates nothing. */
unsigned luacuda_check_whole_array(lua_State *L, int arg, const Buffer *buffer);

#endif
