/* Stream capture, in which work is recorded for a graph instead of being queued.
 *
 * A capture begins in one stream, its origin. Another stream joins it by waiting for an event that was recorded in the
 * capture. Each captured operation or wait is a node, which depends on at most two earlier nodes. Ending the capture
 * sorts the operations into a recording, which a graph replays in order. A call that is not allowed during a capture
 * invalidates it, and ending it then fails. */
#ifndef LUACUDA_CPU_STREAM_CAPTURE_H
#define LUACUDA_CPU_STREAM_CAPTURE_H

#include "cpu/stream/queue.h"

/* A point in a capture, which an event can remember past the capture's end. */
typedef struct {
  uint64_t capture; /* 0 for none */
  size_t node;
} CapturePoint;

/* The captured operations, each retained. Their order respects their dependencies, but not necessarily the order in
 * which they were captured. */
typedef struct {
  Operation **items;
  size_t count;
} Recording;

CUresult luacuda_capture_begin(Stream *stream, CUstreamCaptureMode mode);
CUresult luacuda_capture_end(Stream *stream, Recording *recording);
CUresult luacuda_capture_status(const Stream *stream, CUstreamCaptureStatus *status);

/* For a stream that is being destroyed. */
void luacuda_capture_abandon(Stream *stream);

/* Retains the operation. */
CUresult luacuda_capture_add(Stream *stream, Operation *operation);

CapturePoint luacuda_capture_point(const Stream *stream);

/* Makes the stream wait for a point, and join that point's capture. It is an error for a capturing stream to wait for
 * work outside any capture. */
CUresult luacuda_capture_wait(Stream *stream, CapturePoint point);

/* If a capture forbids the call, each of these invalidates that capture and fails. `doing` names the call in the
 * message, as in "waiting for the stream". */
CUresult luacuda_capture_check_use(const Stream *stream);
CUresult luacuda_capture_forbid(const Stream *stream, const char *doing);
CUresult luacuda_capture_forbid_point(CapturePoint point);
CUresult luacuda_capture_forbid_in_context(const Context *context);
CUresult luacuda_capture_forbid_unsafe(const char *doing); /* allowed in relaxed mode */

#endif
