/* Picks the driver call that copies one block to another. */
#include "binding/copy/driver_copy.h"

#include <string.h>

/* CU_DEVICE_ATTRIBUTE_MAX_PITCH, which is the same on every device. */
#define LARGEST_PITCH ((size_t)INT32_MAX)

enum { LARGEST_TEXEL = 16 };

typedef struct Transfer {
  const Location *dst, *src;
  Extent extent;
  const Timeline *timeline;
  bool async;
} Transfer;

/* Calls `name`, or its Async variant, which takes the stream last. */
#define COPY(t, name, ...)                                                                                             \
  ((t)->async ? LUACUDA_TRY((t)->timeline->context, name##Async, __VA_ARGS__, (t)->timeline->stream)                   \
              : LUACUDA_TRY((t)->timeline->context, name, __VA_ARGS__))

static bool is_host(const Location *location) { return location->type == CU_MEMORYTYPE_HOST && location->host; }
static bool is_device(const Location *location) { return location->type == CU_MEMORYTYPE_DEVICE; }
static bool is_bound(const Location *location) { return is_device(location) || location->array; }

static bool crosses_contexts(const Transfer *t) {
  return (is_bound(t->dst) && t->dst->context != t->timeline->context) ||
         (is_bound(t->src) && t->src->context != t->timeline->context);
}

/* We have no reliable host pointer for borrowed host memory, so the driver gets it as a unified address. */
static CUmemorytype driver_type(const Location *location) {
  return is_bound(location) || is_host(location) ? location->type : CU_MEMORYTYPE_UNIFIED;
}

static CUdeviceptr unified_address(const Location *location) {
  return is_host(location) ? (uintptr_t)location->host : location->address;
}

static Status copy_linear(const Transfer *t, size_t size) {
  const Location *dst = t->dst, *src = t->src;
  bool local = !crosses_contexts(t);
  if (is_device(dst) && is_device(src))
    return local ? COPY(t, cuMemcpyDtoD, dst->address, src->address, size)
                 : COPY(t, cuMemcpyPeer, dst->address, dst->context, src->address, src->context, size);
  if (local && is_device(dst) && is_host(src)) return COPY(t, cuMemcpyHtoD, dst->address, src->host, size);
  if (local && is_host(dst) && is_device(src)) return COPY(t, cuMemcpyDtoH, dst->host, src->address, size);
  return COPY(t, cuMemcpy, unified_address(dst), unified_address(src), size);
}

/* The fields that the 2D, 3D and peer descriptors share, for one side. */
#define SET_SIDE(d, side, location)                                                                                    \
  do {                                                                                                                 \
    (d).side##MemoryType = driver_type(location);                                                                      \
    (d).side##Host = is_host(location) ? (location)->host : NULL;                                                      \
    (d).side##Device = is_host(location) ? 0 : (location)->address;                                                    \
    (d).side##Array = (location)->array;                                                                               \
    (d).side##XInBytes = (location)->x;                                                                                \
    (d).side##Y = (location)->y;                                                                                       \
    (d).side##Pitch = (location)->array ? 0 : (location)->pitch;                                                       \
  } while (0)

#define SET_PLANE(d, t)                                                                                                \
  do {                                                                                                                 \
    SET_SIDE(d, dst, (t)->dst);                                                                                        \
    SET_SIDE(d, src, (t)->src);                                                                                        \
    (d).WidthInBytes = (t)->extent.row_bytes;                                                                          \
    (d).Height = (t)->extent.height;                                                                                   \
  } while (0)

#define SET_VOLUME(d, t)                                                                                               \
  do {                                                                                                                 \
    SET_PLANE(d, t);                                                                                                   \
    (d).dstZ = (t)->dst->z;                                                                                            \
    (d).srcZ = (t)->src->z;                                                                                            \
    (d).dstHeight = (t)->dst->array ? 0 : (t)->dst->slice_rows;                                                        \
    (d).srcHeight = (t)->src->array ? 0 : (t)->src->slice_rows;                                                        \
    (d).Depth = (t)->extent.depth;                                                                                     \
  } while (0)

static Status copy_volume(const Transfer *t) {
  CUDA_MEMCPY3D descriptor = {0};
  SET_VOLUME(descriptor, t);
  return COPY(t, cuMemcpy3D, &descriptor);
}

static Status copy_peer_volume(const Transfer *t) {
  CUDA_MEMCPY3D_PEER descriptor = {0};
  SET_VOLUME(descriptor, t);
  descriptor.dstContext = is_bound(t->dst) ? t->dst->context : t->timeline->context;
  descriptor.srcContext = is_bound(t->src) ? t->src->context : t->timeline->context;
  return COPY(t, cuMemcpy3DPeer, &descriptor);
}

/* Within a device, the 2D calls may refuse a pitch that the driver did not choose. The Unaligned call takes any but
 * cannot be queued; the 3D one can do both. */
static Status copy_plane(const Transfer *t) {
  bool aligned = is_host(t->dst) || is_host(t->src) ||
                 ((t->dst->array || t->dst->drivers_pitch) && (t->src->array || t->src->drivers_pitch));
  if (!aligned && t->async) return copy_volume(t);
  CUDA_MEMCPY2D descriptor = {0};
  SET_PLANE(descriptor, t);
  return aligned ? COPY(t, cuMemcpy2D, &descriptor)
                 : LUACUDA_TRY(t->timeline->context, cuMemcpy2DUnaligned, &descriptor);
}

static Status copy_with_1d_array(const Transfer *t) {
  const Location *dst = t->dst, *src = t->src;
  CUcontext context = t->timeline->context;
  size_t size = t->extent.row_bytes;
  if (is_host(src)) return COPY(t, cuMemcpyHtoA, dst->array, dst->x, src->host, size);
  if (is_host(dst)) return COPY(t, cuMemcpyAtoH, dst->host, src->array, src->x, size);
  if (t->async) return copy_volume(t);
  if (is_device(src)) return LUACUDA_TRY(context, cuMemcpyDtoA, dst->array, dst->x, src->address, size);
  if (is_device(dst) && dst->address % LARGEST_TEXEL == 0) /* this call wants it aligned to an element */
    return LUACUDA_TRY(context, cuMemcpyAtoD, dst->address, src->array, src->x, size);
  if (dst->array && src->array) return LUACUDA_TRY(context, cuMemcpyAtoA, dst->array, dst->x, src->array, src->x, size);
  return copy_volume(t);
}

static Status copy_block(const Transfer *t) {
  int array_rank = t->dst->array_rank > t->src->array_rank ? t->dst->array_rank : t->src->array_rank;
  if (array_rank == 0 && luacuda_is_contiguous(t->dst, t->extent) && luacuda_is_contiguous(t->src, t->extent))
    return copy_linear(t, t->extent.row_bytes * t->extent.height * t->extent.depth);
  if (crosses_contexts(t)) return copy_peer_volume(t);
  if (array_rank == 1) return copy_with_1d_array(t);
  return t->extent.depth > 1 || array_rank == 3 ? copy_volume(t) : copy_plane(t);
}

/* For a pitch too large for any descriptor. Such a block can have only a few rows. */
static Status copy_row_by_row(const Transfer *t) {
  Status status = LUACUDA_OK;
  for (size_t row = 0; row < t->extent.height * t->extent.depth && !status.result; row++) {
    size_t y = row % t->extent.height, z = row / t->extent.height;
    Location dst = luacuda_location_at(t->dst, 0, y, z), src = luacuda_location_at(t->src, 0, y, z);
    dst.pitch = src.pitch = t->extent.row_bytes;
    dst.drivers_pitch = src.drivers_pitch = false;
    status = copy_block(&(Transfer){&dst, &src, {t->extent.row_bytes, 1, 1}, t->timeline, t->async});
  }
  return status;
}

/* NVIDIA's driver refuses the peer calls in a capture, so there another context's memory goes by its unified address.
 */
static const Location *capturable(const Location *location, const Timeline *timeline, Location *unified) {
  if (!timeline->recording || !is_device(location) || location->context == timeline->context) return location;
  *unified = *location;
  unified->type = CU_MEMORYTYPE_UNIFIED;
  return unified;
}

Status luacuda_transfer(const Location *dst, const Location *src, Extent extent, const Timeline *timeline, bool async) {
  Location unified[2];
  dst = capturable(dst, timeline, &unified[0]);
  src = capturable(src, timeline, &unified[1]);
  Transfer transfer = {dst, src, extent, timeline, async};
  return dst->pitch > LARGEST_PITCH || src->pitch > LARGEST_PITCH ? copy_row_by_row(&transfer) : copy_block(&transfer);
}

void luacuda_transfer_on_host(const Location *dst, const Location *src, Extent extent) {
  if (luacuda_is_contiguous(dst, extent) && luacuda_is_contiguous(src, extent))
    extent = (Extent){extent.row_bytes * extent.height * extent.depth, 1, 1};
  for (size_t z = 0; z < extent.depth; z++)
    for (size_t y = 0; y < extent.height; y++)
      memcpy(luacuda_location_at(dst, 0, y, z).host, luacuda_location_at(src, 0, y, z).host, extent.row_bytes);
}
