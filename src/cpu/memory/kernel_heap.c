/* The heap behind malloc in a kernel. It is divided into grains of GRAIN bytes, and a block is a run of grains. The
 * record of each grain is kept outside the heap, where no kernel can corrupt it. The records let the memory checker
 * bound each block by its own size. */
#include "cpu/memory/kernel_heap.h"

#include <stdlib.h>

enum { GRAIN = 16 };

/* One for each GRAIN bytes. */
typedef struct {
  uint32_t start; /* 1 + the grain at which its block starts, or 0 if it is free */
  uint32_t size;  /* of the block that starts here */
} Grain;

typedef struct Heap {
  Object object;
  Allocation *allocation;
  Span span;
  Grain *grains;
  size_t count;
  size_t next;     /* where the search resumes, so that freed memory is the last to be used again */
  size_t too_many; /* no run of this many grains is free; 0 if unknown */
} Heap;

/* The heap has its own lock. With the driver's, a kernel that allocates in a loop would starve the host's calls. */
static pthread_mutex_t heap_lock = PTHREAD_MUTEX_INITIALIZER;

static void close_heap(Object *object) {
  Heap *heap = (Heap *)object;
  pthread_mutex_lock(&heap_lock);
  object->context->heap = NULL;
  pthread_mutex_unlock(&heap_lock);
  luacuda_memory_drop(heap->allocation);
  free(heap->grains);
}

static const ObjectKind heap_kind = {.name = "heap", .close = close_heap};

CUresult luacuda_heap_open(Context *context) {
  size_t count = context->limits[CU_LIMIT_MALLOC_HEAP_SIZE] / GRAIN;
  if (!count || context->heap) return CUDA_SUCCESS;
  Heap *heap = luacuda_object_new(&heap_kind, sizeof *heap, context);
  if (!heap) return FAIL_HOST_MEMORY();
  heap->count = count < UINT32_MAX ? count : UINT32_MAX - 1;
  CUresult result = luacuda_memory_reserve(context, heap->count * GRAIN, &heap->allocation, &heap->span);
  if (result == CUDA_SUCCESS && !(heap->grains = calloc(heap->count, sizeof(Grain)))) result = FAIL_HOST_MEMORY();
  if (result != CUDA_SUCCESS) {
    luacuda_object_close(&heap->object);
    return result;
  }
  if (heap->span.shadow) luacuda_shadow_track_unset(heap->span.shadow);
  pthread_mutex_lock(&heap_lock);
  context->heap = heap;
  pthread_mutex_unlock(&heap_lock);
  return CUDA_SUCCESS;
}

/* One grain more than the bytes need, so that an overrun does not land in the next block. */
static size_t grains_for(uint64_t size) { return (size + GRAIN - 1) / GRAIN + 1; }

/* The first free run from `from` on, or `heap->count`. */
static size_t find_run(const Heap *heap, size_t from, size_t length) {
  for (size_t at = from; at < heap->count;) {
    const Grain *grain = &heap->grains[at++];
    if (grain->start)
      from = at = grain->start - 1 + grains_for(heap->grains[grain->start - 1].size);
    else if (at - from == length)
      return from;
  }
  return heap->count;
}

static void mark(Heap *heap, size_t first, uint32_t size, uint32_t start) {
  for (size_t i = 0; i < grains_for(size); i++) heap->grains[first + i] = (Grain){start, size};
}

static CUdeviceptr allocate(Heap *heap, uint32_t size) {
  size_t length = grains_for(size);
  if (length > heap->count || (heap->too_many && length >= heap->too_many)) return 0;
  size_t first = find_run(heap, heap->next, length);
  if (first == heap->count) first = find_run(heap, 0, length);
  if (first == heap->count) {
    heap->too_many = length;
    return 0;
  }
  mark(heap, first, size, (uint32_t)first + 1);
  heap->next = first + length;
  return heap->span.address + first * GRAIN;
}

CUdeviceptr luacuda_heap_allocate(const Context *context, uint64_t size) {
  pthread_mutex_lock(&heap_lock);
  Heap *heap = context->heap;
  CUdeviceptr address = heap && size <= UINT32_MAX ? allocate(heap, (uint32_t)size) : 0;
  pthread_mutex_unlock(&heap_lock);
  return address;
}

/* NULL outside the heap. */
static const Grain *grain_at(const Heap *heap, CUdeviceptr address) {
  return heap && address - heap->span.address < heap->span.size ? &heap->grains[(address - heap->span.address) / GRAIN]
                                                                : NULL;
}

static size_t block_offset(const Grain *grain) { return (size_t)(grain->start - 1) * GRAIN; }

bool luacuda_heap_release(const Context *context, CUdeviceptr address) {
  pthread_mutex_lock(&heap_lock);
  Heap *heap = context->heap;
  const Grain *grain = grain_at(heap, address);
  bool is_block = grain && grain->start && heap->span.address + block_offset(grain) == address;
  if (is_block) {
    mark(heap, grain->start - 1, grain->size, 0);
    heap->too_many = 0;
  }
  pthread_mutex_unlock(&heap_lock);
  return is_block;
}

bool luacuda_heap_find(const Context *context, CUdeviceptr address, Span *block) {
  pthread_mutex_lock(&heap_lock);
  const Heap *heap = context->heap;
  const Grain *grain = grain_at(heap, address);
  if (grain && grain->start) {
    block->address = heap->span.address + block_offset(grain);
    block->host = heap->span.host + block_offset(grain);
    block->size = grain->size;
  } else if (grain) {
    *block = (Span){0};
  }
  pthread_mutex_unlock(&heap_lock);
  return grain != NULL;
}
