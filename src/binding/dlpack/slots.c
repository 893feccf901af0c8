/* Storage for exported tensors, which can tell a stale pointer from a live one.
 *
 * Scripts hold a tensor as a bare pointer, and malloc could give a deleted tensor's address to a newer one. Each tensor
 * therefore gets a *slot* whose address is never used again. Slots are allocated in order from *arenas* of reserved
 * address space. An arena is divided into *blocks*, and a block's memory goes back to the system once all of its slots
 * have been deleted. */
#include "binding/dlpack/slots.h"

#include "driver/invariant.h"
#include "driver/os/os.h"
#include "driver/os/pages.h"

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

typedef struct Slot {
  uint64_t contents[LUACUDA_SLOT_SIZE / sizeof(uint64_t)];
  SlotState state;
} Slot;

enum { BLOCK_SLOTS = LUACUDA_PAGE_BLOCK / sizeof(Slot), FIRST_BLOCKS = 16 };
_Static_assert(LUACUDA_PAGE_BLOCK % sizeof(Slot) == 0, "slots fill a block exactly");

typedef struct Arena {
  struct Arena *older;
  Slot *slots;
  size_t capacity, allocated;
  uint16_t deleted[]; /* how many slots of each block */
} Arena;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Arena *newest;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }
static void guard_forks(void) { luacuda_on_fork(take_lock, drop_lock, drop_lock); }

static void enter(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, guard_forks);
  take_lock();
}

/* Each arena is twice as large as the last, so there are few to search. */
static bool add_arena(void) {
  size_t blocks = newest ? 2 * (newest->capacity / BLOCK_SLOTS) : FIRST_BLOCKS;
  Arena *arena = calloc(1, sizeof *arena + blocks * sizeof *arena->deleted);
  if (arena) arena->slots = luacuda_pages_reserve(blocks * LUACUDA_PAGE_BLOCK);
  if (!arena || !arena->slots) {
    free(arena);
    return false;
  }
  arena->capacity = blocks * BLOCK_SLOTS;
  arena->older = newest;
  newest = arena;
  return true;
}

static Slot *allocate_slot(void) {
  if ((!newest || newest->allocated == newest->capacity) && !add_arena()) return NULL;
  Slot *slot = &newest->slots[newest->allocated];
  if (newest->allocated % BLOCK_SLOTS == 0 && !luacuda_pages_commit(slot, LUACUDA_PAGE_BLOCK)) return NULL;
  newest->allocated++;
  slot->state = SLOT_OFFERED;
  return slot;
}

void *luacuda_new_slot(void) {
  enter();
  Slot *slot = allocate_slot();
  drop_lock();
  return slot;
}

static Arena *arena_of(const void *pointer) {
  Arena *arena = newest;
  while (arena && (uintptr_t)pointer - (uintptr_t)arena->slots >= arena->allocated * sizeof(Slot)) arena = arena->older;
  return arena;
}

static SlotState state_of(const void *pointer) {
  const Arena *arena = arena_of(pointer);
  if (!arena) return SLOT_FOREIGN;
  size_t offset = (uintptr_t)pointer - (uintptr_t)arena->slots;
  bool is_readable = offset % sizeof(Slot) == 0 && arena->deleted[offset / LUACUDA_PAGE_BLOCK] < BLOCK_SLOTS;
  return is_readable ? ((const Slot *)pointer)->state : SLOT_DELETED;
}

SlotState luacuda_take_slot(void *pointer) {
  enter();
  SlotState found = state_of(pointer);
  if (found == SLOT_OFFERED) ((Slot *)pointer)->state = SLOT_TAKEN;
  drop_lock();
  return found;
}

void luacuda_offer_slot(void *slot) {
  enter();
  LUACUDA_ASSERT(state_of(slot) == SLOT_TAKEN);
  ((Slot *)slot)->state = SLOT_OFFERED;
  drop_lock();
}

void luacuda_delete_slot(void *slot) {
  enter();
  Arena *arena = arena_of(slot);
  LUACUDA_ASSERT(state_of(slot) == SLOT_TAKEN);
  size_t block = (size_t)((Slot *)slot - arena->slots) / BLOCK_SLOTS;
  ((Slot *)slot)->state = SLOT_DELETED;
  if (++arena->deleted[block] == BLOCK_SLOTS)
    luacuda_pages_decommit(&arena->slots[block * BLOCK_SLOTS], LUACUDA_PAGE_BLOCK);
  drop_lock();
}
