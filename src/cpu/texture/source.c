/* Checks what textures are made of against the device's limits. */
#include "cpu/texture/source.h"

#include "cpu/allocation/allocation.h"

static CUresult from_array(const Context *context, CUarray handle, TextureSource *source) {
  CHECK_HANDLE(Array, array, &luacuda_array_kind, handle, context);
  const CUDA_ARRAY3D_DESCRIPTOR *shape = &array->descriptor;
  source->array = array;
  source->layout = (TexelLayout){.format = shape->Format,
                                 .channels = shape->NumChannels,
                                 .element_size = array->element_size,
                                 .rank = 1 + (shape->Height != 0) + (shape->Depth != 0),
                                 .size = {(int64_t)shape->Width, (int64_t)array->rows, (int64_t)array->slices},
                                 .pitch = array->row_size};
  return CUDA_SUCCESS;
}

static CUresult start_linear(CUdeviceptr address, CUarray_format format, unsigned channels, TextureSource *source) {
  source->address = address;
  source->layout = (TexelLayout){.format = format, .channels = channels, .size = {1, 1, 1}};
  if (address % DEVICE_ALIGNMENT != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a texture must start at a multiple of %d bytes, but 0x%llx is not one",
                DEVICE_ALIGNMENT, address);
  return luacuda_array_element_size(format, channels, &source->layout.element_size);
}

static CUresult from_row(const Context *context, const CUDA_RESOURCE_DESC *resource, TextureSource *source) {
  TexelLayout *layout = &source->layout;
  TRY(start_linear(resource->res.linear.devPtr, resource->res.linear.format, resource->res.linear.numChannels, source));
  size_t width = resource->res.linear.sizeInBytes / layout->element_size;
  if (width == 0 || width > DEVICE_MAX_TEXTURE_LINEAR_WIDTH)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a texture of linear memory must have 1 to %d elements, not %zu",
                DEVICE_MAX_TEXTURE_LINEAR_WIDTH, width);
  layout->rank = 1;
  layout->by_index = true;
  layout->size[0] = (int64_t)width;
  source->span = layout->pitch = width * layout->element_size;
  return luacuda_memory_check(context, source->address, resource->res.linear.sizeInBytes);
}

static CUresult from_plane(const Context *context, const CUDA_RESOURCE_DESC *resource, TextureSource *source) {
  TexelLayout *layout = &source->layout;
  TRY(start_linear(resource->res.pitch2D.devPtr, resource->res.pitch2D.format, resource->res.pitch2D.numChannels,
                   source));
  size_t width = resource->res.pitch2D.width, height = resource->res.pitch2D.height;
  size_t pitch = resource->res.pitch2D.pitchInBytes;
  if (width == 0 || height == 0 || width > DEVICE_MAX_TEXTURE_WIDTH || height > DEVICE_MAX_TEXTURE_LINEAR_HEIGHT)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a pitched texture must be from 1 x 1 to %d x %d, not %zu x %zu",
                DEVICE_MAX_TEXTURE_WIDTH, DEVICE_MAX_TEXTURE_LINEAR_HEIGHT, width, height);
  size_t row_size = width * layout->element_size;
  if (pitch < row_size || pitch > DEVICE_MAX_TEXTURE_LINEAR_PITCH || pitch % DEVICE_TEXTURE_PITCH_ALIGNMENT != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the pitch must be a multiple of %d from %zu to %d, not %zu",
                DEVICE_TEXTURE_PITCH_ALIGNMENT, row_size, DEVICE_MAX_TEXTURE_LINEAR_PITCH, pitch);
  layout->rank = 2;
  layout->size[0] = (int64_t)width;
  layout->size[1] = (int64_t)height;
  layout->pitch = pitch;
  source->span = (height - 1) * pitch + row_size;
  return luacuda_memory_check(context, source->address, source->span);
}

CUresult luacuda_source_check(const Context *context, const CUDA_RESOURCE_DESC *resource, TextureSource *source) {
  *source = (TextureSource){0};
  if (resource->flags != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a resource's flags must be 0, not %u", resource->flags);
  switch (resource->resType) {
  case CU_RESOURCE_TYPE_ARRAY: return from_array(context, resource->res.array.hArray, source);
  case CU_RESOURCE_TYPE_LINEAR: return from_row(context, resource, source);
  case CU_RESOURCE_TYPE_PITCH2D: return from_plane(context, resource, source);
  case CU_RESOURCE_TYPE_MIPMAPPED_ARRAY:
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no mipmapped arrays");
  default: return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid resource type", (int)resource->resType);
  }
}

void luacuda_source_set(TextureSource *slot, const TextureSource *source) {
  if (source && source->array) luacuda_object_retain(&source->array->object);
  if (slot->array) luacuda_object_release(&slot->array->object);
  *slot = source ? *source : (TextureSource){0};
}

CUresult luacuda_check_address_mode(CUaddress_mode mode) {
  if ((unsigned)mode <= CU_TR_ADDRESS_MODE_BORDER) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid address mode", (int)mode);
}

CUresult luacuda_check_filter_mode(CUfilter_mode mode) {
  if ((unsigned)mode <= CU_TR_FILTER_MODE_LINEAR) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid filter mode", (int)mode);
}

CUresult luacuda_check_texture_flags(unsigned flags) {
  const unsigned known =
      CU_TRSF_READ_AS_INTEGER | CU_TRSF_NORMALIZED_COORDINATES | CU_TRSF_DISABLE_TRILINEAR_OPTIMIZATION;
  if (flags & CU_TRSF_SRGB) return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no sRGB textures");
  if (flags & ~known) return FAIL(CUDA_ERROR_INVALID_VALUE, "the texture flags 0x%x do not apply", flags & ~known);
  return CUDA_SUCCESS;
}
