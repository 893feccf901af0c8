/* buf:to_dlpack, ctx:from_dlpack and cuda.delete_dlpack, which pass tensors as light userdata. */
#include "binding/base/table.h"
#include "binding/dlpack/export.h"
#include "binding/dlpack/import.h"
#include "binding/dlpack/keep_alive.h"
#include "binding/embed/inspect.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"

enum { VERSIONED, STREAM, CHANNELS, AS_DEVICE = CHANNELS };

static void *check_tensor(lua_State *L, int arg) {
  luacuda_forbid_if_restricted(L, "taking a DLPack tensor");
  luaL_argexpected(L, lua_islightuserdata(L, arg) && lua_touserdata(L, arg), arg, "DLPack tensor (a light userdata)");
  return lua_touserdata(L, arg);
}

static bool is_versioned(lua_State *L, Options options) {
  return luacuda_flag(L, luacuda_option(options, VERSIONED), true);
}

/* The other side's stream: one of ours in any context, a CUstream as a light userdata, false for none, or nil for the
 * default one. */
static CUstream check_stream(lua_State *L, Value value, const Context *ctx) {
  if (lua_islightuserdata(L, value.index)) return lua_touserdata(L, value.index);
  if (lua_isboolean(L, value.index) && !lua_toboolean(L, value.index)) return LUACUDA_NO_STREAM;
  const Stream *stream = luacuda_optional_stream(L, value, NULL);
  luacuda_refuse_in_capture(L, luacuda_captured_timeline(ctx->object.state, stream ? stream->timeline : ctx->timeline),
                            "a DLPack exchange");
  return stream ? stream->timeline->stream : NULL;
}

/* buf:to_dlpack([{versioned =, stream =, as_device =}]) -> light userdata */
static int buffer_to_dlpack(lua_State *L) {
  static const char *const names[] = {"versioned", "stream", "as_device", NULL};
  Buffer *buffer = luacuda_arg_addressable(L, 1);
  luacuda_forbid_if_restricted(L, "making a DLPack tensor");
  Options options = luacuda_read_options(L, 2, names);
  Claims *claims = luacuda_keep_alive(L, 1, buffer); /* first, since a finalizer could close the stream */
  CUstream consumer = check_stream(L, luacuda_option(options, STREAM), buffer->object.context);
  ExportOptions export = {consumer, is_versioned(L, options),
                          luacuda_flag(L, luacuda_option(options, AS_DEVICE), false)};
  lua_pushlightuserdata(L, luacuda_export_tensor(L, buffer, claims, export));
  return 1;
}

/* ctx:from_dlpack(tensor [, {versioned =, stream =, channels =}]) -> buffer */
static int context_from_dlpack(lua_State *L) {
  static const char *const names[] = {"versioned", "stream", "channels", NULL};
  const Context *ctx = luacuda_arg_context(L, 1);
  void *tensor = check_tensor(L, 2);
  Options options = luacuda_read_options(L, 3, names);
  CUstream producer = check_stream(L, luacuda_option(options, STREAM), ctx);
  Value given = luacuda_option(options, CHANNELS);
  unsigned channels = luacuda_given(L, given) ? (unsigned)luacuda_integer(L, given, 1, LUACUDA_MAX_CHANNELS) : 0;
  Import import = luacuda_new_import("from_dlpack", tensor, is_versioned(L, options), producer);
  import.offer.producer = luacuda_to_object(L, luacuda_option(options, STREAM).index);
  import.channels = channels;
  return luacuda_import_tensor(L, 1, &import);
}

/* cuda.delete_dlpack(tensor [, {versioned =}]) */
static int delete_dlpack(lua_State *L) {
  static const char *const names[] = {"versioned", NULL};
  void *tensor = check_tensor(L, 1);
  bool versioned = is_versioned(L, luacuda_read_options(L, 2, names));
  Import import = luacuda_new_import("delete_dlpack", tensor, versioned, LUACUDA_NO_STREAM);
  luacuda_delete_tensor(L, &import);
  return 0;
}

void luacuda_register_dlpack(lua_State *L) {
  static const luaL_Reg of_buffers[] = {{"to_dlpack", buffer_to_dlpack}, {NULL, NULL}};
  static const luaL_Reg of_contexts[] = {{"from_dlpack", context_from_dlpack}, {NULL, NULL}};
  luacuda_register_loans(L);
  luacuda_register_keep_alive(L);
  luacuda_add_methods(L, &luacuda_buffer_kind, of_buffers);
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
  luacuda_set_function(L, "delete_dlpack", delete_dlpack);
}
