/* Creates and frees tasks and records. Records lie in chunks that never move, so reading one needs no lock. */
#include "cpu/ptx/check/record.h"

#include <pthread.h>
#include <stdlib.h>

static PtxPosition copy_position(PtxPosition position) {
  PtxPosition copy = {position.sequence, position.count, NULL};
  luacuda_clock_set(&copy.before, position.before);
  return copy;
}

PtxTask *luacuda_task_new(PtxPosition in_stream, uint64_t graph_launch, PtxPosition in_graph) {
  PtxTask *task = luacuda_check_allocate(sizeof *task);
  if (!task) return NULL;
  task->references = 1;
  task->in_stream = copy_position(in_stream);
  task->graph_launch = graph_launch;
  task->in_graph = copy_position(in_graph);
  return task;
}

void luacuda_task_release(PtxTask *task) {
  if (!task || --task->references) return;
  luacuda_clock_set(&task->in_stream.before, NULL);
  luacuda_clock_set(&task->in_graph.before, NULL);
  luacuda_ptx_free(task->program);
  free(task);
}

static bool is_before(const PtxPosition *earlier, const PtxPosition *later) {
  return earlier->sequence == later->sequence || luacuda_clock_get(later->before, earlier->sequence) >= earlier->count;
}

bool luacuda_task_precedes(const PtxTask *earlier, const PtxTask *later) {
  if (earlier->graph_launch && earlier->graph_launch == later->graph_launch)
    return is_before(&earlier->in_graph, &later->in_graph);
  return is_before(&earlier->in_stream, &later->in_stream);
}

PtxRecord *luacuda_record_chunks[(1 << PTX_RECORD_BITS) / PTX_RECORDS_IN_CHUNK];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t first_free, highest;

/* The caller holds the lock. */
static uint32_t take(void) {
  uint32_t number = first_free;
  if (number) {
    first_free = (uint32_t)atomic_load_explicit(&record_at(number)->references, memory_order_relaxed);
    return number;
  }
  if (highest + 1 == 1 << PTX_RECORD_BITS) return luacuda_check_give_up(), 0;
  PtxRecord **chunk = &luacuda_record_chunks[(highest + 1) / PTX_RECORDS_IN_CHUNK];
  if (!*chunk) *chunk = luacuda_check_allocate(PTX_RECORDS_IN_CHUNK * sizeof **chunk);
  return *chunk ? ++highest : 0;
}

static void give_back(const uint32_t *numbers, unsigned count) {
  pthread_mutex_lock(&lock);
  for (unsigned i = 0; i < count; i++) {
    atomic_store_explicit(&record_at(numbers[i])->references, first_free, memory_order_relaxed);
    first_free = numbers[i];
  }
  pthread_mutex_unlock(&lock);
}

void luacuda_record_return_spares(PtxSpares *spares) {
  give_back(spares->numbers, spares->count);
  spares->count = 0;
}

static uint32_t take_spare(PtxSpares *spares) {
  if (spares && spares->count) return spares->numbers[--spares->count];
  pthread_mutex_lock(&lock);
  uint32_t number = take();
  while (spares && spares->count < PTX_SPARE_RECORDS / 4 && (spares->numbers[spares->count] = take())) spares->count++;
  pthread_mutex_unlock(&lock);
  return number;
}

uint32_t luacuda_record_new(PtxSpares *spares, const PtxAuthor *author) {
  uint32_t number = take_spare(spares);
  if (!number) return 0;
  record_at(number)->author = *author;
  atomic_store_explicit(&record_at(number)->references, 1, memory_order_relaxed);
  author->task->references++;
  return number;
}

void luacuda_record_release(PtxSpares *spares, uint32_t number, size_t count) {
  if (!number || atomic_fetch_sub(&record_at(number)->references, count) != count) return;
  luacuda_task_release(record_at(number)->author.task);
  if (!spares) {
    give_back(&number, 1);
    return;
  }
  if (spares->count == PTX_SPARE_RECORDS) luacuda_record_return_spares(spares);
  spares->numbers[spares->count++] = number;
}
