/* Notices Ctrl-C in the standard interpreter. Its signal handler removes itself, and sets a hook on the main thread
 * that raises "interrupted!" at the next instruction, call or return. A wait runs none of those, so it looks for the
 * hook. */
#include "binding/base/ctrl_c.h"

#include "driver/os/os.h"

/* A debugger could set the same hook, but would leave the handler in place. */
static bool was_pressed(void *main_thread) {
  enum { EVENTS = LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT };
  return (lua_gethookmask(main_thread) & EVENTS) == EVENTS && lua_gethookcount(main_thread) == 1 &&
         !luacuda_handles_ctrl_c();
}

void luacuda_watch_ctrl_c(lua_State *L, State *state) {
  if (!luacuda_handles_ctrl_c()) return;
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  state->schedule.waits.data = lua_tothread(L, -1);
  state->schedule.waits.is_cancelled = was_pressed;
  lua_pop(L, 1);
}

/* After an error in a coroutine the hook stays, so that the main thread stops too. */
void luacuda_push_ctrl_c_error(lua_State *L) {
  if (L == luacuda_state(L)->schedule.waits.data) lua_sethook(L, NULL, 0, 0);
  luaL_where(L, 1);
  lua_pushliteral(L, "interrupted!");
  lua_concat(L, 2);
}
