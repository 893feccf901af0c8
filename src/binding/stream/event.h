/* Events, which order work between streams. */
#ifndef LUACUDA_BINDING_STREAM_EVENT_H
#define LUACUDA_BINDING_STREAM_EVENT_H

#include "binding/context/context.h"

typedef struct Event {
  Object object;
  CUevent handle;
  unsigned flags;
  bool is_lent;
  Timeline *timeline; /* where it was last recorded (a stand-in's, if in a capture), or NULL */
  Tick tick;
  lua_KContext recordings;
} Event;

extern const Kind luacuda_event_kind;

static inline Event *luacuda_arg_event(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_event_kind);
}

/* These wait for the event or query it, and record how far its stream has run. The query returns not_ready while the
 * event is pending. */
Status luacuda_event_wait(Event *event);
Status luacuda_event_query(Event *event);

/* What a wait for the event depends on. */
static inline FailureScope luacuda_event_scope(const Event *event) {
  return (FailureScope){.timeline = event->timeline ? event->timeline->id : 0, .tick = event->tick};
}

void luacuda_register_events(lua_State *L);

#endif
