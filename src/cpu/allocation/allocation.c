/* Creates allocations, finds them by address, and says where a bad address lies. */
#include "cpu/allocation/allocation.h"

#include "cpu/allocation/in_use.h"
#include "cpu/allocation/reserve.h"
#include "driver/invariant.h"

#include <stdio.h>

/* Device addresses keep increasing, with a gap after each block, so that an overrun or a stale pointer hits no other
 * block. */
enum { GUARD_GAP = 1 << 20, HOST_ALIGNMENT = 64, REMEMBERED_FREES = 256, DESCRIPTION_SIZE = 256 };

static Range *live;
static CUdeviceptr next_address = DEVICE_ADDRESS_FIRST;
static Range freed[REMEMBERED_FREES];
static size_t free_count;

CUresult luacuda_device_charge(Device *device, size_t size) {
  size_t available = device->total - device->used;
  if (size > available || device_padded(size) > available)
    return FAIL(CUDA_ERROR_OUT_OF_MEMORY,
                "%zu bytes were asked for, but device %d has %zu free of %zu; LUACUDA_CPU_MEMORY sets the total", size,
                device->ordinal, available, device->total);
  device->used += device_padded(size);
  return CUDA_SUCCESS;
}

void luacuda_device_refund(Device *device, size_t size) {
  LUACUDA_ASSERT(device->used >= device_padded(size));
  device->used -= device_padded(size);
}

static bool is_charged(MemoryKind kind) {
  return kind != MEMORY_PINNED && kind != MEMORY_ALIAS && kind != MEMORY_IMPORTED;
}

static void close_allocation(Object *object) {
  Allocation *allocation = (Allocation *)object;
  LUACUDA_ASSERT(luacuda_allocation_find(allocation->range.address) == allocation);
  luacuda_map_remove(&live, &allocation->range);
  list_remove(&allocation->listed);
  freed[free_count++ % REMEMBERED_FREES] =
      (Range){.address = allocation->range.address, .size = allocation->range.size};
  if (allocation->reserve)
    luacuda_reserve_take_back(allocation->reserve, allocation->range.size);
  else if (is_charged(allocation->kind))
    luacuda_device_refund(allocation->device, allocation->range.size);
  if (is_write_combined(allocation)) luacuda_object_close(&allocation->twin->object);
  if (allocation->kind == MEMORY_ALIAS) allocation->twin->twin = NULL;
  luacuda_access_defer_release(allocation);
}

static void clear_allocation(Object *object) {
  Allocation *allocation = (Allocation *)object;
  if (allocation->kind != MEMORY_ALIAS) luacuda_shadow_free(allocation->shadow);
  if (allocation->kind == MEMORY_ALIAS)
    luacuda_object_release(&allocation->twin->object);
  else if (allocation->shared.bytes)
    luacuda_os_shared_close(&allocation->shared);
  else if (!allocation->registered)
    luacuda_os_free(allocation->host, allocation->range.size);
}

static const ObjectKind allocation_kind = {"allocation", close_allocation, clear_allocation};

/* Live memory is a tiny part of the address range, so after a wrap-around the search for a hole is short. */
static CUdeviceptr choose_address(size_t size) {
  for (;;) {
    if (device_padded(size) + GUARD_GAP > DEVICE_ADDRESS_END - next_address) next_address = DEVICE_ADDRESS_FIRST;
    CUdeviceptr address = next_address + GUARD_GAP;
    const Range *last = luacuda_map_floor(live, address + size + GUARD_GAP);
    bool vacant = !last || last->address + last->size <= next_address;
    next_address = vacant ? address + device_padded(size) : last->address + device_padded(last->size);
    if (vacant) return address;
  }
}

/* The host, other processes and the loader of modules write memory unseen, so the other kinds count as written. */
static bool tracks_unset(MemoryKind kind) { return kind == MEMORY_DEVICE || kind == MEMORY_POOLED; }

