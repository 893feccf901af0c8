/* Records the work of streams into graphs. A Recording is one capture under way, and captures may nest.
 *
 * The driver never captures a script's own stream. During a capture, that stream's work is redirected to a private
 * non-blocking stream, its *stand-in*, and the driver captures that one. Work that was queued earlier can then still be
 * waited for, and other Lua states can still use the context's default stream.
 *
 * The exception is a non-blocking stream that a host has lent. It is captured directly, because the host's own
 * functions may queue work for the graph in it. */
#ifndef LUACUDA_BINDING_STREAM_CAPTURE_H
#define LUACUDA_BINDING_STREAM_CAPTURE_H

#include "binding/context/context.h"
#include "binding/lifetime/in_flight.h"
#include "binding/order/capture_gate.h"

typedef struct Recording {
  GraphContents *contents;
  Timeline *origin;         /* the stand-in in which the capture began */
  bool takes_everything;    /* begun by ctx:capture, so `origin` takes the work of all the context's streams */
  bool has_uncaptured_work; /* work went to the default stream meanwhile */
  struct StandIn *stand_ins;
  GatePass pass;
  struct Recording *outer;
} Recording;

/* Begins to record the work of `timeline` into `contents`. The recording must stay where it is until it has ended. */
Status luacuda_begin_capture(State *state, Recording *recording, GraphContents *contents, Timeline *timeline,
                             int priority);

/* Gives a stream a stand-in in the capture that records into `contents`. The driver adds the stand-in to the capture
 * when it waits for one of the capture's events. */
Status luacuda_join_capture(State *state, const GraphContents *contents, Timeline *timeline, int priority);

/* Ends the innermost capture, and gives the driver's graph unless that fails. */
Status luacuda_end_capture(State *state, CUgraph *graph);

void luacuda_abandon_captures(State *state);

/* Where the work for `timeline` goes while captures are under way. */
Timeline *luacuda_captured_timeline(const State *state, Timeline *timeline);

/* Call this before queueing work in a default stream during a capture, where it would run at once instead of being
 * recorded. Raises if the captured stream is a blocking one. */
void luacuda_check_uncaptured_work(lua_State *L, const State *state, const Timeline *default_stream);

/* Whether this state is capturing in that context. */
bool luacuda_is_capturing_in(const State *state, CUcontext context);

#endif
