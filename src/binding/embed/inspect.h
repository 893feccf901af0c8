/* Describes a script's values to the host. */
#ifndef LUACUDA_BINDING_EMBED_INSPECT_H
#define LUACUDA_BINDING_EMBED_INSPECT_H

#include "binding/buffer/buffer.h"
#include "luacuda.h"

/* The open buffer at index 1, which has an address. Anything else raises an error object that names `call`. */
Buffer *luacuda_addressable_buffer(lua_State *L, const char *call);

/* The same as an argument check. */
Buffer *luacuda_arg_addressable(lua_State *L, int arg);

#endif
