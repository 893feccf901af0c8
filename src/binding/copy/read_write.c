/* buf:write, read, totable, get and set. */
#include "binding/copy/chunks.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"
#include "binding/stream/current_stream.h"

#include <limits.h>

static size_t scalar_count(const Shape *shape) { return luacuda_packed_bytes(shape) / shape->element->scalar_size; }

static Location packed_location(const void *bytes, const Shape *shape) {
  return luacuda_host_location(bytes, luacuda_row_bytes(shape), shape->height);
}

/* The string may include the padding of the last row, or leave it out. */
static Location check_string(lua_State *L, const Shape *shape, Value pitch) {
  size_t length, row_bytes = luacuda_row_bytes(shape), rows = luacuda_rows(shape);
  Location location = packed_location(lua_tolstring(L, 2, &length), shape);
  if (luacuda_given(L, pitch)) location.pitch = luacuda_pitch_value(L, pitch, row_bytes, rows);
  size_t min = luacuda_is_empty(shape) ? 0 : (rows - 1) * location.pitch + row_bytes, max = rows * location.pitch;
  if (length < min || length > max) {
    const char *size = lua_pushfstring(L, min == max ? "%I" : "%I to %I", (lua_Integer)min, (lua_Integer)max);
    luacuda_argument_error(L, 2, "the size must match: the buffer (%s) takes %s bytes, got %I",
                           luacuda_push_shape(L, shape), size, (lua_Integer)length);
  }
  return location;
}

/* Writes the sequence at index 2. All of it is checked before any is written. */
static void write_sequence(lua_State *L, const Shape *shape, Stream *stream) {
  Scalar scalar = shape->element->scalar;
  size_t count = scalar_count(shape), length = lua_rawlen(L, 2);
  if (length != count)
    luacuda_argument_error(L, 2, "the size must match: the buffer (%s) takes a flat sequence of %I numbers, got %I",
                           luacuda_push_shape(L, shape), (lua_Integer)count, (lua_Integer)length);
  Chunks chunks;
  luacuda_begin_writing(L, &chunks, 1, stream);
  size_t good =
      luacuda_has_several_chunks(&chunks) ? luacuda_store_items(L, (Items){2, 1, count}, scalar, NULL) : count;
  if (good == count) good = luacuda_write_numbers(L, &chunks, 2, count);
  if (good == count) return;
  lua_rawgeti(L, 2, (lua_Integer)good + 1);
  int item = lua_gettop(L);
  luacuda_bad_scalar(L, (Value){item, 2, lua_pushfstring(L, "item %I", (lua_Integer)good + 1)}, scalar);
}

/* buf:write(string | sequence [, {pitch =, stream =}]) -> buf */
static int buffer_write(lua_State *L) {
  enum { PITCH, STREAM };
  static const char *const names[] = {"pitch", "stream", NULL};
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  bool is_string = lua_type(L, 2) == LUA_TSTRING;
  luaL_argexpected(L, is_string || lua_istable(L, 2), 2, "string or sequence of numbers");
  Options options = luacuda_read_options(L, 3, names);
  Value pitch = luacuda_option(options, PITCH);
  if (!is_string && luacuda_given(L, pitch))
    luacuda_argument_error(L, 3, "pitch is for a string; a sequence is packed");
  Stream *stream = luacuda_optional_stream(L, luacuda_option(options, STREAM), buffer->object.context);
  if (is_string) {
    Location source = check_string(L, &buffer->shape, pitch);
    luacuda_copy(L, luacuda_whole_side(1, buffer), (Side){2, NULL, &source}, luacuda_extent(&buffer->shape), stream);
  } else {
    write_sequence(L, &buffer->shape, stream);
  }
  lua_settop(L, 1);
  return 1;
}

static void download(lua_State *L, Buffer *buffer, void *bytes) {
  Location target = packed_location(bytes, &buffer->shape);
  luacuda_copy(L, (Side){0, NULL, &target}, luacuda_whole_side(1, buffer), luacuda_extent(&buffer->shape), NULL);
}