CUresult luacuda_allocation_adopt(Context *context, MemoryKind kind, void *host, size_t size, Allocation **allocation) {
  bool has_shadow = luacuda_device_checks() && kind != MEMORY_ALIAS;
  PtxShadow *shadow = has_shadow ? luacuda_shadow_new(host, size, tracks_unset(kind)) : NULL;
  if (has_shadow && !shadow) return FAIL_HOST_MEMORY();
  Allocation *made = luacuda_object_new(&allocation_kind, sizeof *made, kind == MEMORY_POOLED ? NULL : context);
  if (!made) {
    luacuda_shadow_free(shadow);
    return FAIL_HOST_MEMORY();
  }
  made->shadow = shadow;
  made->kind = kind;
  made->device = context->device;
  made->host = host;
  made->range.address = kind == MEMORY_PINNED || kind == MEMORY_MANAGED ? (uintptr_t)host : choose_address(size);
  made->range.size = size;
  list_init(&made->listed);
  LUACUDA_ASSERT(!luacuda_allocation_find(made->range.address));
  luacuda_map_insert(&live, &made->range);
  *allocation = made;
  return CUDA_SUCCESS;
}

/* The host can give us memory that the program freed without unregistering it. Such a registration is over. */
static void drop_stale_registrations(void *host, size_t size) {
  for (Allocation *stale; (stale = luacuda_allocation_find_overlap((uintptr_t)host, size));)
    luacuda_object_close(&stale->object);
}

static CUresult back(Context *context, MemoryKind kind, size_t size, Allocation **allocation) {
  bool visible = kind == MEMORY_PINNED || kind == MEMORY_MANAGED;
  bool fits = kind != MEMORY_PINNED || size <= luacuda_os_physical_memory();
  void *host = fits ? luacuda_os_allocate(size, visible ? DEVICE_ALIGNMENT : HOST_ALIGNMENT) : NULL;
  if (!host) return FAIL(CUDA_ERROR_OUT_OF_MEMORY, "the host cannot provide %zu bytes", size);
  if (visible) drop_stale_registrations(host, size);
  CUresult result = luacuda_allocation_adopt(context, kind, host, size, allocation);
  if (result != CUDA_SUCCESS) luacuda_os_free(host, size);
  return result;
}

CUresult luacuda_allocation_new(Context *context, MemoryKind kind, size_t size, Allocation **allocation) {
  if (size == 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "an allocation needs at least 1 byte");
  if (is_charged(kind)) TRY(luacuda_device_charge(context->device, size));
  CUresult result = back(context, kind, size, allocation);
  if (result != CUDA_SUCCESS && is_charged(kind)) luacuda_device_refund(context->device, size);
  return result;
}

static bool contains(const Range *range, CUdeviceptr address) {
  return range && address - range->address < range->size;
}

Allocation *luacuda_allocation_find(CUdeviceptr address) {
  Range *range = luacuda_map_floor(live, address);
  return contains(range, address) ? CONTAINER(range, Allocation, range) : NULL;
}

Allocation *luacuda_allocation_find_overlap(CUdeviceptr address, size_t size) {
  Range *last = luacuda_map_floor(live, address + size - 1);
  return last && last->address + last->size > address ? CONTAINER(last, Allocation, range) : NULL;
}

static bool is_reachable(const Allocation *allocation, const Context *context) {
  if (!context) return true;
  if (is_host_visible(allocation)) return !is_write_combined(allocation);
  if (allocation->kind == MEMORY_POOLED) return allocation->device == context->device;
  return luacuda_context_reaches(context, allocation->object.context);
}

const char *luacuda_allocation_why_unusable(const Allocation *allocation) {
  if (!allocation->object.handle) return "which has been freed";
  if (allocation->alloc_pending) return "which its stream has not allocated yet";
  bool orphaned = allocation->kind == MEMORY_IMPORTED && !luacuda_os_shared_exists(&allocation->shared.name);
  return orphaned ? "which the process that exported it has freed" : NULL;
}

static const Range *find_freed(CUdeviceptr address) {
  for (size_t i = 0; i < REMEMBERED_FREES; i++)
    if (contains(&freed[i], address)) return &freed[i];
  return NULL;
}

