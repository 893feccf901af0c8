/* The cuMemcpy calls. */
#include "cpu/memory/transfer.h"

/* The one-dimensional copies. */

static Location on_host(const void *pointer) {
  return (Location){.type = CU_MEMORYTYPE_HOST, .address = (uintptr_t)pointer};
}

static Location on_device(CUdeviceptr address) { return (Location){.type = CU_MEMORYTYPE_DEVICE, .address = address}; }

static Location anywhere(CUdeviceptr address) { return (Location){.type = CU_MEMORYTYPE_UNIFIED, .address = address}; }

static Location in_array(CUarray array, size_t offset) {
  return (Location){.type = CU_MEMORYTYPE_ARRAY, .array = array, .x = offset};
}

static Transfer plain(Location dst, Location src, size_t size) {
  return (Transfer){.dst = dst, .src = src, .extent = {size, 1, 1}};
}

static Transfer queued(Location dst, Location src, size_t size, CUstream stream) {
  return (Transfer){.dst = dst, .src = src, .extent = {size, 1, 1}, .async = true, .stream = stream};
}

/* Gives the element size, or 0 if the location is not in an array. */
static CUresult check_array(const Location *location, size_t *element_size) {
  *element_size = 0;
  if (location->type != CU_MEMORYTYPE_ARRAY) return CUDA_SUCCESS;
  CHECK_HANDLE(Array, array, &luacuda_array_kind, location->array, location->context);
  if (array->descriptor.Height != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "this call is for 1D arrays; use cuMemcpy2D or cuMemcpy3D");
  *element_size = array->element_size;
  return CUDA_SUCCESS;
}

static CUresult check_arrays(const Transfer *transfer) {
  size_t dst_size = 0;
  size_t src_size = 0;
  TRY(check_array(&transfer->dst, &dst_size));
  TRY(check_array(&transfer->src, &src_size));
  if (src_size == 0 || transfer->dst.type == CU_MEMORYTYPE_HOST) return CUDA_SUCCESS;
  if (dst_size && dst_size != src_size)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the arrays' elements differ in size: %zu and %zu bytes", dst_size, src_size);
  if ((transfer->extent.width | transfer->src.x | transfer->dst.x | transfer->dst.address) % src_size != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the size, offsets and address must be multiples of the element size, %zu",
                src_size);
  return CUDA_SUCCESS;
}

static CUresult copy(Transfer transfer) {
  ENTER_CONTEXT(context);
  if (transfer.dst.type != CU_MEMORYTYPE_UNIFIED) transfer.dst.context = transfer.src.context = context;
  TRY(check_arrays(&transfer));
  return luacuda_transfer(context, &transfer);
}

static CUresult copy_between(Transfer transfer, CUcontext dst_context, CUcontext src_context) {
  ENTER_CONTEXT(context);
  return luacuda_transfer_between(context, transfer, dst_context, src_context);
}

CUresult CUDAAPI cuMemcpy(CUdeviceptr dst, CUdeviceptr src, size_t size) {
  return copy(plain(anywhere(dst), anywhere(src), size));
}

CUresult CUDAAPI cuMemcpyAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  return copy(queued(anywhere(dst), anywhere(src), size, stream));
}

CUresult CUDAAPI cuMemcpyHtoD_v2(CUdeviceptr dst, const void *src, size_t size) {
  return copy(plain(on_device(dst), on_host(src), size));
}

CUresult CUDAAPI cuMemcpyHtoDAsync_v2(CUdeviceptr dst, const void *src, size_t size, CUstream stream) {
  return copy(queued(on_device(dst), on_host(src), size, stream));
}

CUresult CUDAAPI cuMemcpyDtoH_v2(void *dst, CUdeviceptr src, size_t size) {
  return copy(plain(on_host(dst), on_device(src), size));
}

CUresult CUDAAPI cuMemcpyDtoHAsync_v2(void *dst, CUdeviceptr src, size_t size, CUstream stream) {
  return copy(queued(on_host(dst), on_device(src), size, stream));
}

