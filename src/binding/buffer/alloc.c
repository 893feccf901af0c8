/* ctx:alloc, alloc_pitch, alloc_host, alloc_managed and buf:like. */
#include "binding/buffer/alloc.h"

#include "binding/buffer/array.h"
#include "binding/buffer/gc_pressure.h"
#include "binding/buffer/pool.h"
#include "binding/lifetime/metatable.h"
#include "binding/stream/current_stream.h"

static void free_device(Buffer *buffer) {
  (void)LUACUDA_TRY(buffer->location.context, cuMemFree, buffer->location.address);
}

static Status allocate_linear(Object *object, void *unused) {
  (void)unused;
  Buffer *buffer = (Buffer *)object;
  buffer->free_memory = free_device;
  return LUACUDA_TRY(buffer->location.context, cuMemAlloc, &buffer->location.address, buffer->span);
}

void luacuda_allocate_temporary(lua_State *L, Buffer *buffer, const Stream *stream) {
  luacuda_check_open(L, buffer->object.parent);
  if (luacuda_has_pools(buffer->object.context))
    luacuda_allocate_pooled(L, buffer, stream);
  else
    luacuda_allocate(L, &buffer->object, buffer->span, allocate_linear, NULL);
}

Buffer *luacuda_new_device_buffer(lua_State *L, int context, Shape shape, const Stream *stream) {
  Buffer *buffer = luacuda_new_buffer(L, context, shape);
  Context *ctx = luacuda_arg_context(L, context);
  if (stream || (luacuda_timeline_of(L, NULL, ctx) != ctx->timeline && luacuda_has_pools(ctx)))
    luacuda_allocate_pooled(L, buffer, stream);
  else
    luacuda_allocate(L, &buffer->object, buffer->span, allocate_linear, NULL);
  return buffer;
}

/* ctx:alloc(type, width [, height [, depth]] [, {stream =}]) -> buffer */
static int context_alloc(lua_State *L) {
  const Context *ctx = luacuda_arg_context(L, 1);
  Shape shape = luacuda_check_shape(L, 2, 1, 3);
  luacuda_new_device_buffer(L, 1, shape, luacuda_stream_options(L, luacuda_options_after(L, 2, &shape), ctx));
  return 1;
}

/* The driver takes only 4, 8 and 16 as the widest access that kernels will make. */
static unsigned access_size(const Element *element) {
  return element->size % 16 == 0 ? 16 : element->size % 8 == 0 ? 8 : 4;
}

static Status allocate_pitched(Object *object, void *unused) {
  (void)unused;
  Buffer *buffer = (Buffer *)object;
  const Shape *shape = &buffer->shape;
  Location *location = &buffer->location;
  Status status = LUACUDA_TRY(location->context, cuMemAllocPitch, &location->address, &location->pitch,
                              luacuda_row_bytes(shape), luacuda_rows(shape), access_size(shape->element));
  if (status.result) return status;
  location->drivers_pitch = true;
  buffer->free_memory = free_device;
  object->bytes = buffer->span = location->pitch * luacuda_rows(shape);
  return status;
}

/* ctx:alloc_pitch(type, width, height [, depth]) -> buffer */
static int context_alloc_pitch(lua_State *L) {
  luacuda_arg_context(L, 1);
  Shape shape = luacuda_check_shape(L, 2, 2, 3);
  luacuda_no_more_arguments(L, 3 + shape.rank);
  Buffer *buffer = luacuda_new_buffer(L, 1, shape);
  return luacuda_allocate(L, &buffer->object, buffer->span,
                          luacuda_is_empty(&shape) ? allocate_linear : allocate_pitched, NULL);
}

static void free_host(Buffer *buffer) {
  (void)LUACUDA_TRY(buffer->location.context, cuMemFreeHost, buffer->location.host);
}

static Status allocate_host(Object *object, void *data) {
  Buffer *buffer = (Buffer *)object;
  Location *location = &buffer->location;
  unsigned flags = *(unsigned *)data;
  void *host = NULL;
  Status status = flags ? LUACUDA_TRY(location->context, cuMemHostAlloc, &host, buffer->span, flags)
                        : LUACUDA_TRY(location->context, cuMemAllocHost, &host, buffer->span);
  if (status.result) return status;
  location->host = host;
  buffer->free_memory = free_host;
  if (flags & CU_MEMHOSTALLOC_DEVICEMAP)
    status = LUACUDA_TRY(location->context, cuMemHostGetDevicePointer, &location->address, host, 0);
  if (status.result) free_host(buffer);
  return status;
}

