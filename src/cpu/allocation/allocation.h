/* Allocations: the record of each block of linear memory, and the mapping from device addresses to host bytes.
 *
 * A block of device memory has two addresses. Its device address is invented, and the host has nothing mapped there, so
 * a host program that dereferences it crashes as it would with a GPU. Its bytes lie at `host`. Pinned and managed
 * memory uses the host address for both.
 *
 * An allocation is an Object. Freeing it closes it, which removes its address at once, but the bytes stay until nothing
 * uses them (see in_use.h). New memory is dirty: it is filled with DIRTY_BYTE, so that code which expects zeros
 * fails. */
#ifndef LUACUDA_CPU_ALLOCATION_ALLOCATION_H
#define LUACUDA_CPU_ALLOCATION_ALLOCATION_H

#include "cpu/allocation/address_map.h"
#include "cpu/core/context.h"
#include "cpu/os/os.h"

/* Device addresses lie in this range, where the host has nothing mapped. Pinned and managed memory lies below it, at
 * its host address; what is above it is free for a kernel's own state spaces. */
#define DEVICE_ADDRESS_FIRST (1ULL << 48)
#define DEVICE_ADDRESS_END (1ULL << 52)

typedef struct Allocation Allocation;

/* One allocation as a kernel sees it: the `size` bytes from `address` lie at `host`, aligned alike up to 16 bytes. */
typedef struct {
  CUdeviceptr address;
  size_t size;
  unsigned char *host;
  PtxShadow *shadow;
} Span;

typedef enum {
  MEMORY_DEVICE,
  MEMORY_POOLED,   /* stream-ordered; belongs to a device rather than a context */
  MEMORY_RESERVED, /* a module's variables, or a heap */
  MEMORY_IMPORTED, /* another process's */
  MEMORY_MANAGED,
  MEMORY_PINNED,
  MEMORY_ALIAS, /* the device's own address for write-combined pinned memory */
} MemoryKind;

typedef struct Reserve Reserve;

struct Allocation {
  Object object;
  MemoryKind kind;
  Range range;
  Device *device;
  Reserve *reserve; /* pooled: retained until the block is freed */
  unsigned char *host;
  PtxShadow *shadow;   /* NULL without checks; an alias has that of its pinned memory */
  SharedMemory shared; /* holds `host` once exported or imported */
  Allocation *twin;    /* an alias retains its pinned memory, which points back */
  unsigned flags;      /* pinned: as given to cuMemHostAlloc */
  size_t opens;        /* imported: how many times it was opened and not yet closed */
  Link listed;         /* imported: among all imports; pooled: in its creating context's list */
  uint64_t closed_at;
  bool alloc_pending; /* pooled: its stream has not reached the allocation yet */
  bool free_pending;  /* pooled: a free is queued */
  bool registered;    /* pinned: the bytes are the program's own, from cuMemHostRegister */
  bool sync_memops;   /* plain copies and memsets on it finish before they return */
  bool resolved;      /* a kernel has been given its host address */
};

/* Allocates dirty memory. `kind` must be one whose bytes this process owns, so not an import or an alias. */
CUresult luacuda_allocation_new(Context *context, MemoryKind kind, size_t size, Allocation **allocation);

/* Gives a device address to memory that exists. The caller sets `shared` or `twin`, to keep it alive. */
CUresult luacuda_allocation_adopt(Context *context, MemoryKind kind, void *host, size_t size, Allocation **allocation);

/* The allocation that contains `address`, or NULL. */
Allocation *luacuda_allocation_find(CUdeviceptr address);

/* An allocation that has any of the `size` bytes from `address`, or NULL. */
Allocation *luacuda_allocation_find_overlap(CUdeviceptr address, size_t size);

/* The allocation that holds all `size` bytes from `address`. Unless `context` is NULL, it must be able to reach it. */
CUresult luacuda_allocation_check(const Context *context, CUdeviceptr address, size_t size, Allocation **allocation);

/* The allocation that starts at `address`. */
CUresult luacuda_allocation_check_base(const Context *context, CUdeviceptr address, Allocation **allocation);

/* Returns NULL if work may access the allocation now. Otherwise it returns the reason, as a clause such as "which has
 * been freed". */
const char *luacuda_allocation_why_unusable(const Allocation *allocation);

static inline bool is_host_memory(const Allocation *allocation) {
  return allocation->kind == MEMORY_PINNED || allocation->kind == MEMORY_ALIAS;
}

static inline bool is_host_visible(const Allocation *allocation) {
  return is_host_memory(allocation) || allocation->kind == MEMORY_MANAGED;
}

/* Whether this is the host's address of write-combined memory. The device must use the alias instead. */
static inline bool is_write_combined(const Allocation *allocation) {
  return allocation->kind == MEMORY_PINNED && allocation->twin;
}

/* Counts `size` bytes against the device's memory, or fails with out_of_memory. */
CUresult luacuda_device_charge(Device *device, size_t size);
void luacuda_device_refund(Device *device, size_t size);

/* Finds the allocation around `address` that kernels of `context` may touch. Call it from a running operation, on any
 * thread, without the lock. It takes the lock and O(log n) time, so remember spans: each stays valid until the
 * operation returns, even if another thread frees the memory. Between operations `host` may move. */
bool luacuda_memory_resolve(const Context *context, CUdeviceptr address, Span *span);

/* Describes, for a fault report, an access of `size` bytes that did not resolve or ran past its span: "4 bytes past the
 * end of the 400-byte allocation at 0x...". Call it without the lock. */
void luacuda_memory_describe(const Context *context, CUdeviceptr address, size_t size, char *text, size_t text_size);

/* Dirty device memory that cuMemFree refuses, for a module's variables or a heap. `span->host` never moves. The caller
 * holds a reference, to be given up with luacuda_memory_drop even if the context was destroyed first. */
CUresult luacuda_memory_reserve(Context *context, size_t size, Allocation **allocation, Span *span);
void luacuda_memory_drop(Allocation *allocation);

/* Fails with invalid_value unless `size` bytes from `address` lie in one allocation that `context` may touch. */
CUresult luacuda_memory_check(const Context *context, CUdeviceptr address, size_t size);

#endif