CUresult CUDAAPI cuMemcpyDtoD_v2(CUdeviceptr dst, CUdeviceptr src, size_t size) {
  return copy(plain(on_device(dst), on_device(src), size));
}

CUresult CUDAAPI cuMemcpyDtoDAsync_v2(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream) {
  return copy(queued(on_device(dst), on_device(src), size, stream));
}

CUresult CUDAAPI cuMemcpyHtoA_v2(CUarray dst, size_t dst_offset, const void *src, size_t size) {
  return copy(plain(in_array(dst, dst_offset), on_host(src), size));
}

CUresult CUDAAPI cuMemcpyHtoAAsync_v2(CUarray dst, size_t dst_offset, const void *src, size_t size, CUstream stream) {
  return copy(queued(in_array(dst, dst_offset), on_host(src), size, stream));
}

CUresult CUDAAPI cuMemcpyAtoH_v2(void *dst, CUarray src, size_t src_offset, size_t size) {
  return copy(plain(on_host(dst), in_array(src, src_offset), size));
}

CUresult CUDAAPI cuMemcpyAtoHAsync_v2(void *dst, CUarray src, size_t src_offset, size_t size, CUstream stream) {
  return copy(queued(on_host(dst), in_array(src, src_offset), size, stream));
}

CUresult CUDAAPI cuMemcpyDtoA_v2(CUarray dst, size_t dst_offset, CUdeviceptr src, size_t size) {
  return copy(plain(in_array(dst, dst_offset), on_device(src), size));
}

CUresult CUDAAPI cuMemcpyAtoD_v2(CUdeviceptr dst, CUarray src, size_t src_offset, size_t size) {
  return copy(plain(on_device(dst), in_array(src, src_offset), size));
}

CUresult CUDAAPI cuMemcpyAtoA_v2(CUarray dst, size_t dst_offset, CUarray src, size_t src_offset, size_t size) {
  return copy(plain(in_array(dst, dst_offset), in_array(src, src_offset), size));
}

CUresult CUDAAPI cuMemcpyPeer(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context,
                              size_t size) {
  return copy_between(plain(on_device(dst), on_device(src), size), dst_context, src_context);
}

CUresult CUDAAPI cuMemcpyPeerAsync(CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext src_context,
                                   size_t size, CUstream stream) {
  return copy_between(queued(on_device(dst), on_device(src), size, stream), dst_context, src_context);
}

/* The copies that take a two- or three-dimensional descriptor. */

/* All three descriptors spell a side's fields alike, after the prefix src or dst. */
#define PLACE(copy, side)                                                                                              \
  ((Location){.type = (copy)->side##MemoryType,                                                                        \
              .address = (copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)(copy)->side##Host                \
                                                                        : (copy)->side##Device,                        \
              .array = (copy)->side##Array,                                                                            \
              .x = (copy)->side##XInBytes,                                                                             \
              .y = (copy)->side##Y,                                                                                    \
              .pitch = (copy)->side##Pitch})

#define TRANSFER_3D(copy)                                                                                              \
  ((Transfer){.dst = deepen(PLACE(copy, dst), (copy)->dstZ, (copy)->dstHeight),                                        \
              .src = deepen(PLACE(copy, src), (copy)->srcZ, (copy)->srcHeight),                                        \
              .extent = {(copy)->WidthInBytes, (copy)->Height, (copy)->Depth}})

static Location deepen(Location location, size_t z, size_t height) {
  location.z = z;
  location.height = height;
  return location;
}

static CUresult check_elements(const Location *location, Extent extent, const char *side) {
  CHECK_HANDLE(Array, array, &luacuda_array_kind, location->array, NULL);
  if ((location->x | extent.width) % array->element_size == 0) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE,
              "%sXInBytes %zu and WidthInBytes %zu must be multiples of the array's element size, %zu", side,
              location->x, extent.width, array->element_size);
}

static CUresult check_side(const Location *location, Extent extent, const char *side) {
  if (extent_empty(extent)) return CUDA_SUCCESS;
  if (location->type == CU_MEMORYTYPE_ARRAY) return check_elements(location, extent, side);
  if (location->pitch > DEVICE_MAX_PITCH)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%sPitch %zu is above the maximum pitch, %d", side, location->pitch,
                DEVICE_MAX_PITCH);
  if (location->x > location->pitch || extent.width > location->pitch - location->x)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%sPitch %zu is less than %sXInBytes %zu + WidthInBytes %zu", side,
                location->pitch, side, location->x, extent.width);
  bool one_slice = location->height == 0 && extent.depth == 1 && location->z == 0;
  if (one_slice || (location->y <= location->height && extent.height <= location->height - location->y))
    return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%sHeight %zu is less than %sY %zu + Height %zu", side, location->height, side,
              location->y, extent.height);
}

