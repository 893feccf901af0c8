/* Divides a buffer into chunks, and converts each to or from Lua numbers. chunks.h defines the terms. */
#include "binding/copy/chunks.h"

#include "binding/stream/current_stream.h"

/* Converting this much takes about a millisecond, so the cost of one more call to the driver does not show. */
enum { CHUNK_BYTES = 512 << 10 };

static size_t min(size_t a, size_t b) { return a < b ? a : b; }

/* Moves on to the chunk after the current one. After the last, its size is 0. */
static void next_chunk(Chunks *chunks) {
  const Shape *shape = &chunks->whole.buffer->shape;
  size_t row = luacuda_row_bytes(shape), slice = row * shape->height, room = chunks->capacity;
  size_t offset = chunks->offset += chunks->size, left = luacuda_packed_bytes(shape) - offset;
  if (left == 0)
    chunks->extent = (Extent){0};
  else if (room >= slice)
    chunks->extent = (Extent){row, shape->height, min(room, left) / slice};
  else if (room >= row)
    chunks->extent = (Extent){row, min(room, slice - offset % slice) / row, 1};
  else
    chunks->extent = (Extent){min(room - room % shape->element->size, row - offset % row), 1, 1};
  chunks->size = chunks->extent.row_bytes * chunks->extent.height * chunks->extent.depth;
  chunks->filled = 0;
}

static void begin(lua_State *L, Chunks *chunks, int index, Stream *stream, size_t max) {
  Buffer *buffer = luacuda_arg_buffer(L, index);
  size_t capacity = min(luacuda_packed_bytes(&buffer->shape), max);
  *chunks = (Chunks){.whole = luacuda_whole_side(index, buffer), .stream = stream, .capacity = capacity};
  chunks->bytes = lua_newuserdatauv(L, capacity, 0);
  chunks->holder = lua_gettop(L);
  luacuda_check_open(L, &buffer->object);
  next_chunk(chunks);
}

/* The first of several chunks waits for the whole buffer, so that no failure of earlier work is raised half way. */
static void copy_chunk(lua_State *L, const Chunks *chunks, Access access) {
  Side device = chunks->whole;
  const Shape *shape = &device.buffer->shape;
  Location local = luacuda_host_location(chunks->bytes, chunks->extent.row_bytes, chunks->extent.height), part;
  Side host = {chunks->holder, NULL, &local};
  if (luacuda_has_several_chunks(chunks)) {
    luacuda_check_open(L, &device.buffer->object);
    if (chunks->offset == 0) luacuda_wait_for_buffer(L, device.buffer, access);
    size_t row = chunks->offset / luacuda_row_bytes(shape), x = chunks->offset % luacuda_row_bytes(shape);
    part = luacuda_location_at(device.location, x, row % shape->height, row / shape->height);
    device.location = &part;
  }
  if (access == ACCESS_READ)
    luacuda_copy(L, host, device, chunks->extent, NULL);
  else
    luacuda_copy(L, device, host, chunks->extent, chunks->stream);
}

void luacuda_begin_writing(lua_State *L, Chunks *chunks, int index, Stream *stream) {
  const Context *ctx = luacuda_arg_buffer(L, index)->object.context;
  bool is_queued = stream || luacuda_timeline_of(L, NULL, ctx) != ctx->timeline;
  begin(L, chunks, index, stream, is_queued ? SIZE_MAX : CHUNK_BYTES);
  /* A finalizer may have left a stream in use. */
  if (!is_queued && luacuda_timeline_of(L, NULL, ctx) != ctx->timeline) begin(L, chunks, index, stream, SIZE_MAX);
}

size_t luacuda_write_numbers(lua_State *L, Chunks *chunks, int table, size_t count) {
  const Element *element = chunks->whole.buffer->shape.element;
  size_t done = 0;
  while (done < count) {
    LUACUDA_ASSERT(chunks->filled < chunks->size);
    Items items = {table, (lua_Integer)done + 1,
                   min(count - done, (chunks->size - chunks->filled) / element->scalar_size)};
    size_t stored = luacuda_store_items(L, items, element->scalar, chunks->bytes + chunks->filled);
    done += stored;
    chunks->filled += stored * element->scalar_size;
    if (stored < items.count) break;
    if (chunks->filled < chunks->size) continue;
    copy_chunk(L, chunks, ACCESS_WRITE);
    next_chunk(chunks);
  }
  return done;
}

void luacuda_push_numbers(lua_State *L, int index, int count) {
  Chunks chunks;
  begin(L, &chunks, index, NULL, CHUNK_BYTES);
  const Element *element = chunks.whole.buffer->shape.element;
  lua_createtable(L, count, 0);
  for (int table = lua_gettop(L); chunks.size > 0; next_chunk(&chunks)) {
    copy_chunk(L, &chunks, ACCESS_READ);
    Items items = {table, (lua_Integer)(chunks.offset / element->scalar_size) + 1, chunks.size / element->scalar_size};
    luacuda_load_items(L, items, element->scalar, chunks.bytes);
  }
}
