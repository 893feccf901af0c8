/* Stream-ordered allocation. A block gets its address at once, but may be used only after its stream has run the
 * allocation and before a stream has run the free. Both are queued operations. */
#include "cpu/memory/pool.h"

#include "cpu/allocation/allocation.h"
#include "cpu/allocation/reserve.h"
#include "cpu/stream/stream.h"

#include <stdio.h>

typedef struct {
  Operation operation;
  Allocation *allocation;
  size_t size;
  Link queued; /* a free: in its device's list */
  Mark done;   /* a free: its stream lasts as long as the operation is queued there */
} PoolStep;

static Link queued_frees[DEVICE_MAX_COUNT];
static size_t bytes_to_free[DEVICE_MAX_COUNT]; /* of those */

/* A GPU gives an allocation the memory of a free that precedes it in its stream, even before that free has run. Here
 * the frees must run first, so an allocation runs them once they hold more than this. */
enum { MAX_BYTES_TO_FREE = 32 << 20 };

static Link *frees_of(const Device *device) {
  Link *frees = &queued_frees[device->ordinal];
  if (!frees->next) list_init(frees);
  return frees;
}

static CUresult run_allocation(const Operation *operation, Execution *execution) {
  (void)execution;
  ((const PoolStep *)operation)->allocation->alloc_pending = false;
  return CUDA_SUCCESS;
}

static CUresult run_free(const Operation *operation, Execution *execution) {
  Allocation *allocation = ((const PoolStep *)operation)->allocation;
  luacuda_object_close(&allocation->object);
  if (!allocation->alloc_pending) return CUDA_SUCCESS;
  snprintf(execution->report, sizeof execution->report,
           "0x%llx was freed before its stream had allocated it; a wait is missing", allocation->range.address);
  return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static void clear_step(Operation *operation) {
  PoolStep *step = (PoolStep *)operation;
  if (step->done.stream) bytes_to_free[step->allocation->device->ordinal] -= step->size;
  list_remove(&step->queued);
  luacuda_object_release(&step->allocation->object);
}

/* Pooled memory outlives contexts, so both operations run even in a context that has faulted. */
static const OperationKind allocate_kind = {
    .prepare = run_allocation, .clear = clear_step, .uncapturable = "stream-ordered allocation", .after_fault = true};
static const OperationKind free_kind = {
    .prepare = run_free, .clear = clear_step, .uncapturable = "a stream-ordered free", .after_fault = true};

static PoolStep *new_step(const OperationKind *kind, Allocation *allocation) {
  PoolStep *step = luacuda_operation_new(kind, sizeof *step);
  if (!step) return NULL;
  step->allocation = allocation;
  list_init(&step->queued);
  luacuda_object_retain(&allocation->object);
  return step;
}

static size_t room(const Device *device, const Reserve *reserve) {
  return reserve ? luacuda_reserve_room(reserve) : device->total - device->used;
}

static CUresult make_room(Context *context, const Reserve *reserve, size_t size, const Stream *stream) {
  const Device *device = context->device;
  const Link *frees = frees_of(device);
  luacuda_object_retain(&context->object);
  while (!list_empty(frees) && size <= device->total) {
    Mark oldest = CONTAINER(frees->next, PoolStep, queued)->done;
    bool reuses = oldest.stream == stream && bytes_to_free[device->ordinal] > MAX_BYTES_TO_FREE;
    if (!reuses && device_padded(size) <= room(device, reserve)) break;
    luacuda_queue_run(oldest);
  }
  if (size <= device->total && device_padded(size) > room(device, reserve)) luacuda_reserve_trim_default(device);
  CUresult status = luacuda_context_status(context);
  luacuda_object_release(&context->object);
  return status;
}

CUresult luacuda_pool_make_room(Context *context, size_t size) { return make_room(context, NULL, size, NULL); }

void luacuda_pool_forget(Context *context) {
  while (!list_empty(&context->pooled)) {
    Allocation *allocation = CONTAINER(context->pooled.next, Allocation, listed);
    list_remove(&allocation->listed);
    if (context->fault != CUDA_SUCCESS) luacuda_object_close(&allocation->object);
  }
}

static CUresult queue_allocation(Context *context, Allocation *allocation, CUstream stream, CUdeviceptr *address) {
  allocation->alloc_pending = true;
  list_append(&context->pooled, &allocation->listed);
  luacuda_object_retain(&allocation->object);
  PoolStep *step = new_step(&allocate_kind, allocation);
  CUresult result = step ? luacuda_submit(context, stream, &step->operation) : FAIL_HOST_MEMORY();
  if (result == CUDA_SUCCESS)
    *address = allocation->range.address;
  else
    luacuda_object_close(&allocation->object);
  luacuda_object_release(&allocation->object);
  return result;
}

static CUresult allocate_from(Context *context, Reserve *reserve, size_t size, CUstream stream, CUdeviceptr *address) {
  REQUIRE(address);
  Stream *found = NULL;
  TRY(luacuda_stream_for_work(context, stream, &found));
  Allocation *allocation = NULL;
  luacuda_reserve_retain(reserve);
  CUresult result = make_room(context, reserve, size, found);
  if (result == CUDA_SUCCESS) result = luacuda_reserve_allocate(reserve, context, size, &allocation);
  luacuda_reserve_release(reserve);
  return result == CUDA_SUCCESS ? queue_allocation(context, allocation, stream, address) : result;
}

CUresult CUDAAPI cuMemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream) {
  ENTER_CONTEXT(context);
  Reserve *reserve = luacuda_reserve_current(context->device);
  return reserve ? allocate_from(context, reserve, size, stream, address) : FAIL_HOST_MEMORY();
}

CUresult CUDAAPI cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream) {
  ENTER_CONTEXT(context);
  Reserve *reserve = NULL;
  TRY(luacuda_reserve_check(pool, context->device, &reserve));
  return allocate_from(context, reserve, size, stream, address);
}

CUresult CUDAAPI cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  ENTER_CONTEXT(context);
  Stream *found = NULL;
  TRY(luacuda_stream_for_work(context, stream, &found));
  if (!address) return CUDA_SUCCESS;
  Allocation *allocation = NULL;
  TRY(luacuda_allocation_check_base(context, address, &allocation));
  if (allocation->kind != MEMORY_POOLED && allocation->kind != MEMORY_DEVICE)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx came from neither cuMemAllocAsync nor cuMemAlloc", address);
  if (allocation->free_pending) return FAIL(CUDA_ERROR_INVALID_VALUE, "a free of 0x%llx is queued already", address);
  PoolStep *step = new_step(&free_kind, allocation);
  if (!step) return FAIL_HOST_MEMORY();
  TRY(luacuda_stream_add(found, &step->operation));
  allocation->free_pending = true;
  step->done = (Mark){found, found->submitted, NULL};
  step->size = allocation->range.size;
  bytes_to_free[allocation->device->ordinal] += step->size;
  list_append(frees_of(allocation->device), &step->queued);
  return luacuda_queue_throttle(found);
}
