/* The least that a host does: it lends an image to a script, and takes it back. This is C and C++.
 *   cc minimal.c $(pkg-config --cflags --libs luacuda) && ./a.out */
#ifdef __cplusplus
#include <lua.hpp>
#else
#include <lauxlib.h>
#include <lualib.h>
#endif
#include <luacuda.h>
#include <stdio.h>
#include <stdlib.h>

static const char owner_code[] = "return require('cuda').context():alloc_pitch('u8', 640, 480):fill(10)";
static const char script_code[] = "image = ...\n"
                                  "image:view(0, 0, 320, 480):fill(200)\n"
                                  "print(image.width, image.height, image:get(319, 0), image:get(320, 0))";

static void check(lua_State *L, int failed) {
  if (!failed) return;
  fprintf(stderr, "%s\n", luacuda_error_text(L, -1));
  exit(1);
}

static lua_State *new_state(void) {
  lua_State *L = luaL_newstate();
  if (!L) exit(1);
  luaL_openlibs(L);
  check(L, luacuda_preload(L));
  return L;
}

int main(void) {
  /* A real host fills this in from its own context and memory. To need no CUDA toolkit, we let a state make them. */
  luacuda_Buffer image = LUACUDA_BUFFER_INIT;
  lua_State *owner = new_state();
  check(owner, luaL_dostring(owner, owner_code));
  check(owner, luacuda_to_buffer(owner, -1, NULL, &image));

  lua_State *L = new_state();
  check(L, luacuda_set_quota(L, 64 << 20));
  check(L, luacuda_push_buffer(L, &image, NULL)); /* stays at index 1, for the revoke */
  check(L, luaL_loadstring(L, script_code));
  lua_pushvalue(L, 1);
  check(L, lua_pcall(L, 1, 0, 0));
  luacuda_revoke(L, 1); /* waits for the script's work; the image is ours again */

  if (luaL_dostring(L, "image:fill(0)"))
    printf("after the revoke: %s\n", luacuda_error_name(luacuda_error_code(L, -1)));
  lua_close(L);
  lua_close(owner);
  return 0;
}
