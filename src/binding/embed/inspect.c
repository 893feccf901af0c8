/* Describes a script's objects, and result codes, to the host. */
#include "binding/embed/inspect.h"

#include "binding/embed/foreign_stream.h"
#include "binding/embed/setup.h"
#include "binding/stream/current_stream.h"
#include "binding/stream/event.h"
#include "driver/result_info.h"

#include <string.h>

static const char no_address[] = "a CUDA array has no address; copy it to linear memory";

static Object *open_object(lua_State *L, const char *call, const Kind *kind) {
  luacuda_need_state(L);
  Object *object = luacuda_to_object(L, 1);
  LUACUDA_REQUIRE(L, object && object->kind == kind, call, "%s expected, got %s", kind->name,
                  object ? object->kind->name : luaL_typename(L, 1));
  luacuda_check_open(L, object);
  return object;
}

Buffer *luacuda_addressable_buffer(lua_State *L, const char *call) {
  Object *object = open_object(L, call, &luacuda_buffer_kind);
  LUACUDA_REQUIRE(L, !((Buffer *)object)->location.array, call, "%s", no_address);
  return (Buffer *)object;
}

Buffer *luacuda_arg_addressable(lua_State *L, int arg) {
  Buffer *buffer = luacuda_arg_buffer(L, arg);
  if (buffer->location.array) luacuda_argument_error(L, arg, "%s", no_address);
  return buffer;
}

static void describe(lua_State *L, const char *call, const Buffer *buffer, CUstream consumer, luacuda_Buffer *theirs) {
  const Shape *shape = &buffer->shape;
  const Location *location = &buffer->location;
  size_t size = luacuda_struct_size(L, call, theirs, LUACUDA_FIRST_BUFFER_SIZE);
  luacuda_hand_over(L, buffer, consumer);
  luacuda_Buffer ours = {.struct_size = size,
                         .context = location->context,
                         .address = location->address ? location->address : (uintptr_t)location->host,
                         .type = shape->element->name,
                         .width = shape->width,
                         .height = shape->height,
                         .depth = shape->depth,
                         .pitch = location->pitch,
                         .slice_height = location->slice_rows,
                         .rank = shape->rank,
                         .memory_type = (int)location->type,
                         .read_only = buffer->object.resource->is_read_only};
  memset(theirs, 0, size);
  memcpy(theirs, &ours, size < sizeof ours ? size : sizeof ours);
}

void luacuda_own_check_buffer(lua_State *L, int arg, CUstream consumer, luacuda_Buffer *buffer) {
  describe(L, "luacuda_check_buffer", luacuda_arg_addressable(L, lua_absindex(L, arg)), consumer, buffer);
}

typedef struct Question {
  CUstream consumer;
  luacuda_Buffer *answer;
} Question;

static int to_buffer(lua_State *L, void *data) {
  static const char call[] = "luacuda_to_buffer";
  const Question *question = data;
  describe(L, call, luacuda_addressable_buffer(L, call), question->consumer, question->answer);
  return 0;
}

int luacuda_own_to_buffer(lua_State *L, int index, CUstream consumer, luacuda_Buffer *buffer) {
  return luacuda_protect(L, (Entry){to_buffer, &(Question){consumer, buffer}, index});
}

static void *object_for_handle(lua_State *L, const char *call, const Kind *kind, const void *result) {
  Object *object = open_object(L, call, kind);
  LUACUDA_REQUIRE(L, result, call, "the pointer that should receive the handle is NULL");
  return object;
}

static int to_context(lua_State *L, void *result) {
  const Context *ctx = object_for_handle(L, "luacuda_to_context", &luacuda_context_kind, result);
  *(CUcontext *)result = ctx->handle;
  return 0;
}

int luacuda_own_to_context(lua_State *L, int index, CUcontext *context) {
  return luacuda_protect(L, (Entry){to_context, context, index});
}

/* This counts as an operation, so that closing the stream waits for what the caller goes on to queue there. */
static int to_stream(lua_State *L, void *result) {
  const Stream *stream = object_for_handle(L, "luacuda_to_stream", &luacuda_stream_kind, result);
  Timeline *timeline = luacuda_uncaptured_timeline(L, stream, "luacuda_to_stream");
  luacuda_begin_operation(timeline);
  *(CUstream *)result = timeline->stream;
  return 0;
}

int luacuda_own_to_stream(lua_State *L, int index, CUstream *stream) {
  return luacuda_protect(L, (Entry){to_stream, stream, index});
}

static int to_event(lua_State *L, void *result) {
  Event *event = object_for_handle(L, "luacuda_to_event", &luacuda_event_kind, result);
  event->tick = 0; /* the caller may record it elsewhere, so it no longer tells how far our stream has run */
  *(CUevent *)result = event->handle;
  return 0;
}

int luacuda_own_to_event(lua_State *L, int index, CUevent *event) {
  return luacuda_protect(L, (Entry){to_event, event, index});
}

const char *luacuda_own_error_name(int code) { return luacuda_result_info((CUresult)code)->name; }

int luacuda_own_error_is_fatal(int code) { return luacuda_result_info((CUresult)code)->fatal; }
