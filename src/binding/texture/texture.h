/* What a kernel in Lua must know to fetch from a texture. */
#ifndef LUACUDA_BINDING_TEXTURE_TEXTURE_H
#define LUACUDA_BINDING_TEXTURE_TEXTURE_H

#include "binding/buffer/buffer.h"

extern const Kind luacuda_texture_kind;

/* The type that a fetch returns: the buffer's own for integers that are read as elements, and otherwise f32. */
const Element *luacuda_fetched_element(const Object *texture);

/* How many coordinates a fetch takes, or 0 if it takes an index. */
int luacuda_fetch_rank(const Object *texture);

#endif
