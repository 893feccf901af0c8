/* Linear memory of each kind, and arrays. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <unistd.h>

CASE(fresh_memory_of_every_size_and_kind_is_dirty) {
  const size_t sizes[] = {4, MIB - 4, MIB, 9 * MIB + 4};
  for (size_t i = 0; i < COUNT(sizes) * 2; i++) {
    size_t size = sizes[i / 2];
    CUdeviceptr address = new_memory(size);
    unsigned *pinned = new_pinned(size / 4);
    CHECK(address % 512 == 0 && read_word(address) == DIRTY && read_word(address + size - 4) == DIRTY);
    CHECK(pinned[0] == DIRTY && pinned[size / 4 - 1] == DIRTY);
    OK(cuMemsetD8_v2(address, 0, size));
    OK(cuMemsetD8_v2((uintptr_t)pinned, 0, size));
    OK(cuMemFree_v2(address));
    OK(cuMemFreeHost(pinned));
  }
}

CASE(large_blocks_stay_dirty_after_the_host_reuses_every_descriptor) {
  new_memory(MIB);
  for (int descriptor = 3; descriptor < 16; descriptor++) CHECK(dup2(0, descriptor) == descriptor);
  CHECK(read_word(new_memory(MIB)) == DIRTY);
}

CASE(device_addresses_and_host_pointers_cannot_stand_in_for_each_other) {

  CUdeviceptr address = new_word(1);
  CHECK(address >> 48 != 0); /* above all that Linux maps unasked, with 4 or 5 levels of page tables */
  FAILS(INVALID_VALUE, "device address", cuMemcpyHtoD_v2(new_word(2), (void *)(uintptr_t)address, 4));
  FAILS(INVALID_VALUE, "in no allocation", cuMemcpyDtoD_v2(address, (uintptr_t)&address, 4));
}

CASE(a_block_above_4_gib_works_to_its_last_byte) {
  size_t size = ((size_t)1 << 32) + 16;
  CUdeviceptr address = new_memory(size);
  char bytes[16] = "sixteen bytes..";
  char back[16];
  OK(cuMemcpyHtoD_v2(address + size - 16, bytes, 16));
  OK(cuMemcpyDtoH_v2(back, address + size - 16, 16));
  CHECK(memcmp(back, bytes, 16) == 0 && read_word(address) == DIRTY);
  FAILS(INVALID_VALUE, "running 1 bytes past its end", cuMemcpyHtoD_v2(address + size - 15, bytes, 16));
}

BARE_CASE(a_full_device_gives_out_of_memory_until_something_is_freed) {
  setenv("LUACUDA_CPU_MEMORY", "4M", 1);
  start_driver();
  CUdeviceptr address = new_memory(3 * MIB);
  CHECK(free_memory() == MIB);
  FAILS(OUT_OF_MEMORY, "1048576 free of 4194304", cuMemAlloc_v2(&(CUdeviceptr){0}, MIB + 1));
  FAILS(OUT_OF_MEMORY, "LUACUDA_CPU_MEMORY", cuMemAlloc_v2(&(CUdeviceptr){0}, SIZE_MAX));
  FAILS(OUT_OF_MEMORY, "host", cuMemAllocHost_v2(&(void *){0}, SIZE_MAX));
  CUDA_ARRAY_DESCRIPTOR shape = {1024, 1024, CU_AD_FORMAT_FLOAT, 1};
  FAILS(OUT_OF_MEMORY, "device 0", cuArrayCreate_v2(&(CUarray){0}, &shape));
  OK(cuMemFree_v2(address));
  new_memory(4 * MIB);
  new_context(1);
  CHECK(free_memory() == 4 * MIB);
}

