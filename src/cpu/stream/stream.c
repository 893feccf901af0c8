/* Creates, finds and orders streams, and waits for them. */
#include "cpu/stream/stream.h"

#include "cpu/allocation/reserve.h"
#include "cpu/stream/capture.h"
#include "cpu/stream/order.h"
#include "cpu/stream/worker.h"

#include <stdlib.h>

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

/* A destroyed stream's work must still run. No caller can ask for it any more, so a worker runs it. */
static void close_stream(Object *object) {
  luacuda_capture_abandon((Stream *)object);
  luacuda_worker_schedule((Stream *)object);
}

static void clear_stream(Object *object) {
  free(((Stream *)object)->ring);
  luacuda_order_close((Stream *)object);
}

static const ObjectKind stream_kind = {"stream", close_stream, clear_stream};

static CUresult new_stream(Context *context, Stream **stream) {
  Stream *made = luacuda_object_new(&stream_kind, sizeof *made, context);
  if (!made) return FAIL_HOST_MEMORY();
  luacuda_order_open(made);
  list_init(&made->busy);
  list_init(&made->unserved);
  list_init(&made->unobserved);
  list_init(&made->capturing);
  *stream = made;
  return CUDA_SUCCESS;
}

static void close_thread_streams(Thread *thread) {
  if (luacuda_forked()) return;
  luacuda_lock();
  for (size_t i = 0; i < thread->streams.count; i++) {
    Object *stream = luacuda_object_find(&stream_kind, thread->streams.items[i]);
    if (stream) luacuda_object_close(stream);
  }
  luacuda_unlock();
}

static CUresult find_thread_stream(Context *context, Stream **stream) {
  Thread *thread = luacuda_thread();
  Handles *streams = &thread->streams;
  for (size_t i = streams->count; i-- > 0;) {
    *stream = luacuda_object_find(&stream_kind, streams->items[i]);
    if (!*stream)
      streams->items[i] = streams->items[--streams->count];
    else if ((*stream)->object.context == context)
      return CUDA_SUCCESS;
  }
  TRY(new_stream(context, stream));
  thread->on_exit = close_thread_streams;
  return luacuda_handles_push(streams, (*stream)->object.handle);
}

static bool is_default(CUstream handle) {
  return !handle || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD;
}

/* A NULL `context` accepts a stream of any context. It must not be NULL for a default stream. */
static CUresult find_stream(Context *context, CUstream handle, Stream **stream) {
  if (!is_default(handle)) {
    CHECK_HANDLE(Stream, found, &stream_kind, handle, context);
    *stream = found;
    return CUDA_SUCCESS;
  }
  if (handle == CU_STREAM_PER_THREAD || (!handle && luacuda_thread()->in_per_thread_call))
    return find_thread_stream(context, stream);
  if (!context->legacy) TRY(new_stream(context, &context->legacy));
  *stream = context->legacy;
  return CUDA_SUCCESS;
}

CUresult luacuda_stream_check(CUstream handle, Stream **stream) {
  Context *context = NULL;
  if (is_default(handle)) TRY(luacuda_context_current(&context));
  TRY(find_stream(context, handle, stream));
  return luacuda_context_status((*stream)->object.context);
}

CUresult luacuda_stream_for_work(Context *context, CUstream handle, Stream **stream) {
  TRY(find_stream(context, handle, stream));
  return luacuda_capture_check_use(*stream);
}

CUresult luacuda_stream_follow_implicit(Stream *stream) {
  Context *context = stream->object.context;
  Stream *legacy = context->legacy;
  if (context->blocking_work) luacuda_order_follow_implicit(stream);
  if (stream == legacy) {
    while (!list_empty(&context->unobserved)) {
      Stream *other = CONTAINER(context->unobserved.previous, Stream, unobserved);
      TRY(luacuda_queue_add_wait(stream, stream_end(other)));
      list_remove(&other->unobserved);
    }
  } else if (legacy && !(stream->flags & CU_STREAM_NON_BLOCKING) && stream->legacy_seen < legacy->submitted) {
    TRY(luacuda_queue_add_wait(stream, stream_end(legacy)));
    stream->legacy_seen = legacy->submitted;
  }
  return CUDA_SUCCESS;
}

