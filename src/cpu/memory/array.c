/* Creates, describes and destroys CUDA arrays. */
#include "cpu/memory/array.h"

#include "cpu/allocation/allocation.h"
#include "cpu/memory/pool.h"
#include "cpu/stream/capture.h"

static size_t total_size(const Array *array) { return array->row_size * array->rows * array->slices; }

static void close_array(Object *object) { luacuda_device_refund(object->context->device, total_size((Array *)object)); }

static void clear_array(Object *object) {
  Array *array = (Array *)object;
  luacuda_shadow_free(array->shadow);
  luacuda_os_free(array->texels, total_size(array));
}

const ObjectKind luacuda_array_kind = {"array", close_array, clear_array};

static size_t channel_size(CUarray_format format) {
  switch (format) {
  case CU_AD_FORMAT_UNSIGNED_INT8:
  case CU_AD_FORMAT_SIGNED_INT8: return 1;
  case CU_AD_FORMAT_UNSIGNED_INT16:
  case CU_AD_FORMAT_SIGNED_INT16:
  case CU_AD_FORMAT_HALF: return 2;
  case CU_AD_FORMAT_UNSIGNED_INT32:
  case CU_AD_FORMAT_SIGNED_INT32:
  case CU_AD_FORMAT_FLOAT: return 4;
  default: return 0;
  }
}

CUresult luacuda_array_element_size(CUarray_format format, unsigned channels, size_t *size) {
  if (channel_size(format) == 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE,
                "the CPU driver supports only the plain integer, half and float formats, not 0x%x", (unsigned)format);
  if (channels != 1 && channels != 2 && channels != 4)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "an element must have 1, 2 or 4 channels, not %u", channels);
  *size = channel_size(format) * channels;
  return CUDA_SUCCESS;
}

static CUresult check_flags(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  if (shape->Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP))
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no layered or cubemap arrays");
  if (shape->Flags & ~(unsigned)(CUDA_ARRAY3D_SURFACE_LDST | CUDA_ARRAY3D_TEXTURE_GATHER))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the CPU driver does not know all the array flags in 0x%x", shape->Flags);
  bool can_gather = shape->Height != 0 && shape->Depth == 0 && shape->Width <= DEVICE_MAX_TEXTURE_GATHER &&
                    shape->Height <= DEVICE_MAX_TEXTURE_GATHER;
  if (can_gather || !(shape->Flags & CUDA_ARRAY3D_TEXTURE_GATHER)) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "an array for gathering must be 2D, and at most %d in each dimension",
              DEVICE_MAX_TEXTURE_GATHER);
}

static CUresult check_extent(const CUDA_ARRAY3D_DESCRIPTOR *shape) {
  if (shape->Width == 0 || (shape->Height == 0 && shape->Depth != 0))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "an array cannot be %zu x %zu x %zu", shape->Width, shape->Height,
                shape->Depth);
  size_t widest = shape->Depth ? DEVICE_MAX_TEXTURE_3D : DEVICE_MAX_TEXTURE_WIDTH;
  size_t highest = shape->Depth ? DEVICE_MAX_TEXTURE_3D : DEVICE_MAX_TEXTURE_HEIGHT;
  if (shape->Width <= widest && shape->Height <= highest && shape->Depth <= DEVICE_MAX_TEXTURE_3D) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE,
              "%zu x %zu x %zu is too large: an array is at most %d x %d, or %d each way in 3D", shape->Width,
              shape->Height, shape->Depth, DEVICE_MAX_TEXTURE_WIDTH, DEVICE_MAX_TEXTURE_HEIGHT, DEVICE_MAX_TEXTURE_3D);
}

static CUresult lay_out(const CUDA_ARRAY3D_DESCRIPTOR *shape, Array *layout) {
  TRY(luacuda_array_element_size(shape->Format, shape->NumChannels, &layout->element_size));
  TRY(check_flags(shape));
  TRY(check_extent(shape));
  layout->descriptor = *shape;
  layout->row_size = shape->Width * layout->element_size;
  layout->rows = shape->Height ? shape->Height : 1;
  layout->slices = shape->Depth ? shape->Depth : 1;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuArray3DCreate_v2(CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor) {
  ENTER_CONTEXT(context);
  REQUIRE(array);
  REQUIRE(descriptor);
  Array layout = {0};
  TRY(lay_out(descriptor, &layout));
  size_t size = total_size(&layout);
  TRY(luacuda_capture_forbid_unsafe("creating an array"));
  TRY(luacuda_pool_make_room(context, size));
  TRY(luacuda_device_charge(context->device, size));
  layout.texels = luacuda_os_allocate(size, DEVICE_ALIGNMENT);
  if (luacuda_device_checks()) layout.shadow = luacuda_shadow_new(layout.texels, size, true);
  bool is_backed = layout.texels && (layout.shadow || !luacuda_device_checks());
  Array *made = is_backed ? luacuda_object_new(&luacuda_array_kind, sizeof *made, context) : NULL;
  if (!made) {
    luacuda_shadow_free(layout.shadow);
    luacuda_os_free(layout.texels, size);
    luacuda_device_refund(context->device, size);
    return FAIL_HOST_MEMORY();
  }
  layout.object = made->object;
  *made = layout;
  *array = object_handle(&made->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuArrayCreate_v2(CUarray *array, const CUDA_ARRAY_DESCRIPTOR *descriptor) {
  if (!descriptor) return cuArray3DCreate_v2(array, NULL);
  CUDA_ARRAY3D_DESCRIPTOR shape = {descriptor->Width,  descriptor->Height,      0,
                                   descriptor->Format, descriptor->NumChannels, 0};
  return cuArray3DCreate_v2(array, &shape);
}

CUresult CUDAAPI cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray array) {
  ENTER_CONTEXT(context);
  CHECK_HANDLE(Array, found, &luacuda_array_kind, array, context);
  REQUIRE(descriptor);
  *descriptor = found->descriptor;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuArrayGetDescriptor_v2(CUDA_ARRAY_DESCRIPTOR *descriptor, CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR shape;
  TRY(cuArray3DGetDescriptor_v2(&shape, array));
  REQUIRE(descriptor);

  *descriptor = (CUDA_ARRAY_DESCRIPTOR){shape.Width, shape.Height, shape.Format, shape.NumChannels};
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuArrayDestroy(CUarray array) {
  ENTER();
  Context *context = NULL;
  if (luacuda_device_is_strict()) TRY(luacuda_context_current(&context));
  CHECK_HANDLE(Array, found, &luacuda_array_kind, array, context);
  TRY(luacuda_context_status(found->object.context));
  TRY(luacuda_capture_forbid_unsafe("destroying an array"));
  return luacuda_close_after_work(&found->object);
}
