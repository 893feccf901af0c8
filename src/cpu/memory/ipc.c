/* Device memory shared between processes. A block moves into shared memory when it is first exported. */
#include "cpu/allocation/allocation.h"
#include "cpu/allocation/in_use.h"
#include "cpu/allocation/ipc_handle.h"
#include "cpu/stream/queue.h"

#include <string.h>

static Link imports = {&imports, &imports};

/* The caller retains the allocation. May block. */
static CUresult export_memory(Allocation *allocation, CUipcMemHandle *handle) {
  if (!allocation->shared.bytes) luacuda_access_wait(allocation);
  if (!allocation->object.handle) return FAIL(CUDA_ERROR_INVALID_VALUE, "another thread freed the memory meanwhile");
  if (!allocation->shared.bytes) {
    size_t size = allocation->range.size;
    TRY(luacuda_ipc_share(size, &allocation->shared));
    memcpy(allocation->shared.bytes, allocation->host, size);
    luacuda_os_free(allocation->host, size);
    allocation->host = allocation->shared.bytes;
    if (allocation->shadow) luacuda_shadow_share(allocation->shadow, allocation->host);
  }
  luacuda_ipc_encode(IPC_MEMORY, &allocation->shared.name, handle->reserved);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuIpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address) {
  ENTER_CONTEXT(context);
  REQUIRE(handle);
  Allocation *allocation = NULL;
  TRY(luacuda_allocation_check_base(context, address, &allocation));
  if (allocation->kind != MEMORY_DEVICE)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "only memory from cuMemAlloc or cuMemAllocPitch can be exported");
  luacuda_object_retain(&allocation->object);
  CUresult result = export_memory(allocation, handle);
  luacuda_object_release(&allocation->object);
  return result;
}

/* Gives the context's earlier import of this name, or NULL. */
static CUresult find_import(const Context *context, const SharedName *name, Allocation **found) {
  for (Link *link = imports.next; link != &imports && !*found; link = link->next) {
    Allocation *allocation = CONTAINER(link, Allocation, listed);
    if (allocation->device != context->device || allocation->shared.name.process != name->process) continue;
    if (allocation->object.context != context)
      return FAIL(CUDA_ERROR_INVALID_CONTEXT,
                  "another context on this device has memory of that process open; only one context may at a time");
    if (allocation->shared.name.token == name->token) *found = allocation;
  }
  return CUDA_SUCCESS;
}

static CUresult import_memory(Context *context, const SharedName *name, Allocation **allocation) {
  SharedMemory shared;
  TRY(luacuda_ipc_open(name, &shared));
  CUresult result = luacuda_allocation_adopt(context, MEMORY_IMPORTED, shared.bytes, name->size, allocation);
  if (result != CUDA_SUCCESS) {
    luacuda_os_shared_close(&shared);
    return result;
  }
  (*allocation)->shared = shared;
  list_append(&imports, &(*allocation)->listed);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuIpcOpenMemHandle_v2(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  ENTER_CONTEXT(context);
  REQUIRE(address);
  if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags must be CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, not %u", flags);
  SharedName name;
  TRY(luacuda_ipc_decode(IPC_MEMORY, handle.reserved, &name));
  Allocation *allocation = NULL;
  TRY(find_import(context, &name, &allocation));
  if (!allocation) TRY(import_memory(context, &name, &allocation));

  allocation->opens++;
  *address = allocation->range.address;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuIpcCloseMemHandle(CUdeviceptr address) {
  ENTER_CONTEXT(context);
  Allocation *allocation = NULL;
  TRY(luacuda_allocation_check_base(context, address, &allocation));
  if (allocation->kind != MEMORY_IMPORTED)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx did not come from cuIpcOpenMemHandle", address);
  if (allocation->opens == 1) return luacuda_close_after_work(&allocation->object);
  allocation->opens--;
  return CUDA_SUCCESS;
}
