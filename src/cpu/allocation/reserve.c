/* Creates memory pools, gets and sets their attributes, and counts the memory that they hold. */
#include "cpu/allocation/reserve.h"

#include <string.h>

typedef struct {
  uint64_t current, high;
} Level;

struct Reserve {
  Object object;
  Device *device;
  Link listed;
  Level reserved, used;
  uint64_t threshold;
  size_t limit;
};

/* The pools that a synchronization may trim. One with the highest threshold is left out. */
static Link reserves = {&reserves, &reserves};

/* Each device's default pool, which is made at its first use, and the handle that cuDeviceSetMemPool was given. */
static struct {
  Reserve *default_pool;
  uint64_t chosen;
} device_pools[DEVICE_MAX_COUNT];

static bool is_default(const Reserve *reserve) {
  return reserve == device_pools[reserve->device->ordinal].default_pool;
}

static void raise_level(Level *level, uint64_t value) {
  level->current = value;
  if (value > level->high) level->high = value;
}

static void trim(Reserve *reserve, uint64_t keep) {
  if (keep >= reserve->reserved.current) return;
  uint64_t kept = keep > reserve->used.current ? device_padded(keep) : reserve->used.current;
  luacuda_device_refund(reserve->device, reserve->reserved.current - kept);
  reserve->reserved.current = kept;
}

static void trim_to_threshold(Reserve *reserve) {
  trim(reserve, reserve->threshold / DEVICE_ALIGNMENT * DEVICE_ALIGNMENT);
}

static void close_reserve(Object *object) {
  Reserve *reserve = (Reserve *)object;
  list_remove(&reserve->listed);
  trim(reserve, 0);
}

static const ObjectKind reserve_kind = {"memory pool", close_reserve, NULL};

/* NVIDIA documents invalid_value, not invalid_handle, for the functions that take a pool. */
CUresult luacuda_reserve_check(CUmemoryPool handle, const Device *device, Reserve **reserve) {
  *reserve = luacuda_object_check(&reserve_kind, (uintptr_t)handle, NULL);
  if (!*reserve) return CUDA_ERROR_INVALID_VALUE;
  if (!device || device == (*reserve)->device) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver cannot allocate from the pool of another device");
}

#define ENTER_RESERVE(variable, handle)                                                                                \
  ENTER();                                                                                                             \
  Reserve *variable = NULL;                                                                                            \
  TRY(luacuda_reserve_check((handle), NULL, &(variable)))

void luacuda_reserve_retain(Reserve *reserve) { luacuda_object_retain(&reserve->object); }
void luacuda_reserve_release(Reserve *reserve) { luacuda_object_release(&reserve->object); }

size_t luacuda_reserve_room(const Reserve *reserve) {
  size_t max = reserve->reserved.current + (reserve->device->total - reserve->device->used);
  return (max < reserve->limit ? max : reserve->limit) - reserve->used.current;
}

CUresult luacuda_reserve_allocate(Reserve *reserve, Context *context, size_t size, Allocation **allocation) {
  if (!reserve->object.handle) return FAIL(CUDA_ERROR_INVALID_VALUE, "the memory pool has been destroyed");
  if (size > reserve->limit - reserve->used.current)
    return FAIL(CUDA_ERROR_OUT_OF_MEMORY, "%zu bytes were asked for, but the pool has %zu in use of at most %zu", size,
                (size_t)reserve->used.current, reserve->limit);
  size_t idle = reserve->reserved.current - reserve->used.current;
  size_t reused = size < idle ? device_padded(size) : idle;
  reserve->device->used -= reused;
  CUresult result = luacuda_allocation_new(context, MEMORY_POOLED, size, allocation);
  if (result != CUDA_SUCCESS) {
    reserve->device->used += reused;
    return result;
  }
  raise_level(&reserve->reserved, reserve->reserved.current - reused + device_padded(size));
  raise_level(&reserve->used, reserve->used.current + device_padded(size));
  (*allocation)->reserve = reserve;
  luacuda_reserve_retain(reserve);
  return CUDA_SUCCESS;
}

void luacuda_reserve_take_back(Reserve *reserve, size_t size) {
  reserve->used.current -= device_padded(size);
  if (!reserve->object.handle) trim(reserve, 0);
  if (is_default(reserve)) trim_to_threshold(reserve);
  luacuda_reserve_release(reserve);
}

CUresult luacuda_reserve_trim_all(CUresult synchronized) {
  for (Link *link = reserves.next; link != &reserves; link = link->next)
    trim_to_threshold(CONTAINER(link, Reserve, listed));
  return synchronized;
}

static Reserve *new_reserve(Device *device, size_t max_size) {
  Reserve *made = luacuda_object_new(&reserve_kind, sizeof *made, NULL);
  if (!made) return NULL;
  made->device = device;
  made->limit = max_size > 0 && max_size < device->total ? device_padded(max_size) : SIZE_MAX;
  list_init(&made->listed);
  list_append(&reserves, &made->listed);
  return made;
}

static Reserve *default_reserve(Device *device) {
  Reserve **slot = &device_pools[device->ordinal].default_pool;
  if (!*slot) *slot = new_reserve(device, 0);
  return *slot;
}

