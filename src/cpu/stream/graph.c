/* Graphs: captured work that can be queued again and again. */
#include "cpu/stream/capture.h"
#include "cpu/stream/stream.h"

#include <stdlib.h>

/* Both a graph and its instances use this struct. They share the operations. */
typedef struct {
  Object object;
  Recording recording;
  Mark last_launch;
} Graph;

static void free_recording(Recording *recording) {
  for (size_t i = 0; i < recording->count; i++) luacuda_operation_release(recording->items[i]);
  free(recording->items);
}

static void close_graph(Object *object) {
  free_recording(&((Graph *)object)->recording);
  luacuda_mark_set(&((Graph *)object)->last_launch, (Mark){0});
}

static const ObjectKind graph_kind = {.name = "graph", .close = close_graph};
static const ObjectKind instance_kind = {.name = "executable graph", .close = close_graph};

/* Unlike other calls, those on graphs answer a bad handle with invalid_value. */
static CUresult check_graph(const ObjectKind *kind, const void *handle, const Context *context, Graph **graph) {
  *graph = luacuda_object_check(kind, (uintptr_t)handle, context);
  return *graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult CUDAAPI cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode mode) {
  ENTER_STREAM(found, stream);
  return luacuda_capture_begin(found, mode);
}

CUresult CUDAAPI cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) {
  ENTER_STREAM(found, stream);
  REQUIRE(status);
  return luacuda_capture_status(found, status);
}

CUresult CUDAAPI cuStreamGetCaptureInfo_v3(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id, CUgraph *graph,
                                           const CUgraphNode **dependencies, const CUgraphEdgeData **edges,
                                           size_t *dependency_count) {
  ENTER_STREAM(found, stream);
  REQUIRE(status);
  TRY(luacuda_capture_status(found, status));
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  if (graph || dependencies || edges || dependency_count)
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver gives no access to the graph or the nodes of a capture");
  if (id) *id = luacuda_capture_point(found).capture;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  ENTER_STREAM(found, stream);
  REQUIRE(graph);
  *graph = NULL;
  Recording recording = {0};
  CUresult result = luacuda_capture_end(found, &recording);
  Graph *made = result == CUDA_SUCCESS ? luacuda_object_new(&graph_kind, sizeof *made, found->object.context) : NULL;
  if (!made) {
    free_recording(&recording);
    return result == CUDA_SUCCESS ? FAIL_HOST_MEMORY() : result;
  }
  made->recording = recording;
  *graph = object_handle(&made->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuGraphInstantiate_v2(CUgraphExec *exec, CUgraph graph, CUgraphNode *error_node, char *log,
                                       size_t log_size) {
  ENTER_CONTEXT(context);
  REQUIRE(exec);
  Graph *found = NULL;
  TRY(check_graph(&graph_kind, graph, context, &found));
  if (error_node) *error_node = NULL;
  if (log && log_size) log[0] = '\0';
  Recording copy = {calloc(found->recording.count + 1, sizeof(Operation *)), found->recording.count};
  Graph *made = copy.items ? luacuda_object_new(&instance_kind, sizeof *made, context) : NULL;
  if (!made) {
    free(copy.items);
    return FAIL_HOST_MEMORY();
  }
  for (size_t i = 0; i < copy.count; i++) {
    copy.items[i] = found->recording.items[i];
    copy.items[i]->references++;
  }
  made->recording = copy;
  *exec = object_handle(&made->object);
  return CUDA_SUCCESS;
}

/* Operations are compared by their number and their kinds, in the order in which a launch queues them. */
CUresult CUDAAPI cuGraphExecUpdate(CUgraphExec exec, CUgraph graph, CUgraphNode *error_node,
                                   CUgraphExecUpdateResult *reason) {
  ENTER_CONTEXT(context);
  REQUIRE(reason);
  Graph *instance = NULL, *found = NULL;
  TRY(check_graph(&instance_kind, exec, context, &instance));
  TRY(check_graph(&graph_kind, graph, context, &found));
  if (error_node) *error_node = NULL;
  Recording *old = &instance->recording;
  const Recording *fresh = &found->recording;
  *reason = old->count == fresh->count ? CU_GRAPH_EXEC_UPDATE_SUCCESS : CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  for (size_t i = 0; i < old->count && !*reason; i++)
    if (old->items[i]->kind != fresh->items[i]->kind) *reason = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
  if (*reason) return FAIL(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, "the graph has another structure than the executable");
  for (size_t i = 0; i < old->count; i++) {
    fresh->items[i]->references++;
    luacuda_operation_release(old->items[i]);
    old->items[i] = fresh->items[i];
  }
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  ENTER_CONTEXT(context);
  Graph *graph = NULL;
  TRY(check_graph(&instance_kind, exec, context, &graph));
  Stream *found = NULL;
  TRY(luacuda_stream_for_work(context, stream, &found));
  TRY(luacuda_capture_forbid(found, "launching a graph"));
  TRY(luacuda_stream_add_wait(found, graph->last_launch)); /* an instance's launches never overlap or pass each other */
  static uint64_t launches;
  CUresult result = CUDA_SUCCESS;
  found->graph_launch = ++launches;
  for (size_t i = 0; i < graph->recording.count && result == CUDA_SUCCESS; i++) {
    graph->recording.items[i]->references++;
    result = luacuda_stream_add(found, graph->recording.items[i]);
  }
  found->graph_launch = 0;
  TRY(result);
  luacuda_mark_set(&graph->last_launch, stream_end(found));
  return luacuda_queue_throttle(found);
}

static CUresult destroy(const ObjectKind *kind, const void *handle) {
  ENTER();
  Graph *graph = NULL;
  TRY(check_graph(kind, handle, NULL, &graph));
  luacuda_object_close(&graph->object);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuGraphDestroy(CUgraph graph) { return destroy(&graph_kind, graph); }

CUresult CUDAAPI cuGraphExecDestroy(CUgraphExec exec) { return destroy(&instance_kind, exec); }
