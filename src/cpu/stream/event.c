/* Events: a point in a stream that can be waited for, asked about and timed. */
#include "cpu/allocation/reserve.h"
#include "cpu/os/os.h"
#include "cpu/stream/capture.h"
#include "cpu/stream/ipc_event.h"
#include "cpu/stream/order.h"
#include "cpu/stream/stream.h"

/* One record of an event. It outlives the event's next record, and the event, while it is queued. */
typedef struct {
  Operation operation;
  uint64_t reached_at;
} Record;

typedef struct {
  Object object;
  unsigned flags;
  Record *record; /* NULL until recorded */
  Mark mark;
  CapturePoint captured; /* where the last record was captured instead */
  IpcEvent *ipc_event;   /* an interprocess event uses this instead of the three above */
} Event;

static CUresult record_time(const Operation *operation, Execution *execution) {
  (void)execution;
  ((Record *)operation)->reached_at = luacuda_os_now(); /* no graph holds a record, so it runs just once */
  return CUDA_SUCCESS;
}

static const OperationKind record_kind = {.prepare = record_time};

static void forget_record(Event *event) {
  if (event->record) luacuda_operation_release(&event->record->operation);
  event->record = NULL;
  luacuda_mark_set(&event->mark, (Mark){0});
  event->captured = (CapturePoint){0};
}

static void close_event(Object *object) {
  Event *event = (Event *)object;
  forget_record(event);
  if (event->ipc_event) luacuda_object_close((Object *)event->ipc_event);
}

static const ObjectKind event_kind = {.name = "event", .close = close_event};

/* ENTER, then declares `Event *variable` as an event of any context that has not faulted. */
#define ENTER_EVENT(variable, handle)                                                                                  \
  ENTER();                                                                                                             \
  CHECK_HANDLE(Event, variable, &event_kind, handle, NULL);                                                            \
  TRY(luacuda_context_status((variable)->object.context))

static CUresult create(CUevent *event, unsigned flags, const CUipcEventHandle *exported) {
  ENTER_CONTEXT(context);
  REQUIRE(event);
  if (flags & ~(unsigned)(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown event flags in 0x%x", flags);
  if (flags & CU_EVENT_INTERPROCESS && !(flags & CU_EVENT_DISABLE_TIMING))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "CU_EVENT_INTERPROCESS needs CU_EVENT_DISABLE_TIMING");
  Event *made = luacuda_object_new(&event_kind, sizeof *made, context);
  if (!made) return FAIL_HOST_MEMORY();
  made->flags = flags;
  CUresult result = flags & CU_EVENT_INTERPROCESS ? luacuda_ipc_event_new(exported, &made->ipc_event) : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS)
    *event = object_handle(&made->object);
  else
    luacuda_object_close(&made->object);
  return result;
}

CUresult CUDAAPI cuEventCreate(CUevent *event, unsigned flags) { return create(event, flags, NULL); }

CUresult CUDAAPI cuIpcOpenEventHandle(CUevent *event, CUipcEventHandle handle) {
  return create(event, CU_EVENT_INTERPROCESS | CU_EVENT_DISABLE_TIMING, &handle);
}

CUresult CUDAAPI cuIpcGetEventHandle(CUipcEventHandle *handle, CUevent event) {
  ENTER_EVENT(found, event);
  REQUIRE(handle);
  if (!found->ipc_event) return FAIL(CUDA_ERROR_INVALID_HANDLE, "the event was not created with CU_EVENT_INTERPROCESS");
  return luacuda_ipc_event_export(found->ipc_event, handle);
}

CUresult CUDAAPI cuEventDestroy_v2(CUevent event) {
  ENTER_EVENT(found, event);
  luacuda_object_close(&found->object);
  return CUDA_SUCCESS;
}

static CUresult add_record(Event *event, Stream *stream) {
  if (event->ipc_event) return luacuda_ipc_event_add_record(event->ipc_event, stream);
  if (stream->capture) {
    forget_record(event);
    event->captured = luacuda_capture_point(stream);
    return CUDA_SUCCESS;
  }
  Record *record = luacuda_operation_new(&record_kind, sizeof *record);
  if (!record) return FAIL_HOST_MEMORY();
  TRY(luacuda_stream_add(stream, &record->operation));
  forget_record(event);
  record->operation.references++;
  event->record = record;
  luacuda_mark_set(&event->mark, stream_end(stream));
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuEventRecord(CUevent event, CUstream stream) {
  ENTER_STREAM(found, stream);
  CHECK_HANDLE(Event, recorded, &event_kind, event, found->object.context);
  TRY(luacuda_capture_check_use(found));
  TRY(add_record(recorded, found));
  return luacuda_queue_throttle(found);
}

static CUresult add_wait(Stream *stream, const Event *event) {
  if (event->ipc_event) return luacuda_ipc_event_add_wait(event->ipc_event, stream);
  if (event->captured.capture || (stream->capture && event->record))
    return luacuda_capture_wait(stream, event->captured);
  return luacuda_stream_add_wait(stream, event->mark);
}

CUresult CUDAAPI cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  ENTER_STREAM(found, stream);
  CHECK_HANDLE(Event, awaited, &event_kind, event, NULL);
  if (flags != 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "the CPU driver takes no flags here, but got %u", flags);
  TRY(luacuda_capture_check_use(found));
  TRY(add_wait(found, awaited));
  return luacuda_queue_throttle(found);
}

/* A fault in the work before the record shows in the context, which may be gone after the wait. */
static CUresult check_ipc_event(const Event *event, bool block) {
  Context *context = event->object.context;
  luacuda_object_retain(&context->object);
  CUresult result = luacuda_ipc_event_check(event->ipc_event, block);
  CUresult status = luacuda_context_status(context);
  luacuda_object_release(&context->object);
  return status == CUDA_SUCCESS ? result : status;
}

static CUresult check_record(CUevent event, bool block) {
  ENTER_EVENT(found, event);
  if (found->ipc_event) return check_ipc_event(found, block);
  TRY(luacuda_capture_forbid_point(found->captured));
  if (!found->record) return CUDA_SUCCESS;
  return block ? luacuda_reserve_trim_all(luacuda_queue_finish(found->mark)) : luacuda_queue_poll(found->mark);
}

CUresult CUDAAPI cuEventQuery(CUevent event) { return check_record(event, false); }

CUresult CUDAAPI cuEventSynchronize(CUevent event) { return check_record(event, true); }

static CUresult check_timed(const Event *event) {
  TRY(luacuda_capture_forbid_point(event->captured));
  if (event->flags & CU_EVENT_DISABLE_TIMING) return FAIL(CUDA_ERROR_INVALID_HANDLE, "an event has timing disabled");
  return event->record ? CUDA_SUCCESS : FAIL(CUDA_ERROR_INVALID_HANDLE, "an event has never been recorded");
}

CUresult CUDAAPI cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
  ENTER_EVENT(first, start);
  CHECK_HANDLE(Event, last, &event_kind, end, first->object.context);
  REQUIRE(milliseconds);
  TRY(check_timed(first));
  TRY(check_timed(last));
  if (!mark_reached(first->mark) || !mark_reached(last->mark))
    return FAIL(CUDA_ERROR_NOT_READY, "an event has not been reached yet; synchronize with it first");
  luacuda_order_tell_host(first->mark.clock);
  luacuda_order_tell_host(last->mark.clock);
  *milliseconds = (float)((double)(int64_t)(last->record->reached_at - first->record->reached_at) / 1e6);
  return CUDA_SUCCESS;
}
