/* Texture references. */
#ifndef LUACUDA_BINDING_LEGACY_TEXREF_H
#define LUACUDA_BINDING_LEGACY_TEXREF_H

#include "binding/module/module.h"

/* Names the module's bound references in the parameter block of one of its functions. */
void luacuda_pass_texrefs(lua_State *L, const Module *module, CUfunction function);

/* Adds `texref` to the table on top of the stack. */
void luacuda_register_texrefs(lua_State *L);

#endif
