/* Texture and surface objects, and how a running kernel gets from a handle to texels. */
#ifndef LUACUDA_CPU_TEXTURE_TEXTURE_H
#define LUACUDA_CPU_TEXTURE_TEXTURE_H

#include "cpu/texture/texref.h"

/* What one run of a launch can fetch from. Set the first two members, and zero the rest. */
typedef struct {
  const Context *context;
  const TexrefBindings *bindings; /* may be NULL */
  Array **arrays;                 /* retained for the run, in case another thread destroys them */
  size_t array_count, array_capacity;
} TextureScope;

/* Fills `sampler`, which is valid until the scope ends, and returns NULL; or gives the end of a sentence on why not,
 * such as "was destroyed". Call it without the lock, on any thread. */
const char *luacuda_texture_resolve(TextureScope *scope, uint64_t handle, bool is_surface, Sampler *sampler);

/* Call it without the lock. */
void luacuda_texture_scope_end(TextureScope *scope);

#endif
