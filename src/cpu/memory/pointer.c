/* The calls that ask what an address is, or set its attributes. */
#include "cpu/allocation/allocation.h"
#include "cpu/allocation/reserve.h"
#include "cpu/stream/stream.h"

#include <string.h>

CUresult CUDAAPI cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address) {
  ENTER_CONTEXT(context);
  Allocation *allocation = NULL;
  if (luacuda_allocation_check(context, address, 1, &allocation) != CUDA_SUCCESS) return CUDA_ERROR_NOT_FOUND;
  if (base) *base = allocation->range.address;
  if (size) *size = allocation->range.size;
  return CUDA_SUCCESS;
}

static CUdeviceptr device_address(const Allocation *allocation, CUdeviceptr address) {
  if (!is_write_combined(allocation)) return address;
  return allocation->twin->range.address + (address - allocation->range.address);
}

static CUresult check_pinned(void *host, const Allocation **allocation) {
  *allocation = luacuda_allocation_find((uintptr_t)host);
  if (*allocation && (*allocation)->kind == MEMORY_PINNED) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%p is not pinned memory", host);
}

CUresult CUDAAPI cuMemHostGetFlags(unsigned *flags, void *host) {
  ENTER_CONTEXT(context);
  REQUIRE(flags);
  const Allocation *allocation = NULL;
  TRY(check_pinned(host, &allocation));
  *flags = allocation->flags;
  return CUDA_SUCCESS;
}

/* With unified addressing, a GPU's driver maps all pinned memory, whatever its flags say. */
CUresult CUDAAPI cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host, unsigned flags) {
  ENTER_CONTEXT(context);
  REQUIRE(address);
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be 0, not %u", flags);
  const Allocation *allocation = NULL;
  TRY(check_pinned(host, &allocation));
  if (luacuda_device_is_strict() && !(allocation->flags & CU_MEMHOSTALLOC_DEVICEMAP))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%p was not allocated with CU_MEMHOSTALLOC_DEVICEMAP", host);
  *address = device_address(allocation, (uintptr_t)host);
  return CUDA_SUCCESS;
}

/* The size of an attribute's value, or 0 for an attribute that we lack. */
static size_t attribute_size(CUpointer_attribute attribute) {
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
  case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
  case CU_POINTER_ATTRIBUTE_IS_MANAGED:
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
  case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
  case CU_POINTER_ATTRIBUTE_MAPPED:
  case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES: return sizeof(unsigned);
  case CU_POINTER_ATTRIBUTE_CONTEXT:
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
  case CU_POINTER_ATTRIBUTE_HOST_POINTER:
  case CU_POINTER_ATTRIBUTE_BUFFER_ID:
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
  case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return sizeof(uint64_t);
  default: return 0;
  }
}

/* An attribute that does not apply to the allocation is 0. */
static uint64_t attribute_of(const Allocation *found, CUpointer_attribute attribute, CUdeviceptr address) {
  switch (attribute) {
  case CU_POINTER_ATTRIBUTE_CONTEXT: return found->object.context ? found->object.context->object.handle : 0;
  case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: return is_host_memory(found) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
  case CU_POINTER_ATTRIBUTE_DEVICE_POINTER: return device_address(found, address);
  case CU_POINTER_ATTRIBUTE_HOST_POINTER:
    return is_host_visible(found) ? (uintptr_t)found->host + (address - found->range.address) : 0;
  case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS: return found->sync_memops;
  case CU_POINTER_ATTRIBUTE_BUFFER_ID: return found->object.handle;
  case CU_POINTER_ATTRIBUTE_IS_MANAGED: return found->kind == MEMORY_MANAGED;
  case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: return (uint64_t)found->device->ordinal;
  case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE: return found->kind == MEMORY_DEVICE;
  case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR: return found->range.address;
  case CU_POINTER_ATTRIBUTE_RANGE_SIZE: return found->range.size;
  case CU_POINTER_ATTRIBUTE_MAPPED: return 1;
  case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE: return found->reserve ? luacuda_reserve_handle(found->reserve) : 0;
  default: return 0;
  }
}

/* Stores the low bytes of `number`, which come first on every target that we support. */
static CUresult put(void *value, CUpointer_attribute attribute, uint64_t number) {
  REQUIRE(value);
  if (attribute_size(attribute) == 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the CPU driver has no pointer attribute %d", (int)attribute);
  memcpy(value, &number, attribute_size(attribute));
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER();
  Allocation *found = NULL;
  TRY(luacuda_allocation_check(NULL, address, 1, &found));
  if (attribute == CU_POINTER_ATTRIBUTE_HOST_POINTER && !is_host_visible(found))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the host cannot reach 0x%llx", address);
  if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_POINTER) {
    Context *context = NULL;
    TRY(luacuda_context_current(&context));
    TRY(luacuda_memory_check(context, device_address(found, address), 1));
  }
  return put(value, attribute, attribute_of(found, attribute, address));
}

/* Unlike the call above, this one answers with zeros for an address that it does not know. */
CUresult CUDAAPI cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                        CUdeviceptr address) {
  ENTER();
  REQUIRE(attributes);
  REQUIRE(values);
  const Allocation *found = luacuda_allocation_find(address);
  for (unsigned i = 0; i < count; i++)
    TRY(put(values[i], attributes[i], found ? attribute_of(found, attributes[i], address) : 0));
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuPointerSetAttribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address) {
  ENTER();
  REQUIRE(value);
  Allocation *found = NULL;
  TRY(luacuda_allocation_check(NULL, address, 1, &found));
  if (attribute != CU_POINTER_ATTRIBUTE_SYNC_MEMOPS)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the pointer attribute %d cannot be set", (int)attribute);
  bool was_set = found->sync_memops;
  found->sync_memops = *(const unsigned *)value != 0;
  /* Plain copies and memsets that are still queued must finish too. */
  Context *owner = found->object.context;
  if (was_set || !found->sync_memops || !owner || !owner->legacy) return CUDA_SUCCESS;
  return luacuda_queue_finish(stream_end(owner->legacy));
}
