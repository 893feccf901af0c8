/* Checks that a buffer can hold a texture, and describes it to the driver. */
#include "binding/texture/resource.h"

#include "binding/buffer/array.h"

#include <string.h>

Buffer *luacuda_check_texels(lua_State *L, int arg, const Context *ctx) {
  Buffer *buffer = luacuda_arg_buffer(L, arg);
  if (buffer->object.context->handle != ctx->handle)
    luacuda_argument_error(L, arg, "the buffer belongs to another context; copy it to this one");
  luacuda_refuse_empty(L, arg, buffer, "a texture or a surface");
  return buffer;
}

static size_t at_least_1(size_t size) { return size ? size : 1; }

unsigned luacuda_check_whole_array(lua_State *L, int arg, const Buffer *buffer) {
  const Shape *shape = &buffer->shape;
  CUDA_ARRAY3D_DESCRIPTOR whole = {0};
  CUarray_format format;
  LUACUDA_CALL(L, buffer->location.context, cuArray3DGetDescriptor, &whole, buffer->location.array);
  if (shape->width != whole.Width || shape->height != at_least_1(whole.Height) ||
      shape->depth != at_least_1(whole.Depth))
    luacuda_argument_error(L, arg,
                           "a kernel can only use a whole CUDA array, and this is a view of a part; copy it first");
  if (!luacuda_array_format(shape->element, &format) || format != whole.Format)
    luacuda_argument_error(L, arg, "a kernel sees a CUDA array in the type that it was made with, not cast to %s",
                           shape->element->name);
  return whole.Flags;
}

static size_t device_limit(lua_State *L, const Buffer *buffer, CUdevice_attribute attribute) {
  int value = 0;
  LUACUDA_CALL_BARE(L, cuDeviceGetAttribute, &value, attribute, buffer->object.context->device);
  return at_least_1((size_t)value);
}

static void check_limit(lua_State *L, int arg, const Buffer *buffer, const char *what, size_t size,
                        CUdevice_attribute attribute) {
  size_t max = device_limit(L, buffer, attribute);
  if (size > max)
    luacuda_argument_error(L, arg, "the buffer's %s is %I; a texture of it can have at most %I on this device", what,
                           (lua_Integer)size, (lua_Integer)max);
}

static void check_start(lua_State *L, int arg, const Buffer *buffer, size_t alignment) {
  size_t excess = buffer->location.address % alignment;
  if (excess)
    luacuda_argument_error(L, arg,
                           "a texture must start at a multiple of %I bytes, and the buffer starts %I bytes past one; "
                           "use all of the allocation, or copy the view",
                           (lua_Integer)alignment, (lua_Integer)excess);
}

static CUDA_RESOURCE_DESC describe_row(lua_State *L, int arg, const Buffer *buffer, CUarray_format format) {
  const Shape *shape = &buffer->shape;
  check_limit(L, arg, buffer, "width", shape->width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE1D_LINEAR_WIDTH);
  CUDA_RESOURCE_DESC resource;
  memset(&resource, 0, sizeof resource); /* an initializer would leave most of the union unset */
  resource.resType = CU_RESOURCE_TYPE_LINEAR;
  resource.res.linear.devPtr = buffer->location.address;
  resource.res.linear.format = format;
  resource.res.linear.numChannels = shape->element->channels;
  resource.res.linear.sizeInBytes = luacuda_row_bytes(shape);
  return resource;
}

/* The pitch of a single row does not matter, so it gets one that the hardware accepts. */
static size_t check_pitch(lua_State *L, int arg, const Buffer *buffer) {
  size_t step = device_limit(L, buffer, CU_DEVICE_ATTRIBUTE_TEXTURE_PITCH_ALIGNMENT), pitch = buffer->location.pitch;
  if (buffer->shape.height == 1) pitch = (luacuda_row_bytes(&buffer->shape) + step - 1) / step * step;
  if (pitch % step)
    luacuda_argument_error(L, arg,
                           "a texture's pitch must be a multiple of %I bytes, and the buffer's is %I; "
                           "copy it to memory from ctx:alloc_pitch or ctx:alloc_array",
                           (lua_Integer)step, (lua_Integer)pitch);
  check_limit(L, arg, buffer, "pitch", pitch, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_PITCH);
  return pitch;
}

static CUDA_RESOURCE_DESC describe_plane(lua_State *L, int arg, const Buffer *buffer, CUarray_format format) {
  const Shape *shape = &buffer->shape;
  check_limit(L, arg, buffer, "width", shape->width, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_WIDTH);
  check_limit(L, arg, buffer, "height", shape->height, CU_DEVICE_ATTRIBUTE_MAXIMUM_TEXTURE2D_LINEAR_HEIGHT);
  CUDA_RESOURCE_DESC resource;
  memset(&resource, 0, sizeof resource);
  resource.resType = CU_RESOURCE_TYPE_PITCH2D;
  resource.res.pitch2D.devPtr = buffer->location.address;
  resource.res.pitch2D.format = format;
  resource.res.pitch2D.numChannels = shape->element->channels;
  resource.res.pitch2D.width = shape->width;
  resource.res.pitch2D.height = shape->height;
  resource.res.pitch2D.pitchInBytes = check_pitch(L, arg, buffer);
  return resource;
}

static CUDA_RESOURCE_DESC describe_array(lua_State *L, int arg, const Buffer *buffer) {
  luacuda_check_whole_array(L, arg, buffer);
  CUDA_RESOURCE_DESC resource;
  memset(&resource, 0, sizeof resource);
  resource.resType = CU_RESOURCE_TYPE_ARRAY;
  resource.res.array.hArray = buffer->location.array;
  return resource;
}

CUDA_RESOURCE_DESC luacuda_describe_resource(lua_State *L, int arg, const Buffer *buffer, bool any_start) {
  if (buffer->location.array) return describe_array(L, arg, buffer);
  const Element *element = buffer->shape.element;
  CUarray_format format;
  if (!luacuda_array_format(element, &format))
    luacuda_argument_error(
        L, arg, "a texture holds u8 i8 u16 i16 u32 i32 f16 or f32, with an optional x2 or x4; got %s", element->name);
  if (buffer->shape.depth > 1)
    luacuda_argument_error(L, arg, "a 3D texture needs a CUDA array; copy the buffer to one from ctx:alloc_array");
  luacuda_kernel_address(L, arg, buffer, buffer->object.context);
  bool is_row = luacuda_is_plain_row(buffer);
  check_start(L, arg, buffer,
              is_row && any_start ? element->size : device_limit(L, buffer, CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT));
  return is_row ? describe_row(L, arg, buffer, format) : describe_plane(L, arg, buffer, format);
}
