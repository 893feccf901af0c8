/* buf:fill, and the driver calls that repeat an element over device memory. */
#include "binding/buffer/location.h"
#include "binding/buffer/temporary.h"
#include "binding/copy/copy.h"
#include "binding/copy/driver_copy.h"
#include "binding/lifetime/metatable.h"
#include "binding/order/timeline.h"
#include "binding/register.h"
#include "binding/stream/current_stream.h"

#include <string.h>

/* The driver sets units of 1, 2 or 4 bytes. A longer pattern is set once, a unit at a time, and then copied over a
 * region that doubles with each call. */

typedef struct Painter {
  const Timeline *timeline;
  bool async;
} Painter;

#define SET(p, name, ...)                                                                                              \
  ((p).async ? LUACUDA_TRY((p).timeline->context, name##Async, __VA_ARGS__, (p).timeline->stream)                      \
             : LUACUDA_TRY((p).timeline->context, name, __VA_ARGS__))

static uint32_t unit_value(const unsigned char *bytes, size_t unit) {
  uint32_t value = 0;
  memcpy(&value, bytes, unit);
  return value;
}

static Status set_line(Painter p, CUdeviceptr address, const unsigned char *bytes, size_t unit, size_t size) {
  uint32_t value = unit_value(bytes, unit);
  if (unit == 1) return SET(p, cuMemsetD8, address, (unsigned char)value, size);
  if (unit == 2) return SET(p, cuMemsetD16, address, (unsigned short)value, size / 2);
  return SET(p, cuMemsetD32, address, value, size / 4);
}

static Status set_rows(Painter p, const Location *location, const unsigned char *bytes, size_t unit, size_t size,
                       size_t rows) {
  uint32_t value = unit_value(bytes, unit);
  if (unit == 1) return SET(p, cuMemsetD2D8, location->address, location->pitch, (unsigned char)value, size, rows);
  if (unit == 2)
    return SET(p, cuMemsetD2D16, location->address, location->pitch, (unsigned short)value, size / 2, rows);
  return SET(p, cuMemsetD2D32, location->address, location->pitch, value, size / 4, rows);
}

static Status set_block(Painter p, const Location *location, Extent extent, const unsigned char *bytes, size_t unit) {
  if (extent.height * extent.depth == 1) return set_line(p, location->address, bytes, unit, extent.row_bytes);
  Status status = LUACUDA_OK;
  for (size_t z = 0; z < extent.depth && !status.result; z++) {
    Location slice = luacuda_location_at(location, 0, 0, z);
    status = set_rows(p, &slice, bytes, unit, extent.row_bytes, extent.height);
  }
  return status;
}

static bool is_aligned(const Location *location, size_t size, size_t unit) {
  return (location->address | location->pitch | size) % unit == 0;
}

/* The shortest unit that the pattern is made of, or 0. */
static size_t repeating_unit(const Location *location, const unsigned char *pattern, size_t size) {
  for (size_t unit = 1; unit <= 4; unit *= 2)
    if (is_aligned(location, size, unit) && memcmp(pattern, pattern + unit, size - unit) == 0) return unit;
  return 0;
}

static Status set_first(Painter p, const Location *location, const unsigned char *pattern, size_t size) {
  size_t unit = is_aligned(location, size, 4) ? 4 : is_aligned(location, size, 2) ? 2 : 1;
  Status status = LUACUDA_OK;
  for (size_t at = 0; at < size && !status.result; at += unit)
    status = set_line(p, location->address + at, pattern + at, unit, unit);
  return status;
}

static Status spread(Painter p, const Location *location, Extent extent, size_t size) {
  size_t done[] = {size, 1, 1}, whole[] = {extent.row_bytes, extent.height, extent.depth};
  for (int axis = 0; axis < 3; axis++) {
    while (done[axis] < whole[axis]) {
      size_t step[] = {done[0], done[1], done[2]}, origin[] = {0, 0, 0};
      origin[axis] = done[axis];
      if (step[axis] > whole[axis] - done[axis]) step[axis] = whole[axis] - done[axis];
      Location next = luacuda_location_at(location, origin[0], origin[1], origin[2]);
      Status status = luacuda_transfer(&next, location, (Extent){step[0], step[1], step[2]}, p.timeline, p.async);
      if (status.result) return status;
      done[axis] += step[axis];
    }
  }
  return LUACUDA_OK;
}

/* `size` divides the row. The pattern is not read after this returns, so it can be queued and captured. */
static Status repeat_pattern(const Location *location, Extent extent, const unsigned char *pattern, size_t size,
                             const Timeline *timeline, bool async) {
  Painter painter = {timeline, async};
  Location block = *location;
  if (block.slice_rows == extent.height) {
    extent = (Extent){extent.row_bytes, extent.height * extent.depth, 1};
    block.slice_rows = extent.height;
  }
  if (luacuda_is_contiguous(&block, extent)) {
    extent = (Extent){extent.row_bytes * extent.height, 1, 1};
    block.pitch = extent.row_bytes;
  }
  size_t unit = repeating_unit(&block, pattern, size);
  if (unit) return set_block(painter, &block, extent, pattern, unit);
  Status status = set_first(painter, &block, pattern, size);
  return status.result ? status : spread(painter, &block, extent, size);
}

/* buf:fill. */

/* One number stands for every channel. */
static void check_value(lua_State *L, const Element *element, unsigned char *pattern) {
  Value value = luacuda_argument(2, "the value");
  if (lua_istable(L, 2)) {
    luacuda_store_element(L, value, element, pattern);
    return;
  }
  for (size_t channel = 0; channel < element->channels; channel++)
    luacuda_store_element(L, value, luacuda_element(element->scalar, 1), pattern + channel * element->scalar_size);
}

static void fill_on_host(const Buffer *buffer, const unsigned char *pattern) {
  const Shape *shape = &buffer->shape;
  unsigned char *first = buffer->location.host;
  size_t row_bytes = luacuda_row_bytes(shape);
  memcpy(first, pattern, shape->element->size);
  for (size_t done = shape->element->size; done < row_bytes; done *= 2)
    memcpy(first + done, first, done < row_bytes - done ? done : row_bytes - done);
  for (size_t row = 1; row < luacuda_rows(shape); row++)
    memcpy(luacuda_location_at(&buffer->location, 0, row % shape->height, row / shape->height).host, first, row_bytes);
}

static void fill_on_device(lua_State *L, int index, Buffer *buffer, const unsigned char *pattern,
                           const Stream *stream) {
  if (stream) luacuda_check_open(L, &stream->object);
  Timeline *timeline = luacuda_begin_work(L, stream, buffer->object.context);
  luacuda_mark_in_use(L, index, &buffer->object, ACCESS_WRITE, timeline);
  luacuda_check(L, repeat_pattern(&buffer->location, luacuda_extent(&buffer->shape), pattern,
                                  buffer->shape.element->size, timeline, timeline != timeline->default_stream));
}

/* For memory that has no device address. */
static void fill_through_scratch(lua_State *L, Buffer *buffer, const unsigned char *pattern, Stream *stream) {
  Buffer *scratch = luacuda_new_scratch(L, 1, buffer->shape, stream);
  int index = lua_gettop(L);
  fill_on_device(L, index, scratch, pattern, stream);
  luacuda_copy(L, luacuda_whole_side(1, buffer), luacuda_whole_side(index, scratch), luacuda_extent(&buffer->shape),
               stream);
  luacuda_discard_scratch(L, scratch);
}

/* buf:fill(value [, {stream =}]) -> buf */
static int buffer_fill(lua_State *L) {
  Buffer *buffer = luacuda_arg_buffer(L, 1);
  unsigned char pattern[LUACUDA_LARGEST_ELEMENT];
  check_value(L, buffer->shape.element, pattern);
  Stream *stream = luacuda_stream_options(L, 3, buffer->object.context);
  const Context *ctx = buffer->object.context;
  if (luacuda_is_empty(&buffer->shape)) {
    /* there is nothing to set */
  } else if (buffer->location.type == CU_MEMORYTYPE_HOST && buffer->location.host &&
             luacuda_timeline_of(L, stream, ctx) == ctx->timeline) {
    luacuda_wait_for_buffer(L, buffer, ACCESS_WRITE);
    fill_on_host(buffer, pattern);
  } else if (buffer->location.address) {
    fill_on_device(L, 1, buffer, pattern, stream);
  } else {
    fill_through_scratch(L, buffer, pattern, stream);
  }
  lua_settop(L, 1);
  return 1;
}

void luacuda_register_fills(lua_State *L) {
  static const luaL_Reg methods[] = {{"fill", buffer_fill}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, methods);
}
