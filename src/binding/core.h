/* The entry points of the C module. */
#ifndef LUACUDA_BINDING_CORE_H
#define LUACUDA_BINDING_CORE_H

#include "driver/os/os.h"
#include "luacuda.h"

#include <lua.h>

/* Opens the module with the copy of luacuda that the state uses, which need not be this one. May be called again in the
 * same state. Each call returns a new table, and objects work with any of these tables. */
LUACUDA_VISIBLE int luaopen_cuda_core(lua_State *L);

/* Opens the module with this copy. */
int luacuda_open_core(lua_State *L);

/* Makes this the copy that the state uses. Raises if another one is. */
void luacuda_claim_state(lua_State *L);

extern const luacuda_Api luacuda_own_api;

#endif
