/* The pool of workers. It grows with the number of streams that need a worker at once. Idle workers sleep. */
#include "cpu/stream/worker.h"

#include "cpu/os/os.h"
#include "driver/invariant.h"

enum { MAX_WORKERS = 64, RETRY_NANOSECONDS = 1000000 };

static struct {
  Link unserved;
  size_t unserved_count, count, idle;
  pthread_cond_t wanted;
  Spinner for_work, for_results;
} workers = {.unserved = {&workers.unserved, &workers.unserved}, .wanted = PTHREAD_COND_INITIALIZER};

static void serve(Stream *stream) {
  list_remove(&stream->unserved);
  LUACUDA_ASSERT(stream->has_worker && workers.unserved_count > 0);
  workers.unserved_count--;
  while (stream->completed < stream->urgent) (void)luacuda_queue_run((Mark){stream, stream->urgent, NULL});
  stream->has_worker = false;
  workers.for_results.news++;
  luacuda_object_release(&stream->object);
}

static void *work(void *unused) {
  Thread *thread = NULL;
  while (!(thread = luacuda_thread())) luacuda_os_sleep(RETRY_NANOSECONDS);
  thread->is_worker = true;
  luacuda_lock();
  for (;;) {
    while (list_empty(&workers.unserved)) luacuda_wait(&workers.wanted);
    workers.idle--;
    serve(CONTAINER(workers.unserved.next, Stream, unserved));
    workers.idle++;
    if (list_empty(&workers.unserved)) luacuda_spin(&workers.for_work);
  }
  return unused;
}

/* Starts a worker if none is idle, so that a stream that blocks holds up no other. Returns false if there is no worker
 * at all. */
static bool grow_pool(void) {
  if (workers.idle <= workers.unserved_count && workers.count < MAX_WORKERS && luacuda_os_start_thread(work, NULL)) {
    workers.count++;
    workers.idle++;
  }
  return workers.count > 0;
}

void luacuda_worker_schedule(Stream *stream) { luacuda_worker_schedule_to(stream_end(stream)); }

void luacuda_worker_schedule_to(Mark mark) {
  Stream *stream = mark.stream;
  if (stream->urgent < mark.count) stream->urgent = mark.count;
  if (stream->has_worker || mark_reached(mark) || !grow_pool()) return;
  stream->has_worker = true;
  luacuda_object_retain(&stream->object);
  list_append(&workers.unserved, &stream->unserved);
  workers.unserved_count++;
  workers.for_work.news++;
  pthread_cond_signal(&workers.wanted);
}

void luacuda_worker_await_briefly(void) { luacuda_spin(&workers.for_results); }

CUresult luacuda_worker_ensure(void) {
  return workers.count > 0 || grow_pool() ? CUDA_SUCCESS
                                          : FAIL(CUDA_ERROR_OPERATING_SYSTEM, "the driver cannot start a thread");
}
