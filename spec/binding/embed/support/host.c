/* A Lua module that plays the host: it makes guest states and calls luacuda.h on them, outside any pcall. It links its
 * own copy of the archive, so the spec's `cuda` is a stranger that shares the driver with it, as a host's code does. */
#include "host.h"

#include "../../../support/new_state.h"

#include <lualib.h>
#include <stdlib.h>
#include <string.h>

typedef struct Guest {
  lua_State *L;
  long allocations_left; /* negative for no limit */
} Guest;

static void *allocate(void *data, void *block, size_t old_size, size_t size) {
  Guest *guest = data;
  if (size == 0) {
    free(block);
    return NULL;
  }
  bool grows = !block || size > old_size;
  if (grows && guest->allocations_left == 0) return NULL;
  if (grows && guest->allocations_left > 0) guest->allocations_left--;
  return realloc(block, size);
}

static Guest *check_guest(lua_State *L) { return luaL_checkudata(L, 1, "guest"); }

static void copy_value(lua_State *from, int index, lua_State *to) {
  size_t size;
  const char *text;
  switch (lua_type(from, index)) {
  case LUA_TBOOLEAN: lua_pushboolean(to, lua_toboolean(from, index)); break;
  case LUA_TLIGHTUSERDATA: lua_pushlightuserdata(to, lua_touserdata(from, index)); break;
  case LUA_TNUMBER: lua_pushinteger(to, lua_tointeger(from, index)); break;
  case LUA_TSTRING:
    text = lua_tolstring(from, index, &size);
    lua_pushlstring(to, text, size);
    break;
  default: lua_pushnil(to);
  }
}

/* Moves the error on top of a guest's stack to the spec, as nil and a table. `result` is what the call gave. */
static int failure(lua_State *L, lua_State *G, int result) {
  int code = luacuda_error_code(G, -1);
  lua_pushnil(L);
  lua_newtable(L);
  set_integer(L, "result", result);
  set_integer(L, "code", code);
  set_integer(L, "fatal", luacuda_error_is_fatal(code));
  set_text(L, "name", luacuda_error_name(result ? result : code));
  set_text(L, "text", luacuda_error_text(G, -1));
  set_integer(L, "pushed", lua_gettop(G) - 1);
  lua_settop(G, 0);
  return 2;
}

/* Ends a call that should have pushed a value for each name from argument `first` on, and makes those globals. */
static int outcome(lua_State *L, int result, int first, int count) {
  Guest *guest = check_guest(L);
  guest->allocations_left = -1;
  if (result) return failure(L, guest->L, result);
  if (lua_gettop(guest->L) != count) return luaL_error(L, "%d values were pushed", lua_gettop(guest->L));
  while (count-- > 0) lua_setglobal(guest->L, luaL_checkstring(L, first + count));
  lua_pushboolean(L, true);
  return 1;
}

static lua_State *with_global(lua_State *L) {
  lua_State *G = check_guest(L)->L;
  lua_getglobal(G, luaL_checkstring(L, 2));
  return G;
}

/* guest:try(source, ...) -> true, ... | nil, error */
static int guest_try(lua_State *L) {
  lua_State *G = check_guest(L)->L;
  const char *source = luaL_checkstring(L, 2);
  if (luaL_loadbuffer(G, source, strlen(source), "@script.lua")) return failure(L, G, 0);
  for (int i = 3; i <= lua_gettop(L); i++) copy_value(L, i, G);
  if (lua_pcall(G, lua_gettop(G) - 1, LUA_MULTRET, 0)) return failure(L, G, 0);
  int count = lua_gettop(G);
  lua_pushboolean(L, true);
  for (int i = 1; i <= count; i++) copy_value(G, i, L);
  lua_settop(G, 0);
  return count + 1;
}

/* guest:push_context(context, name) */
static int push_context(lua_State *L) {
  return outcome(L, luacuda_push_context(check_guest(L)->L, lua_touserdata(L, 2)), 3, 1);
}

/* guest:push_stream(context, stream, name) */
static int push_stream(lua_State *L) {
  return outcome(L, luacuda_push_stream(check_guest(L)->L, lua_touserdata(L, 2), lua_touserdata(L, 3)), 4, 1);
}

/* The struct of a later version. */
typedef struct LongBuffer {
  luacuda_Buffer known;
  size_t future;
} LongBuffer;

