/* Holds queued work, and runs it on whichever thread needs it. queue.h defines entries and marks.
 *
 * To reach a mark, a thread runs the entries of its stream in order. When it meets a wait, it pushes the current mark
 * on a stack and works on the awaited mark first. The lock is released while an operation runs, so several threads may
 * be doing this at once. A stream's `running` flag keeps them from running the same entry. */
#include "cpu/stream/queue.h"

#include "cpu/allocation/in_use.h"
#include "cpu/core/grow.h"
#include "cpu/os/os.h"
#include "cpu/stream/order.h"
#include "cpu/stream/worker.h"
#include "driver/invariant.h"

#include <string.h>

enum { MAX_ENTRIES = 4096, MAX_QUEUED_SIZE = 64 << 20, FIRST_PAUSE = 20000, PAUSE_DOUBLINGS = 6 };

/* About how long a query may take. */
enum { QUERY_NANOSECONDS = 10000000 };

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

void *luacuda_operation_new(const OperationKind *kind, size_t size) {
  Operation *operation = calloc(1, size);
  if (operation) *operation = (Operation){.kind = kind, .size = size, .references = 1};
  return operation;
}

void luacuda_operation_release(Operation *operation) {
  if (!operation || --operation->references > 0) return;
  if (operation->kind->clear) operation->kind->clear(operation);
  if (operation->in_graph.before) luacuda_clock_set(&operation->in_graph.before, NULL);
  free(operation);
}

void luacuda_mark_set(Mark *slot, Mark mark) {
  LUACUDA_ASSERT(!mark.stream || mark.count <= mark.stream->submitted);
  if (mark.stream) luacuda_object_retain(&mark.stream->object);
  if (slot->clock != mark.clock) luacuda_clock_set(&slot->clock, mark.clock);
  if (slot->stream) luacuda_object_release(&slot->stream->object);
  *slot = mark;
}

static void drop_mark(Mark *slot) { luacuda_mark_set(slot, (Mark){0}); }

static Entry *entry_at(const Stream *stream, uint64_t index) { return &stream->ring[index & (stream->capacity - 1)]; }

static bool grow_ring(Stream *stream) {
  size_t capacity = stream->capacity ? stream->capacity * 2 : 8;
  Entry *ring = calloc(capacity, sizeof *ring);
  if (!ring) return false;
  for (uint64_t i = stream->completed; i < stream->submitted; i++) ring[i & (capacity - 1)] = *entry_at(stream, i);
  free(stream->ring);
  stream->ring = ring;
  stream->capacity = capacity;
  return true;
}

/* Appends an empty entry to the stream. Returns NULL if the host is out of memory. */
static Entry *append(Stream *stream) {
  if (stream->submitted - stream->completed == stream->capacity && !grow_ring(stream)) return NULL;
  LUACUDA_ASSERT(list_empty(&stream->busy) == (stream->completed == stream->submitted));
  LUACUDA_ASSERT(stream->submitted - stream->completed < stream->capacity);
  if (list_empty(&stream->busy)) luacuda_object_retain(&stream->object);
  list_append(&stream->object.context->busy, &stream->busy);
  Entry *entry = entry_at(stream, stream->submitted++);
  *entry = (Entry){0};
  return entry;
}

/* The caller retains the stream. */
static void retire(Stream *stream) {
  LUACUDA_ASSERT(stream->completed < stream->submitted && !stream->running);
  Entry *entry = entry_at(stream, stream->completed++);
  if (entry->operation) stream->queued_size -= entry->operation->size;
  luacuda_operation_release(entry->operation);
  if (entry->task) luacuda_task_release(entry->task);
  drop_mark(&entry->after);
  if (stream->completed == stream->submitted) {
    LUACUDA_ASSERT(stream->queued_size == 0);
    list_remove(&stream->busy);
    list_remove(&stream->unobserved);
    luacuda_object_release(&stream->object);
  }
  pthread_cond_broadcast(&progress);
}

static CUresult run_unlocked(Stream *stream, const Operation *operation, Execution *execution) {
  /* A callback touches no device memory and may block for long, so it must not keep freed memory mapped. */
  bool touches_memory = !operation->kind->on_driver_thread;
  Access access;
  if (touches_memory) luacuda_access_begin(&access);
  LUACUDA_ASSERT(!stream->running);
  stream->running = true;
  luacuda_unlock();
  CUresult result = operation->kind->run(operation, execution);
  luacuda_lock();
  stream->running = false;
  if (touches_memory) luacuda_access_end(&access);
  return result;
}

static void perform(Stream *stream, const Operation *operation, PtxTask *task) {
  const OperationKind *kind = operation->kind;
  Context *context = stream->object.context;
  if (context->fault != CUDA_SUCCESS && !kind->after_fault) return;
  Execution execution;
  execution.context = context;
  execution.task = task;
  if (task && kind->on_driver_thread) luacuda_order_tell_host(task->in_stream.before);
  execution.status = context->fault;
  execution.report[0] = '\0';
  CUresult result = kind->prepare ? kind->prepare(operation, &execution) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS && kind->run) result = run_unlocked(stream, operation, &execution);
  if (result == CUDA_SUCCESS || context->fault != CUDA_SUCCESS) return;
  context->fault = result;
  luacuda_log(execution.report);
  memcpy(context->fault_text, execution.report, sizeof execution.report);
}

