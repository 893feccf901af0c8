/* What differs between the C APIs of Lua 5.4 and Lua 5.5. */
#ifndef LUACUDA_BINDING_BASE_COMPAT_H
#define LUACUDA_BINDING_BASE_COMPAT_H

#include <lua.h>

#if LUA_VERSION_NUM != 504 && LUA_VERSION_NUM != 505
#error "luacuda needs Lua 5.4 or 5.5, and this lua.h is of another version"
#else

/* Does the collector's work for that much allocation, or one basic step for 0. */
static inline void luacuda_step_collector(lua_State *L, int kilobytes) {
#if LUA_VERSION_NUM == 504
  lua_gc(L, LUA_GCSTEP, kilobytes);
#else
  lua_gc(L, LUA_GCSTEP, (size_t)kilobytes << 10);
#endif
}

#endif
#endif
