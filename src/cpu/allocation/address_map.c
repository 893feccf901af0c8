/* The address map is a treap: ordered by address, and kept shallow by being a heap of the addresses' hashes. */
#include "cpu/allocation/address_map.h"

#include <stdint.h>

static uint64_t rank(const Range *range) {
  uint64_t bits = range->address * 0x9E3779B97F4A7C15ULL;
  bits = (bits ^ bits >> 32) * 0xD6E8FEB86659FD93ULL;
  return bits ^ bits >> 32;
}

static Range **towards(Range *node, const Range *range) {
  return range->address < node->address ? &node->below : &node->above;
}

void luacuda_map_insert(Range **root, Range *range) {
  while (*root && rank(*root) > rank(range)) root = towards(*root, range);
  Range *rest = *root;
  *root = range;
  Range **below = &range->below;
  Range **above = &range->above;
  while (rest) {
    Range ***side = rest->address < range->address ? &below : &above;
    **side = rest;
    *side = towards(rest, range);
    rest = **side;
  }
  *below = *above = NULL;
}

void luacuda_map_remove(Range **root, const Range *range) {
  while (*root != range) root = towards(*root, range);
  Range *below = range->below;
  Range *above = range->above;
  while (below && above) {
    Range **higher = rank(below) > rank(above) ? &below : &above;
    *root = *higher;
    root = towards(*higher, range);
    *higher = *root;
  }
  *root = below ? below : above;
}

Range *luacuda_map_floor(Range *root, unsigned long long address) {
  Range *found = NULL;
  for (; root; root = root->address <= address ? root->above : root->below)
    if (root->address <= address) found = root;
  return found;
}

Range *luacuda_map_next(Range *root, unsigned long long address) {
  Range *found = NULL;
  for (; root; root = root->address <= address ? root->above : root->below)
    if (root->address > address) found = root;
  return found;
}