void luacuda_queue_pause(unsigned *attempts) {
  luacuda_unlock();
  luacuda_os_sleep((uint64_t)FIRST_PAUSE << *attempts);
  luacuda_lock();
  if (*attempts < PAUSE_DOUBLINGS) ++*attempts;
}

/* The marks that depend on `current`, the one being worked on. This is an explicit stack rather than recursion, since a
 * chain of waits may cross any number of streams. */
typedef struct {
  Mark *marks;
  size_t count, capacity;
  Mark current;
  unsigned pauses;
  uint64_t query_ends; /* 0 unless this is a query that has run an operation */
  bool needs_worker;
} MarkStack;

static void push_mark(MarkStack *stack, Mark awaited) {
  Mark *marks = vector_grow(stack->marks, stack->count, &stack->capacity, sizeof *marks);
  if (marks) { /* without memory, the search later restarts from the goal */
    stack->marks = marks;
    marks[stack->count++] = stack->current;
    stack->current = (Mark){0};
  }
  luacuda_mark_set(&stack->current, awaited);
}

static void pop_mark(MarkStack *stack, Mark goal) {
  luacuda_mark_set(&stack->current, stack->count ? (Mark){0} : goal);
  if (stack->count) stack->current = stack->marks[--stack->count];
}

static bool is_for_another_thread(const Stream *stream, const Operation *operation) {
  return stream->running || (operation->kind->on_driver_thread && !luacuda_thread()->is_worker);
}

/* Whether a query, which must return soon, has to leave the operation to a worker. */
static bool is_too_long(MarkStack *stack, const Operation *operation) {
  if (operation->may_run_long) return true;
  if (!stack->query_ends) stack->query_ends = luacuda_os_now() + QUERY_NANOSECONDS;
  return luacuda_os_now() > stack->query_ends;
}

/* Makes progress on the first entry of the current stream. Returns false if that needs blocking and `may_block` is
 * false. */
static bool step(MarkStack *stack, bool may_block) {
  Stream *stream = stack->current.stream;
  Entry entry = *entry_at(stream, stream->completed);
  const Operation *operation = entry.operation;
  if (!mark_reached(entry.after)) {
    push_mark(stack, entry.after);
  } else if (operation && is_for_another_thread(stream, operation)) {
    if (!may_block) return false;
    luacuda_wait(&progress);
  } else if (operation && operation->kind->ready && !operation->kind->ready(operation)) {
    if (!may_block) return false;
    luacuda_queue_pause(&stack->pauses);
  } else if (operation && !may_block && is_too_long(stack, operation) && luacuda_worker_ensure() == CUDA_SUCCESS) {
    stack->needs_worker = true;
    return false;
  } else {
    if (operation) perform(stream, operation, entry.task);
    retire(stream);
    stack->pauses = 0;
  }
  return true;
}

/* The caller retains the goal's stream. Returns whether it stopped at work that a worker must run. */
static bool advance(Mark goal, bool may_block) {
  goal.clock = NULL; /* the caller need not retain it */
  MarkStack stack = {0};
  while (!mark_reached(goal)) {
    if (mark_reached(stack.current))
      pop_mark(&stack, goal);
    else if (!step(&stack, may_block))
      break;
  }
  drop_mark(&stack.current);
  while (stack.count) drop_mark(&stack.marks[--stack.count]);
  free(stack.marks);
  return stack.needs_worker;
}

static CUresult release_with_status(Stream *stream) {
  CUresult status = luacuda_context_status(stream->object.context);
  luacuda_object_release(&stream->object);
  return status;
}

CUresult luacuda_queue_run(Mark mark) {
  luacuda_object_retain(&mark.stream->object);
  advance(mark, true);
  return release_with_status(mark.stream);
}

CUresult luacuda_queue_finish(Mark mark) {
  if (!mark.clock) return luacuda_queue_run(mark);
  PtxClock *clock = NULL;
  luacuda_clock_set(&clock, mark.clock);
  CUresult status = luacuda_queue_run(mark);
  luacuda_order_tell_host(clock);
  luacuda_clock_set(&clock, NULL);
  return status;
}

CUresult luacuda_queue_throttle(Stream *stream) {
  uint64_t queued = stream->submitted - stream->completed;
  if (queued <= MAX_ENTRIES && stream->queued_size <= MAX_QUEUED_SIZE) return CUDA_SUCCESS;
  uint64_t keep = stream->queued_size > MAX_QUEUED_SIZE ? queued / 2 : MAX_ENTRIES / 2;
  return luacuda_queue_run((Mark){stream, stream->submitted - keep, NULL});
}