static LongBuffer read_buffer(lua_State *L, int index) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  buffer.struct_size = (size_t)get_integer(L, index, "struct_size", sizeof buffer);
  buffer.context = get_pointer(L, index, "context", NULL);
  buffer.address = (unsigned long long)get_integer(L, index, "address", 0);
  lua_getfield(L, index, "type");
  buffer.type = lua_tostring(L, -1);
  lua_pop(L, 1);
  buffer.width = (size_t)get_integer(L, index, "width", 0);
  buffer.height = (size_t)get_integer(L, index, "height", 0);
  buffer.depth = (size_t)get_integer(L, index, "depth", 0);
  buffer.pitch = (size_t)get_integer(L, index, "pitch", 0);
  buffer.slice_height = (size_t)get_integer(L, index, "slice_height", 0);
  buffer.rank = (int)get_integer(L, index, "rank", 0);
  return (LongBuffer){buffer, (size_t)get_integer(L, index, "future", 0)};
}

static const luacuda_Loan *read_loan(lua_State *L, int index, luacuda_Loan *loan) {
  if (lua_isnil(L, index)) return NULL;
  loan->struct_size = (size_t)get_integer(L, index, "struct_size", sizeof *loan);
  loan->producer = get_pointer(L, index, "producer", LUACUDA_NO_STREAM);
  loan->data = get_pointer(L, index, "witness", NULL);
  loan->release = loan->data ? witness_release : NULL;
  return loan;
}

/* guest:push_buffer(buffer | nil, {producer =, witness =} | nil, name) */
static int push_buffer(lua_State *L) {
  luacuda_Loan loan = LUACUDA_LOAN_INIT;
  LongBuffer buffer;
  if (!lua_isnil(L, 2)) buffer = read_buffer(L, 2);
  const luacuda_Buffer *given = lua_isnil(L, 2) ? NULL : &buffer.known;
  return outcome(L, luacuda_push_buffer(check_guest(L)->L, given, read_loan(L, 3, &loan)), 4, 1);
}

/* guest:push_planes({buffer, ...}, loan, name, ...), as a host of a later version would, with its longer structs. */
static int push_planes(lua_State *L) {
  luacuda_Loan loan = LUACUDA_LOAN_INIT;
  LongBuffer planes[3] = {{LUACUDA_BUFFER_INIT, 0}};
  int count = (int)lua_rawlen(L, 2);
  for (int i = 0; i < count && i < 3; i++) {
    lua_rawgeti(L, 2, i + 1);
    planes[i] = read_buffer(L, lua_gettop(L));
    planes[i].known.struct_size = sizeof planes[i];
  }
  return outcome(L, luacuda_push_planes(check_guest(L)->L, &planes[0].known, count, read_loan(L, 3, &loan)), 4, count);
}

/* guest:revoke(name) -> result */
static int revoke(lua_State *L) {
  lua_State *G = with_global(L);
  lua_pushinteger(L, luacuda_revoke(G, -1));
  check_guest(L)->allocations_left = -1;
  if (lua_gettop(G) != 1) return luaL_error(L, "the stack has changed");
  lua_settop(G, 0);
  return 1;
}

static int push_description(lua_State *L, const luacuda_Buffer *buffer) {
  lua_newtable(L);
  set_pointer(L, "context", buffer->context);
  set_text(L, "type", buffer->type);
  set_integer(L, "address", (lua_Integer)buffer->address);
  set_integer(L, "width", (lua_Integer)buffer->width);
  set_integer(L, "height", (lua_Integer)buffer->height);
  set_integer(L, "depth", (lua_Integer)buffer->depth);
  set_integer(L, "pitch", (lua_Integer)buffer->pitch);
  set_integer(L, "slice_height", (lua_Integer)buffer->slice_height);
  set_integer(L, "rank", buffer->rank);
  set_integer(L, "memory_type", buffer->memory_type);
  return 1;
}

static CUstream optional_stream(lua_State *L, int arg) {
  return lua_isnoneornil(L, arg) ? LUACUDA_NO_STREAM : lua_touserdata(L, arg);
}

/* Takes away the value that a call was about. */
static int failure_over_value(lua_State *L, lua_State *G, int result) {
  lua_remove(G, 1);
  return outcome(L, result, 0, 0);
}

/* guest:to_buffer(name [, stream]) -> table */
static int to_buffer(lua_State *L) {
  lua_State *G = with_global(L);
  LongBuffer buffer = {LUACUDA_BUFFER_INIT, 1};
  buffer.known.struct_size = sizeof buffer;
  int result = luacuda_to_buffer(G, -1, optional_stream(L, 3), &buffer.known);
  if (result) return failure_over_value(L, G, result);
  if (buffer.future) return luaL_error(L, "a later version's field was not cleared");
  lua_pop(G, 1);
  return push_description(L, &buffer.known);
}

