/* The calls that allocate and free linear memory, or pin the program's own. */
#include "cpu/allocation/allocation.h"
#include "cpu/memory/pool.h"
#include "cpu/ptx/ptx.h"
#include "cpu/stream/capture.h"
#include "cpu/stream/stream.h"

static CUresult allocate(Context *context, MemoryKind kind, size_t size, Allocation **allocation) {
  TRY(luacuda_capture_forbid_unsafe("allocating memory"));
  if (kind != MEMORY_PINNED) TRY(luacuda_pool_make_room(context, size));
  return luacuda_allocation_new(context, kind, size, allocation);
}

static CUresult allocate_address(Context *context, MemoryKind kind, size_t size, CUdeviceptr *address) {
  REQUIRE(address);
  Allocation *allocation = NULL;
  TRY(allocate(context, kind, size, &allocation));
  *address = allocation->range.address;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  ENTER_CONTEXT(context);
  return allocate_address(context, MEMORY_DEVICE, size, address);
}

CUresult CUDAAPI cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                                    unsigned element_size) {
  ENTER_CONTEXT(context);
  REQUIRE(pitch);
  if (element_size != 4 && element_size != 8 && element_size != 16)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the element size must be 4, 8 or 16, not %u", element_size);
  if (width == 0 || height == 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%zu x %zu bytes is an empty area", width, height);
  if (width > DEVICE_MAX_PITCH - DEVICE_ALIGNMENT)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "rows of %zu bytes need a pitch above the maximum, %d", width,
                DEVICE_MAX_PITCH);
  /* The checks pad even a row that needs no padding, so that code which assumes pitch == width goes wrong. */
  bool always_pad = luacuda_device_checks() & (PTX_CHECK_STRICT | PTX_CHECK_PADDING);
  size_t padded = device_padded(always_pad ? width + 1 : width);
  if (height > SIZE_MAX / padded)
    return FAIL(CUDA_ERROR_OUT_OF_MEMORY, "%zu rows of %zu bytes are too large to allocate", height, padded);
  TRY(allocate_address(context, MEMORY_DEVICE, padded * height, address));
  if (luacuda_device_checks()) luacuda_shadow_set_rows(luacuda_allocation_find(*address)->shadow, width, padded);
  *pitch = padded;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags) {
  ENTER_CONTEXT(context);
  if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be CU_MEM_ATTACH_GLOBAL or CU_MEM_ATTACH_HOST, not %u",
                flags);
  return allocate_address(context, MEMORY_MANAGED, size, address);
}

