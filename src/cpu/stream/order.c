/* Keeps the clocks of streams, contexts and the host. A stream's key in a clock is its serial number. */
#include "cpu/stream/order.h"

static PtxClock *host;
static uint64_t serials, operations;

/* The serial numbers of streams that are gone, oldest first, each with the count of its last operation. Once the host
 * knows that operation to have run, a new stream can continue the sequence, so that the clocks do not grow. */
enum { MAX_RETIRED = 1024 };
static PtxPosition retired[MAX_RETIRED];
static size_t first_retired, retired_end;

void luacuda_order_open(Stream *stream) {
  if (first_retired < retired_end) {
    PtxPosition oldest = retired[first_retired++ % MAX_RETIRED];
    if (luacuda_clock_get(host, oldest.sequence) >= oldest.count)
      stream->serial = oldest.sequence;
    else
      retired[retired_end++ % MAX_RETIRED] = oldest;
  }
  if (!stream->serial) stream->serial = ++serials;
}

void luacuda_order_close(Stream *stream) {
  if (retired_end - first_retired < MAX_RETIRED)
    retired[retired_end++ % MAX_RETIRED] =
        (PtxPosition){stream->serial, luacuda_clock_get(stream->clock, stream->serial), NULL};
  luacuda_clock_set(&stream->clock, NULL);
}

void luacuda_order_tell_host(PtxClock *clock) { luacuda_clock_join(&host, clock); }

static bool is_blocking(const Stream *stream) { return !(stream->flags & CU_STREAM_NON_BLOCKING); }

void luacuda_order_wait(Stream *stream, PtxClock *clock) {
  if (!clock) return;
  Context *context = stream->object.context;
  luacuda_clock_join(&stream->clock, clock);
  luacuda_clock_join(&context->all_work, stream->clock);
  if (is_blocking(stream)) luacuda_clock_join(&context->blocking_work, stream->clock);
}

void luacuda_order_follow_implicit(Stream *stream) {
  const Context *context = stream->object.context;
  if (stream == context->legacy)
    luacuda_clock_join(&stream->clock, context->blocking_work);
  else if (context->legacy && is_blocking(stream))
    luacuda_clock_join(&stream->clock, context->legacy->clock);
}

CUresult luacuda_order_add(Stream *stream, const Operation *operation, PtxTask **task) {
  if (!luacuda_device_checks()) return CUDA_SUCCESS;
  PtxPosition position = {stream->serial, ++operations, NULL};
  luacuda_clock_join(&stream->clock, host);
  luacuda_clock_raise(&stream->clock, position.sequence, position.count);
  luacuda_order_wait(stream, stream->clock);
  position.before = stream->clock;
  *task = luacuda_task_new(position, stream->graph_launch, operation->in_graph);
  if (!*task) return FAIL_HOST_MEMORY();
  /* Another process may pass on the news of an interprocess event, in ways that this one cannot see. */
  if (operation->kind->eager) luacuda_order_tell_host(stream->clock);
  return CUDA_SUCCESS;
}
