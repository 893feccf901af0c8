/* core.nvrtc and core.nvrtc_compile. A script can call these itself, so restricted mode is enforced here. */
#include "driver/nvrtc.h"
#include "binding/base/libraries.h"
#include "binding/base/options.h"
#include "binding/base/table.h"
#include "binding/compile/restricted.h"
#include "binding/compile/session.h"
#include "binding/register.h"
#include "driver/os/files.h"

#include <string.h>

#define LUACUDA_PITCHED_TEXT(...) #__VA_ARGS__
static const char pitched_header[] = "#ifndef LUACUDA_PITCHED_CUH\n#define LUACUDA_PITCHED_CUH\n"
#include "luacuda/pitched.cuh"
                                     "\n#endif\n";
static const char checked_header[] = "#ifndef LUACUDA_PITCHED_CUH\n#define LUACUDA_PITCHED_CUH\n"
#include "luacuda/checked_pitched.cuh"
                                     "\n#endif\n";

#define PITCHED_NAME "luacuda/pitched.cuh"

/* The arguments of core.nvrtc_compile. */
enum { SOURCE = 1, NAME, HEADERS, OPTIONS, EXPRESSIONS, SESSION };

/* Returns NVRTC or, if it cannot be loaded, pushes the reason and returns NULL. */
static const Nvrtc *find_nvrtc(lua_State *L) {
  LibraryError error;
  if (luacuda_library_load(&luacuda_nvrtc.library, &error)) return &luacuda_nvrtc;
  luacuda_push_library_error(L, &error);
  return NULL;
}

/* NVRTC reports no patch level, so the library's size and modification time identify its build for the cache. */
static void add_location(lua_State *L, const Nvrtc *nvrtc) {
  FileInfo info = {0};
  (void)luacuda_file_info(nvrtc->library.path, &info);
  luacuda_set_string(L, "path", nvrtc->library.path);
  lua_pushfstring(L, "%d %I %I %s", nvrtc->version, (lua_Integer)info.size, (lua_Integer)info.modified,
                  nvrtc->library.path);
  lua_setfield(L, -2, "identity");
}

