/* An interval tree of uses, balanced as a treap. Three invariants hold at every node.
 *
 * *Order*: the tree is a binary search tree, sorted first by the start of each region. *Priority*: no child has a
 * higher priority than its parent. A priority is a hash of the node's address, which keeps the expected depth
 * logarithmic. *Reach*: each node stores the max end of the regions in its subtree, so that a search can skip every
 * subtree that ends before the region it looks for. Columns of one image all overlap as ranges of addresses, so a node
 * also stores the bounds of its subtree (region.h), which tell them apart. */
#include "binding/order/use_tree.h"

#include "driver/invariant.h"

#include <string.h>

static uint64_t priority(const Use *use) {
  uint64_t bits = (uintptr_t)use * 0x9e3779b97f4a7c15;
  return (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9;
}

static int compare(const Timeline *timeline, const Region *region, const Use *use) {
  if (region->start != use->region.start) return region->start < use->region.start ? -1 : 1;
  if (timeline != use->timeline) return timeline->id < use->timeline->id ? -1 : 1;
  return memcmp(region, &use->region, sizeof *region);
}

static bool comes_before(const Use *a, const Use *b) {
  int order = compare(a->timeline, &a->region, b);
  return order ? order < 0 : (uintptr_t)a < (uintptr_t)b;
}

static inline void extend_reach(Use *use, const Use *below) {
  if (!below) return;
  for (int i = 0; i < ACCESS_KINDS; i++)
    if (use->reach[i] < below->reach[i]) use->reach[i] = below->reach[i];
  luacuda_widen_bounds(&use->bounds, &below->bounds);
}

static inline Use *own_reach(Use *use) {
  for (int i = 0; i < ACCESS_KINDS; i++) use->reach[i] = i <= (int)use->strongest ? use->region.end : 0;
  use->bounds = use->own;
  return use;
}

static Use *with_reach(Use *use) {
  extend_reach(own_reach(use), use->left);
  extend_reach(use, use->right);
  return use;
}

/* Whether the three invariants hold between a node and its children. Only assertions call this. */
__attribute__((unused)) static bool is_valid_node(const Use *use) {
  const Use *left = use->left, *right = use->right;
  if (left && (!comes_before(left, use) || priority(left) > priority(use))) return false;
  if (right && (!comes_before(use, right) || priority(right) > priority(use))) return false;
  Use recomputed = *use;
  return memcmp(with_reach(&recomputed)->reach, use->reach, sizeof use->reach) == 0;
}

/* Divides a tree into the nodes that sort before `at` and those that sort after it. */
static void split(Use *tree, const Use *at, Use **before, Use **after) {
  if (!tree) {
    *before = *after = NULL;
  } else if (comes_before(tree, at)) {
    split(tree->right, at, &tree->right, after);
    *before = with_reach(tree);
  } else {
    split(tree->left, at, before, &tree->left);
    *after = with_reach(tree);
  }
}

/* Joins two trees. Every node of `before` must sort before every node of `after`. */
static Use *join(Use *before, Use *after) {
  if (!before || !after) return before ? before : after;
  if (priority(before) > priority(after)) {
    before->right = join(before->right, after);
    return with_reach(before);
  }
  after->left = join(before, after->left);
  return with_reach(after);
}

void luacuda_tree_insert(Use **root, Use *use) {
  use->own = luacuda_region_bounds(&use->region);
  own_reach(use);
  while (*root && priority(*root) > priority(use)) {
    extend_reach(*root, use);
    root = comes_before(use, *root) ? &(*root)->left : &(*root)->right;
  }
  split(*root, use, &use->left, &use->right);
  *root = with_reach(use);
  LUACUDA_ASSERT(is_valid_node(use));
}

void luacuda_tree_remove(Use **root, Use *use) {
  Use *tree = *root;
  LUACUDA_ASSERT(tree && is_valid_node(tree));
  if (tree == use) {
    *root = join(use->left, use->right);
    return;
  }
  luacuda_tree_remove(comes_before(use, tree) ? &tree->left : &tree->right, use);
  with_reach(tree);
}

static inline bool may_hold(const Use *tree, const Region *region, Access weakest) {
  return tree && tree->reach[weakest] > region->start && !luacuda_misses_bounds(&tree->bounds, region);
}

/* Puts the matches of a subtree that may hold some in front of `found`. It recurses only where the search forks. */
static Use *find(Use *tree, const Region *region, Access weakest, Use *found) {
  for (;;) {
    LUACUDA_ASSERT(is_valid_node(tree));
    bool on_left = may_hold(tree->left, region, weakest);
    if (tree->region.start < region->end) {
      bool is_match = tree->region.end > region->start && tree->strongest >= weakest &&
                      luacuda_regions_overlap(&tree->region, region);
      if (may_hold(tree->right, region, weakest)) {
        if (!on_left && !is_match) {
          tree = tree->right;
          continue;
        }
        found = find(tree->right, region, weakest, found);
      }
      if (is_match) {
        tree->next = found;
        found = tree;
      }
    }
    if (!on_left) return found;
    tree = tree->left;
  }
}

Use *luacuda_tree_find_from(Use *root, const Region *region, Access weakest) {
  return may_hold(root, region, weakest) ? find(root, region, weakest, NULL) : NULL;
}

Use *luacuda_tree_find_same(Use *root, const Timeline *timeline, const Region *region) {
  for (int order; root && (order = compare(timeline, region, root));) root = order < 0 ? root->left : root->right;
  return root;
}
