/* Interprocess events. The state of one is two counters in shared memory: how many times it has been recorded, and how
 * many of those records have been reached. */
#ifndef LUACUDA_CPU_STREAM_IPC_EVENT_H
#define LUACUDA_CPU_STREAM_IPC_EVENT_H

#include "cpu/stream/queue.h"

typedef struct IpcEvent IpcEvent;

/* Creates an event, or opens another process's if `handle` is not NULL. An IpcEvent starts with an Object, through
 * which the caller closes it. */
CUresult luacuda_ipc_event_new(const CUipcEventHandle *handle, IpcEvent **ipc_event);
CUresult luacuda_ipc_event_export(const IpcEvent *ipc_event, CUipcEventHandle *handle);

/* Neither blocks. A worker runs the record at once, since another process cannot ask this one to run it. */
CUresult luacuda_ipc_event_add_record(IpcEvent *ipc_event, Stream *stream);
CUresult luacuda_ipc_event_add_wait(IpcEvent *ipc_event, Stream *stream);

/* Success once the latest record is reached, else not_ready. Waits for it if `block` is set. */
CUresult luacuda_ipc_event_check(IpcEvent *ipc_event, bool block);

#endif
