/* Records of interprocess events, and waits for them. A waiter polls rather than taking a shared lock, so a process
 * that dies leaves no lock held. */
#include "cpu/stream/ipc_event.h"

#include "cpu/allocation/ipc_handle.h"
#include "cpu/stream/stream.h"

#include <stdatomic.h>
#include <stdio.h>

#define ABANDONED "process %d ended before it reached its record of the event"

typedef struct {
  _Atomic uint64_t recorded, reached;
  _Atomic int32_t recorder;
} Counters;

struct IpcEvent {
  Object object;
  SharedMemory shared;
};

/* One record: what a waiter waits for. */
typedef struct {
  Operation operation;
  IpcEvent *ipc_event;
  uint64_t number;
  int32_t recorder;
} Signal;

static Counters *counters(const IpcEvent *ipc_event) { return ipc_event->shared.bytes; }

static void clear_ipc_event(Object *object) { luacuda_os_shared_close(&((IpcEvent *)object)->shared); }

static const ObjectKind ipc_event_kind = {.name = "interprocess event", .clear = clear_ipc_event};

static CUresult open_counters(const CUipcEventHandle *handle, SharedMemory *shared) {
  SharedName name;
  TRY(luacuda_ipc_decode(IPC_EVENT, handle->reserved, &name));
  name.size = sizeof(Counters);
  return luacuda_ipc_open(&name, shared);
}

CUresult luacuda_ipc_event_new(const CUipcEventHandle *handle, IpcEvent **ipc_event) {
  SharedMemory shared;
  TRY(handle ? open_counters(handle, &shared) : luacuda_ipc_share(sizeof(Counters), &shared));
  *ipc_event = luacuda_object_new(&ipc_event_kind, sizeof **ipc_event, NULL);
  if (!*ipc_event) {
    luacuda_os_shared_close(&shared);
    return FAIL_HOST_MEMORY();
  }
  (*ipc_event)->shared = shared;
  return CUDA_SUCCESS;
}

CUresult luacuda_ipc_event_export(const IpcEvent *ipc_event, CUipcEventHandle *handle) {
  if (!ipc_event->shared.owned) return FAIL(CUDA_ERROR_INVALID_HANDLE, "an imported event cannot be exported again");
  luacuda_ipc_encode(IPC_EVENT, &ipc_event->shared.name, handle->reserved);
  return CUDA_SUCCESS;
}

static Signal latest(IpcEvent *ipc_event) {
  uint64_t number = counters(ipc_event)->recorded;
  return (Signal){.ipc_event = ipc_event, .number = number, .recorder = counters(ipc_event)->recorder};
}

static bool is_reached(const Signal *signal) { return counters(signal->ipc_event)->reached >= signal->number; }

static bool is_settled(const Operation *operation) {
  const Signal *signal = (const Signal *)operation;
  return is_reached(signal) || !luacuda_os_process_runs(signal->recorder);
}

static CUresult reach(const Operation *operation, Execution *execution) {
  (void)execution;
  const Signal *signal = (const Signal *)operation;
  _Atomic uint64_t *reached = &counters(signal->ipc_event)->reached;
  uint64_t seen = *reached;
  while (seen < signal->number && !atomic_compare_exchange_weak(reached, &seen, signal->number)) continue;
  return CUDA_SUCCESS;
}

static CUresult end_wait(const Operation *operation, Execution *execution) {
  const Signal *signal = (const Signal *)operation;
  if (is_reached(signal)) return CUDA_SUCCESS;
  snprintf(execution->report, sizeof execution->report, ABANDONED, (int)signal->recorder);
  return CUDA_ERROR_LAUNCH_FAILED;
}

static void clear_signal(Operation *operation) { luacuda_object_release(&((Signal *)operation)->ipc_event->object); }

static const OperationKind record_kind = {.prepare = reach,
                                          .clear = clear_signal,
                                          .uncapturable = "recording an interprocess event",
                                          .after_fault = true,
                                          .eager = true};
static const OperationKind wait_kind = {.prepare = end_wait,
                                        .ready = is_settled,
                                        .clear = clear_signal,
                                        .uncapturable = "waiting for an interprocess event"};

static CUresult add_signal(const OperationKind *kind, Signal signal, Stream *stream, Signal **queued) {
  *queued = luacuda_operation_new(kind, sizeof signal);
  if (!*queued) return FAIL_HOST_MEMORY();
  signal.operation = (*queued)->operation;
  **queued = signal;
  luacuda_object_retain(&signal.ipc_event->object);
  return luacuda_stream_add(stream, &(*queued)->operation);
}

CUresult luacuda_ipc_event_add_record(IpcEvent *ipc_event, Stream *stream) {
  Signal *signal = NULL;
  TRY(add_signal(&record_kind, (Signal){.ipc_event = ipc_event}, stream, &signal));
  /* The record is published only after it was queued successfully. The lock keeps it from running before it has its
   * number. */
  counters(ipc_event)->recorder = luacuda_os_process();
  signal->number = ++counters(ipc_event)->recorded;
  return CUDA_SUCCESS;
}

CUresult luacuda_ipc_event_add_wait(IpcEvent *ipc_event, Stream *stream) {
  Signal *signal = NULL;
  return add_signal(&wait_kind, latest(ipc_event), stream, &signal);
}

CUresult luacuda_ipc_event_check(IpcEvent *ipc_event, bool block) {
  Signal signal = latest(ipc_event);
  luacuda_object_retain(&ipc_event->object);
  bool settled = is_settled(&signal.operation);
  for (unsigned attempts = 0; block && !settled; settled = is_settled(&signal.operation))
    luacuda_queue_pause(&attempts);
  bool reached = is_reached(&signal);
  luacuda_object_release(&ipc_event->object);
  if (reached) return CUDA_SUCCESS;
  return settled ? FAIL(CUDA_ERROR_OPERATING_SYSTEM, ABANDONED, (int)signal.recorder) : CUDA_ERROR_NOT_READY;
}
