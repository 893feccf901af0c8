/* Loads the parts of the library that are written in Lua, when C first needs them. */
#ifndef LUACUDA_BINDING_BASE_LUA_MODULES_H
#define LUACUDA_BINDING_BASE_LUA_MODULES_H

#include "binding/base/state.h"

/* Pushes what `require` gives for one of our modules. This works even if no script has required "cuda". */
void luacuda_push_lua_module(lua_State *L, const char *name);

/* Pushes the function that a module has under a key, and stores it under that key in a table too. The arguments are the
 * absolute indices of the table, the module's name and the key. */
void luacuda_load_member(lua_State *L, int table, int module, int key);

void luacuda_register_lua_modules(lua_State *L);

#endif