CASE(only_the_base_of_a_live_block_can_be_freed) {
  CUdeviceptr address = new_memory(100);
  unsigned *pinned = new_pinned(1);
  FAILS(INVALID_VALUE, "at least 1 byte", cuMemAlloc_v2(&(CUdeviceptr){0}, 0));
  FAILS(INVALID_VALUE, "not the start", cuMemFree_v2(address + 1));
  FAILS(INVALID_VALUE, "cuMemFreeHost frees", cuMemFree_v2((uintptr_t)pinned));
  FAILS(INVALID_VALUE, "cuMemFree frees", cuMemFreeHost((void *)(uintptr_t)address));
  OK(cuMemFree_v2(0));
  OK(cuMemFree_v2(address));
  CHECK(new_memory(100) != address);
  FAILS(INVALID_VALUE, "has been freed", cuMemFree_v2(address));
}

CASE(a_stray_address_is_described_by_its_nearest_block) {
  CUdeviceptr address = new_memory(400);
  new_memory(4);
  FAILS(INVALID_VALUE, "8 bytes past the end of the 400-byte", cuMemsetD8_v2(address + 408, 0, 1));
  FAILS(INVALID_VALUE, "4 bytes before the 400-byte", cuMemsetD8_v2(address - 4, 0, 1));
  FAILS(INVALID_VALUE, "close to NULL", cuMemsetD8_v2(16, 0, 1));
  CUdeviceptr base = 0;
  size_t size = 0;
  OK(cuMemGetAddressRange_v2(&base, &size, address + 399));
  CHECK(base == address && size == 400);
  FAILS(NOT_FOUND, "past the end", cuMemGetAddressRange_v2(&base, &size, address + 400));
}

CASE(a_hundred_thousand_blocks_are_each_found_as_they_come_and_go) {
  enum { BLOCKS = 100000 };
  static CUdeviceptr blocks[BLOCKS];
  size_t before = free_memory();
  for (size_t i = 0; i < BLOCKS; i++) blocks[i] = new_memory(i % 100 + 1);
  for (size_t left = BLOCKS; left > 0; left--) {
    size_t i = next_random() % left;
    CUdeviceptr base = 0;
    size_t size = 0;
    OK(cuMemGetAddressRange_v2(NULL, &size, blocks[i]));
    OK(cuMemGetAddressRange_v2(&base, NULL, blocks[i] + size - 1));
    CHECK(base == blocks[i]);
    OK(cuMemFree_v2(base));
    blocks[i] = blocks[left - 1];
  }
  CHECK(free_memory() == before);
}

STRICT_CASE(every_pitch_is_padded) {
  CUdeviceptr address = 0;
  size_t pitch = 0;
  OK(cuMemAllocPitch_v2(&address, &pitch, 416, 416, 4));
  CHECK(pitch == 512 && read_word(address + 416 * pitch - 4) == DIRTY);
  OK(cuMemAllocPitch_v2(&address, &pitch, 1024, 2, 16));
  CHECK(pitch == 1536);
  FAILS(INVALID_VALUE, "4, 8 or 16", cuMemAllocPitch_v2(&address, &pitch, 4, 4, 1));
  FAILS(INVALID_VALUE, "empty", cuMemAllocPitch_v2(&address, &pitch, 4, 0, 4));
  FAILS(INVALID_VALUE, "pitch", cuMemAllocPitch_v2(&address, &pitch, SIZE_MAX, 1, 4));
  FAILS(OUT_OF_MEMORY, "too large to allocate", cuMemAllocPitch_v2(&address, &pitch, 4, SIZE_MAX / 256, 4));
}

