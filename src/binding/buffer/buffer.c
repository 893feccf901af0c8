/* The buffer type itself: its shape, layout and fields. */
#include "binding/buffer/buffer.h"

#include "binding/base/table.h"
#include "binding/context/peer.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"

static void release(lua_State *L, Object *object) {
  (void)L;
  Buffer *buffer = (Buffer *)object;
  if (buffer->free_memory) buffer->free_memory(buffer);
}

/* The region extends to the end of the span, so for a whole allocation it includes the padding of the last row. */
static Region region_of(const Object *object) {
  const Buffer *buffer = (const Buffer *)object;
  Region region = luacuda_block_region(&buffer->location, luacuda_extent(&buffer->shape));
  region.end = region.start + buffer->span;
  return region;
}

static const char *memory_type_name(CUmemorytype type) {
  return type == CU_MEMORYTYPE_HOST     ? "host"
         : type == CU_MEMORYTYPE_DEVICE ? "device"
         : type == CU_MEMORYTYPE_ARRAY  ? "array"
                                        : "unified";
}

const char *luacuda_push_shape(lua_State *L, const Shape *shape) {
  static const char *const formats[] = {"%s, %I", "%s, %I x %I", "%s, %I x %I x %I"};
  return lua_pushfstring(L, formats[shape->rank - 1], shape->element->name, (lua_Integer)shape->width,
                         (lua_Integer)shape->height, (lua_Integer)shape->depth);
}

static void describe(lua_State *L, Object *object) {
  const Buffer *buffer = (Buffer *)object;
  bool has_pitch = buffer->shape.rank > 1 && !buffer->location.array;
  lua_pushfstring(L, has_pitch ? "%s, %s, pitch %I" : "%s, %s", luacuda_push_shape(L, &buffer->shape),
                  memory_type_name(buffer->location.type), (lua_Integer)buffer->location.pitch);
}

static void push_size_t(lua_State *L, size_t value) { lua_pushinteger(L, (lua_Integer)value); }
static const Shape *shape_of(const Object *object) { return &((const Buffer *)object)->shape; }
static const Location *location_of(const Object *object) { return &((const Buffer *)object)->location; }

static void push_type(lua_State *L, Object *object) { lua_pushstring(L, shape_of(object)->element->name); }
static void push_channels(lua_State *L, Object *object) { push_size_t(L, shape_of(object)->element->channels); }
static void push_element_size(lua_State *L, Object *object) { push_size_t(L, shape_of(object)->element->size); }
static void push_width(lua_State *L, Object *object) { push_size_t(L, shape_of(object)->width); }
static void push_height(lua_State *L, Object *object) { push_size_t(L, shape_of(object)->height); }
static void push_depth(lua_State *L, Object *object) { push_size_t(L, shape_of(object)->depth); }
static void push_rank(lua_State *L, Object *object) { lua_pushinteger(L, shape_of(object)->rank); }
static void push_pitch(lua_State *L, Object *object) { push_size_t(L, location_of(object)->pitch); }
static void push_size(lua_State *L, Object *object) { push_size_t(L, luacuda_packed_bytes(shape_of(object))); }
static void push_memory_type(lua_State *L, Object *object) {
  lua_pushstring(L, memory_type_name(location_of(object)->type));
}

static void push_address(lua_State *L, Object *object) {
  const Location *location = location_of(object);
  luacuda_check_open(L, object);
  luacuda_forbid_if_restricted(L, "reading an address");
  if (location->array)
    lua_pushnil(L);
  else
    push_size_t(L, location->address ? location->address : (uintptr_t)location->host);
}

static const Field fields[] = {{"type", push_type},
                               {"channels", push_channels},
                               {"element_size", push_element_size},
                               {"width", push_width},
                               {"height", push_height},
                               {"depth", push_depth},
                               {"rank", push_rank},
                               {"pitch", push_pitch},
                               {"size", push_size},
                               {"address", push_address},
                               {"memory_type", push_memory_type},
                               {"context", luacuda_context_field},
                               {NULL, NULL}};
