/* A hash table in an arena, keyed by a number and a name together. */
#include "cpu/ptx/ir/table.h"

#include <string.h>

struct PtxEntry {
  uint64_t number;
  const char *name;
  uint32_t length, hash;
  void *value;
};

static uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 32)) * 0x9E3779B97F4A7C15U;
  x = (x ^ (x >> 29)) * 0xBF58476D1CE4E5B9U;
  return x ^ (x >> 32);
}

static struct PtxEntry make_key(uint64_t number, PtxText name) {
  uint64_t hash = mix(number);
  for (uint32_t i = 0; i < name.length; i++) hash = (hash ^ (uint8_t)name.start[i]) * 0x100000001B3U;
  return (struct PtxEntry){number, name.start, name.length, (uint32_t)mix(hash), NULL};
}

/* The entry that holds the key, or the empty one where it belongs. */
static struct PtxEntry *find(const PtxTable *table, const struct PtxEntry *key) {
  for (size_t i = key->hash;; i++) {
    struct PtxEntry *entry = &table->entries[i & (table->capacity - 1)];
    if (!entry->value) return entry;
    if (entry->hash == key->hash && entry->number == key->number && entry->length == key->length &&
        memcmp(entry->name, key->name, key->length) == 0)
      return entry;
  }
}

static void grow(PtxTable *table, PtxArena *arena) {
  PtxTable larger = {NULL, table->count, table->capacity ? 2 * table->capacity : 8};
  larger.entries = luacuda_ptx_allocate(arena, larger.capacity * sizeof *larger.entries);
  for (size_t i = 0; i < table->capacity; i++)
    if (table->entries[i].value) *find(&larger, &table->entries[i]) = table->entries[i];
  *table = larger;
}

void *luacuda_ptx_table_get(const PtxTable *table, uint64_t number, PtxText name) {
  if (!table->count) return NULL;
  struct PtxEntry key = make_key(number, name);
  return find(table, &key)->value;
}

void luacuda_ptx_table_set(PtxTable *table, PtxArena *arena, uint64_t number, PtxText name, void *value) {
  if (4 * table->count >= 3 * table->capacity) grow(table, arena);
  struct PtxEntry key = make_key(number, name);
  struct PtxEntry *entry = find(table, &key);
  table->count += !entry->value;
  *entry = key;
  entry->value = value;
}