STRICT_CASE(mapped_memory_has_a_device_address_which_differs_if_write_combined) {
  unsigned *host = NULL;
  CUdeviceptr address = 0;
  FAILS(INVALID_VALUE, "flags", cuMemHostAlloc((void **)&host, 8, 8));
  OK(cuMemHostAlloc((void **)&host, 8, 0));
  FAILS(INVALID_VALUE, "DEVICEMAP", cuMemHostGetDevicePointer_v2(&address, host, 0));
  FAILS(INVALID_VALUE, "not pinned", cuMemHostGetDevicePointer_v2(&address, &address, 0));
  OK(cuMemHostAlloc((void **)&host, 8, CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED));
  FAILS(INVALID_VALUE, "flags", cuMemHostGetDevicePointer_v2(&address, host, 1));
  OK(cuMemHostGetDevicePointer_v2(&address, host + 1, 0));
  OK(cuMemsetD32_v2(address, 77, 1));
  CHECK(address != (uintptr_t)(host + 1) && host[1] == 77);
  FAILS(INVALID_VALUE, "write-combined", cuMemsetD32_v2((uintptr_t)host, 0, 1));
  OK(cuMemcpyDtoH_v2(host, new_word(5), 4));
  CHECK(host[0] == 5);
  OK(cuMemFreeHost(host));
  FAILS(INVALID_VALUE, "freed", cuMemsetD32_v2(address, 0, 1));
  OK(cuMemHostAlloc((void **)&host, 8, CU_MEMHOSTALLOC_WRITECOMBINED));
  OK(cuCtxDestroy_v2(current()));
}

static uint64_t pointer_attribute(CUpointer_attribute which, CUdeviceptr address) {
  uint64_t value = 0;
  OK(cuPointerGetAttribute(&value, which, address));
  return value;
}

CASE(a_pointer_tells_its_kind_owner_and_range) {
  CUcontext context = new_context(1);
  CUdeviceptr device = new_memory(100);
  CUdeviceptr pinned = (uintptr_t)new_pinned(2);
  CUdeviceptr managed = 0;
  FAILS(INVALID_VALUE, "flags", cuMemAllocManaged(&managed, 8, 0));
  OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
  *(unsigned *)(uintptr_t)managed = 12;
  CHECK(read_word(managed) == 12);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_CONTEXT, device + 9) == (uintptr_t)context);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, device) == 1);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, device + 9) == device);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, device + 9) == 100);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, device) == CU_MEMORYTYPE_DEVICE);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pinned) == CU_MEMORYTYPE_HOST);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, pinned + 4) == pinned + 4);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_HOST_POINTER, managed + 4) == managed + 4);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, managed) &&
        !pointer_attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, device));
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE, device) == 1);
  CHECK(pointer_attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, device) !=
        pointer_attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, pinned));
  FAILS(INVALID_VALUE, "cannot reach", cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_HOST_POINTER, device));
  FAILS(INVALID_VALUE, "no allocation",
        cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_CONTEXT, (uintptr_t)&device));
  FAILS(INVALID_VALUE, "attribute 99", cuPointerGetAttribute(&managed, 99, device));
  OK(cuCtxPopCurrent_v2(NULL));
  FAILS(INVALID_VALUE, "another context", cuPointerGetAttribute(&managed, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, device));
}

CASE(an_array_keeps_its_descriptor) {
  size_t before = free_memory();
  CUarray array = NULL;
  CUDA_ARRAY_DESCRIPTOR flat = {16, 8, CU_AD_FORMAT_HALF, 4};
  CUDA_ARRAY3D_DESCRIPTOR deep;
  OK(cuArrayCreate_v2(&array, &flat));
  OK(cuArray3DGetDescriptor_v2(&deep, array));
  CHECK(deep.Width == 16 && deep.Height == 8 && deep.Depth == 0 && free_memory() == before - 1024);
  memset(&flat, 0, sizeof flat);
  OK(cuArrayGetDescriptor_v2(&flat, array));
  CHECK(flat.Width == 16 && flat.Height == 8 && flat.Format == CU_AD_FORMAT_HALF && flat.NumChannels == 4);
  OK(cuArrayDestroy(array));
  CHECK(free_memory() == before);
  OK(cuArrayGetDescriptor_v2(&flat, new_array(2, 3, 4, 1)));
  CHECK(flat.Width == 2 && flat.Height == 3);
}