const Kind luacuda_buffer_kind = {
    .name = "buffer",
    .size = sizeof(Buffer),
    .fields = fields,
    .release = release,
    .describe = describe,
    .region = region_of,
    .index_advice = "outside a kernel, read an element with buf:get(x) and write one with buf:set(x, value)",
    .is_cheap = true};

Shape luacuda_check_shape(lua_State *L, int arg, int min, int max) {
  return luacuda_check_extents(L, arg + 1, luacuda_check_element(L, luacuda_argument(arg, "the type")), min, max);
}

/* An extent of 0 counts as 1 here, so that the product of any two others is within the limit too. */
Shape luacuda_check_extents(lua_State *L, int arg, const Element *element, int min, int max) {
  static const char *const names[] = {"width", "height", "depth"};
  Shape shape = {.element = element};
  size_t sizes[] = {1, 1, 1}, bytes = element->size;
  for (; shape.rank < max && shape.rank < 3; shape.rank++) {
    int at = arg + shape.rank, type = lua_type(L, at);
    if (shape.rank >= min && (type <= LUA_TNIL || type == LUA_TTABLE)) break;
    lua_Integer given = type == LUA_TNUMBER ? lua_tointeger(L, at) : 0;
    if (given <= 0) given = luacuda_integer(L, luacuda_argument(at, names[shape.rank]), 0, LUA_MAXINTEGER);
    size_t size = (size_t)given;
    if (__builtin_mul_overflow(bytes, size ? size : 1, &bytes) || bytes > LUACUDA_LARGEST_SPAN)
      luacuda_argument_error(L, at, "the size overflows: a buffer holds at most 2^56 bytes");
    sizes[shape.rank] = size;
  }
  shape.width = sizes[0];
  shape.height = sizes[1];
  shape.depth = sizes[2];
  return shape;
}

int luacuda_options_after(lua_State *L, int arg, const Shape *shape) {
  int at = arg + 1 + shape->rank;
  while (at < arg + 4 && lua_isnil(L, at)) at++;
  return at;
}

void luacuda_set_layout(Buffer *buffer, size_t pitch, size_t slice_rows) {
  const Shape *shape = &buffer->shape;
  buffer->location.pitch = pitch;
  buffer->location.slice_rows = slice_rows;
  buffer->span = luacuda_is_empty(shape)
                     ? 1
                     : ((shape->depth - 1) * slice_rows + shape->height - 1) * pitch + luacuda_row_bytes(shape);
}

void luacuda_refuse_empty(lua_State *L, int arg, const Buffer *buffer, const char *what) {
  if (luacuda_is_empty(&buffer->shape))
    luacuda_argument_error(L, arg, "the buffer (%s) is empty, and %s needs an element",
                           luacuda_push_shape(L, &buffer->shape), what);
}

Buffer *luacuda_new_buffer(lua_State *L, int parent, Shape shape) {
  Buffer *buffer = luacuda_new_object(L, &luacuda_buffer_kind, parent);
  buffer->shape = shape;
  buffer->location.type = CU_MEMORYTYPE_DEVICE;
  buffer->location.context = buffer->object.context->handle;
  luacuda_set_layout(buffer, luacuda_row_bytes(&shape), shape.height);
  return buffer;
}

size_t luacuda_pitch_value(lua_State *L, Value pitch, size_t row_bytes, size_t rows) {
  size_t bytes = (size_t)luacuda_integer(L, pitch, row_bytes > 0, LUA_MAXINTEGER);
  if (bytes < row_bytes)
    luacuda_argument_error(L, pitch.arg, "%s %I is less than the row's %I bytes", pitch.name, (lua_Integer)bytes,
                           (lua_Integer)row_bytes);
  if (bytes > LUACUDA_LARGEST_SPAN / (rows ? rows : 1))
    luacuda_argument_error(L, pitch.arg, "%s overflows: a buffer spans at most 2^56 bytes", pitch.name);
  return bytes;
}

