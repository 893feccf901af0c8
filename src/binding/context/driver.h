/* Loads the driver on behalf of Lua. */
#ifndef LUACUDA_BINDING_CONTEXT_DRIVER_H
#define LUACUDA_BINDING_CONTEXT_DRIVER_H

#include "binding/base/state.h"

/* Loads the driver unless it is loaded, or raises. */
void luacuda_need_driver(lua_State *L);

/* Adds cuda.load, cuda.available and cuda.describe_result. */
void luacuda_register_driver(lua_State *L);

#endif
