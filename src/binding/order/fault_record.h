/* Where a Lua kernel reports a failed check. Knows nothing of Lua.
 *
 * A *fault record* is pinned host memory that the device writes, so looking at it costs no driver call, and the context
 * survives, as it would not survive a trap. Each context has a table of them. A launch is given one record, and a
 * *ticket* that names the launch. The first thread that fails claims the record, fills it in and sets the table's flag.
 * Launches take turns with the records. One that finds its record taken leaves only its ticket, in a second array. */
#ifndef LUACUDA_BINDING_ORDER_FAULT_RECORD_H
#define LUACUDA_BINDING_ORDER_FAULT_RECORD_H

#include "binding/order/timeline.h"

#include <stdatomic.h>

enum { FAULT_NAME_SIZE = 256, FAULT_TEXT_SIZE = 3 * FAULT_NAME_SIZE, FAULT_RECORDS = 256, MISSED_TICKETS = 4096 };

/* lua/cuda/gpu/ptx/faults.lua writes this layout. */
typedef struct FaultRecord {
  _Atomic uint32_t state;
  uint32_t unused, kind, line, block[3], thread[3];
  int64_t index, extent;
  char file[FAULT_NAME_SIZE], subject[FAULT_NAME_SIZE];
  uint64_t ticket;
  CUdeviceptr flag; /* set by the host */
} FaultRecord;

typedef struct FaultMemory {
  FaultRecord records[FAULT_RECORDS];
  _Atomic uint64_t flag;
  _Atomic uint64_t missed[MISSED_TICKETS];
  _Atomic uint64_t stop_launches, stop_graphs; /* see interrupt.h */
} FaultMemory;

typedef struct FaultTable {
  FaultMemory *memory; /* NULL until a checked kernel needs it */
  CUdeviceptr address;
  uint64_t launches;
  const Timeline *default_stream; /* names the context */
  struct FaultTable *next, **link, *next_in_group;
} FaultTable;

/* Allocates the table's memory and lists it in the schedule. */
Status luacuda_fault_table_open(FaultTable *table, const Timeline *default_stream);
void luacuda_fault_table_close(FaultTable *table);

/* Keeps the tables listed and open, for a thread other than the one that uses the schedule. */
void luacuda_lock_fault_tables(void);
void luacuda_unlock_fault_tables(void);

/* The device's address of the record for the next launch. */
static inline CUdeviceptr luacuda_next_fault_record(FaultTable *table) {
  return table->address + table->launches++ % FAULT_RECORDS * sizeof(FaultRecord);
}

/* Calls `take` with the ticket and the message of each failed launch, and frees the records for reuse. The message is
 * NULL for a launch that found its record taken. */
void luacuda_fault_table_drain(FaultTable *table, void (*take)(const FaultTable *, uint64_t ticket, const char *text));

#endif