static void describe_stray(CUdeviceptr address, char *text, size_t text_size) {
  const Range *gone = find_freed(address);
  const Range *before = luacuda_map_floor(live, address);
  const Range *after = luacuda_map_next(live, address);
  CUdeviceptr past = before ? address - before->address - before->size : GUARD_GAP;
  CUdeviceptr short_by = after ? after->address - address : GUARD_GAP;
  if (gone)
    snprintf(text, text_size, "in the %zu-byte allocation at 0x%llx, which has been freed", gone->size, gone->address);
  else if (before && past < GUARD_GAP && past <= short_by)
    snprintf(text, text_size, "%llu bytes past the end of the %zu-byte allocation at 0x%llx", past, before->size,
             before->address);
  else if (after && short_by < GUARD_GAP)
    snprintf(text, text_size, "%llu bytes before the %zu-byte allocation at 0x%llx", short_by, after->size,
             after->address);
  else
    snprintf(text, text_size, "in no allocation%s", address < GUARD_GAP ? ", and close to NULL" : "");
}

static void describe(const Context *context, CUdeviceptr address, size_t size, char *text, size_t text_size) {
  const Allocation *allocation = luacuda_allocation_find(address);
  if (!allocation) {
    describe_stray(address, text, text_size);
    return;
  }
  const Range *range = &allocation->range;
  size_t room = range->size - (address - range->address);
  const char *reason = luacuda_allocation_why_unusable(allocation);
  char trouble[DESCRIPTION_SIZE] = "";
  if (context && is_write_combined(allocation))
    snprintf(trouble, sizeof trouble, ", which is write-combined: cuMemHostGetDevicePointer gives its device address");
  else if (!is_reachable(allocation, context))
    snprintf(trouble, sizeof trouble, ", which belongs to another context");
  else if (size > room)
    snprintf(trouble, sizeof trouble, ", running %zu bytes past its end", size - room);
  else if (reason)
    snprintf(trouble, sizeof trouble, ", %s", reason);
  snprintf(text, text_size, "at offset %llu of the %zu-byte allocation at 0x%llx%s", address - range->address,
           range->size, range->address, trouble);
}

CUresult luacuda_allocation_check(const Context *context, CUdeviceptr address, size_t size, Allocation **allocation) {
  Allocation *found = luacuda_allocation_find(address);
  if (found && is_reachable(found, context) && size <= found->range.size - (address - found->range.address)) {
    *allocation = found;
    return CUDA_SUCCESS;
  }
  char text[DESCRIPTION_SIZE];
  describe(context, address, size, text, sizeof text);
  if (size <= 1) return FAIL(CUDA_ERROR_INVALID_VALUE, "the address 0x%llx lies %s", address, text);
  return FAIL(CUDA_ERROR_INVALID_VALUE, "the %zu bytes from 0x%llx lie %s", size, address, text);
}

CUresult luacuda_allocation_check_base(const Context *context, CUdeviceptr address, Allocation **allocation) {
  TRY(luacuda_allocation_check(context, address, 1, allocation));
  CUdeviceptr base = (*allocation)->range.address;
  if (address == base) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "0x%llx is not the start of its allocation, which is 0x%llx", address, base);
}

CUresult luacuda_memory_check(const Context *context, CUdeviceptr address, size_t size) {
  Allocation *allocation = NULL;
  return luacuda_allocation_check(context, address, size, &allocation);
}

static Span lend(Allocation *allocation) {
  allocation->resolved = true;
  return (Span){allocation->range.address, allocation->range.size, allocation->host, allocation->shadow};
}

bool luacuda_memory_resolve(const Context *context, CUdeviceptr address, Span *span) {
  luacuda_lock();
  Allocation *allocation = luacuda_allocation_find(address);
  bool usable = allocation && !luacuda_allocation_why_unusable(allocation) && is_reachable(allocation, context);
  if (usable) *span = lend(allocation);
  luacuda_unlock();
  return usable;
}

void luacuda_memory_describe(const Context *context, CUdeviceptr address, size_t size, char *text, size_t text_size) {
  luacuda_lock();
  describe(context, address, size, text, text_size);
  luacuda_unlock();
}

CUresult luacuda_memory_reserve(Context *context, size_t size, Allocation **allocation, Span *span) {
  TRY(luacuda_allocation_new(context, MEMORY_RESERVED, size, allocation));
  luacuda_object_retain(&(*allocation)->object);
  *span = lend(*allocation);
  return CUDA_SUCCESS;
}

void luacuda_memory_drop(Allocation *allocation) {
  if (!allocation) return;
  luacuda_object_close(&allocation->object);
  luacuda_object_release(&allocation->object);
}