Reserve *luacuda_reserve_current(Device *device) {
  Reserve *chosen = luacuda_object_find(&reserve_kind, device_pools[device->ordinal].chosen);
  return chosen ? chosen : default_reserve(device);
}

void luacuda_reserve_trim_default(const Device *device) {
  if (device_pools[device->ordinal].default_pool) trim(device_pools[device->ordinal].default_pool, 0);
}

uint64_t luacuda_reserve_handle(const Reserve *reserve) { return reserve->object.handle; }

static CUresult give_pool(CUmemoryPool *pool, const Reserve *reserve) {
  REQUIRE(pool);
  if (!reserve) return FAIL_HOST_MEMORY();
  *pool = object_handle(&reserve->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
  ENTER_DEVICE(found, device);
  return give_pool(pool, default_reserve(found));
}

CUresult CUDAAPI cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
  ENTER_DEVICE(found, device);
  return give_pool(pool, luacuda_reserve_current(found));
}

CUresult CUDAAPI cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
  ENTER_RESERVE(reserve, pool);
  if (reserve->device->ordinal != device)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the pool is on device %d, not %d", reserve->device->ordinal, device);
  device_pools[device].chosen = reserve->object.handle;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool pool, CUmemLocation *location) {
  ENTER_RESERVE(reserve, pool);
  REQUIRE(flags);
  REQUIRE(location);
  if (location->type != CU_MEM_LOCATION_TYPE_DEVICE)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the location must be a device");
  Device *device = NULL;
  TRY(luacuda_device_check(location->id, &device));
  *flags = device == reserve->device ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE : CU_MEM_ACCESS_FLAGS_PROT_NONE;
  return CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemPoolProps *properties) {
  static const unsigned char zeros[sizeof properties->reserved];
  if (properties->allocType == CU_MEM_ALLOCATION_TYPE_INVALID ||
      properties->location.type == CU_MEM_LOCATION_TYPE_INVALID)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a pool needs an allocation type and a location");
  if (properties->win32SecurityAttributes || memcmp(properties->reserved, zeros, sizeof zeros) != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a pool's security attributes and reserved bytes must be zero");
  if (properties->allocType != CU_MEM_ALLOCATION_TYPE_PINNED ||
      properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE || properties->handleTypes != CU_MEM_HANDLE_TYPE_NONE ||
      properties->usage != 0)
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has only pools of plain device memory, with no export");
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
  ENTER();
  REQUIRE(pool);
  REQUIRE(properties);
  TRY(check_properties(properties));
  Device *device = NULL;
  if (luacuda_device_check(properties->location.id, &device) != CUDA_SUCCESS) return CUDA_ERROR_INVALID_VALUE;
  return give_pool(pool, new_reserve(device, properties->maxSize));
}

CUresult CUDAAPI cuMemPoolDestroy(CUmemoryPool pool) {
  ENTER_RESERVE(reserve, pool);
  if (is_default(reserve)) return FAIL(CUDA_ERROR_INVALID_VALUE, "a device's default pool cannot be destroyed");
  luacuda_object_close(&reserve->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemPoolTrimTo(CUmemoryPool pool, size_t keep) {
  ENTER_RESERVE(reserve, pool);
  trim(reserve, keep);
  return CUDA_SUCCESS;
}

static CUresult find_attribute(Reserve *reserve, CUmemPool_attribute attribute, uint64_t **number) {
  switch (attribute) {
  case CU_MEMPOOL_ATTR_RELEASE_THRESHOLD: *number = &reserve->threshold; return CUDA_SUCCESS;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT: *number = &reserve->reserved.current; return CUDA_SUCCESS;
  case CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH: *number = &reserve->reserved.high; return CUDA_SUCCESS;
  case CU_MEMPOOL_ATTR_USED_MEM_CURRENT: *number = &reserve->used.current; return CUDA_SUCCESS;
  case CU_MEMPOOL_ATTR_USED_MEM_HIGH: *number = &reserve->used.high; return CUDA_SUCCESS;
  default: return FAIL(CUDA_ERROR_INVALID_VALUE, "the CPU driver has no pool attribute %d", (int)attribute);
  }
}

CUresult CUDAAPI cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  ENTER_RESERVE(reserve, pool);
  REQUIRE(value);
  uint64_t *number = NULL;
  TRY(find_attribute(reserve, attribute, &number));
  memcpy(value, number, sizeof *number);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
  ENTER_RESERVE(reserve, pool);
  REQUIRE(value);
  uint64_t *number = NULL;
  TRY(find_attribute(reserve, attribute, &number));
  uint64_t given = 0;
  memcpy(&given, value, sizeof given);
  if (number == &reserve->reserved.current || number == &reserve->used.current)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the pool attribute %d is read-only", (int)attribute);
  if (number != &reserve->threshold && given != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "a pool's high watermark can only be reset to 0");
  *number = given;
  if (reserve->threshold == UINT64_MAX)
    list_remove(&reserve->listed);
  else
    list_append(&reserves, &reserve->listed);
  return CUDA_SUCCESS;
}
