/* Stores a schedule's uses so that those of a region are found quickly. Knows nothing of Lua. */
#ifndef LUACUDA_BINDING_ORDER_USE_TREE_H
#define LUACUDA_BINDING_ORDER_USE_TREE_H

#include "binding/order/region.h"
#include "binding/order/timeline.h"

/* The ticks at which one stream last read, wrote and allocated one region. A tick of 0 means that it never did. */
typedef struct Use {
  Tick ticks[ACCESS_KINDS];
  Timeline *timeline;
  Region region;
  const void *allocation;     /* only uses of the same allocation may be merged */
  struct Shortcut *shortcuts; /* the list of shortcuts that point to this use */
  bool has_writing_shortcuts; /* false only if none of them is valid for a write */
  Access strongest;           /* the last value of Access that it includes */

  struct Use *left, *right;
  Bounds own, bounds;           /* of its region, and of all regions in its subtree */
  uint64_t reach[ACCESS_KINDS]; /* the max end in its subtree, among the uses that are at least that strong */
  struct Use *next;             /* links the list that the latest search returned */
} Use;

/* A use's region, timeline and `strongest` must not change while it is in the tree. */
void luacuda_tree_insert(Use **root, Use *use);
void luacuda_tree_remove(Use **root, Use *use);

/* Returns the uses that overlap the region and are at least that strong, sorted by address and linked by `next`. The
 * list is valid until the next search. Weaker uses add nothing to its cost, so a new read is not slowed by others. */
Use *luacuda_tree_find_from(Use *root, const Region *region, Access weakest);

static inline Use *luacuda_tree_find(Use *root, const Region *region) {
  return luacuda_tree_find_from(root, region, ACCESS_READ);
}

/* That stream's use of exactly that region, or NULL. */
Use *luacuda_tree_find_same(Use *root, const Timeline *timeline, const Region *region);

#endif
