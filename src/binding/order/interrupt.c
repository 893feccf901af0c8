/* Sets and clears the words that interruptible kernels read. interrupt.h explains them. */
#include "binding/order/interrupt.h"

void luacuda_interrupt_kernels(Schedule *schedule, CUcontext context) {
  if (luacuda_forked) return;
  luacuda_lock_fault_tables();
  for (FaultTable *table = schedule->fault_tables; table; table = table->next) {
    if (context && table->default_stream->context != context) continue;
    atomic_store(&table->memory->stop_launches, UINT64_MAX);
    atomic_store(&table->memory->stop_graphs, UINT64_MAX);
  }
  luacuda_unlock_fault_tables();
}

/* This also covers a word that tickets have wrapped around. */
void luacuda_exempt_launch(FaultTable *table, uint64_t ticket) {
  uint64_t seen = atomic_load_explicit(&table->memory->stop_launches, memory_order_relaxed);
  if (seen >= ticket) atomic_compare_exchange_strong(&table->memory->stop_launches, &seen, ticket - 1);
}

/* The launches of one graph run in order, so its latest one is the last to stop. */
static Status wait_for_graphs(const Schedule *schedule, CUcontext context) {
  for (const Replays *replays = schedule->replays; replays; replays = replays->next) {
    Timeline *timeline = replays->timeline;
    if (!timeline || timeline->context != context || timeline->completed >= replays->tick) continue;
    Status status = luacuda_timeline_wait(timeline);
    if (status.result) return status;
  }
  return LUACUDA_OK;
}

Status luacuda_exempt_graph(const Timeline *default_stream) {
  for (FaultTable *table = default_stream->group->fault_tables; table; table = table->next_in_group) {
    if (!atomic_load(&table->memory->stop_graphs)) continue;
    Status status = wait_for_graphs(default_stream->schedule, default_stream->context);
    if (status.result) return status;
    atomic_store(&table->memory->stop_graphs, 0);
  }
  return LUACUDA_OK;
}
