/* Prepares a state for a host: opens the module and sets its limits. */
#include "binding/embed/setup.h"

#include "binding/core.h"

static const char opened_key;

State *luacuda_need_state(lua_State *L) {
  /* That the State exists does not prove that the module is open, because opening can run out of memory halfway. */
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &opened_key) == LUA_TNIL) {
    lua_pushcfunction(L, luacuda_open_core);
    lua_call(L, 0, 0);
    lua_pushboolean(L, true);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &opened_key);
  }
  lua_pop(L, 1);
  return luacuda_state(L);
}

static int open_module(lua_State *L, void *unused) {
  (void)unused;
  luacuda_need_state(L);
  return 0;
}

int luacuda_own_require(lua_State *L) { return luacuda_protect(L, (Entry){open_module, NULL, 0}); }

static int set_quota(lua_State *L, void *bytes) {
  luacuda_need_state(L)->quota = *(size_t *)bytes;
  return 0;
}

int luacuda_own_set_quota(lua_State *L, size_t bytes) { return luacuda_protect(L, (Entry){set_quota, &bytes, 0}); }

size_t luacuda_own_memory_in_use(lua_State *L) {
  const State *state = luacuda_state(L);
  return state ? state->live_bytes : 0;
}

static int restrict_scripts(lua_State *L, void *unused) {
  (void)unused;
  luacuda_need_state(L)->restricted = true;
  return 0;
}

int luacuda_own_restrict(lua_State *L) { return luacuda_protect(L, (Entry){restrict_scripts, NULL, 0}); }
