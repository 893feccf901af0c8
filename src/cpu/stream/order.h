/* What orders one operation before another, for the checks of LUACUDA_CPU_CHECK. Without them, none of this does
 * anything.
 *
 * The order is that of CUDA's contract, which has nothing to do with when the work happens to run. Each stream has a
 * vector clock (ptx/check/clock.h) of the work that comes before its end. The host has one too, of the work that it has
 * waited for or seen finished, and that work comes before all that the host queues afterwards. */
#ifndef LUACUDA_CPU_STREAM_ORDER_H
#define LUACUDA_CPU_STREAM_ORDER_H

#include "cpu/stream/queue.h"

/* Give a new stream its serial number, and take it back. */
void luacuda_order_open(Stream *stream);
void luacuda_order_close(Stream *stream);

/* Advances the stream past a new operation, and gives that operation's task, or NULL without the checks. */
CUresult luacuda_order_add(Stream *stream, const Operation *operation, PtxTask **task);
/* Puts the stream's later work after a clock. */
void luacuda_order_wait(Stream *stream, PtxClock *clock);
/* Applies the order between the legacy stream and the blocking streams. */
void luacuda_order_follow_implicit(Stream *stream);
/* Says that the host knows that the work of a clock has run. */
void luacuda_order_tell_host(PtxClock *clock);

#endif
