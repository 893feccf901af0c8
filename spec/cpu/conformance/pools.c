/* Memory pools from cuMemPoolCreate. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

static CUmemPoolProps plain(void) {
  return (CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
}

static CUmemoryPool new_pool(uint64_t threshold) {
  CUmemPoolProps properties = plain();
  CUmemoryPool pool = NULL;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
  return pool;
}

static uint64_t attribute(CUmemoryPool pool, CUmemPool_attribute which) {
  uint64_t value = 1;
  OK(cuMemPoolGetAttribute(pool, which, &value));
  return value;
}

static uint64_t reserved(CUmemoryPool pool) { return attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT); }
static uint64_t used(CUmemoryPool pool) { return attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT); }

static CUdeviceptr take(CUmemoryPool pool, size_t size) {
  CUdeviceptr address = 0;
  OK(cuMemAllocFromPoolAsync(&address, size, pool, NULL));
  return address;
}

CASE(a_pool_keeps_freed_memory_up_to_its_threshold_at_each_kind_of_synchronization) {
  size_t before = free_memory();
  CUmemoryPool pool = new_pool(MIB);
  CUevent event = new_event(0);
  CHECK(attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) == MIB);
  for (int kind = 0; kind < 3; kind++) {
    OK(cuMemFreeAsync(take(pool, 3 * MIB), NULL));
    OK(cuEventRecord(event, NULL));
    while (cuEventQuery(event) == CUDA_ERROR_NOT_READY) continue;
    CHECK(used(pool) == 0 && reserved(pool) == 3 * MIB && free_memory() == before - 3 * MIB);
    OK(kind == 0 ? cuCtxSynchronize() : kind == 1 ? cuStreamSynchronize(NULL) : cuEventSynchronize(event));
    CHECK(reserved(pool) == MIB && free_memory() == before - MIB);
  }
  CHECK(attribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH) == 3 * MIB);
  OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH, &(uint64_t){0}));
  CHECK(attribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH) == 0);
}

BARE_CASE(a_pool_reuses_its_memory_and_others_get_it_only_after_a_trim) {
  setenv("LUACUDA_CPU_MEMORY", "4M", 1);
  start_driver();
  CUmemoryPool pool = new_pool(UINT64_MAX);
  CUdeviceptr last = 0;
  for (int i = 0; i < 5; i++) {
    CUdeviceptr address = take(pool, 3 * MIB);
    CHECK(address != last && reserved(pool) == 3 * MIB);
    OK(cuMemFreeAsync(address, NULL));
    last = address;
  }
  CUdeviceptr kept = take(pool, 2 * MIB - 1);
  FAILS(OUT_OF_MEMORY, "free of", cuMemAlloc_v2(&last, 2 * MIB));
  FAILS(OUT_OF_MEMORY, "free of", cuMemAllocFromPoolAsync(&last, 3 * MIB, pool, NULL));
  CHECK(free_memory() == MIB && used(pool) == 2 * MIB);
  OK(cuMemPoolTrimTo(pool, 2 * MIB + 1));
  CHECK(reserved(pool) == 2 * MIB + 512);
  OK(cuMemPoolTrimTo(pool, 0));
  new_memory(2 * MIB);
  CHECK(read_word(kept) == DIRTY);
}

CASE(a_pool_outlives_contexts_and_its_blocks_outlive_it) {
  size_t before = free_memory();
  CUcontext maker = new_context(0);
  CUmemoryPool pool = new_pool(UINT64_MAX);
  CUdeviceptr live = take(pool, MIB);
  CUdeviceptr queued = take(pool, MIB);
  OK(cuMemFreeAsync(take(pool, MIB), NULL));
  OK(cuCtxDestroy_v2(maker));
  CHECK(reserved(pool) == 3 * MIB);
  OK(cuMemFreeAsync(queued, NULL));
  OK(cuMemPoolDestroy(pool));
  CHECK(free_memory() == before - 2 * MIB && read_word(live) == DIRTY);
  OK(cuMemFree_v2(live));
  CHECK(free_memory() == before);
  FAILS(INVALID_VALUE, "destroyed", cuMemPoolTrimTo(pool, 0));
  FAILS(INVALID_VALUE, "destroyed", cuMemAllocFromPoolAsync(&live, 4, pool, NULL));
}

CASE(a_pool_refuses_bad_properties_and_attributes_and_keeps_to_its_size) {
  CUmemoryPool pool = NULL;
  FAILS(INVALID_VALUE, "allocation type", cuMemPoolCreate(&pool, &(CUmemPoolProps){0}));
  CUmemPoolProps properties = plain();
  properties.location.id = 2;
  FAILS(INVALID_VALUE, "device", cuMemPoolCreate(&pool, &properties));
  properties.location.id = 1;
  OK(cuMemPoolCreate(&pool, &properties));
  FAILS(NOT_SUPPORTED, "another device", cuMemAllocFromPoolAsync(&(CUdeviceptr){0}, 4, pool, NULL));
  properties = plain();
  properties.maxSize = MIB;
  OK(cuMemPoolCreate(&pool, &properties));
  OK(cuMemFreeAsync(take(pool, MIB), NULL));
  take(pool, MIB);
  FAILS(OUT_OF_MEMORY, "at most", cuMemAllocFromPoolAsync(&(CUdeviceptr){0}, 4, pool, NULL));
  FAILS(INVALID_VALUE, "read-only", cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &(uint64_t){0}));
  FAILS(INVALID_VALUE, "reset to 0", cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &(uint64_t){1}));
}
