/* Decides when a copy happens, and moves its bytes. */
#include "cpu/memory/transfer.h"

#include "cpu/stream/stream.h"

#include <stdlib.h>
#include <string.h>

/* A pageable source up to these sizes is copied to a staging buffer, and reaches its destination later. A larger one is
 * copied directly. */
enum { MAX_STAGED_PLAIN = 64 << 10, MAX_STAGED_ASYNC = 16 << 20 };

typedef struct {
  Operation operation;
  Region dst, src;
  Extent extent;
  bool overlaps;
  unsigned char staged[];
} Copy;

static void move_rows(const Region *dst, const Region *src, Extent extent) {
  for (size_t row = 0; row < extent.height * extent.depth; row++)
    memmove(luacuda_region_row(dst, extent, row), luacuda_region_row(src, extent, row), extent.width);
}

static CUresult verify_copy(const Operation *operation, Execution *execution) {
  const Copy *copy = (const Copy *)operation;
  TRY(luacuda_region_verify(&copy->src, "copy", execution));
  return luacuda_region_verify(&copy->dst, "copy", execution);
}

static Region packed_at(void *bytes, Extent extent) {
  return (Region){.offset = (uintptr_t)bytes, .pitch = extent.width, .slice_pitch = extent.width * extent.height};
}

/* Reads all of the source before it writes, as memmove seems to. */
static CUresult move_overlapping_rows(const Copy *copy, Execution *execution) {
  void *bytes = malloc(copy->extent.width * copy->extent.height * copy->extent.depth);
  if (!bytes) {
    strcpy(execution->report, "the host has no memory left for a copy whose source and destination overlap");
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  Region between = packed_at(bytes, copy->extent);
  move_rows(&between, &copy->src, copy->extent);
  move_rows(&copy->dst, &between, copy->extent);
  free(bytes);
  return CUDA_SUCCESS;
}

static CUresult run_copy(const Operation *operation, Execution *execution) {
  const Copy *copy = (const Copy *)operation;
  TRY(luacuda_region_check(&copy->dst, &copy->src, copy->extent, "copy", execution));
  if (copy->overlaps && copy->extent.height * copy->extent.depth > 1) return move_overlapping_rows(copy, execution);
  move_rows(&copy->dst, &copy->src, copy->extent);
  return CUDA_SUCCESS;
}

static void clear_copy(Operation *operation) {
  luacuda_region_release(&((Copy *)operation)->dst);
  luacuda_region_release(&((Copy *)operation)->src);
}

static const OperationKind copy_kind = {.run = run_copy, .prepare = verify_copy, .clear = clear_copy};

static Copy *new_copy(const Region *dst, const Region *src, Extent extent, size_t staged_size) {
  Copy *copy = luacuda_operation_new(&copy_kind, sizeof *copy + staged_size);
  if (!copy) return NULL;
  copy->dst = *dst;
  copy->src = *src;
  copy->extent = extent;
  if (staged_size) {
    copy->src = packed_at(copy->staged, extent);
    move_rows(&copy->src, src, extent);
  }
  luacuda_region_retain(&copy->dst);
  luacuda_region_retain(&copy->src);
  return copy;
}

/* NULL for host memory. */
static const Device *device_of(const Region *region) {
  if (region->array) return region->array->object.context->device;
  return region->allocation && !is_host_memory(region->allocation) ? region->allocation->device : NULL;
}

static CUresult check_alignment(const Region *region) {
  if (region->array || region->pitch % DEVICE_ALIGNMENT == 0) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE,
              "within one device this call takes pitches from cuMemAllocPitch, not %zu; use cuMemcpy2DUnaligned",
              region->pitch);
}

static bool coincide(const Region *dst, const Region *src, Extent extent) {
  return luacuda_region_row(dst, extent, 0) == luacuda_region_row(src, extent, 0) && dst->pitch == src->pitch &&
         dst->slice_pitch == src->slice_pitch;
}

static bool overlap(const Region *dst, const Region *src, Extent extent) {
  return !coincide(dst, src, extent) && luacuda_regions_overlap(dst, src, extent);
}

static CUresult locate(const Transfer *transfer, Region *dst, Region *src) {
  Extent extent = transfer->extent;
  TRY(luacuda_region_locate(&transfer->src, extent, src));
  TRY(luacuda_region_locate(&transfer->dst, extent, dst));
  if (!luacuda_device_is_strict()) return CUDA_SUCCESS;
  if (transfer->aligned && extent.height > 1 && device_of(dst) && device_of(dst) == device_of(src)) {
    TRY(check_alignment(src));
    TRY(check_alignment(dst));
  }
  if (!overlap(dst, src, extent)) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "the source and the destination overlap, which a GPU leaves undefined");
}

typedef enum { QUEUE, STAGE, FINISH } Timing;

