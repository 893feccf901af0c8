/* Shorthands for building tables. Each setter works on the table on top of the stack. */
#ifndef LUACUDA_BINDING_BASE_TABLE_H
#define LUACUDA_BINDING_BASE_TABLE_H

#include <lua.h>
#include <stdbool.h>

/* NULL sets nil. */
static inline void luacuda_set_string(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

static inline void luacuda_set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static inline void luacuda_set_boolean(lua_State *L, const char *name, bool value) {
  lua_pushboolean(L, value);
  lua_setfield(L, -2, name);
}

static inline void luacuda_set_function(lua_State *L, const char *name, lua_CFunction function) {
  lua_pushcfunction(L, function);
  lua_setfield(L, -2, name);
}

/* A member of an enumeration: its name maps to its number, and its number to its name. */
static inline void luacuda_set_both_ways(lua_State *L, const char *name, int number) {
  luacuda_set_integer(L, name, number);
  lua_pushstring(L, name);
  lua_rawseti(L, -2, number);
}

/* Pushes a new table whose __mode is `mode`, or a plain one for NULL. */
static inline void luacuda_push_table(lua_State *L, const char *mode) {
  lua_newtable(L);
  if (!mode) return;
  lua_createtable(L, 0, 1);
  luacuda_set_string(L, "__mode", mode);
  lua_setmetatable(L, -2);
}

#endif
