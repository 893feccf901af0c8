/* Waits that can give up. The driver's own waits cannot, so the stream or event is first queried until it is ready.
 *
 * A wait *gives up* at the call's deadline, at the host's limit, or on Ctrl-C. The work goes on, and all that it uses
 * stays alive. After the last two, every busy timeline is *overdue* until it is found idle. A wait that only serves a
 * release does not wait for an overdue timeline again, so closing a thousand objects takes one limit in all.
 *
 * The driver also waits, without giving up, when a stream's queue is full. Under a host's limit, each timeline
 * therefore tracks its *backlog* of unfinished operations with events, and keeps that shorter than the driver's queue.
 */
#ifndef LUACUDA_BINDING_ORDER_POLLING_H
#define LUACUDA_BINDING_ORDER_POLLING_H

#include "binding/order/timeline.h"

/* The result of a wait that Ctrl-C has ended. It is raised as the interpreter's own error. */
#define LUACUDA_CANCELLED ((CUresult)0x7ffffffd)

/* The driver can return timeout too, but then the Status names a call. */
static inline bool luacuda_gave_up(Status status) {
  return status.result == LUACUDA_CANCELLED || (status.result == CUDA_ERROR_TIMEOUT && !status.call);
}

static inline bool luacuda_waits_are_timed(const Schedule *schedule) {
  return (schedule->waits.limit & schedule->waits.deadline) != LUACUDA_FOREVER;
}

/* Whether to avoid a driver call, such as a free, that may wait for the whole device. */
static inline bool luacuda_must_not_block(const Schedule *schedule) {
  return schedule->waits.limit != LUACUDA_FOREVER || schedule->overdue_count > 0;
}

/* Each of these returns a failure only if it gave up. Otherwise the driver's wait or call that follows will not block
 * for long, and reports any error. They return at once if no wait can give up. */
Status luacuda_poll_stream(const Timeline *timeline);
Status luacuda_poll_event(Schedule *schedule, CUcontext context, CUevent event);
Status luacuda_poll_context(const Timeline *default_stream); /* its streams that have work of ours */

/* Call this before an operation begins. Under a host's limit, it waits until the backlog has room. It fails only if it
 * gave up. */
Status luacuda_add_to_backlog(Timeline *timeline);
static inline Status luacuda_limit_backlog(Timeline *timeline) {
  return timeline->schedule->waits.limit == LUACUDA_FOREVER ? LUACUDA_OK : luacuda_add_to_backlog(timeline);
}

void luacuda_free_backlog(Timeline *timeline);

/* Lifts the limits, and returns them for the caller to restore. */
static inline WaitLimits luacuda_suspend_limits(Schedule *schedule) {
  WaitLimits limits = schedule->waits;
  schedule->waits = LUACUDA_NO_WAIT_LIMITS;
  return limits;
}

/* The deadline that lies this many seconds ahead. */
uint64_t luacuda_deadline_after(double seconds);

#endif