CUresult luacuda_queue_start(Stream *stream) {
  bool is_alone = !stream->capture && stream->submitted - stream->completed == 1;
  return is_alone && !luacuda_device_is_strict() ? luacuda_queue_finish(stream_end(stream))
                                                 : luacuda_queue_throttle(stream);
}

/* The worker runs the same entries, in the same order, as this thread would have. The time counts from when it starts,
 * so that short work is done by the end of the query even on a busy machine. */
static void hand_to_worker(Mark mark) {
  if (mark.stream->urgent >= mark.count) return;
  luacuda_worker_schedule_to(mark);
  luacuda_worker_await_briefly();
  for (int turns = 0; turns < 10 && !list_empty(&mark.stream->unserved); turns++)
    luacuda_wait_briefly(&progress, QUERY_NANOSECONDS);
  uint64_t ends = luacuda_os_now() + QUERY_NANOSECONDS;
  for (uint64_t now = 0; !mark_reached(mark) && (now = luacuda_os_now()) < ends;)
    luacuda_wait_briefly(&progress, ends - now);
}

CUresult luacuda_queue_poll(Mark mark) {
  Stream *stream = mark.stream;
  Mark asked = {stream, mark.count < stream->polled ? mark.count : stream->polled, NULL};
  luacuda_clock_set(&asked.clock, mark.clock);
  if (stream->polled < mark.count) stream->polled = mark.count;
  luacuda_object_retain(&stream->object);
  if (advance(asked, false)) hand_to_worker(asked);
  bool reached = mark_reached(mark);
  if (reached) luacuda_order_tell_host(asked.clock);
  luacuda_clock_set(&asked.clock, NULL);
  TRY(release_with_status(stream));
  return reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

/* The stream that was used last goes first: a consumer that forgot to wait then runs before its producer. */
void luacuda_queue_finish_context(Context *context) {
  PtxClock *clock = NULL;
  luacuda_clock_set(&clock, context->all_work);
  size_t count = 0;
  for (const Link *link = context->busy.next; link != &context->busy; link = link->next) count++;
  /* The end of each stream is noted first, so that work which other threads queue meanwhile is not waited for. If there
   * is no memory for the marks, that work is waited for too. */
  Mark *ends = count > 1 ? calloc(count, sizeof *ends) : NULL;
  Link *link = context->busy.previous;
  for (size_t i = 0; ends && i < count; i++, link = link->previous)
    luacuda_mark_set(&ends[i], stream_end(CONTAINER(link, Stream, busy)));
  for (size_t i = 0; i < count && (ends || !list_empty(&context->busy)); i++) {
    Mark end = {0};
    luacuda_mark_set(&end, ends ? ends[i] : stream_end(CONTAINER(context->busy.previous, Stream, busy)));
    advance(end, true);
    drop_mark(&end);
    if (ends) drop_mark(&ends[i]);
  }
  free(ends);
  luacuda_order_tell_host(clock);
  luacuda_clock_set(&clock, NULL);
}

CUresult luacuda_context_finish(Context *context) {
  luacuda_object_retain(&context->object);
  luacuda_queue_finish_context(context);
  CUresult status = luacuda_context_status(context);
  luacuda_object_release(&context->object);
  return status;
}

static CUresult finish_users(const Object *object) {
  TRY(luacuda_context_finish(object->context));
  const Handles *stack = &luacuda_thread()->contexts;
  Context *current = stack->count ? luacuda_object_find(&luacuda_context_kind, stack->items[stack->count - 1]) : NULL;
  if (current && current != object->context) (void)luacuda_context_finish(current); /* its fault stays its own */
  return object->handle ? CUDA_SUCCESS : FAIL(CUDA_ERROR_INVALID_VALUE, "another thread freed the memory meanwhile");
}

CUresult luacuda_close_after_work(Object *object) {
  luacuda_object_retain(object);
  CUresult result = luacuda_device_is_strict() ? CUDA_SUCCESS : finish_users(object);
  if (result == CUDA_SUCCESS) luacuda_object_close(object);
  luacuda_object_release(object);
  return result;
}

CUresult luacuda_queue_add(Stream *stream, Operation *operation) {
  PtxTask *task = NULL;
  TRY(luacuda_order_add(stream, operation, &task));
  Entry *entry = append(stream);
  if (!entry) {
    luacuda_task_release(task);
    return FAIL_HOST_MEMORY();
  }
  entry->task = task;
  entry->operation = operation;
  operation->references++;
  stream->queued_size += operation->size;

  return CUDA_SUCCESS;
}

CUresult luacuda_queue_add_wait(Stream *stream, Mark mark) {
  luacuda_order_wait(stream, mark.clock);
  if (mark_reached(mark) || mark.stream == stream) return CUDA_SUCCESS;
  Entry *entry = append(stream);
  if (!entry) return FAIL_HOST_MEMORY();
  luacuda_mark_set(&entry->after, mark);
  return CUDA_SUCCESS;
}
