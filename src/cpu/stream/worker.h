/* Workers are the driver's own threads. They run the work that no caller will ask for: callbacks, records of
 * interprocess events, and the work of destroyed streams. They also run the long kernels that a query asks for. They
 * are unrelated to the workers of the PTX interpreter. */
#ifndef LUACUDA_CPU_STREAM_WORKER_H
#define LUACUDA_CPU_STREAM_WORKER_H

#include "cpu/stream/queue.h"

/* Makes sure that at least one worker exists, so that luacuda_worker_schedule cannot fail. */
CUresult luacuda_worker_ensure(void);

/* Has a worker run all that is queued in the stream. */
void luacuda_worker_schedule(Stream *stream);

/* Has a worker run the stream up to the mark, and no further. */
void luacuda_worker_schedule_to(Mark mark);

/* Gives a worker some microseconds to finish a stream. May block. */
void luacuda_worker_await_briefly(void);

#endif
