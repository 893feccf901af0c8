/* Texture references, and the copy of their bindings that a launch takes with it. */
#ifndef LUACUDA_CPU_TEXTURE_TEXREF_H
#define LUACUDA_CPU_TEXTURE_TEXREF_H

#include "cpu/texture/source.h"

/* A module's references, which it retains. Zero is an empty list. */
typedef struct {
  struct Texref **items;
  size_t count, capacity;
} Texrefs;

typedef struct TexrefBindings TexrefBindings;

/* Adds an unbound reference, and gives the handle by which both the host and kernels name it. */
CUresult luacuda_texrefs_add(Texrefs *list, Context *context, uint64_t *handle);
void luacuda_texrefs_close(const Texrefs *list);
void luacuda_texrefs_clear(Texrefs *list);

/* Fails unless the handle names a reference in the list. */
CUresult luacuda_texrefs_check(const Texrefs *list, CUtexref handle);

/* The bindings as they are now, since the host may change them before the launch runs. NULL if it has no memory. */
TexrefBindings *luacuda_bindings_take(const Texrefs *list);

/* Both take NULL. */
const TextureState *luacuda_bindings_find(const TexrefBindings *bindings, uint64_t handle);
void luacuda_bindings_free(TexrefBindings *bindings);

#endif
