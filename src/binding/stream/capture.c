/* Begins and ends captures, and sends streams' work to their stand-ins meanwhile. */
#include "binding/stream/capture.h"

#include "driver/invariant.h"

#include <stdlib.h>

typedef struct StandIn {
  Timeline *original, *timeline;
  struct StandIn *next;
} StandIn;

static bool is_captured_itself(const Timeline *original) { return original->is_lent && original->non_blocking; }

/* Makes a second timeline for a stream that is captured directly. The stream cannot be waited for during the capture,
 * so its earlier work must finish first. */
static Status share_stream(Timeline *original, Timeline **made) {
  Status status = luacuda_timeline_is_pending(original) ? luacuda_timeline_wait(original) : LUACUDA_OK;
  if (status.result) return status;
  *made = luacuda_timeline_new(original->default_stream);
  if (!*made) return (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL};
  (*made)->stream = original->stream;
  return status;
}

static Status add_stand_in(Recording *recording, Timeline *original, int priority) {
  StandIn *stand_in = malloc(sizeof *stand_in);
  if (!stand_in) return (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL};
  Timeline *timeline = NULL;
  Status status = is_captured_itself(original)
                      ? share_stream(original, &timeline)
                      : luacuda_private_stream_new(original->default_stream, priority, &timeline);
  if (!timeline) {
    free(stand_in);
    return status;
  }
  timeline->recording = recording->contents;
  timeline->non_blocking = original->non_blocking;
  original->stand_in = timeline;
  *stand_in = (StandIn){luacuda_timeline_share(original), timeline, recording->stand_ins};
  recording->stand_ins = stand_in;
  return status;
}

static void remove_stand_ins(Recording *recording) {
  while (recording->stand_ins) {
    StandIn *stand_in = recording->stand_ins;
    recording->stand_ins = stand_in->next;
    stand_in->original->stand_in = NULL;
    stand_in->timeline->recording = NULL;
    if (is_captured_itself(stand_in->original))
      luacuda_timeline_retire(stand_in->timeline);
    else
      luacuda_private_stream_destroy(stand_in->timeline);
    luacuda_timeline_drop(stand_in->original);
    free(stand_in);
  }
}

/* The relaxed mode lets the body allocate and load kernels, and leaves the host's other threads alone. */
Status luacuda_begin_capture(State *state, Recording *recording, GraphContents *contents, Timeline *timeline,
                             int priority) {
  *recording = (Recording){.contents = contents, .takes_everything = timeline == timeline->default_stream};
  Status status = add_stand_in(recording, timeline, priority);
  if (status.result) return status;
  Timeline *origin = recording->origin = timeline->stand_in;
  luacuda_gate_enter_to_capture(&recording->pass, origin->context);
  status = LUACUDA_TRY(origin->context, cuStreamBeginCapture, origin->stream, CU_STREAM_CAPTURE_MODE_RELAXED);
  if (status.result) {
    luacuda_gate_leave(&recording->pass);
    remove_stand_ins(recording);
    return status;
  }
  recording->outer = state->recordings;
  state->recordings = recording;
  state->diversions++;
  return status;
}

Status luacuda_join_capture(State *state, const GraphContents *contents, Timeline *timeline, int priority) {
  Recording *recording = state->recordings;
  while (recording->contents != contents) recording = recording->outer;
  return add_stand_in(recording, timeline, priority);
}

/* Whatever the body closed has had its release deferred, so the streams and the context are still there. */
Status luacuda_end_capture(State *state, CUgraph *graph) {
  LUACUDA_ASSERT(state->recordings && state->diversions > 0);
  Recording *recording = state->recordings;
  Status status = LUACUDA_TRY(recording->origin->context, cuStreamEndCapture, recording->origin->stream, graph);
  luacuda_gate_leave(&recording->pass);
  remove_stand_ins(recording);
  state->recordings = recording->outer;
  state->diversions--;
  return status;
}

void luacuda_abandon_captures(State *state) {
  while (state->recordings) {
    CUcontext context = state->recordings->origin->context;
    CUgraph graph = NULL;
    (void)luacuda_end_capture(state, &graph);
    if (graph) (void)LUACUDA_TRY(context, cuGraphDestroy, graph);
  }
}

Timeline *luacuda_captured_timeline(const State *state, Timeline *timeline) {
  for (const Recording *recording = state->recordings; recording; recording = recording->outer) {
    if (timeline->stand_in && timeline->stand_in->recording == recording->contents) return timeline->stand_in;
    if (recording->takes_everything && recording->origin->context == timeline->context) return recording->origin;
  }
  return timeline;
}

/* The default stream is implicitly ordered with blocking streams. That order cannot be kept between work that runs now
 * and a graph that is launched later. */
void luacuda_check_uncaptured_work(lua_State *L, const State *state, const Timeline *default_stream) {
  for (Recording *recording = state->recordings; recording; recording = recording->outer) {
    if (recording->origin->context != default_stream->context) continue;
    if (!recording->origin->non_blocking)
      luacuda_raise(L, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, NULL,
                    "this work would run now, in the default stream, and not be part of the graph; name the captured "
                    "stream, or record with ctx:capture");
    recording->has_uncaptured_work = true;
  }
}

bool luacuda_is_capturing_in(const State *state, CUcontext context) {
  for (const Recording *recording = state->recordings; recording; recording = recording->outer)
    if (recording->origin->context == context) return true;
  return false;
}
