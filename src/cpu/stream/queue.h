/* The queue of work behind each stream.
 *
 * An entry in a queue is either an operation (see operation.h) or a wait for a mark. A mark is a position in a stream,
 * and is reached once all entries before it have completed.
 *
 * Work runs as late as possible. It stays queued until a thread needs a mark to be reached, as in a synchronize. That
 * thread then runs only the entries that the mark depends on. A program that forgets a wait therefore gets a wrong
 * result every time, rather than now and then. Work that must run even if nobody asks for it is run by worker.h. */
#ifndef LUACUDA_CPU_STREAM_QUEUE_H
#define LUACUDA_CPU_STREAM_QUEUE_H

#include "cpu/stream/operation.h"

typedef struct Capture Capture;

/* A point in a stream: reached when its first `count` entries are done. Without a stream it is always reached. */
typedef struct {
  Stream *stream;
  uint64_t count;
  PtxClock *clock; /* the work before it (see order.h), retained as the stream is; may be NULL */
} Mark;

typedef struct {
  Operation *operation; /* NULL for a wait */
  PtxTask *task;        /* the operation's, if there are checks */
  Mark after;           /* the mark that a wait waits for */
} Entry;

struct Stream {
  Object object;
  unsigned flags;
  int priority;

  Entry *ring;     /* a ring buffer of the entries from `completed` up to `submitted` */
  size_t capacity; /* a power of two */
  uint64_t submitted, completed;
  size_t queued_size; /* bytes that the queued operations hold */
  bool running;       /* a thread is running the first entry */
  Link busy;          /* in the context's list, which retains the stream, while anything is queued */

  uint64_t polled; /* how many entries a query has asked about */
  uint64_t urgent; /* a worker must run the stream until this many entries have completed */
  bool has_worker;
  Link unserved; /* in the list of streams that wait for a worker */

  uint64_t legacy_seen; /* it already waits for this many entries of the legacy stream */
  Link unobserved;      /* in the context's list, while the legacy stream does not wait for all of its work */

  uint64_t serial;       /* its key in clocks */
  PtxClock *clock;       /* see order.h */
  uint64_t graph_launch; /* not 0 while a graph's work is being queued */

  Capture *capture;    /* NULL unless the stream is being captured */
  size_t capture_tail; /* the node that its next captured operation depends on */
  Link capturing;      /* in the capture's list of streams */
};

static inline Mark stream_end(Stream *stream) { return (Mark){stream, stream->submitted, stream->clock}; }

static inline bool mark_reached(Mark mark) { return !mark.stream || mark.stream->completed >= mark.count; }

/* Stores `mark` in `slot` and retains its stream. Releases the stream of the mark that was there. */
void luacuda_mark_set(Mark *slot, Mark mark);

/* Retains the operation. */
CUresult luacuda_queue_add(Stream *stream, Operation *operation);
CUresult luacuda_queue_add_wait(Stream *stream, Mark mark);

/* The next four return the status of the stream's context, and may block. This one runs work until `mark` is
 * reached. */
CUresult luacuda_queue_finish(Mark mark);
CUresult luacuda_queue_run(Mark mark); /* the same for the driver's own sake, which orders nothing for the host */
CUresult luacuda_queue_throttle(Stream *stream); /* runs the oldest work if too much is queued */
/* Follows a plain copy or memset. An idle GPU would start it at once, so it runs now if nothing is queued before it.
 * Strict mode leaves it queued, as CUDA allows. */
CUresult luacuda_queue_start(Stream *stream);
/* A query. The first one for unfinished work returns not_ready, and later ones run whatever needs no blocking.
 * They hand a kernel that may run for long to a worker, and wait for it only briefly. */
CUresult luacuda_queue_poll(Mark mark);

/* Runs all that is queued in the context, which the caller retains. May block. */
void luacuda_queue_finish_context(Context *context);

/* Runs all the work that is queued in the context and gives its status. May block. */
CUresult luacuda_context_finish(Context *context);

/* Closes memory or an array of a context. Like a GPU's driver, it first runs the work that is queued there and in the
 * current context. CUDA promises no such wait, so strict mode leaves it out. May block. */
CUresult luacuda_close_after_work(Object *object);

/* Sleeps without the lock, for longer as `attempts` grows. It is used to poll for another process. May block. */
void luacuda_queue_pause(unsigned *attempts);

#endif
