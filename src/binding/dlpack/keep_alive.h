/* Keeps a buffer's memory alive for consumers outside Lua, which may release it from any thread and at any time. A
 * *claim* is one consumer's reference to that memory. */
#ifndef LUACUDA_BINDING_DLPACK_KEEP_ALIVE_H
#define LUACUDA_BINDING_DLPACK_KEEP_ALIVE_H

#include "binding/buffer/buffer.h"

typedef struct Claims Claims;

/* Returns the count of claims on the memory of the open buffer at `index`, which stays open. May raise. The result is
 * valid only until the next Lua allocation, unless a claim is added first. */
Claims *luacuda_keep_alive(lua_State *L, int index, Buffer *buffer);

void luacuda_add_claim(Claims *claims);

/* Safe from any thread, and after lua_close. It calls neither Lua nor the driver. */
void luacuda_drop_claim(Claims *claims);

void luacuda_register_keep_alive(lua_State *L);

#endif
