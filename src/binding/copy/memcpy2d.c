/* cuda.memcpy2d. */
#include "binding/base/table.h"
#include "binding/copy/copy.h"
#include "binding/register.h"

enum { MEMORY, X, Y, PITCH, PER_SIDE };
enum { DST = 0, SRC = PER_SIDE, WIDTH = 2 * PER_SIDE, HEIGHT, STREAM };
static const char *const names[] = {
    "dst",   "dst_x_in_bytes", "dst_y",          "dst_pitch", "src",    "src_x_in_bytes",
    "src_y", "src_pitch",      "width_in_bytes", "height",    "stream", NULL};

/* A side as given, before its bounds are checked. */
typedef struct Window {
  const char *name;
  size_t x, y, pitch;
} Window;

static size_t size_option(lua_State *L, Value value) {
  return (size_t)luacuda_integer(L, value, 0, (lua_Integer)LUACUDA_LARGEST_SPAN);
}

static size_t offset_option(lua_State *L, Value value) { return luacuda_given(L, value) ? size_option(L, value) : 0; }

static Window read_window(lua_State *L, Options options, int side, Extent extent, const Buffer *buffer) {
  Window window = {names[side], offset_option(L, luacuda_option(options, side + X)),
                   offset_option(L, luacuda_option(options, side + Y)), 0};
  size_t reach = window.x + extent.row_bytes;
  Value pitch = luacuda_option(options, side + PITCH);
  if (luacuda_given(L, pitch))
    window.pitch = luacuda_pitch_value(L, pitch, reach, 1);
  else
    window.pitch = buffer ? buffer->location.pitch : reach;
  return window;
}

static void check_span(lua_State *L, Window window, Extent extent, size_t span) {
  size_t last_row = window.y + extent.height - 1, reach = window.x + extent.row_bytes;
  if (reach > span || last_row > (span - reach) / window.pitch)
    luacuda_argument_error(L, 1, "%s is out of range: row %I, at a pitch of %I, ends past its %I bytes", window.name,
                           (lua_Integer)last_row, (lua_Integer)window.pitch, (lua_Integer)span);
}

/* Packed memory can be divided into rows of any pitch. In other memory, the gaps between rows may hold someone else's
 * pixels, so a copy must stay within the buffer's own rows. It may skip rows, for example to copy one field of an
 * interlaced frame. */
static void check_window(lua_State *L, Window window, Extent extent, const Buffer *buffer) {
  const Location *location = &buffer->location;
  const Shape *shape = &buffer->shape;
  bool has_gaps = luacuda_is_padded(buffer) || location->array;
  if (has_gaps && (location->array ? window.pitch != location->pitch : window.pitch % location->pitch != 0))
    luacuda_argument_error(L, 1, "%s_pitch %I does not match the buffer's rows, which are %I bytes apart", window.name,
                           (lua_Integer)window.pitch, (lua_Integer)location->pitch);
  size_t row_bytes = has_gaps || window.pitch == location->pitch ? luacuda_row_bytes(shape) : window.pitch;
  if (window.x + extent.row_bytes > row_bytes)
    luacuda_argument_error(L, 1, "%s is out of range: x %I + width %I exceeds its row size of %I bytes", window.name,
                           (lua_Integer)window.x, (lua_Integer)extent.row_bytes, (lua_Integer)row_bytes);
  if (location->array && (window.x % shape->element->size != 0 || extent.row_bytes % shape->element->size != 0))
    luacuda_argument_error(L, 1, "%s is a CUDA array, so x and width must be whole elements of %d bytes", window.name,
                           (int)shape->element->size);
  /* Row numbers continue into the next slice only if there is no gap between slices. */
  size_t rows = location->array || location->slice_rows != shape->height ? shape->height : luacuda_rows(shape);
  check_span(L, window, extent, (rows - 1) * location->pitch + luacuda_row_bytes(shape));
}

static Location location_of(Location whole, Window window, Extent extent) {
  whole.drivers_pitch = whole.drivers_pitch && window.pitch == whole.pitch;
  whole.pitch = window.pitch;
  whole.slice_rows = extent.height;
  return luacuda_location_at(&whole, window.x, window.y, 0);
}

static Side read_side(lua_State *L, Options options, int side, Extent extent, Location *location) {
  Value memory = luacuda_option(options, side + MEMORY);
  if (side == SRC && lua_type(L, memory.index) == LUA_TSTRING) {
    Window window = read_window(L, options, side, extent, NULL);
    if (!luacuda_has_no_bytes(extent)) check_span(L, window, extent, lua_rawlen(L, memory.index));
    *location = location_of(luacuda_host_location(lua_tostring(L, memory.index), 0, 0), window, extent);
    return (Side){memory.index, NULL, location};
  }
  Object *object = luacuda_to_object(L, memory.index);
  if (!object || object->kind != &luacuda_buffer_kind)
    luacuda_bad_value(L, memory, side == SRC ? "a buffer or a string" : "a buffer");
  luacuda_check_open(L, object);
  Buffer *buffer = (Buffer *)object;
  Window window = read_window(L, options, side, extent, buffer);
  if (!luacuda_has_no_bytes(extent)) {
    luacuda_refuse_empty(L, 1, buffer, "the rectangle");
    check_window(L, window, extent, buffer);
  }
  *location = location_of(buffer->location, window, extent);
  return (Side){memory.index, buffer, location};
}

/* cuda.memcpy2d{dst =, src =, width_in_bytes =, height =, ...} */
static int memcpy2d(lua_State *L) {
  luaL_checktype(L, 1, LUA_TTABLE);
  Options options = luacuda_read_options(L, 1, names);
  Extent extent = {.depth = 1};
  extent.row_bytes = size_option(L, luacuda_option(options, WIDTH));
  extent.height = size_option(L, luacuda_option(options, HEIGHT));
  Location to, from;
  Side dst = read_side(L, options, DST, extent, &to), src = read_side(L, options, SRC, extent, &from);
  if (to.array && src.buffer && from.array && dst.buffer->shape.element->size != src.buffer->shape.element->size)
    luacuda_argument_error(L, 1, "two CUDA arrays must have the same element size");
  Stream *stream = luacuda_optional_stream(L, luacuda_option(options, STREAM), NULL);
  luacuda_check_stream_context(L, 1, stream, dst.buffer->object.context,
                               src.buffer ? src.buffer->object.context : NULL);
  luacuda_copy(L, dst, src, extent, stream);
  return 0;
}

void luacuda_register_memcpy2d(lua_State *L) { luacuda_set_function(L, "memcpy2d", memcpy2d); }
