/* Allocates a context's fault records, and formats their contents as error messages. */
#include "binding/order/fault_record.h"

#include <pthread.h>
#include <stddef.h>
#include <stdio.h>

enum { FREE, CLAIMED, FILLED };
enum { BAD_WIDTH = 1, BAD_HEIGHT, BAD_DEPTH, DIVISION, NO_INTEGER, ZERO_STEP, BAD_KEY, NO_ROOM, INTERRUPTED = 255 };

_Static_assert(offsetof(FaultRecord, index) == 40 && offsetof(FaultRecord, file) == 56 &&
                   offsetof(FaultRecord, ticket) == 568,
               "the kernels' layout");

_Static_assert(offsetof(FaultMemory, stop_launches) - offsetof(FaultMemory, flag) == 32776, "the kernels' layout");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* In the child of a fork, a thread that is gone may hold the lock. */
void luacuda_lock_fault_tables(void) {
  if (!luacuda_forked) pthread_mutex_lock(&lock);
}

void luacuda_unlock_fault_tables(void) {
  if (!luacuda_forked) pthread_mutex_unlock(&lock);
}

Status luacuda_fault_table_open(FaultTable *table, const Timeline *default_stream) {
  CUcontext context = default_stream->context;
  void *allocated = NULL;
  Status status = LUACUDA_TRY(context, cuMemHostAlloc, &allocated, sizeof(FaultMemory), CU_MEMHOSTALLOC_DEVICEMAP);
  if (status.result) return status;
  status = LUACUDA_TRY(context, cuMemHostGetDevicePointer, &table->address, allocated, 0);
  if (status.result) {
    (void)LUACUDA_TRY(context, cuMemFreeHost, allocated);
    return status;
  }
  FaultMemory *memory = table->memory = allocated;
  atomic_init(&memory->flag, 0);
  for (int i = 0; i < FAULT_RECORDS; i++) {
    atomic_init(&memory->records[i].state, FREE);
    memory->records[i].flag = table->address + offsetof(FaultMemory, flag);
  }
  for (int i = 0; i < MISSED_TICKETS; i++) atomic_init(&memory->missed[i], 0);
  atomic_init(&memory->stop_launches, 0);
  atomic_init(&memory->stop_graphs, 0);
  table->default_stream = default_stream;
  luacuda_lock_fault_tables();
  table->link = &default_stream->schedule->fault_tables;
  table->next = *table->link;
  if (table->next) table->next->link = &table->next;
  *table->link = table;
  luacuda_unlock_fault_tables();
  default_stream->schedule->fault_table_count++;
  table->next_in_group = default_stream->group->fault_tables;
  default_stream->group->fault_tables = table;
  return status;
}

void luacuda_fault_table_close(FaultTable *table) {
  if (!table->memory) return;
  luacuda_lock_fault_tables();
  *table->link = table->next;
  if (table->next) table->next->link = table->link;
  luacuda_unlock_fault_tables();
  table->default_stream->schedule->fault_table_count--;
  Group *group = table->default_stream->group;
  FaultTable **link = &group->fault_tables;
  while (*link != table) link = &(*link)->next_in_group;
  *link = table->next_in_group;
  if (!group->fault_tables) luacuda_forget_advance(group);
  (void)LUACUDA_TRY(table->default_stream->context, cuMemFreeHost, table->memory);
  table->memory = NULL;
}

static const char *reason(const FaultRecord *record, char *text, size_t size) {
  static const char *const axes[] = {"width", "height", "depth"};
  switch (record->kind) {
  case BAD_WIDTH:
  case BAD_HEIGHT:
  case BAD_DEPTH:
    snprintf(text, size, "index %lld is out of bounds for %s, whose %s is %lld", (long long)record->index,
             record->subject, axes[record->kind - BAD_WIDTH], (long long)record->extent);
    return text;
  case BAD_KEY:
    snprintf(text, size, "index %lld is out of bounds for %s, whose length is %lld", (long long)record->index,
             record->subject, (long long)record->extent);
    return text;
  case NO_ROOM:
    snprintf(text, size,
             "index %lld is out of bounds for a table that has room up to index %lld; fill the table to its full size "
             "when it is made, or use gpu.array",
             (long long)record->index, (long long)record->extent);
    return text;
  case DIVISION: return "integer division by zero";
  case NO_INTEGER: return "number has no integer representation";
  case ZERO_STEP: return "'for' step is zero";
  default: return record->subject;
  }
}

static void describe(FaultRecord *record, char text[FAULT_TEXT_SIZE]) {
  char why[FAULT_NAME_SIZE + 128];
  const uint32_t *block = record->block, *thread = record->thread;
  record->file[FAULT_NAME_SIZE - 1] = record->subject[FAULT_NAME_SIZE - 1] = '\0';
  if (record->kind == INTERRUPTED) { /* failures that start alike are raised as one */
    snprintf(text, FAULT_TEXT_SIZE, "interrupted: the kernel at %s:%u was stopped before it finished", record->file,
             record->line);
    return;
  }
  snprintf(text, FAULT_TEXT_SIZE, "%s:%u: %s (block %u, %u, %u; thread %u, %u, %u)", record->file, record->line,
           reason(record, why, sizeof why), block[0], block[1], block[2], thread[0], thread[1], thread[2]);
}

void luacuda_fault_table_drain(FaultTable *table, void (*take)(const FaultTable *, uint64_t, const char *)) {
  FaultMemory *memory = table->memory;
  if (luacuda_forked || !atomic_load_explicit(&memory->flag, memory_order_acquire)) return;
  atomic_store(&memory->flag, 0);
  for (FaultRecord *record = memory->records; record < memory->records + FAULT_RECORDS; record++) {
    if (atomic_load(&record->state) != FILLED) continue;
    char text[FAULT_TEXT_SIZE];
    describe(record, text);
    take(table, record->ticket, text);
    atomic_store_explicit(&record->state, FREE, memory_order_release);
  }
  for (int i = 0; i < MISSED_TICKETS; i++) {
    uint64_t ticket = atomic_load_explicit(&memory->missed[i], memory_order_relaxed);
    if (!ticket) continue;
    atomic_store(&memory->missed[i], 0);
    take(table, ticket, NULL);
  }
}
