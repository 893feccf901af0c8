/* A host, in C or C++, that runs a Lua kernel and catches errors which pass through luacuda. It prints "ok". */
#include <lauxlib.h>
#include <luacuda.h>
#include <lualib.h>

static const char script[] = "local ctx <close> = require('cuda').context()\n"
                             "local values = ctx:alloc('i32', 3):fill(20)\n"
                             "require('cuda.gpu').map(function(v) return 2 * v + 2 end, values, values)\n"
                             "assert(values:get(2) == 42 and not pcall(values.get, values, 3))\n"
                             "assert(select(2, pcall(ctx.alloc, ctx, 'u8', 1 << 24)).name == 'out_of_memory')\n"
                             "return 'ok'";

int main(void) {
  lua_State *L = luaL_newstate();
  luaL_openlibs(L);
  int failed = luacuda_preload(L) || luacuda_set_quota(L, 1 << 20) || luaL_dostring(L, script);
  puts(luacuda_error_text(L, -1));
  lua_close(L);
  return failed;
}