/* buf:read() -> string */
static int buffer_read(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  luacuda_no_more_arguments(L, 2);
  size_t size = luacuda_packed_bytes(&buffer->shape);
  if (buffer->location.host && !luacuda_is_padded(buffer)) {
    luacuda_wait_for_buffer(L, buffer, ACCESS_READ);
    lua_pushlstring(L, (const char *)buffer->location.host, size);
    return 1;
  }
  luaL_Buffer bytes; /* Lua 5.5 adopts this memory as the string, while 5.4 can only copy it */
  download(L, buffer, luaL_buffinitsize(L, &bytes, size));
  luaL_pushresultsize(&bytes, size);
  return 1;
}

/* buf:totable() -> {number, ...} */
static int buffer_totable(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  luacuda_no_more_arguments(L, 2);
  size_t count = scalar_count(&buffer->shape);
  if (count > INT_MAX)
    luacuda_argument_error(L, 1, "%I numbers are too many for a table; take a view", (lua_Integer)count);
  luacuda_push_numbers(L, 1, (int)count);
  return 1;
}

/* The element named by `count` coordinates from argument 2 on. Those left out must be of dimensions of size 1. */
static Location check_coordinates(lua_State *L, const Buffer *buffer, int count) {
  static const char *const names[] = {"x", "y", "z"};
  const Shape *shape = &buffer->shape;
  size_t limit[] = {shape->width, shape->height, shape->depth}, at[] = {0, 0, 0};
  luacuda_refuse_empty(L, 1, buffer, "this call");
  if (count > 3 || count < luacuda_min_rank(shape))
    luacuda_argument_error(L, count > 3 ? 5 : 2, "an element of this buffer (%s) takes %d coordinate%s, got %d",
                           luacuda_push_shape(L, shape), shape->rank, shape->rank > 1 ? "s" : "",
                           count < 0 ? 0 : count);
  for (int axis = 0; axis < count; axis++)
    at[axis] = (size_t)luacuda_integer(L, luacuda_argument(2 + axis, names[axis]), 0, (lua_Integer)limit[axis] - 1);
  return luacuda_location_at(&buffer->location, at[0] * shape->element->size, at[1], at[2]);
}

/* buf:get(x [, y [, z]]) -> one number for each channel */
static int buffer_get(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Element *element = buffer->shape.element;
  Location location = check_coordinates(L, buffer, lua_gettop(L) - 1);
  unsigned char bytes[LUACUDA_LARGEST_ELEMENT];
  Location local = luacuda_host_location(bytes, element->size, 1);
  luacuda_copy(L, (Side){0, NULL, &local}, (Side){1, buffer, &location}, (Extent){element->size, 1, 1}, NULL);
  for (size_t channel = 0; channel < element->channels; channel++)
    luacuda_push_scalar(L, element->scalar, bytes + channel * element->scalar_size);
  return (int)element->channels;
}

/* buf:set(x [, y [, z]], value) -> buf */
static int buffer_set(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  Location location = check_coordinates(L, buffer, lua_gettop(L) - 2);
  unsigned char bytes[LUACUDA_LARGEST_ELEMENT];
  luacuda_store_element(L, luacuda_argument(lua_gettop(L), "the value"), buffer->shape.element, bytes);
  const Context *ctx = buffer->object.context;
  size_t size = buffer->shape.element->size;
  bool is_queued = luacuda_timeline_of(L, NULL, ctx) != ctx->timeline; /* so the bytes must outlive this call */
  Location local =
      luacuda_host_location(is_queued ? (const void *)lua_pushlstring(L, (char *)bytes, size) : bytes, size, 1);
  luacuda_copy(L, (Side){1, buffer, &location}, (Side){lua_gettop(L), NULL, &local}, (Extent){size, 1, 1}, NULL);
  lua_settop(L, 1);
  return 1;
}

/* buf:synchronize() -> buf */
static int buffer_synchronize(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  CUevent producer = buffer->object.resource->ready;
  luacuda_no_more_arguments(L, 2);
  if (producer) luacuda_check(L, luacuda_timeline_wait_for_event(buffer->object.context->timeline, producer, NULL, 0));
  luacuda_wait_for_buffer(L, buffer, buffer->object.resource->is_read_only ? ACCESS_READ : ACCESS_WRITE);
  lua_settop(L, 1);
  return 1;
}

void luacuda_register_read_write(lua_State *L) {
  static const luaL_Reg methods[] = {{"write", buffer_write},
                                     {"read", buffer_read},
                                     {"totable", buffer_totable},
                                     {"get", buffer_get},
                                     {"set", buffer_set},
                                     {"synchronize", buffer_synchronize},
                                     {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, methods);
}
