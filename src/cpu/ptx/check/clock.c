/* Vector clocks as big-endian Patricia trees. A branch tests one bit of a key, and holds the bits above that one. */
#include "cpu/ptx/check/clock.h"

#include <stdatomic.h>
#include <stdlib.h>

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the analyzer cannot follow reference counts */
struct PtxClock {
  atomic_size_t references;
  uint64_t key;
  uint64_t bit; /* 0 in a leaf */
  union {
    uint64_t time;
    PtxClock *children[2];
  };
};

static atomic_bool exhausted;

void *luacuda_check_allocate(size_t size) {
  void *memory = calloc(1, size);
  if (!memory) exhausted = true;
  return memory;
}

bool luacuda_check_is_exhausted(void) { return exhausted; }

void luacuda_check_give_up(void) { exhausted = true; }

static PtxClock *retain(PtxClock *clock) {
  if (clock) clock->references++;
  return clock;
}

static void release(PtxClock *clock) {
  if (!clock || --clock->references) return;
  if (clock->bit) release(clock->children[0]), release(clock->children[1]);
  free(clock);
}

static uint64_t above(uint64_t key, uint64_t bit) { return key & ~(bit | (bit - 1)); }

/* Takes over the references to the children. */
static PtxClock *branch(uint64_t bit, PtxClock *low, PtxClock *high) {
  PtxClock *made = luacuda_check_allocate(sizeof *made);
  if (!made) {
    release(high);
    return low;
  }
  *made = (PtxClock){1, above(low->key, bit), bit, {.children = {low, high}}};
  return made;
}

static bool has_children(const PtxClock *clock, PtxClock *const children[2]) {
  return clock->bit && clock->children[0] == children[0] && clock->children[1] == children[1];
}

/* Returns a new reference, which is to `a` or `b` itself if that covers the other. */
static PtxClock *merge(PtxClock *a, PtxClock *b) {
  if (!a || !b || a == b) return retain(a ? a : b);
  if (a->bit < b->bit) return merge(b, a);
  if (!a->bit && a->key == b->key) return retain(a->time >= b->time ? a : b);
  if (!a->bit || above(b->key, a->bit) != a->key) {
    uint64_t bit = (uint64_t)1 << (63 - __builtin_clzll(a->key ^ b->key));
    return a->key & bit ? branch(bit, retain(b), retain(a)) : branch(bit, retain(a), retain(b));
  }
  PtxClock *children[2];
  for (int side = 0; side < 2; side++) {
    PtxClock *part = a->bit == b->bit ? b->children[side] : ((b->key & a->bit) != 0) == side ? b : NULL;
    children[side] = merge(a->children[side], part);
  }
  PtxClock *same = has_children(b, children) ? b : has_children(a, children) ? a : NULL;
  if (!same) return branch(a->bit, children[0], children[1]);
  release(children[0]);
  release(children[1]);
  return retain(same);
}

uint64_t luacuda_clock_get(const PtxClock *clock, uint64_t key) {
  while (clock && clock->bit) clock = clock->children[(key & clock->bit) != 0];
  return clock && clock->key == key ? clock->time : 0;
}

static void replace(PtxClock **slot, PtxClock *clock) {
  PtxClock *old = *slot;
  *slot = clock;
  release(old);
}

void luacuda_clock_set(PtxClock **slot, PtxClock *other) {
  if (*slot != other) replace(slot, retain(other));
}

void luacuda_clock_join(PtxClock **slot, PtxClock *other) {
  if (other && *slot != other) replace(slot, merge(*slot, other));
}

void luacuda_clock_raise(PtxClock **slot, uint64_t key, uint64_t time) {
  PtxClock *leaf = luacuda_check_allocate(sizeof *leaf);
  if (!leaf) return;
  *leaf = (PtxClock){1, key, 0, {.time = time}};
  luacuda_clock_join(slot, leaf);
  release(leaf);
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */
