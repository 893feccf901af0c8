/* Tables as the arguments of a Lua kernel. classify.h defines the terms. */
#ifndef LUACUDA_BINDING_LUA_KERNEL_FIELDS_H
#define LUACUDA_BINDING_LUA_KERNEL_FIELDS_H

#include "binding/lua_kernel/classify.h"

/* Gives a slot to each field of the tables among the arguments. Leaves the fields on the stack, which keeps them alive
 * even if a finalizer changes the table. Allocates no Lua object, unless to raise. */
void luacuda_classify_fields(lua_State *L, Arguments *arguments);

/* Moves the descriptions of fields out of the list on top of the stack, and into the `fields` of their tables. */
void luacuda_nest_fields(lua_State *L, const ArgumentTypes *types);

#endif
