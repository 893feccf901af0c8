/* Records the operations of capturing streams as a dependency graph, and sorts them. capture.h defines the terms. */
#include "cpu/stream/capture.h"

#include "cpu/core/grow.h"
#include "driver/invariant.h"

/* Node 0 is the start of the capture, and every other node depends on it. */
typedef struct {
  Operation *operation; /* NULL for the start and for a wait */
  size_t after[2];
  bool visited;
  PtxClock *clock; /* for the checks: the nodes that it depends on, by the streams that captured them */
} Node;

struct Capture {
  Object object;
  Link active;
  Link streams;
  const Stream *origin;
  pthread_t thread;
  CUstreamCaptureMode mode;
  const char *invalidated_by;
  Node *nodes;
  size_t count, capacity;
};

static Link captures = {&captures, &captures};

#define EACH_CAPTURE(capture)                                                                                          \
  for (Link *link_ = captures.next; link_ != &captures && ((capture) = CONTAINER(link_, Capture, active));             \
       link_ = link_->next)

static void leave(Stream *stream) {
  stream->capture = NULL;
  list_remove(&stream->capturing);
}

static void close_capture(Object *object) {
  Capture *capture = (Capture *)object;
  list_remove(&capture->active);
  while (!list_empty(&capture->streams)) leave(CONTAINER(capture->streams.next, Stream, capturing));
  for (size_t i = 0; i < capture->count; i++) {
    luacuda_operation_release(capture->nodes[i].operation);
    luacuda_clock_set(&capture->nodes[i].clock, NULL);
  }
  free(capture->nodes);
}

static const ObjectKind capture_kind = {.name = "capture", .close = close_capture};

static CUresult invalidate(Capture *capture, CUresult code, const char *doing) {
  if (!capture->invalidated_by) capture->invalidated_by = doing;
  return FAIL(code, "%s is not allowed during a stream capture, and has invalidated the capture", doing);
}

static CUresult check_valid(const Capture *capture) {
  if (!capture->invalidated_by) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "the capture was invalidated by %s", capture->invalidated_by);
}

static void join(Stream *stream, Capture *capture, size_t node) {
  LUACUDA_ASSERT(!stream->capture);
  stream->capture = capture;
  stream->capture_tail = node;
  list_append(&capture->streams, &stream->capturing);
}

static void set_clock(const Stream *stream, Node *nodes, size_t index) {
  Node *node = &nodes[index];
  for (size_t i = 0; i < 2; i++) luacuda_clock_join(&node->clock, nodes[node->after[i]].clock);
  if (!node->operation) return;
  luacuda_clock_raise(&node->clock, stream->serial, index);
  node->operation->in_graph = (PtxPosition){stream->serial, index, NULL};
  luacuda_clock_set(&node->operation->in_graph.before, node->clock);
}

static CUresult add_node(Stream *stream, Operation *operation, size_t also_after) {
  Capture *capture = stream->capture;
  Node *nodes = vector_grow(capture->nodes, capture->count, &capture->capacity, sizeof *nodes);
  if (!nodes) {
    capture->invalidated_by = "a lack of host memory";
    return FAIL_HOST_MEMORY();
  }
  capture->nodes = nodes;
  LUACUDA_ASSERT(capture->count == 0 || (stream->capture_tail < capture->count && also_after < capture->count));
  nodes[capture->count] = (Node){operation, {stream->capture_tail, also_after}, false, NULL};
  if (luacuda_device_checks() && capture->count) set_clock(stream, nodes, capture->count);
  stream->capture_tail = capture->count++;
  if (operation) operation->references++;
  return CUDA_SUCCESS;
}

static bool is_legacy(const Stream *stream) { return stream == stream->object.context->legacy; }

CUresult luacuda_capture_begin(Stream *stream, CUstreamCaptureMode mode) {
  if ((unsigned)mode > CU_STREAM_CAPTURE_MODE_RELAXED)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid capture mode", (int)mode);
  if (is_legacy(stream)) return FAIL(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
  if (stream->capture) return FAIL(CUDA_ERROR_ILLEGAL_STATE, "the stream is being captured already");
  Capture *capture = luacuda_object_new(&capture_kind, sizeof *capture, stream->object.context);
  if (!capture) return FAIL_HOST_MEMORY();
  capture->origin = stream;
  capture->thread = pthread_self();
  capture->mode = mode;
  list_init(&capture->streams);
  list_init(&capture->active);
  list_append(&captures, &capture->active);
  join(stream, capture, 0);
  CUresult result = add_node(stream, NULL, 0);
  if (result != CUDA_SUCCESS) luacuda_object_close(&capture->object);
  return result;
}

/* Returns the unvisited dependency to run next, or 0. The later one goes first, so that a branch which forgot to wait
 * runs too early and the mistake shows. */
static size_t next_dependency(const Node *nodes, const Node *node) {
  size_t next = 0;
  for (size_t i = 0; i < 2; i++)
    if (node->after[i] > next && !nodes[node->after[i]].visited) next = node->after[i];
  return next;
}

/* Moves the operations that the origin's end depends on into the recording, each after its own dependencies. */
static void sort(Capture *capture, size_t *path, Recording *recording) {
  size_t depth = 0;
  path[depth++] = capture->origin->capture_tail;
  while (depth) {
    Node *node = &capture->nodes[path[depth - 1]];
    size_t next = next_dependency(capture->nodes, node);
    if (next) {
      LUACUDA_ASSERT(depth < capture->count);
      path[depth++] = next;
      continue;
    }
    if (node->operation) recording->items[recording->count++] = node->operation;
    node->operation = NULL;
    node->visited = true;
    depth--;
  }
}

static CUresult record(Capture *capture, Recording *recording) {
  if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && !pthread_equal(capture->thread, pthread_self()))
    return FAIL(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, "only a relaxed capture may end on another thread");
  TRY(check_valid(capture));
  recording->items = calloc(capture->count, sizeof(Operation *));
  size_t *path = recording->items ? calloc(capture->count, sizeof *path) : NULL;
  if (!path) return FAIL_HOST_MEMORY();
  sort(capture, path, recording);
  free(path);
  for (size_t i = 0; i < capture->count; i++)
    if (capture->nodes[i].operation)
      return FAIL(CUDA_ERROR_STREAM_CAPTURE_UNJOINED,
                  "the stream that began the capture does not wait for all the captured work");
  return CUDA_SUCCESS;
}

