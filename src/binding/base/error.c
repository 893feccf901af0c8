/* Builds and raises error objects. */
#include "binding/base/error.h"

#include "binding/base/ctrl_c.h"
#include "binding/base/table.h"
#include "binding/order/polling.h"
#include "driver/result_info.h"
#include "luacuda.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define ERROR_TYPE "cuda.error"

enum { FRAMES_SEARCHED = 64 };

/* Pushes "file:line: " of the innermost caller that is neither C nor one of our own Lua files. */
static void push_position(lua_State *L) {
  const char *ours = luacuda_state(L)->library_source;
  lua_Debug frame;
  for (int level = 0; level < FRAMES_SEARCHED && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sl", &frame);
    if (frame.currentline > 0 && (!*ours || strncmp(frame.source, ours, strlen(ours)) != 0)) {
      lua_pushfstring(L, "%s:%d: ", frame.short_src, frame.currentline);
      return;
    }
  }
  lua_pushliteral(L, "");
}

static bool is_in_array_method(lua_State *L, const lua_Debug *frame) {
  const char *ours = luacuda_state(L)->library_source;
  size_t length = strlen(ours);
  return length && strncmp(frame->source, ours, length) == 0 && strncmp(frame->source + length, "array", 5) == 0;
}

/* The name of the running C function or, if a whole-buffer method called it, of that method. */
static const char *running_function(lua_State *L) {
  lua_Debug frame;
  const char *own = lua_getstack(L, 0, &frame) && lua_getinfo(L, "n", &frame) ? frame.name : NULL, *method = NULL;
  for (int level = 1; level < FRAMES_SEARCHED && lua_getstack(L, level, &frame); level++) {
    lua_getinfo(L, "Sn", &frame);
    if (!is_in_array_method(L, &frame)) break;
    method = frame.name;
  }
  return method ? method : own ? own : "cuda";
}

void luacuda_push_error(lua_State *L, CUresult result, const char *call, const char *message) {
  const ResultInfo *info = luacuda_result_info(result);
  luaL_checkstack(L, LUA_MINSTACK, "building an error");
  lua_createtable(L, 0, 8);
  luacuda_set_string(L, "name", info->name);
  luacuda_set_string(L, "call", call ? call : running_function(L));
  luacuda_set_string(L, "message", message);
  luacuda_set_integer(L, "code", (int)result);
  luacuda_set_boolean(L, "fatal", info->fatal);
  push_position(L);
  lua_setfield(L, -2, "position");
  luaL_traceback(L, L, NULL, 0);
  lua_setfield(L, -2, "traceback");
  luaL_setmetatable(L, ERROR_TYPE);
}

/* The text is copied at once, because a driver call in a finalizer could replace it. */
void luacuda_describe_result(CUresult result, char text[ERROR_TEXT_SIZE]) {
  const ResultInfo *info = luacuda_result_info(result);
  const char *detail = luacuda_driver.error_detail ? luacuda_driver.error_detail() : NULL;
  if (!detail && info->code != (int)result && LUACUDA_TRY_BARE(cuGetErrorString, result, &detail).result) detail = NULL;
  snprintf(text, ERROR_TEXT_SIZE, "%s%s%s", detail ? detail : "", detail ? "; " : "", info->advice);
}

void luacuda_push_status(lua_State *L, Status status) {
  char text[ERROR_TEXT_SIZE];
  if (status.result == LUACUDA_AFTER_FORK) {
    luacuda_push_error(L, CUDA_ERROR_NOT_INITIALIZED, status.call, luacuda_fork_advice);
  } else if (status.result == LUACUDA_CANCELLED) {
    luacuda_push_ctrl_c_error(L);
  } else if (luacuda_gave_up(status)) {
    luacuda_push_error(L, status.result, NULL,
                       "the work did not finish within the timeout or the host's limit, and is still running; wait "
                       "again, or interrupt it");
  } else if (status.result == LUACUDA_MISSING_SYMBOL) {
    snprintf(text, sizeof text, "this driver (CUDA %d.%d) has no %s; install a newer one",
             luacuda_driver.version / 1000, luacuda_driver.version % 1000 / 10, status.call);
    luacuda_push_error(L, CUDA_ERROR_NOT_SUPPORTED, status.call, text);
  } else if (status.result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && !status.call) {
    luacuda_push_error(L, status.result, NULL,
                       "the capture under way writes this memory, which will happen only when its graph is launched; "
                       "use the memory after that, or let ctx:capture record this work too");
  } else if (status.result == CUDA_ERROR_OUT_OF_MEMORY && !status.call) {
    luacuda_push_error(L, status.result, NULL, "the host has no memory left to keep track of queued work");
  } else {
    luacuda_describe_result(status.result, text);
    if (luacuda_result_info(status.result)->fatal)
      luacuda_schedule_note_fault_reported(&luacuda_state(L)->schedule, luacuda_failed_context);
    luacuda_push_error(L, status.result, status.call, text);
  }
}

_Noreturn static void throw_top(lua_State *L) {
  lua_error(L);
  __builtin_unreachable();
}

void luacuda_raise_status(lua_State *L, Status status) {
  luacuda_push_status(L, status);
  throw_top(L);
}

void luacuda_raise(lua_State *L, CUresult result, const char *call, const char *format, ...) {
  luaL_checkstack(L, LUA_MINSTACK, "building an error");
  va_list arguments;
  va_start(arguments, format);
  const char *message = lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  luacuda_push_error(L, result, call, message);
  throw_top(L);
}

/* Its address is the upvalue that marks the functions of luacuda_push_internal_function. */
static char internal_function_mark;

