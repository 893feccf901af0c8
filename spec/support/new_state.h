/* lua_newstate as Lua 5.4 has it. Lua 5.5 also takes a seed for its hashes. */
#include <lua.h>

#if LUA_VERSION_NUM >= 505
#define lua_newstate(allocate, data) lua_newstate(allocate, data, 0)
#endif