/* ctx:alloc_host(type, width [, height [, depth]] [, {mapped =, portable =, write_combined =}]) -> buffer */
static int context_alloc_host(lua_State *L) {
  enum { MAPPED, PORTABLE, WRITE_COMBINED };
  static const char *const names[] = {"mapped", "portable", "write_combined", NULL};
  luacuda_arg_context(L, 1);
  Shape shape = luacuda_check_shape(L, 2, 1, 3);
  Options options = luacuda_read_options(L, luacuda_options_after(L, 2, &shape), names);
  unsigned flags = 0;
  if (luacuda_flag(L, luacuda_option(options, MAPPED), true)) flags |= CU_MEMHOSTALLOC_DEVICEMAP;
  if (luacuda_flag(L, luacuda_option(options, PORTABLE), false)) flags |= CU_MEMHOSTALLOC_PORTABLE;
  if (luacuda_flag(L, luacuda_option(options, WRITE_COMBINED), false)) flags |= CU_MEMHOSTALLOC_WRITECOMBINED;
  Buffer *buffer = luacuda_new_buffer(L, 1, shape);
  buffer->location.type = CU_MEMORYTYPE_HOST;
  buffer->location.portable = flags & CU_MEMHOSTALLOC_PORTABLE;
  return luacuda_allocate(L, &buffer->object, buffer->span, allocate_host, &flags);
}

/* Without concurrent access (Windows, Jetson), touching managed memory while any kernel runs kills the process, so
 * there the host goes through the driver's copies. */
static Status allocate_managed(Object *object, void *unused) {
  (void)unused;
  Buffer *buffer = (Buffer *)object;
  Location *location = &buffer->location;
  int concurrent = 0;
  Status status = LUACUDA_TRY_BARE(cuDeviceGetAttribute, &concurrent, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS,
                                   object->context->device);
  if (status.result) return status;
  status = LUACUDA_TRY(location->context, cuMemAllocManaged, &location->address, buffer->span, CU_MEM_ATTACH_GLOBAL);
  buffer->free_memory = free_device;
  if (concurrent) location->host = (unsigned char *)(uintptr_t)location->address;
  return status;
}

/* ctx:alloc_managed(type, width [, height [, depth]]) -> buffer */
static int context_alloc_managed(lua_State *L) {
  static const char *const names[] = {NULL};
  luacuda_arg_context(L, 1);
  Shape shape = luacuda_check_shape(L, 2, 1, 3);
  luacuda_read_options(L, luacuda_options_after(L, 2, &shape), names);
  Buffer *buffer = luacuda_new_buffer(L, 1, shape);
  buffer->location.type = CU_MEMORYTYPE_UNIFIED;
  return luacuda_allocate(L, &buffer->object, buffer->span, allocate_managed, NULL);
}

void luacuda_new_like(lua_State *L, int index, Shape shape, const Stream *stream) {
  const Buffer *model = luacuda_arg_buffer(L, index);
  luacuda_push_owning_context(L, index);
  Buffer *buffer = luacuda_new_buffer(L, -1, shape);
  luacuda_check_open(L, &model->object);
  buffer->location.type = model->location.type;
  buffer->location.portable = model->location.portable;
  unsigned flags = (model->location.address ? CU_MEMHOSTALLOC_DEVICEMAP : 0) |
                   (model->location.portable ? CU_MEMHOSTALLOC_PORTABLE : 0);
  switch (model->location.type) {
  case CU_MEMORYTYPE_HOST: luacuda_allocate(L, &buffer->object, buffer->span, allocate_host, &flags); break;
  case CU_MEMORYTYPE_UNIFIED: luacuda_allocate(L, &buffer->object, buffer->span, allocate_managed, NULL); break;
  case CU_MEMORYTYPE_ARRAY: luacuda_allocate_array(L, buffer, luacuda_allows_surface(L, model)); break;
  default: luacuda_allocate_temporary(L, buffer, stream);
  }
}

/* buf:like([type] [, {stream =}]) -> buffer */
static int buffer_like(lua_State *L) {
  const Buffer *model = luacuda_arg_buffer(L, 1);
  Shape shape = model->shape;
  int options = lua_istable(L, 2) ? 2 : 3;
  if (options == 3 && !lua_isnoneornil(L, 2)) shape.element = luacuda_check_element(L, luacuda_argument(2, "the type"));
  if (shape.width * luacuda_rows(&shape) > LUACUDA_LARGEST_SPAN / shape.element->size)
    luacuda_argument_error(L, 2, "the size overflows: a buffer holds at most 2^56 bytes");
  luacuda_new_like(L, 1, shape, luacuda_stream_options(L, options, model->object.context));
  return 1;
}

void luacuda_register_allocation(lua_State *L) {
  static const luaL_Reg methods[] = {{"alloc", context_alloc},
                                     {"alloc_pitch", context_alloc_pitch},
                                     {"alloc_host", context_alloc_host},
                                     {"alloc_managed", context_alloc_managed},
                                     {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
  static const luaL_Reg of_buffers[] = {{"like", buffer_like}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, of_buffers);
}
