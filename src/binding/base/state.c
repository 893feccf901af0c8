/* Keeps the binding's state in the Lua registry. */
#include "binding/base/state.h"

#include "binding/base/ctrl_c.h"
#include "binding/base/table.h"

static const char state_key, weak_key;

void luacuda_push_registry_table(lua_State *L, const void *key, const char *mode) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, key) == LUA_TTABLE) return;
  lua_pop(L, 1);
  luacuda_push_table(L, mode);
  lua_pushvalue(L, -1);
  lua_rawsetp(L, LUA_REGISTRYINDEX, key);
}

void luacuda_open_state(lua_State *L, lua_CFunction finalizer) {
  if (luacuda_state(L)) return;
  luacuda_push_registry_table(L, &weak_key, "v");
  State *state = lua_newuserdatauv(L, sizeof *state, 0);
  *state = (State){.quota = SIZE_MAX, .deferred_end = &state->deferred, .schedule = LUACUDA_NEW_SCHEDULE};
  luacuda_watch_ctrl_c(L, state);
  lua_createtable(L, 0, 1);
  luacuda_set_function(L, "__gc", finalizer);
  lua_setmetatable(L, -2);
  lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
  lua_pop(L, 1);
}

State *luacuda_state(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
  State *state = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return state;
}

/* Lua hashes only the low half of a pointer, in which many of a driver's handles may be alike. */
static const void *spread(const void *key) { return (const void *)((uintptr_t)key ^ (uint64_t)(uintptr_t)key >> 32); }

void luacuda_remember(lua_State *L, const void *key) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &weak_key);
  lua_insert(L, -2);
  lua_rawsetp(L, -2, spread(key));
  lua_pop(L, 1);
}

bool luacuda_recall(lua_State *L, const void *key) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &weak_key);
  int type = lua_rawgetp(L, -1, spread(key));
  lua_remove(L, -2);
  return type != LUA_TNIL;
}
