/* What the two files of the specs' host share. */
#ifndef SPEC_HOST_H
#define SPEC_HOST_H

#include "driver/call.h"
#include "luacuda.h"

#include <lauxlib.h>

/* Loads the driver at that path, and pushes a table of the functions in host_driver.c. */
void open_host_driver(lua_State *L, const char *path);

/* A release callback, whose data comes from host.witness. */
void witness_release(void *data);

static inline lua_Integer get_integer(lua_State *L, int index, const char *name, lua_Integer absent) {
  lua_Integer value = lua_getfield(L, index, name) == LUA_TNIL ? absent : lua_tointeger(L, -1);
  lua_pop(L, 1);
  return value;
}

static inline void *get_pointer(lua_State *L, int index, const char *name, void *absent) {
  void *value = lua_getfield(L, index, name) == LUA_TNIL ? absent : lua_touserdata(L, -1);
  lua_pop(L, 1);
  return value;
}

static inline void set_integer(lua_State *L, const char *name, lua_Integer value) {
  lua_pushinteger(L, value);
  lua_setfield(L, -2, name);
}

static inline void set_pointer(lua_State *L, const char *name, void *value) {
  lua_pushlightuserdata(L, value);
  lua_setfield(L, -2, name);
}

static inline void set_text(lua_State *L, const char *name, const char *value) {
  lua_pushstring(L, value);
  lua_setfield(L, -2, name);
}

#endif
