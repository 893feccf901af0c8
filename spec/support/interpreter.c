/* A small stand-in for the lua command, linked with a sanitizer's runtime: lua [-e chunk]... [script [args]]. */
#define _POSIX_C_SOURCE 200809L
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include <lauxlib.h>
#include <lua.h>
#include <lualib.h>

static lua_State *main_thread;

static void raise_interrupt(lua_State *L, lua_Debug *unused) {
  (void)unused;
  lua_sethook(L, NULL, 0, 0);
  luaL_error(L, "interrupted!");
}

/* The binding notices Ctrl-C by what the lua command does: its handler works once, and sets a hook for these events. */
static void on_ctrl_c(int number) {
  (void)number;
  lua_sethook(main_thread, raise_interrupt, LUA_MASKCALL | LUA_MASKRET | LUA_MASKCOUNT, 1);
}

static int describe_error(lua_State *L) {
  if (lua_isstring(L, 1)) {
    luaL_traceback(L, L, lua_tostring(L, 1), 1);
  } else {
    luaL_tolstring(L, 1, NULL);
  }
  return 1;
}

static void set_arg_table(lua_State *L, int argc, char **argv, int script) {
  lua_newtable(L);
  for (int i = 0; i < argc; i++) {
    lua_pushstring(L, argv[i]);
    lua_rawseti(L, -2, script < argc ? i - script : i);
  }
  lua_setglobal(L, "arg");
}

static int run(lua_State *L) {
  int argc = (int)lua_tointeger(L, 1);
  char **argv = lua_touserdata(L, 2);
  int script = 1;
  while (script + 1 < argc && strcmp(argv[script], "-e") == 0) script += 2;

  luaL_openlibs(L);
  set_arg_table(L, argc, argv, script);
  lua_gc(L, LUA_GCGEN, 0, 0); /* as the standalone interpreter starts */
  for (int i = 2; i < script; i += 2) {
    if (luaL_loadbuffer(L, argv[i], strlen(argv[i]), "=(command line)") != LUA_OK) return lua_error(L);
    lua_call(L, 0, 0);
  }
  if (script == argc) return 0;

  if (luaL_loadfile(L, strcmp(argv[script], "-") == 0 ? NULL : argv[script]) != LUA_OK) return lua_error(L);
  luaL_checkstack(L, argc, "too many arguments");
  for (int i = script + 1; i < argc; i++) lua_pushstring(L, argv[i]);
  lua_call(L, argc - script - 1, 0);
  return 0;
}

int main(int argc, char **argv) {
  lua_State *L = luaL_newstate();
  if (!L) return 1;
  lua_pushcfunction(L, describe_error);
  lua_pushcfunction(L, run);
  lua_pushinteger(L, argc);
  lua_pushlightuserdata(L, argv);
  main_thread = L;
  sigaction(SIGINT, &(struct sigaction){.sa_handler = on_ctrl_c, .sa_flags = (int)SA_RESETHAND}, NULL);
  int status = lua_pcall(L, 2, 0, 1);
  (void)signal(SIGINT, SIG_DFL);
  if (status != LUA_OK) fprintf(stderr, "%s: %s\n", argv[0], lua_tostring(L, -1));
  lua_close(L);
  return status != LUA_OK;
}