CUresult luacuda_capture_end(Stream *stream, Recording *recording) {
  Capture *capture = stream->capture;
  if (!capture) return FAIL(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  if (capture->origin != stream)
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED, "ending it in a stream that did not begin it");
  CUresult result = record(capture, recording);
  luacuda_object_close(&capture->object);
  return result;
}

void luacuda_capture_abandon(Stream *stream) {
  if (!stream->capture) return;
  if (stream->capture->origin == stream)
    luacuda_object_close(&stream->capture->object);
  else
    leave(stream);
}

CUresult luacuda_capture_add(Stream *stream, Operation *operation) {
  if (operation->kind->uncapturable) return luacuda_capture_forbid(stream, operation->kind->uncapturable);
  return add_node(stream, operation, 0);
}

CapturePoint luacuda_capture_point(const Stream *stream) {
  return stream->capture ? (CapturePoint){stream->capture->object.handle, stream->capture_tail} : (CapturePoint){0};
}

CUresult luacuda_capture_wait(Stream *stream, CapturePoint point) {
  if (!point.capture)
    return invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "waiting for work outside it");
  Capture *capture = luacuda_object_find(&capture_kind, point.capture);
  if (!capture) return luacuda_capture_forbid_point(point);
  TRY(check_valid(capture));
  if (stream->capture == capture) return add_node(stream, NULL, point.node);
  if (stream->capture) {
    (void)invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "waiting for another capture");
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_MERGE, "waiting for another capture");
  }
  if (is_legacy(stream))
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "making the legacy stream wait for it");
  if (stream->object.context != capture->object.context)
    return invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                      "making a stream of another context wait for it, on the CPU driver,");
  join(stream, capture, point.node);
  return CUDA_SUCCESS;
}

static bool holds_up_legacy(const Capture *capture, const Context *context) {
  if (capture->object.context != context) return false;
  for (Link *link = capture->streams.next; link != &capture->streams; link = link->next)
    if (!(CONTAINER(link, Stream, capturing)->flags & CU_STREAM_NON_BLOCKING)) return true;
  return false;
}

CUresult luacuda_capture_status(const Stream *stream, CUstreamCaptureStatus *status) {
  const Capture *capture = NULL;
  EACH_CAPTURE(capture) {
    if (is_legacy(stream) && holds_up_legacy(capture, stream->object.context))
      return FAIL(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                  "the legacy stream cannot be used while a blocking stream is being captured");
  }
  *status = CU_STREAM_CAPTURE_STATUS_NONE;
  if (stream->capture)
    *status = stream->capture->invalidated_by ? CU_STREAM_CAPTURE_STATUS_INVALIDATED : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return CUDA_SUCCESS;
}

CUresult luacuda_capture_check_use(const Stream *stream) {
  if (stream->capture) return check_valid(stream->capture);
  CUresult result = CUDA_SUCCESS;
  Capture *capture = NULL;
  EACH_CAPTURE(capture) {
    if (is_legacy(stream) && holds_up_legacy(capture, stream->object.context))
      result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                          "using the legacy stream while a blocking stream is captured");
  }
  return result;
}

CUresult luacuda_capture_forbid(const Stream *stream, const char *doing) {
  return stream->capture ? invalidate(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, doing) : CUDA_SUCCESS;
}

CUresult luacuda_capture_forbid_point(CapturePoint point) {
  if (!point.capture) return CUDA_SUCCESS;
  Capture *capture = luacuda_object_find(&capture_kind, point.capture);
  if (capture) return invalidate(capture, CUDA_ERROR_CAPTURED_EVENT, "asking about a captured event");
  return FAIL(CUDA_ERROR_CAPTURED_EVENT, "the event was last recorded in a capture, which has ended");
}

CUresult luacuda_capture_forbid_in_context(const Context *context) {
  CUresult result = CUDA_SUCCESS;
  Capture *capture = NULL;
  EACH_CAPTURE(capture) {
    if (capture->object.context == context)
      result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "waiting for the context");
  }
  return result;
}

CUresult luacuda_capture_forbid_unsafe(const char *doing) {
  CUresult result = CUDA_SUCCESS;
  Capture *capture = NULL;
  EACH_CAPTURE(capture) {
    if (capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
        (capture->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL && pthread_equal(capture->thread, pthread_self())))
      result = invalidate(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, doing);
  }
  return result;
}
