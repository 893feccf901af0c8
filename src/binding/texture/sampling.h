/* The options of textures and texture references. */
#ifndef LUACUDA_BINDING_TEXTURE_SAMPLING_H
#define LUACUDA_BINDING_TEXTURE_SAMPLING_H

#include "binding/buffer/buffer.h"

extern const Choice luacuda_filters[];

/* Reads {filter =, address =, normalized =, read =} and, with `has_border`, {border =}. Allocates nothing. */
CUDA_TEXTURE_DESC luacuda_read_sampling(lua_State *L, int arg, const Buffer *buffer, bool has_border);

/* Pushes the `read` option that these flags stand for on this type. */
void luacuda_push_read_mode(lua_State *L, const Element *element, unsigned flags);

/* Pushes a sequence of the address modes of `count` axes. */
void luacuda_push_address_modes(lua_State *L, const CUaddress_mode *modes, int count);

#endif