static CUresult add_alias(Context *context, Allocation *pinned) {
  CUresult result = luacuda_allocation_adopt(context, MEMORY_ALIAS, pinned->host, pinned->range.size, &pinned->twin);
  if (result != CUDA_SUCCESS) {
    luacuda_object_close(&pinned->object);
    return result;
  }
  pinned->twin->twin = pinned;
  pinned->twin->shadow = pinned->shadow;
  luacuda_object_retain(&pinned->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemHostAlloc(void **host, size_t size, unsigned flags) {
  ENTER_CONTEXT(context);
  REQUIRE(host);
  if (flags & ~(unsigned)(CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown flags in 0x%x", flags);
  Allocation *allocation = NULL;
  TRY(allocate(context, MEMORY_PINNED, size, &allocation));
  allocation->flags = flags;
  if (flags & CU_MEMHOSTALLOC_WRITECOMBINED) TRY(add_alias(context, allocation));
  *host = allocation->host;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemAllocHost_v2(void **host, size_t size) {
  return cuMemHostAlloc(host, size, CU_MEMHOSTALLOC_DEVICEMAP);
}

CUresult CUDAAPI cuMemHostRegister_v2(void *host, size_t size, unsigned flags) {
  ENTER_CONTEXT(context);
  REQUIRE(host);
  CUdeviceptr address = (uintptr_t)host;
  if (flags & (CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY))
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver cannot register I/O memory or read-only memory");
  if (flags & ~(unsigned)(CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown flags in 0x%x", flags);
  if (size == 0 || address >= DEVICE_ADDRESS_FIRST || size > DEVICE_ADDRESS_FIRST - address)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the %zu bytes from %p are not a range of host memory", size, host);
  Allocation *allocation = luacuda_allocation_find_overlap(address, size);
  if (allocation)
    return FAIL(allocation->registered ? CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED : CUDA_ERROR_INVALID_VALUE,
                "the range overlaps the %zu bytes at 0x%llx, which the driver knows already", allocation->range.size,
                allocation->range.address);
  TRY(luacuda_capture_forbid_unsafe("registering memory"));
  TRY(luacuda_allocation_adopt(context, MEMORY_PINNED, host, size, &allocation));
  allocation->registered = true;
  allocation->flags = flags; /* the two flags have the values of cuMemHostAlloc's */
  return CUDA_SUCCESS;
}

static const char *how_to_free(const Allocation *allocation) {
  if (allocation->registered) return "it is the program's own memory; use cuMemHostUnregister";
  switch (allocation->kind) {
  case MEMORY_PINNED:
  case MEMORY_ALIAS: return "it is pinned memory, which cuMemFreeHost frees by its host address";
  case MEMORY_IMPORTED: return "it belongs to another process; use cuIpcCloseMemHandle";
  case MEMORY_RESERVED: return "it belongs to a module or to the kernels' heap";
  default: return "it is device memory, which cuMemFree frees";
  }
}

/* Gives the context whose fault would stop the free, or NULL. A GPU's driver finds it from the address, but CUDA
 * promises only that memory can be freed while its own context is current. */
static CUresult find_owner(const Allocation *allocation, Context **owner) {
  *owner = allocation->object.context;
  if (!luacuda_device_is_strict()) return CUDA_SUCCESS;
  Context *current = NULL;
  TRY(luacuda_context_current(&current));
  if (*owner && *owner != current && !(allocation->flags & CU_MEMHOSTALLOC_PORTABLE))
    return FAIL(CUDA_ERROR_INVALID_CONTEXT, "0x%llx belongs to another context than the current one",
                allocation->range.address);
  *owner = current;
  return CUDA_SUCCESS;
}

/* May block. CUDA promises that freeing pooled memory does not wait. */
static CUresult release(Allocation *allocation) {
  if (allocation->free_pending)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a free of 0x%llx is queued already", allocation->range.address);
  Context *owner = NULL;
  TRY(find_owner(allocation, &owner));
  if (owner) TRY(luacuda_context_status(owner));
  TRY(luacuda_capture_forbid_unsafe("freeing memory"));
  if (allocation->kind != MEMORY_POOLED) return luacuda_close_after_work(&allocation->object);
  luacuda_object_close(&allocation->object);
  return CUDA_SUCCESS;
}

static CUresult free_block(CUdeviceptr address, bool pinned) {
  ENTER();
  if (!address) return CUDA_SUCCESS;
  Allocation *allocation = luacuda_allocation_find(address);
  /* If the current context has been destroyed, that is the likely reason why the memory is gone. */
  if (!allocation && luacuda_thread()->contexts.count) TRY(luacuda_context_current(&(Context *){NULL}));
  TRY(luacuda_allocation_check_base(NULL, address, &allocation));
  MemoryKind kind = allocation->kind;
  if (pinned ? kind != MEMORY_PINNED || allocation->registered
             : kind != MEMORY_DEVICE && kind != MEMORY_MANAGED && kind != MEMORY_POOLED)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx cannot be freed this way: %s", address, how_to_free(allocation));
  return release(allocation);
}

CUresult CUDAAPI cuMemFree_v2(CUdeviceptr address) { return free_block(address, false); }

CUresult CUDAAPI cuMemFreeHost(void *host) { return free_block((uintptr_t)host, true); }

CUresult CUDAAPI cuMemHostUnregister(void *host) {
  ENTER();
  Allocation *allocation = luacuda_allocation_find((uintptr_t)host);
  if (!allocation || !allocation->registered)
    return FAIL(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, "%p was not registered with cuMemHostRegister", host);
  TRY(luacuda_allocation_check_base(NULL, (uintptr_t)host, &allocation));
  return release(allocation);
}

/* Every stream and the host may use managed memory at any time, as on a device with concurrent managed access. An
 * attachment that is valid therefore changes nothing. */
CUresult CUDAAPI cuStreamAttachMemAsync(CUstream stream, CUdeviceptr address, size_t size, unsigned flags) {
  ENTER_STREAM(found, stream);
  Allocation *allocation = NULL;
  TRY(luacuda_allocation_check_base(NULL, address, &allocation));
  if (allocation->kind != MEMORY_MANAGED || (size != 0 && size != allocation->range.size))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "only a whole block of managed memory can be attached to a stream");
  if (flags != CU_MEM_ATTACH_GLOBAL && flags != CU_MEM_ATTACH_HOST && flags != CU_MEM_ATTACH_SINGLE)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%u is not a valid CUmemAttach_flags value", flags);
  if (flags == CU_MEM_ATTACH_SINGLE && found == found->object.context->legacy)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "memory cannot be attached to the legacy stream alone");
  return luacuda_capture_forbid(found, "attaching memory");
}

CUresult CUDAAPI cuMemGetInfo_v2(size_t *free_size, size_t *total_size) {
  ENTER_CONTEXT(context);
  if (free_size) *free_size = context->device->total - context->device->used;
  if (total_size) *total_size = context->device->total;
  return CUDA_SUCCESS;
}
