/* From a stream handle to its queue, with the rules of the default streams. */
#ifndef LUACUDA_CPU_STREAM_STREAM_H
#define LUACUDA_CPU_STREAM_STREAM_H

#include "cpu/stream/queue.h"

/* Finds a stream of any context that has not faulted. The default streams are those of the current context. */
CUresult luacuda_stream_check(CUstream handle, Stream **stream);

/* ENTER, then declares `Stream *variable` by luacuda_stream_check. */
#define ENTER_STREAM(variable, handle)                                                                                 \
  ENTER();                                                                                                             \
  Stream *variable = NULL;                                                                                             \
  TRY(luacuda_stream_check((handle), &(variable)))

/* Finds a stream of `context`, and checks that no capture forbids giving it work. */
CUresult luacuda_stream_for_work(Context *context, CUstream handle, Stream **stream);

/* Queues the waits that put the legacy stream and the blocking streams in order with each other. */
CUresult luacuda_stream_follow_implicit(Stream *stream);

/* Like luacuda_submit, but never waits: follow it with luacuda_queue_throttle or luacuda_queue_finish. */
CUresult luacuda_stream_add(Stream *stream, Operation *operation);

/* Makes the stream's later work wait for a mark. */
CUresult luacuda_stream_add_wait(Stream *stream, Mark mark);

/* Runs the stream's queued work. May block. */
CUresult luacuda_stream_synchronize(Context *context, CUstream handle);

#endif