void luacuda_push_internal_function(lua_State *L, lua_CFunction function) {
  lua_pushlightuserdata(L, &internal_function_mark);
  lua_pushcclosure(L, function, 1);
}

void luacuda_argument_error(lua_State *L, int arg, const char *format, ...) {
  luaL_checkstack(L, LUA_MINSTACK, "building an error");
  va_list arguments;
  va_start(arguments, format);
  const char *message = lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  if (lua_touserdata(L, lua_upvalueindex(1)) != &internal_function_mark) luaL_argerror(L, arg, message);
  lua_createtable(L, 0, 2);
  luacuda_set_integer(L, "argument", arg);
  luacuda_set_string(L, "message", message);
  lua_error(L);
  __builtin_unreachable();
}

void luacuda_forbid_if_restricted(lua_State *L, const char *what) {
  if (luacuda_state(L)->restricted)
    luacuda_raise(L, CUDA_ERROR_NOT_PERMITTED, NULL, "%s is not allowed: the host runs this script in restricted mode",
                  what);
}

void luacuda_refuse_kernel(lua_State *L, const char *what) {
  luacuda_raise(L, CUDA_ERROR_NOT_PERMITTED, NULL,
                "%s is not allowed: the host lets this script run only checked Lua kernels and those that it lends",
                what);
}

bool luacuda_is_error_object(lua_State *L, int index) {
  if (!lua_istable(L, index) || !lua_getmetatable(L, index)) return false;
  luaL_getmetatable(L, ERROR_TYPE);
  bool same = lua_rawequal(L, -1, -2);
  lua_pop(L, 2);
  return same;
}

/* Pushes a field of the error at index 1 as text. */
static const char *text_field(lua_State *L, const char *field) {
  lua_getfield(L, 1, field);
  return lua_isstring(L, -1) ? lua_tostring(L, -1) : "";
}

static int error_tostring(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  const char *position = text_field(L, "position"), *call = text_field(L, "call"), *name = text_field(L, "name");
  const char *code = text_field(L, "code"), *message = text_field(L, "message"), *log = text_field(L, "log");
  bool adds_log = *log && !strstr(message, log);
  lua_pushfstring(L, "%s%s: %s (%s): %s%s%s", position, call, name, code, message, adds_log ? "\n" : "",
                  adds_log ? log : "");
  return 1;
}

static int error_concat(lua_State *L) {
  luaL_checkany(L, 2);
  luaL_tolstring(L, 1, NULL);
  luaL_tolstring(L, 2, NULL);
  lua_concat(L, 2);
  return 1;
}

static const ResultInfo *check_result_name(lua_State *L, int arg) {
  const char *name = luaL_checkstring(L, arg);
  const ResultInfo *info = luacuda_result_named(name);
  if (info) return info;
  luacuda_argument_error(L, arg, "no result is named '%s'; cuda.Result lists the valid names", name);
}

/* cuda.is_error(value [, name]) -> boolean */
static int is_error(lua_State *L) {
  const ResultInfo *wanted = lua_isnoneornil(L, 2) ? NULL : check_result_name(L, 2);
  bool matches = luacuda_is_error_object(L, 1);
  if (matches && wanted) matches = strcmp(text_field(L, "name"), wanted->name) == 0;
  lua_pushboolean(L, matches);
  return 1;
}

/* core.raise(name, call, message [, log]): an error object from our own Lua code. */
static int raise_error(lua_State *L) {
  const ResultInfo *info = check_result_name(L, 1);
  const char *call = luaL_checkstring(L, 2), *message = luaL_checkstring(L, 3), *log = luaL_optstring(L, 4, NULL);
  luacuda_push_error(L, (CUresult)info->code, call, message);
  luacuda_set_string(L, "log", log);
  return lua_error(L);
}

/* core.position() -> "file:line: " of the script's own code that called the library */
static int position(lua_State *L) {
  push_position(L);
  return 1;
}

/* core.mark_library(version): init.lua calls this, so that an error's position is the user's line and not a line of the
 * library. The Lua modules may come from another install than the C module, so it checks their version too. */
static int mark_library(lua_State *L) {
  State *state = luacuda_state(L);
  const char *version = luaL_optstring(L, 1, "an earlier release");
  if (strcmp(version, LUACUDA_VERSION) != 0)
    return luaL_error(L,
                      "these Lua modules (%s) do not suit the copy of luacuda that this Lua state uses (%s); install "
                      "one version, or call luacuda_preload in the host",
                      version, LUACUDA_VERSION);
  lua_Debug caller;
  if (!lua_getstack(L, 1, &caller) || !lua_getinfo(L, "S", &caller)) return 0;
  const char *name = strstr(caller.source, "init.lua");
  size_t length = name ? (size_t)(name - caller.source) : 0;
  if (length > 1 && length < sizeof state->library_source)
    snprintf(state->library_source, length + 1, "%s", caller.source);
  return 0;
}

static void add_results(lua_State *L) {
  lua_newtable(L);
  for (const ResultInfo *info = luacuda_results; info->name; info++) luacuda_set_both_ways(L, info->name, info->code);
  lua_setfield(L, -2, "Result");
}

void luacuda_register_errors(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__tostring", error_tostring}, {"__concat", error_concat}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"is_error", is_error},
                                       {"raise", raise_error},
                                       {"position", position},
                                       {"mark_library", mark_library},
                                       {NULL, NULL}};
  luaL_newmetatable(L, ERROR_TYPE);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
  luaL_setfuncs(L, functions, 0);
  add_results(L);
}