static void note_work(Stream *stream) {
  Context *context = stream->object.context;
  if (stream != context->legacy && !(stream->flags & CU_STREAM_NON_BLOCKING) && !list_empty(&stream->busy))
    list_append(&context->unobserved, &stream->unobserved);
}

static CUresult add_retained(Stream *stream, Operation *operation) {
  if (stream->capture) return luacuda_capture_add(stream, operation);
  bool eager = operation->kind->eager || operation->kind->on_driver_thread;
  if (eager) TRY(luacuda_worker_ensure());
  TRY(luacuda_stream_follow_implicit(stream));
  TRY(luacuda_queue_add(stream, operation));
  note_work(stream);
  if (eager) luacuda_worker_schedule(stream);
  return CUDA_SUCCESS;
}

CUresult luacuda_stream_add(Stream *stream, Operation *operation) {
  CUresult result = add_retained(stream, operation);
  luacuda_operation_release(operation);
  return result;
}

CUresult luacuda_stream_add_wait(Stream *stream, Mark mark) {
  TRY(luacuda_queue_add_wait(stream, mark));
  note_work(stream);
  return CUDA_SUCCESS;
}

CUresult luacuda_submit(Context *context, CUstream handle, Operation *operation) {
  Stream *stream = NULL;
  CUresult result = luacuda_stream_for_work(context, handle, &stream);
  if (result != CUDA_SUCCESS) {
    luacuda_operation_release(operation);
    return result;
  }
  TRY(luacuda_stream_add(stream, operation));
  return luacuda_queue_throttle(stream);
}

/* The legacy stream is done only when the blocking streams are. */
static CUresult prepare_to_ask(Stream *stream, const char *asking) {
  TRY(luacuda_capture_check_use(stream));
  TRY(luacuda_capture_forbid(stream, asking));
  return stream == stream->object.context->legacy ? luacuda_stream_follow_implicit(stream) : CUDA_SUCCESS;
}

static CUresult synchronize(Stream *stream) {
  TRY(prepare_to_ask(stream, "waiting for the stream"));
  return luacuda_queue_finish(stream_end(stream));
}

CUresult luacuda_stream_synchronize(Context *context, CUstream handle) {
  Stream *stream = NULL;
  TRY(find_stream(context, handle, &stream));
  return synchronize(stream);
}

CUresult CUDAAPI cuStreamSynchronize(CUstream stream) {
  ENTER_STREAM(found, stream);
  return luacuda_reserve_trim_all(synchronize(found));
}

CUresult CUDAAPI cuStreamQuery(CUstream stream) {
  ENTER_STREAM(found, stream);
  TRY(prepare_to_ask(found, "querying the stream"));
  return luacuda_queue_poll(stream_end(found));
}

CUresult CUDAAPI cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
  ENTER_CONTEXT(context);
  REQUIRE(stream);
  if (flags & ~(unsigned)CU_STREAM_NON_BLOCKING)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown stream flags in 0x%x", flags);
  Stream *made = NULL;
  TRY(new_stream(context, &made));
  made->flags = flags;
  if (priority < LEAST_PRIORITY) made->priority = priority < GREATEST_PRIORITY ? GREATEST_PRIORITY : priority;
  *stream = object_handle(&made->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamCreate(CUstream *stream, unsigned flags) {
  return cuStreamCreateWithPriority(stream, flags, LEAST_PRIORITY);
}

CUresult CUDAAPI cuStreamDestroy_v2(CUstream stream) {
  ENTER_STREAM(found, stream);
  if (is_default(stream)) return FAIL(CUDA_ERROR_INVALID_HANDLE, "a default stream cannot be destroyed");
  luacuda_object_close(&found->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamGetFlags(CUstream stream, unsigned *flags) {
  ENTER_STREAM(found, stream);
  REQUIRE(flags);
  *flags = found->flags;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamGetPriority(CUstream stream, int *priority) {
  ENTER_STREAM(found, stream);
  REQUIRE(priority);
  *priority = found->priority;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamGetCtx(CUstream stream, CUcontext *context) {
  ENTER_STREAM(found, stream);
  REQUIRE(context);
  *context = object_handle(&found->object.context->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuCtxGetStreamPriorityRange(int *least, int *greatest) {
  ENTER_CONTEXT(context);
  if (least) *least = LEAST_PRIORITY;
  if (greatest) *greatest = GREATEST_PRIORITY;
  return CUDA_SUCCESS;
}
