/* ctx:alloc_array and buf:array_descriptor. */
#include "binding/buffer/array.h"

#include "binding/base/table.h"
#include "binding/buffer/gc_pressure.h"
#include "binding/lifetime/metatable.h"

static const CUarray_format formats[SCALAR_COUNT] = {
    [SCALAR_U8] = CU_AD_FORMAT_UNSIGNED_INT8,   [SCALAR_I8] = CU_AD_FORMAT_SIGNED_INT8,
    [SCALAR_U16] = CU_AD_FORMAT_UNSIGNED_INT16, [SCALAR_I16] = CU_AD_FORMAT_SIGNED_INT16,
    [SCALAR_U32] = CU_AD_FORMAT_UNSIGNED_INT32, [SCALAR_I32] = CU_AD_FORMAT_SIGNED_INT32,
    [SCALAR_F16] = CU_AD_FORMAT_HALF,           [SCALAR_F32] = CU_AD_FORMAT_FLOAT};

bool luacuda_array_format(const Element *element, CUarray_format *format) {
  *format = formats[element->scalar];
  return *format != 0 && element->channels != 3;
}

static void destroy(Buffer *buffer) {
  (void)LUACUDA_TRY(buffer->location.context, cuArrayDestroy, buffer->location.array);
}

/* Only the 3D call takes flags, so an array with flags uses it whatever its rank. */
static Status allocate(Object *object, void *data) {
  Buffer *buffer = (Buffer *)object;
  const CUDA_ARRAY3D_DESCRIPTOR *full = data;
  CUDA_ARRAY_DESCRIPTOR flat = {
      .Width = full->Width, .Height = full->Height, .Format = full->Format, .NumChannels = full->NumChannels};
  buffer->free_memory = destroy;
  if (full->Depth || full->Flags)
    return LUACUDA_TRY(buffer->location.context, cuArray3DCreate, &buffer->location.array, full);
  return LUACUDA_TRY(buffer->location.context, cuArrayCreate, &buffer->location.array, &flat);
}

/* The driver has no empty arrays, so an empty buffer gets an array of one element. */
void luacuda_allocate_array(lua_State *L, Buffer *buffer, bool allows_surface) {
  Shape shape = buffer->shape;
  if (luacuda_is_empty(&shape)) shape.width = shape.height = shape.depth = 1;
  CUDA_ARRAY3D_DESCRIPTOR descriptor = {.Width = shape.width,
                                        .Height = shape.rank > 1 ? shape.height : 0,
                                        .Depth = shape.rank > 2 ? shape.depth : 0,
                                        .NumChannels = shape.element->channels,
                                        .Flags = allows_surface ? CUDA_ARRAY3D_SURFACE_LDST : 0};
  if (!luacuda_array_format(shape.element, &descriptor.Format))
    luacuda_bad_value(L, luacuda_argument(2, "an array's type"),
                      "one of u8 i8 u16 i16 u32 i32 f16 f32, with an optional x2 or x4");
  buffer->location.type = CU_MEMORYTYPE_ARRAY;
  buffer->location.array_rank = shape.rank;
  luacuda_allocate(L, &buffer->object, buffer->span, allocate, &descriptor);
}

bool luacuda_allows_surface(lua_State *L, const Buffer *buffer) {
  CUDA_ARRAY3D_DESCRIPTOR descriptor = {0};
  LUACUDA_CALL(L, buffer->location.context, cuArray3DGetDescriptor, &descriptor, buffer->location.array);
  return (descriptor.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0;
}

/* ctx:alloc_array(type, width [, height [, depth]] [, {surface =}]) -> buffer */
static int context_alloc_array(lua_State *L) {
  static const char *const names[] = {"surface", NULL};
  luacuda_arg_context(L, 1);
  Shape shape = luacuda_check_shape(L, 2, 1, 3);
  Options options = luacuda_read_options(L, luacuda_options_after(L, 2, &shape), names);
  bool allows_surface = luacuda_flag(L, luacuda_option(options, 0), false);
  luacuda_allocate_array(L, luacuda_new_buffer(L, 1, shape), allows_surface);
  return 1;
}

Buffer *luacuda_borrow_array(lua_State *L, const char *call, int parent, CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR full = {0};
  LUACUDA_CALL(L, luacuda_to_object(L, parent)->context->handle, cuArray3DGetDescriptor, &full, array);
  int scalar = 0;
  while (scalar < SCALAR_COUNT && formats[scalar] != full.Format) scalar++;
  enum { LAYERED_OR_CUBEMAP = 0x01 | 0x04 };
  if (scalar == SCALAR_COUNT || (full.Flags & LAYERED_OR_CUBEMAP))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, call,
                  "an array must hold plain integers or floats, and be neither layered nor a cubemap");
  Shape shape = {luacuda_element((Scalar)scalar, full.NumChannels), full.Width, full.Height ? full.Height : 1,
                 full.Depth ? full.Depth : 1, 1 + (full.Height > 0) + (full.Depth > 0)};
  Buffer *buffer = luacuda_new_buffer(L, parent, shape);
  luacuda_check_open(L, buffer->object.parent);
  buffer->location.type = CU_MEMORYTYPE_ARRAY;
  buffer->location.array = array;
  buffer->location.array_rank = shape.rank;
  return buffer;
}

static CUDA_ARRAY3D_DESCRIPTOR ask_driver(lua_State *L, const Location *location) {
  CUDA_ARRAY3D_DESCRIPTOR full = {0};
  LUACUDA_CALL(L, location->context, cuArray3DGetDescriptor, &full, location->array);
  if (location->array_rank == 3 || full.Flags) return full;
  CUDA_ARRAY_DESCRIPTOR flat = {0};
  LUACUDA_CALL(L, location->context, cuArrayGetDescriptor, &flat, location->array);
  return (CUDA_ARRAY3D_DESCRIPTOR){
      .Width = flat.Width, .Height = flat.Height, .Format = flat.Format, .NumChannels = flat.NumChannels};
}

/* buf:array_descriptor() -> {format, channels, width, height, depth, surface}, of the whole array */
static int buffer_array_descriptor(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  if (!buffer->location.array) luacuda_argument_error(L, 1, "the buffer is not a CUDA array");
  CUDA_ARRAY3D_DESCRIPTOR descriptor = ask_driver(L, &buffer->location);
  lua_createtable(L, 0, 6);
  for (int scalar = 0; scalar < SCALAR_COUNT; scalar++) {
    if (formats[scalar] != descriptor.Format) continue;
    luacuda_set_string(L, "format", luacuda_element((Scalar)scalar, 1)->name);
  }
  luacuda_set_integer(L, "channels", (lua_Integer)descriptor.NumChannels);
  luacuda_set_integer(L, "width", (lua_Integer)descriptor.Width);
  luacuda_set_integer(L, "height", (lua_Integer)descriptor.Height);
  luacuda_set_integer(L, "depth", (lua_Integer)descriptor.Depth);
  luacuda_set_boolean(L, "surface", (descriptor.Flags & CUDA_ARRAY3D_SURFACE_LDST) != 0);
  return 1;
}

void luacuda_register_arrays(lua_State *L) {
  static const luaL_Reg of_contexts[] = {{"alloc_array", context_alloc_array}, {NULL, NULL}};
  static const luaL_Reg of_buffers[] = {{"array_descriptor", buffer_array_descriptor}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
  luacuda_add_methods(L, &luacuda_buffer_kind, of_buffers);
}
