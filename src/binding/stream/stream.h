/* Streams, and the `stream` option of every operation that can be queued. */
#ifndef LUACUDA_BINDING_STREAM_STREAM_H
#define LUACUDA_BINDING_STREAM_STREAM_H

#include "binding/base/options.h"
#include "binding/context/context.h"

typedef struct Stream {
  Object object;
  Timeline *timeline; /* holds the handle. Valid only while the stream is open */
  unsigned flags;
  int priority;
  bool borrowed;
} Stream;

extern const Kind luacuda_stream_kind;

static inline Stream *luacuda_arg_stream(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_stream_kind);
}

/* The open stream in `value`, or NULL if it is nil. Unless `ctx` is NULL, it must be one of that context's. */
Stream *luacuda_optional_stream(lua_State *L, Value value, const Context *ctx);

/* The stream in an argument that is absent or {stream =}. */
Stream *luacuda_stream_options(lua_State *L, int arg, const Context *ctx);

/* Raises unless the stream is NULL or belongs to one of the contexts, of which `other` may be NULL. */
void luacuda_check_stream_context(lua_State *L, int arg, const Stream *stream, const Context *one,
                                  const Context *other);

/* Pushes an open stream around a handle that is not ours to destroy. Its context is at index `context`. */
Stream *luacuda_borrow_stream(lua_State *L, int context, CUstream handle);

void luacuda_register_streams(lua_State *L);

#endif
