/* A hash table in an arena, keyed by a number and a name together. */
#ifndef LUACUDA_CPU_PTX_IR_TABLE_H
#define LUACUDA_CPU_PTX_IR_TABLE_H

#include "cpu/ptx/ir/arena.h"

typedef struct {
  struct PtxEntry *entries;
  size_t count, capacity;
} PtxTable;

#define PTX_NO_NAME ((PtxText){"", 0})

void *luacuda_ptx_table_get(const PtxTable *table, uint64_t number, PtxText name);
/* `value` is not NULL, and the name's characters must outlive the table. */
void luacuda_ptx_table_set(PtxTable *table, PtxArena *arena, uint64_t number, PtxText name, void *value);

#endif