static CUresult check_sides(const Transfer *transfer) {
  TRY(check_side(&transfer->src, transfer->extent, "src"));
  return check_side(&transfer->dst, transfer->extent, "dst");
}

static CUresult copy_within(Context *context, Transfer *transfer) {
  TRY(check_sides(transfer));
  if (transfer->dst.type != CU_MEMORYTYPE_UNIFIED) transfer->dst.context = context;
  if (transfer->src.type != CU_MEMORYTYPE_UNIFIED) transfer->src.context = context;
  return luacuda_transfer(context, transfer);
}

static CUresult copy_2d(const CUDA_MEMCPY2D *copy, bool aligned, bool async, CUstream stream) {
  ENTER_CONTEXT(context);
  REQUIRE(copy);
  Transfer transfer = {PLACE(copy, dst), PLACE(copy, src), {copy->WidthInBytes, copy->Height, 1}, async,
                       stream,           aligned};
  return copy_within(context, &transfer);
}

static CUresult copy_3d(const CUDA_MEMCPY3D *copy, bool async, CUstream stream) {
  ENTER_CONTEXT(context);
  REQUIRE(copy);
  if (copy->srcLOD || copy->dstLOD || copy->reserved0 || copy->reserved1)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "srcLOD, dstLOD and the reserved fields must be 0");
  Transfer transfer = TRANSFER_3D(copy);
  transfer.async = async;
  transfer.stream = stream;
  return copy_within(context, &transfer);
}

static CUresult copy_3d_peer(const CUDA_MEMCPY3D_PEER *copy, bool async, CUstream stream) {
  ENTER_CONTEXT(context);
  REQUIRE(copy);
  if (copy->srcLOD || copy->dstLOD) return FAIL(CUDA_ERROR_INVALID_VALUE, "srcLOD and dstLOD must be 0");
  Transfer transfer = TRANSFER_3D(copy);
  transfer.async = async;
  transfer.stream = stream;
  TRY(check_sides(&transfer));
  return luacuda_transfer_between(context, transfer, copy->dstContext, copy->srcContext);
}

CUresult CUDAAPI cuMemcpy2D_v2(const CUDA_MEMCPY2D *copy) { return copy_2d(copy, true, false, NULL); }

CUresult CUDAAPI cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D *copy) { return copy_2d(copy, false, false, NULL); }

CUresult CUDAAPI cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *copy, CUstream stream) {
  return copy_2d(copy, true, true, stream);
}

CUresult CUDAAPI cuMemcpy3D_v2(const CUDA_MEMCPY3D *copy) { return copy_3d(copy, false, NULL); }

CUresult CUDAAPI cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D *copy, CUstream stream) { return copy_3d(copy, true, stream); }

CUresult CUDAAPI cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER *copy) { return copy_3d_peer(copy, false, NULL); }

CUresult CUDAAPI cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER *copy, CUstream stream) {
  return copy_3d_peer(copy, true, stream);
}
