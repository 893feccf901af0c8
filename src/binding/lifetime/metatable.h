/* Gives a kind of object its metatable: methods, read-only fields, close, closed, __close, __gc and __tostring. */
#ifndef LUACUDA_BINDING_LIFETIME_METATABLE_H
#define LUACUDA_BINDING_LIFETIME_METATABLE_H

#include "binding/lifetime/object.h"

/* Defines the kind if this state lacks it, and adds `methods` (may be NULL). Any file may add to any kind. */
void luacuda_add_methods(lua_State *L, const Kind *kind, const luaL_Reg *methods);

/* Adds methods that a Lua module has under these names, which spaces separate. The module is loaded when one of them is
 * first used. A name such as __add is an operator. */
void luacuda_add_lua_methods(lua_State *L, const Kind *kind, const char *module, const char *names);

/* Replaces the metatable on top of the stack with a copy for the handle below it alone. */
void luacuda_make_own_metatable(lua_State *L);

/* Makes `close` give a released object of this kind a metatable with no __gc, which saves the collector a call. Call it
 * after all of the kind's metamethods have been added. */
void luacuda_spare_finalizers(lua_State *L, const Kind *kind);

/* Adds cuda.type. */
void luacuda_register_metatables(lua_State *L);

#endif
