/* The calls on memory that only other clients make: registering it, asking about pointers, and a device's pools. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

CASE(registered_memory_is_pinned_until_it_is_unregistered) {
  static unsigned words[4] = {1, 2, 3, 4};
  CUdeviceptr address = 0;
  unsigned flags = 0;
  OK(cuMemHostRegister_v2(words + 1, 8, CU_MEMHOSTREGISTER_DEVICEMAP));
  OK(cuMemHostGetFlags(&flags, words + 2));
  OK(cuMemHostGetDevicePointer_v2(&address, words + 1, 0));
  CUfunction kernel = new_kernel("ld.global.u32 %value, [%first]; st.global.u32 [%second], %value;");
  OK(launch_one(kernel, NULL, address, address + 4));
  CHECK(flags == CU_MEMHOSTALLOC_DEVICEMAP && words[2] == 3);
  FAILS(INVALID_VALUE, "cuMemHostUnregister", cuMemFreeHost(words + 1));
  FAILS(INVALID_VALUE, "not the start", cuMemHostUnregister(words + 2));
  OK(cuMemHostUnregister(words + 1));
  CHECK(words[2] == 2);
  FAILS(HOST_MEMORY_NOT_REGISTERED, "not registered", cuMemHostUnregister(words + 1));
  FAILS(INVALID_VALUE, "not pinned", cuMemHostGetFlags(&flags, words + 1));
}

CASE(a_range_that_cannot_be_registered_is_refused) {
  static char bytes[30];
  OK(cuMemHostRegister_v2(bytes + 10, 10, 0));
  FAILS(HOST_MEMORY_ALREADY_REGISTERED, "overlaps", cuMemHostRegister_v2(bytes, 11, 0));
  FAILS(HOST_MEMORY_ALREADY_REGISTERED, "overlaps", cuMemHostRegister_v2(bytes + 19, 2, 0));
  FAILS(HOST_MEMORY_ALREADY_REGISTERED, "overlaps", cuMemHostRegister_v2(bytes, 30, 0));
  FAILS(INVALID_VALUE, "overlaps", cuMemHostRegister_v2(new_pinned(1), 4, 0));
  FAILS(INVALID_VALUE, "not a range", cuMemHostRegister_v2(bytes, 0, 0));
  FAILS(INVALID_VALUE, "not a range", cuMemHostRegister_v2(bytes, SIZE_MAX, 0));
  FAILS(INVALID_VALUE, "flags", cuMemHostRegister_v2(bytes, 1, 16));
  FAILS(NOT_SUPPORTED, "read-only", cuMemHostRegister_v2(bytes, 1, CU_MEMHOSTREGISTER_READ_ONLY));
  FAILS(HOST_MEMORY_NOT_REGISTERED, "not registered", cuMemHostUnregister(new_pinned(1)));
  OK(cuMemHostRegister_v2(bytes, 10, 0));
  OK(cuMemHostRegister_v2(bytes + 20, 10, 0));
  OK(cuCtxDestroy_v2(current()));
  new_context(0);
  OK(cuMemHostRegister_v2(bytes, 30, 0));
}

CASE(several_attributes_of_a_pointer_come_at_once_and_are_zero_for_a_stranger) {
  new_context(1);
  CUdeviceptr address = new_memory(100);
  CUpointer_attribute which[] = {CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                                 CU_POINTER_ATTRIBUTE_HOST_POINTER};
  int ordinal[2] = {9, 9};
  size_t size = 9;
  void *host = &size;
  void *values[] = {ordinal, &size, (void *)&host};
  OK(cuPointerGetAttributes(3, which, values, address + 5));
  CHECK(ordinal[0] == 1 && ordinal[1] == 9 && size == 100 && !host);
  OK(cuPointerGetAttributes(3, which, values, (uintptr_t)&size));
  CHECK(ordinal[0] == 0 && ordinal[1] == 9 && size == 0);
  FAILS(INVALID_VALUE, "attribute 99", cuPointerGetAttributes(1, &(CUpointer_attribute){99}, values, address));
}

STRICT_CASE(sync_memops_makes_plain_copies_and_memsets_finish) {
  CUdeviceptr word = new_word(1);
  OK(cuMemsetD32_v2(word, 2, 1));
  OK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, word));
  CHECK(peek_word(word) == 2);
  OK(cuMemsetD32_v2(word, 3, 1));
  CHECK(peek_word(word) == 3);
  OK(cuMemcpyHtoD_v2(word, &(unsigned){4}, 4));
  CHECK(peek_word(word) == 4);
  unsigned is_set = 0;
  OK(cuPointerGetAttribute(&is_set, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, word));
  CHECK(is_set == 1);
  FAILS(INVALID_VALUE, "cannot be set", cuPointerSetAttribute(&is_set, CU_POINTER_ATTRIBUTE_IS_MANAGED, word));
}

CASE(only_a_whole_managed_block_attaches_to_a_stream) {
  CUdeviceptr managed = 0;
  CUstream stream = new_stream(0);
  OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_HOST));
  OK(cuStreamAttachMemAsync(stream, managed, 0, CU_MEM_ATTACH_SINGLE));
  OK(cuStreamAttachMemAsync(NULL, managed, 8, CU_MEM_ATTACH_GLOBAL));
  FAILS(INVALID_VALUE, "legacy stream", cuStreamAttachMemAsync(NULL, managed, 0, CU_MEM_ATTACH_SINGLE));
  FAILS(INVALID_VALUE, "whole block", cuStreamAttachMemAsync(stream, managed, 4, CU_MEM_ATTACH_HOST));
  FAILS(INVALID_VALUE, "managed", cuStreamAttachMemAsync(stream, new_memory(8), 0, CU_MEM_ATTACH_HOST));
  FAILS(INVALID_VALUE, "flags", cuStreamAttachMemAsync(stream, managed, 0, 3));
}

static CUmemoryPool pool_of_new_block(void) {
  CUdeviceptr address = 0;
  CUmemoryPool pool = NULL;
  OK(cuMemAllocAsync(&address, 4, NULL));
  OK(cuPointerGetAttribute((void *)&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, address));
  return pool;
}

CASE(a_device_allocates_from_its_current_pool) {
  CUmemoryPool usual = NULL;
  CUmemoryPool made = NULL;
  CUmemoryPool now = NULL;
  OK(cuDeviceGetDefaultMemPool(&usual, 0));
  CHECK(pool_of_new_block() == usual);
  FAILS(INVALID_VALUE, "default pool", cuMemPoolDestroy(usual));
  CUmemLocation location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  OK(cuMemPoolCreate(&made, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location}));
  FAILS(INVALID_VALUE, "on device 0", cuDeviceSetMemPool(1, made));
  OK(cuDeviceSetMemPool(0, made));
  OK(cuDeviceGetMemPool(&now, 0));
  CHECK(now == made && pool_of_new_block() == made);
  OK(cuMemPoolDestroy(made));
  CHECK(pool_of_new_block() == usual);
  CUmemAccess_flags access = 0;
  OK(cuMemPoolGetAccess(&access, usual, &location));
  CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  OK(cuMemPoolGetAccess(&access, usual, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 1}));
  CHECK(access == CU_MEM_ACCESS_FLAGS_PROT_NONE);
}

BARE_CASE(the_default_pool_keeps_memory_up_to_its_threshold_until_it_is_needed) {
  setenv("LUACUDA_CPU_MEMORY", "4M", 1);
  start_driver();
  CUmemoryPool pool = NULL;
  CUdeviceptr address = 0;
  OK(cuDeviceGetMemPool(&pool, 0));
  OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){UINT64_MAX}));
  OK(cuMemAllocAsync(&address, 3 * MIB, NULL));
  OK(cuMemFreeAsync(address, NULL));
  OK(cuCtxSynchronize());
  CHECK(free_memory() == MIB);
  new_memory(4 * MIB);
}