/* core.nvrtc() -> {version, architectures, makes_cubins, include_dirs, path, identity}, or nil and the reason */
static int nvrtc_info(lua_State *L) {
  luaL_pushfail(L);
  const Nvrtc *nvrtc = find_nvrtc(L);
  if (!nvrtc) return 2;
  bool restricted = luacuda_state(L)->restricted;
  lua_newtable(L);
  luacuda_set_integer(L, "version", nvrtc->version);
  luacuda_set_boolean(L, "makes_cubins", nvrtc->nvrtcGetCUBIN != NULL);
  lua_newtable(L);
  for (int i = 0; i < nvrtc->architecture_count; i++) {
    lua_pushinteger(L, nvrtc->architectures[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "architectures");
  lua_newtable(L);
  for (int i = 0; i < nvrtc->include_folder_count && !restricted; i++) {
    lua_pushstring(L, nvrtc->include_folders[i]);
    lua_rawseti(L, -2, i + 1);
  }
  lua_setfield(L, -2, "include_dirs");
  if (!restricted) add_location(L, nvrtc);
  return 1;
}

/* Pops a string onto the end of the list at `list`. */
static void append(lua_State *L, int list, int arg) {
  luacuda_text(L, (Value){lua_gettop(L), arg, "each item"});
  lua_rawseti(L, list, (lua_Integer)lua_rawlen(L, list) + 1);
}

/* Pushes the C array for the list at `list`. The list is our own copy, which no finalizer can change. */
static Strings push_array(lua_State *L, int list) {
  Strings strings = {.count = (int)lua_rawlen(L, list)};
  strings.items = lua_newuserdatauv(L, (size_t)strings.count * sizeof *strings.items, 0);
  for (int i = 0; i < strings.count; i++) {
    lua_rawgeti(L, list, i + 1);
    strings.items[i] = lua_tostring(L, -1);
    lua_pop(L, 1);
  }
  return strings;
}

/* The strings of the sequence at `arg`, and then `last` unless it is NULL. */
static Strings push_sequence(lua_State *L, int arg, const char *last) {
  luaL_checktype(L, arg, LUA_TTABLE);
  lua_newtable(L);
  int list = lua_gettop(L);
  for (lua_Integer i = 1; lua_rawgeti(L, arg, i) != LUA_TNIL; i++) append(L, list, arg);
  if (lua_pushstring(L, last)) append(L, list, arg);
  return push_array(L, list);
}

static void push_headers(lua_State *L, Strings *names, Strings *texts) {
  luaL_checktype(L, HEADERS, LUA_TTABLE);
  lua_newtable(L);
  lua_newtable(L);
  int text_list = lua_gettop(L), name_list = text_list - 1;
  for (lua_pushnil(L); lua_next(L, HEADERS);) {
    append(L, text_list, HEADERS);
    lua_pushvalue(L, -1);
    append(L, name_list, HEADERS);
  }
  if (lua_getfield(L, HEADERS, PITCHED_NAME) == LUA_TNIL) {
    lua_pushliteral(L, PITCHED_NAME);
    append(L, name_list, HEADERS);
    lua_pushstring(L, pitched_header);
    append(L, text_list, HEADERS);
  }
  *names = push_array(L, name_list);
  *texts = push_array(L, text_list);
}

/* Turns the reply on top of the stack into a cuda.compile.Failure, and returns nil and that. */
static int return_failure(lua_State *L, bool crashed, NvrtcOutcome outcome) {
  int failure = lua_gettop(L);
  luacuda_set_string(L, "call", "nvrtcCompileProgram");
  luacuda_set_string(L, "name",
                     outcome == NVRTC_ERROR_OUT_OF_MEMORY    ? "out_of_memory"
                     : outcome == NVRTC_ERROR_INVALID_OPTION ? "invalid_value"
                                                             : "invalid_source");
  lua_getfield(L, failure, "message");
  if (crashed)
    lua_pushfstring(L, "NVRTC crashed on %s; the usual causes are source that is nested too deeply, and lack of memory",
                    lua_tostring(L, NAME));
  else if (outcome == NVRTC_ERROR_COMPILATION)
    lua_pushfstring(L, "%s does not compile", lua_tostring(L, NAME));
  else
    lua_pushfstring(L, "NVRTC failed with %s", lua_tostring(L, -1));
  lua_setfield(L, failure, "message");
  luaL_pushfail(L);
  lua_pushvalue(L, failure);
  return 2;
}

/* core.nvrtc_compile(source, name, headers, options, expressions [, session])
 *   -> {ptx, cubin, log, names}, or nil and a failure */
static int nvrtc_compile(lua_State *L) {
  const char *source = luacuda_text(L, luacuda_argument(SOURCE, "the source"));
  const char *name = luacuda_text(L, luacuda_argument(NAME, "the name"));
  bool restricted = luacuda_state(L)->restricted;
  luaL_checkstack(L, 2 * LUA_MINSTACK, "compiling");
  lua_settop(L, SESSION);
  Strings names, headers, options = push_sequence(L, OPTIONS, restricted ? "--no-source-include" : NULL);
  Strings expressions = push_sequence(L, EXPRESSIONS, NULL);
  push_headers(L, &names, &headers);
  if (restricted) {
    luacuda_check_restricted_source(L, source);
    for (int i = 0; i < headers.count; i++) luacuda_check_restricted_source(L, headers.items[i]);
    for (int i = 0; i < options.count; i++) luacuda_check_restricted_option(L, options.items[i]);
  }
  const Nvrtc *nvrtc = find_nvrtc(L);
  if (!nvrtc) luacuda_raise(L, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, NULL, "%s", lua_tostring(L, -1));
  const char *unit[] = {[UNIT_LIBRARY] = nvrtc->library.path, [UNIT_SOURCE] = source, [UNIT_NAME] = name};
  const Strings lists[NVRTC_LISTS] = {{unit, UNIT_STRINGS}, names, headers, options, expressions};
  NvrtcOutcome outcome = NVRTC_SUCCESS;
  bool crashed = !luacuda_session_ask(L, luacuda_opt_session(L, SESSION), lists, &outcome);
  return crashed || outcome ? return_failure(L, crashed, outcome) : 1;
}

void luacuda_register_nvrtc(lua_State *L) {
  static const luaL_Reg functions[] = {{"nvrtc", nvrtc_info}, {"nvrtc_compile", nvrtc_compile}, {NULL, NULL}};
  luacuda_register_sessions(L);
  luaL_setfuncs(L, functions, 0);
  luacuda_set_string(L, "pitched_header", pitched_header);
  luacuda_set_string(L, "checked_header", checked_header);
  luacuda_set_string(L, "separator", (const char[]){LUACUDA_SEPARATOR, '\0'});
}
