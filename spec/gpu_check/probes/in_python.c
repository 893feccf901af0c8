/* A Lua interpreter for Python to call. */
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>

/* Runs the file words[0] with the other words as its arguments, and gives an exit status. */
int run_script(int count, const char **words) {
  lua_State *L = luaL_newstate();
  if (!L) return 1;
  luaL_openlibs(L);
  int status = luaL_loadfile(L, words[0]);
  for (int i = 1; i < count && status == LUA_OK; i++) lua_pushstring(L, words[i]);
  if (status == LUA_OK) status = lua_pcall(L, count - 1, 0, 0);
  if (status != LUA_OK) fprintf(stderr, "%s\n", luaL_tolstring(L, -1, NULL));
  lua_close(L);
  return status != LUA_OK;
}
