/* Loads the parts of the library that are written in Lua, when C first needs them. */
#include "binding/base/lua_modules.h"

#include "binding/base/error.h"
#include "binding/base/table.h"

static const char require_key;

/* The module "cuda" hands its `require` over when it is loaded. */
static void push_require(lua_State *L, const char *name) {
  int top = lua_gettop(L);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &require_key) != LUA_TNIL) return;
  if (lua_getglobal(L, "require") == LUA_TFUNCTION) {
    lua_pushliteral(L, "cuda");
    lua_call(L, 1, 0);
  }
  lua_settop(L, top);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &require_key) == LUA_TNIL)
    luacuda_raise(L, CUDA_ERROR_NOT_INITIALIZED, NULL,
                  "this call is written in Lua, and this state has no `require` that can load the module \"%s\"", name);
}

void luacuda_push_lua_module(lua_State *L, const char *name) {
  push_require(L, name);
  lua_pushstring(L, name);
  lua_call(L, 1, 1);
}

void luacuda_load_member(lua_State *L, int table, int module, int key) {
  luacuda_push_lua_module(L, lua_tostring(L, module));
  lua_pushvalue(L, key);
  if (lua_gettable(L, -2) != LUA_TFUNCTION)
    luaL_error(L, "the module \"%s\" has no function '%s'; it must be of the same version as cuda.core",
               lua_tostring(L, module), lua_tostring(L, key));
  lua_remove(L, -2);
  lua_pushvalue(L, key);
  lua_pushvalue(L, -2);
  lua_rawset(L, table);
}

/* core.set_require(function) */
static int set_require(lua_State *L) {
  luaL_checktype(L, 1, LUA_TFUNCTION);
  lua_settop(L, 1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &require_key);
  return 0;
}

void luacuda_register_lua_modules(lua_State *L) { luacuda_set_function(L, "set_require", set_require); }