void luacuda_check_pitch(lua_State *L, Buffer *buffer, Value pitch) {
  if (!luacuda_given(L, pitch)) return;
  const Shape *shape = &buffer->shape;
  size_t bytes = luacuda_pitch_value(L, pitch, luacuda_row_bytes(shape), luacuda_rows(shape));
  if (bytes % shape->element->scalar_size != 0)
    luacuda_argument_error(L, pitch.arg, "pitch %I would misalign the rows: %s needs a multiple of %d bytes",
                           (lua_Integer)bytes, shape->element->name, (int)shape->element->scalar_size);
  luacuda_set_layout(buffer, bytes, shape->height);
}

const char *luacuda_why_unreachable(const Buffer *buffer, const Context *ctx) {
  const Location *location = &buffer->location;
  if (location->array) return "a kernel cannot take a CUDA array's address; pass a texture of it";
  if (!location->address) return "a kernel cannot reach host memory that has {mapped = false}";
  if (luacuda_is_pooled(buffer) && buffer->object.context->device != ctx->device)
    return "peer access does not cover another device's pool; allocate the buffer with no stream";
  bool shared = location->type == CU_MEMORYTYPE_UNIFIED || location->portable;
  if (shared || luacuda_context_reaches(ctx, buffer->object.context)) return NULL;
  return location->type == CU_MEMORYTYPE_HOST
             ? "the buffer belongs to another context; allocate it with {portable = true}"
             : "the buffer belongs to another context; copy it, or call ctx:enable_peer_access(buf.context)";
}

void luacuda_check_reachable(lua_State *L, int arg, const Buffer *buffer, const Context *ctx) {
  const char *reason = luacuda_why_unreachable(buffer, ctx);
  if (reason) luacuda_argument_error(L, arg, "%s", reason);
}

/* After a fault this always calls the driver, because the stream that met the fault may have been destroyed. */
void luacuda_wait_for_region(lua_State *L, const Buffer *buffer, Region region, Access access) {
  State *state = buffer->object.state;
  Timeline *default_stream = buffer->object.context->timeline;
  luacuda_check_access(L, &buffer->object, access);
  if (buffer->object.resource->kind != &luacuda_buffer_kind) {
    region = luacuda_resource_region(buffer->object.resource);
    access = ACCESS_WRITE;
  }
  Status status = luacuda_uses_wait(&state->schedule, &region, access);
  if (!status.result && default_stream->fault.result) status = luacuda_timeline_wait(default_stream);
  luacuda_after_wait(L, state, status, RELEASE_IF_DONE, (FailureScope){.region = &region});
}

void luacuda_wait_for_buffer(lua_State *L, const Buffer *buffer, Access access) {
  luacuda_wait_for_region(L, buffer, region_of(&buffer->object), access);
}

static int refuse_length(lua_State *L) {
  return luaL_error(L, "a buffer has no length; use buf.width, buf.height and buf.depth");
}

static int refuse_order(lua_State *L) {
  return luaL_error(L, "Lua's < and > give one boolean, so they cannot compare buffers; a:lt(b), a:le(b), a:gt(b) and "
                       "a:ge(b) give a mask");
}

void luacuda_register_buffers(lua_State *L) {
  static const luaL_Reg refusals[] = {
      {"__len", refuse_length}, {"__lt", refuse_order}, {"__le", refuse_order}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, &luacuda_buffer_kind);
  luaL_setfuncs(L, refusals, 0);
  lua_pop(L, 1);
  lua_newtable(L);
  for (int type = CU_MEMORYTYPE_HOST; type <= CU_MEMORYTYPE_UNIFIED; type++)
    luacuda_set_both_ways(L, memory_type_name((CUmemorytype)type), type);
  lua_setfield(L, -2, "MemoryType");
}