CASE(an_impossible_array_is_refused) {
#define CREATE(...) cuArray3DCreate_v2(&(CUarray){0}, &(CUDA_ARRAY3D_DESCRIPTOR){__VA_ARGS__})
  FAILS(INVALID_VALUE, "1, 2 or 4 channels", CREATE(4, 4, 0, CU_AD_FORMAT_FLOAT, 3, 0));
  FAILS(INVALID_VALUE, "0xb0", CREATE(4, 4, 0, 0xB0, 1, 0));
  FAILS(INVALID_VALUE, "cannot be", CREATE(0, 0, 0, CU_AD_FORMAT_FLOAT, 1, 0));
  FAILS(INVALID_VALUE, "cannot be", CREATE(4, 0, 4, CU_AD_FORMAT_FLOAT, 1, 0));
  FAILS(INVALID_VALUE, "too large", CREATE(16385, 1, 1, CU_AD_FORMAT_FLOAT, 1, 0));
  FAILS(INVALID_VALUE, "too large", CREATE(SIZE_MAX, SIZE_MAX, 0, CU_AD_FORMAT_FLOAT, 1, 0));
  FAILS(INVALID_VALUE, "gathering", CREATE(4, 0, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_TEXTURE_GATHER));
  FAILS(INVALID_VALUE, "gathering", CREATE(32769, 1, 0, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_TEXTURE_GATHER));
  FAILS(INVALID_VALUE, "flags", CREATE(4, 0, 0, CU_AD_FORMAT_FLOAT, 1, 1 << 20));
  FAILS(NOT_SUPPORTED, "layered", CREATE(4, 4, 4, CU_AD_FORMAT_FLOAT, 1, CUDA_ARRAY3D_LAYERED));
  FAILS(INVALID_VALUE, "NULL", cuArrayCreate_v2(&(CUarray){0}, NULL));
}

CASE(pooled_memory_lives_from_its_allocation_to_its_free_in_stream_order) {
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  unsigned *result = new_pinned(1);
  size_t before = free_memory();
  CUdeviceptr address = 0;
  OK(cuMemAllocAsync(&address, 4, stream));
  OK(cuMemsetD32Async(address, 8, 1, stream));
  OK(cuMemcpyDtoHAsync_v2(result, address, 4, stream));
  OK(cuMemFreeAsync(address, stream));
  FAILS(INVALID_VALUE, "queued already", cuMemFreeAsync(address, stream));
  FAILS(INVALID_VALUE, "queued already", cuMemFree_v2(address));
  FAILS(INVALID_VALUE, "neither", cuMemFreeAsync((uintptr_t)result, stream));
  FAILS(INVALID_HANDLE, "stream", cuMemAllocAsync(&address, 4, (CUstream)result));
  OK(cuStreamSynchronize(stream));
  CHECK(*result == 8 && free_memory() == before);
}

CASE(pooled_memory_used_or_freed_in_another_stream_without_a_wait_faults) {
  CUdeviceptr address = 0;
  OK(cuMemAllocAsync(&address, 4, new_stream(CU_STREAM_NON_BLOCKING)));
  FAILS(ILLEGAL_ADDRESS, "its stream has not allocated yet", cuMemcpyDtoH_v2(&(unsigned){0}, address, 4));
  new_context(0);
  OK(cuMemAllocAsync(&address, 4, new_stream(CU_STREAM_NON_BLOCKING)));
  OK(cuMemFreeAsync(address, NULL));
  FAILS(ILLEGAL_ADDRESS, "freed before", cuCtxSynchronize());
}

BARE_CASE(queued_frees_make_room_for_new_blocks) {
  setenv("LUACUDA_CPU_MEMORY", "4M", 1);
  start_driver();
  CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
  for (int i = 0; i < 20; i++) {
    CUdeviceptr address = 0;
    OK(cuMemAllocAsync(&address, 3 * MIB, stream));
    OK(cuMemFreeAsync(address, stream));
  }
  new_memory(4 * MIB);
}