/* guest:to_dlpack(name, versioned [, stream]) -> light userdata */
static int to_dlpack(lua_State *L) {
  lua_State *G = with_global(L);
  struct DLManagedTensorVersioned *versioned = NULL;
  struct DLManagedTensor *unversioned = NULL;
  int result = lua_toboolean(L, 3) ? luacuda_to_dlpack(G, -1, optional_stream(L, 4), &versioned)
                                   : luacuda_to_dlpack_unversioned(G, -1, optional_stream(L, 4), &unversioned);
  if (result) return failure_over_value(L, G, result);
  check_guest(L)->allocations_left = -1;
  lua_pop(G, 1);
  lua_pushlightuserdata(L, versioned ? (void *)versioned : (void *)unversioned);
  return 1;
}

/* guest:push_dlpack(context, tensor, versioned, name [, stream]) */
static int push_dlpack(lua_State *L) {
  lua_State *G = check_guest(L)->L;
  void *context = lua_touserdata(L, 2), *tensor = lua_touserdata(L, 3);
  int result = lua_toboolean(L, 4) ? luacuda_push_dlpack(G, context, optional_stream(L, 6), tensor)
                                   : luacuda_push_dlpack_unversioned(G, context, optional_stream(L, 6), tensor);
  return outcome(L, result, 5, 1);
}

static int preload(lua_State *L) { return outcome(L, luacuda_preload(check_guest(L)->L), 0, 0); }
static int restrict_guest(lua_State *L) { return outcome(L, luacuda_restrict(check_guest(L)->L), 0, 0); }

static int set_quota(lua_State *L) {
  return outcome(L, luacuda_set_quota(check_guest(L)->L, (size_t)luaL_checkinteger(L, 2)), 0, 0);
}

static int memory_in_use(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)luacuda_memory_in_use(check_guest(L)->L));
  return 1;
}

/* guest:starve(n): in the next call of luacuda.h, every allocation after the first n fails. */
static int starve(lua_State *L) {
  check_guest(L)->allocations_left = (long)luaL_checkinteger(L, 2);
  return 0;
}

static int close_guest(lua_State *L) {
  Guest *guest = check_guest(L);
  if (guest->L) lua_close(guest->L);
  guest->L = NULL;
  return 0;
}

/* These two are globals of each guest. */

static int check_buffer_for_script(lua_State *G) {
  luacuda_Buffer buffer = LUACUDA_BUFFER_INIT;
  luacuda_check_buffer(G, 1, LUACUDA_NO_STREAM, &buffer);
  return push_description(G, &buffer);
}

static int revoke_for_script(lua_State *G) {
  lua_pushinteger(G, luacuda_revoke(G, 1));
  return 1;
}

/* host.bare_guest() -> a state with no io, os, debug, coroutine or utf8, and no search path */
static int bare_guest(lua_State *L) {
  static const luaL_Reg libraries[] = {{LUA_GNAME, luaopen_base},        {LUA_LOADLIBNAME, luaopen_package},
                                       {LUA_STRLIBNAME, luaopen_string}, {LUA_TABLIBNAME, luaopen_table},
                                       {LUA_MATHLIBNAME, luaopen_math},  {NULL, NULL}};
  Guest *guest = lua_newuserdatauv(L, sizeof *guest, 0);
  guest->allocations_left = -1;
  lua_State *G = guest->L = lua_newstate(allocate, guest);
  luaL_setmetatable(L, "guest");
  for (const luaL_Reg *library = libraries; library->name; library++) luaL_requiref(G, library->name, library->func, 1);
  lua_register(G, "check_buffer", check_buffer_for_script);
  lua_register(G, "revoke", revoke_for_script);
  lua_settop(G, 0);
  if (luaL_dostring(G, "package.path, package.cpath = '', ''")) return luaL_error(L, "cannot clear the paths");
  return 1;
}

int luaopen_host(lua_State *L) {
  static const luaL_Reg methods[] = {{"try", guest_try},
                                     {"preload", preload},
                                     {"restrict", restrict_guest},
                                     {"set_quota", set_quota},
                                     {"memory_in_use", memory_in_use},
                                     {"push_context", push_context},
                                     {"push_stream", push_stream},
                                     {"push_buffer", push_buffer},
                                     {"push_planes", push_planes},
                                     {"revoke", revoke},
                                     {"to_buffer", to_buffer},
                                     {"to_dlpack", to_dlpack},
                                     {"push_dlpack", push_dlpack},
                                     {"starve", starve},
                                     {"close", close_guest},
                                     {"__close", close_guest},
                                     {"__gc", close_guest},
                                     {NULL, NULL}};
  open_host_driver(L, luaL_checkstring(L, 1));
  lua_pushcfunction(L, bare_guest);
  lua_setfield(L, -2, "bare_guest");
  luaL_newmetatable(L, "guest");
  luaL_setfuncs(L, methods, 0);
  lua_pushvalue(L, -1);
  lua_setfield(L, -2, "__index");
  lua_setfield(L, -2, "Guest");
  return 1;
}