static Timing choose_timing(const Transfer *transfer, const Region *dst, const Region *src, size_t size) {
  if (region_pageable(dst) || (!device_of(dst) && !device_of(src))) return FINISH;
  if (!transfer->async && (region_is_synchronous(dst) || region_is_synchronous(src))) return FINISH;
  if (!region_pageable(src)) return QUEUE;
  return size <= (transfer->async ? MAX_STAGED_ASYNC : MAX_STAGED_PLAIN) ? STAGE : FINISH;
}

/* A plain copy from pageable memory waits for the work before it, and only then reads its source. */
static CUresult settle(Context *context, const Transfer *transfer) {
  if (transfer->async || transfer->src.type == CU_MEMORYTYPE_ARRAY || transfer->src.address >= DEVICE_ADDRESS_FIRST)
    return CUDA_SUCCESS;
  return luacuda_stream_synchronize(context, transfer->stream);
}

static CUresult queue_transfer(Context *context, const Transfer *transfer) {
  TRY(settle(context, transfer));
  Stream *stream = NULL;
  TRY(luacuda_stream_for_work(context, transfer->stream, &stream));
  Extent extent = transfer->extent;
  if (extent_empty(extent)) return CUDA_SUCCESS;
  Region dst;
  Region src;
  TRY(locate(transfer, &dst, &src));
  size_t size = extent.width * extent.height * extent.depth;
  Timing timing = stream->capture ? QUEUE : choose_timing(transfer, &dst, &src, size);
  Copy *copy = new_copy(&dst, &src, extent, timing == STAGE ? size : 0);
  if (!copy) return FAIL_HOST_MEMORY();
  copy->overlaps = overlap(&dst, &src, extent);
  TRY(luacuda_stream_add(stream, &copy->operation));
  if (timing == FINISH) return luacuda_queue_finish(stream_end(stream));
  return transfer->async ? luacuda_queue_throttle(stream) : luacuda_queue_start(stream);
}

/* Host memory has no context, so its handle is not looked at. */
static CUresult name_context(Location *location, CUcontext handle, Context **context) {
  if (location->type == CU_MEMORYTYPE_HOST) return CUDA_SUCCESS;
  TRY(luacuda_context_check(handle, context));
  location->context = *context;
  return luacuda_context_status(*context);
}

/* Orders `later`'s default stream after all that is queued so far in `earlier`'s. */
static CUresult order_contexts(Context *later, Context *earlier) {
  Stream *waiter = NULL;
  Stream *awaited = NULL;
  if (!later || !earlier || later == earlier) return CUDA_SUCCESS;
  TRY(luacuda_stream_for_work(later, NULL, &waiter));
  TRY(luacuda_stream_for_work(earlier, NULL, &awaited));
  TRY(luacuda_stream_follow_implicit(awaited));
  return luacuda_queue_add_wait(waiter, stream_end(awaited));
}

/* A plain peer copy is in order with the default streams of the current context and of both that it names. */
static CUresult transfer_in_order(Context *context, const Transfer *transfer, Context *dst, Context *src) {
  TRY(order_contexts(context, dst));
  TRY(order_contexts(context, src));
  TRY(queue_transfer(context, transfer));
  if (dst && dst->object.handle) TRY(order_contexts(dst, context));
  return src && src->object.handle ? order_contexts(src, context) : CUDA_SUCCESS;
}

CUresult luacuda_transfer_between(Context *context, Transfer transfer, CUcontext dst_context, CUcontext src_context) {
  Context *dst = NULL;
  Context *src = NULL;
  TRY(name_context(&transfer.dst, dst_context, &dst));
  TRY(name_context(&transfer.src, src_context, &src));
  if (transfer.async) return queue_transfer(context, &transfer);
  if (dst) luacuda_object_retain(&dst->object);
  if (src) luacuda_object_retain(&src->object);
  CUresult result = transfer_in_order(context, &transfer, dst, src);
  if (dst) luacuda_object_release(&dst->object);
  if (src) luacuda_object_release(&src->object);
  return result;
}

/* The context of the device memory at a location, if the location's own context cannot reach it; otherwise NULL. */
static CUcontext foreign_owner(const Location *location) {
  if (location->type != CU_MEMORYTYPE_DEVICE || !location->context) return NULL;
  const Allocation *allocation = luacuda_allocation_find(location->address);
  const Context *owner = allocation && !is_host_visible(allocation) ? allocation->object.context : NULL;
  return owner && !luacuda_context_reaches(location->context, owner) ? object_handle(&owner->object) : NULL;
}

/* With unified addressing, a GPU's driver turns a copy that names another context's memory into a peer copy. */
CUresult luacuda_transfer(Context *context, const Transfer *transfer) {
  CUcontext dst = luacuda_device_is_strict() ? NULL : foreign_owner(&transfer->dst);
  CUcontext src = luacuda_device_is_strict() ? NULL : foreign_owner(&transfer->src);
  if (!dst && !src) return queue_transfer(context, transfer);
  CUcontext own = object_handle(&context->object);
  return luacuda_transfer_between(context, *transfer, dst ? dst : own, src ? src : own);
}
