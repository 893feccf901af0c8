/* stream:capture, ctx:capture, graph:launch and graph:update. */
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/order/interrupt.h"
#include "binding/register.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"

/* Its handle keeps a table of all the Lua values that the captured work touches, and at index 1 what was captured. */
typedef struct Graph {
  Object object;
  GraphContents contents;
  Recording recording;    /* only during its capture */
  CUgraph recorded;       /* only from the end of its capture until it has been used */
  CUgraphExec executable; /* NULL until the capture has succeeded */
} Graph;

static void destroy_recorded(Graph *graph) {
  if (graph->recorded) (void)LUACUDA_TRY(graph->object.context->handle, cuGraphDestroy, graph->recorded);
  graph->recorded = NULL;
}

static void release(lua_State *L, Object *object) {
  (void)L;
  Graph *graph = (Graph *)object;
  destroy_recorded(graph);
  if (graph->executable) (void)LUACUDA_TRY(object->context->handle, cuGraphExecDestroy, graph->executable);
  luacuda_clear_contents(&graph->contents, &object->state->schedule);
}

static const Field fields[] = {{"context", luacuda_context_field}, {NULL, NULL}};
static const Kind graph_kind = {
    .name = "graph", .size = sizeof(Graph), .overhead = LUACUDA_GRAPH_OVERHEAD, .fields = fields, .release = release};

/* The stack of a capture. SUBJECT is the stream or the context, and UPDATED is nil except in graph:update. */
enum { SUBJECT = 1, BODY, UPDATED, CONTEXT, GRAPH };

static Graph *push_graph(lua_State *L, State *state) {
  luaL_checktype(L, BODY, LUA_TFUNCTION);
  lua_settop(L, UPDATED);
  luacuda_limit_anchors(L, state);
  luacuda_push_owning_context(L, SUBJECT);
  Graph *graph = luacuda_new_object(L, &graph_kind, CONTEXT);
  lua_newtable(L);
  lua_pushvalue(L, SUBJECT);
  lua_rawseti(L, -2, 1);
  lua_setiuservalue(L, GRAPH, LUACUDA_PAYLOAD);
  luacuda_check_open(L, luacuda_to_object(L, SUBJECT));
  graph->contents.graph = &graph->object;
  graph->object.has_owner = true;
  luacuda_replays_open(&graph->contents.replays, &state->schedule);
  luacuda_opened(&graph->object);
  return graph;
}

/* Calls the body, with the subject, while the work of `timeline` is recorded. The body cannot yield. */
static void record(lua_State *L, Graph *graph, Timeline *timeline, int priority) {
  State *state = graph->object.state;
  bool raised = false;
  lua_getiuservalue(L, GRAPH, LUACUDA_PAYLOAD);
  graph->contents.values = luaL_ref(L, LUA_REGISTRYINDEX);
  Status status = luacuda_begin_capture(state, &graph->recording, &graph->contents, timeline, priority);
  if (!status.result) {
    lua_pushvalue(L, BODY);
    lua_pushvalue(L, SUBJECT);
    raised = lua_pcall(L, 1, 0, 0) != LUA_OK;
    status = luacuda_end_capture(state, &graph->recorded);
  }
  luaL_unref(L, LUA_REGISTRYINDEX, graph->contents.values);
  bool missed_all = graph->recording.has_uncaptured_work && !graph->contents.uses;
  if (raised || status.result || missed_all) luacuda_close_object(L, &graph->object, OBJECT_CLOSED);
  luacuda_release_deferred(L, state, RELEASE_NEVER_BLOCKING);
  if (raised) lua_error(L);
  luacuda_check(L, status);
  if (missed_all)
    luacuda_raise(L, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, NULL,
                  "nothing was recorded, since the work went to the default stream and has run there; name the "
                  "captured stream, or record with ctx:capture");
  luacuda_check_open(L, &graph->object);
}

/* Pushes a graph that has recorded the body's work, but has no executable yet. */
static Graph *capture(lua_State *L) {
  Object *subject = luacuda_to_object(L, SUBJECT);
  luacuda_check_open(L, subject);
  const Stream *stream = subject->kind == &luacuda_stream_kind ? (Stream *)subject : NULL;
  Timeline *timeline = stream ? stream->timeline : subject->context->timeline;
  luacuda_refuse_in_capture(L, luacuda_captured_timeline(subject->state, timeline), "another capture");
  Graph *graph = push_graph(L, subject->state);
  record(L, graph, timeline, stream ? stream->priority : 0);
  return graph;
}

static void instantiate(lua_State *L, Graph *graph) {
  CUgraphExec executable = NULL;
  Status status =
      LUACUDA_TRY(graph->object.context->handle, cuGraphInstantiate, &executable, graph->recorded, NULL, NULL, 0);
  destroy_recorded(graph);
  if (status.result)
    luacuda_close_object(L, &graph->object, OBJECT_CLOSED);
  else
    graph->executable = executable;
  luacuda_check(L, status);
}

static int new_graph(lua_State *L, const Kind *of_subject) {
  luacuda_check_object(L, SUBJECT, of_subject);
  instantiate(L, capture(L));
  return 1;
}

/* stream:capture(body) and ctx:capture(body) -> graph */
static int stream_capture(lua_State *L) { return new_graph(L, &luacuda_stream_kind); }
static int context_capture(lua_State *L) { return new_graph(L, &luacuda_context_kind); }

/* The driver changes an executable in place if the structure is the same, and otherwise leaves it as it was. Launches
 * that are already queued keep the old work either way. */
static void replace_executable(lua_State *L, Graph *graph, Graph *fresh) {
  CUgraphNode node = NULL;
  CUgraphExecUpdateResult reason = CU_GRAPH_EXEC_UPDATE_SUCCESS;
  CUgraphExec old = graph->executable;
  if (!LUACUDA_TRY(graph->object.context->handle, cuGraphExecUpdate, old, fresh->recorded, &node, &reason).result)
    return;
  instantiate(L, fresh);
  graph->executable = fresh->executable;
  fresh->executable = old;
}

/* graph:update(body) -> graph. The body is captured into a second graph, so a failure leaves the first as it was. */
static int graph_update(lua_State *L) {
  Graph *graph = luacuda_check_object(L, 1, &graph_kind);
  lua_settop(L, BODY);
  lua_pushvalue(L, 1);
  lua_getiuservalue(L, 1, LUACUDA_PAYLOAD);
  lua_rawgeti(L, -1, 1);
  lua_replace(L, SUBJECT);
  Graph *fresh = capture(L);
  luacuda_check_open(L, &graph->object);
  luacuda_check_open(L, &fresh->object);
  lua_getiuservalue(L, UPDATED, LUACUDA_PAYLOAD);
  luacuda_anchor_for_launches(L, -1, &graph->contents);
  replace_executable(L, graph, fresh);
  luacuda_move_contents(&graph->contents, &fresh->contents, &graph->object.state->schedule);
  lua_getiuservalue(L, GRAPH, LUACUDA_PAYLOAD);
  lua_setiuservalue(L, UPDATED, LUACUDA_PAYLOAD);
  luacuda_drop_object(L, &fresh->object);
  lua_settop(L, UPDATED);
  return 1;
}

/* graph:launch([stream]) -> graph */
static int graph_launch(lua_State *L) {
  Graph *graph = luacuda_check_object(L, 1, &graph_kind);
  const Context *ctx = graph->object.context;
  const Stream *stream = luacuda_optional_stream(L, luacuda_argument(2, "the stream"), ctx);
  luacuda_refuse_in_capture(L, luacuda_timeline_of(L, stream, ctx), "another graph");
  State *state = graph->object.state;
  if (graph->contents.replays.id <= state->last_unruled_graph)
    luacuda_refuse_kernel(L, "a graph that was captured before the restriction");
  luacuda_check(L, luacuda_exempt_graph(ctx->timeline));
  Timeline *timeline = luacuda_begin_work(L, stream, ctx);
  luacuda_mark_in_use(L, 1, &graph->object, ACCESS_READ, timeline);
  luacuda_mark_contents_in_use(L, &graph->contents, timeline);
  LUACUDA_CALL(L, timeline->context, cuGraphLaunch, graph->executable, timeline->stream);
  lua_settop(L, 1);
  return 1;
}

void luacuda_register_graphs(lua_State *L) {
  static const luaL_Reg of_graphs[] = {{"launch", graph_launch}, {"update", graph_update}, {NULL, NULL}};
  static const luaL_Reg of_streams[] = {{"capture", stream_capture}, {NULL, NULL}};
  static const luaL_Reg of_contexts[] = {{"capture", context_capture}, {NULL, NULL}};
  luacuda_add_methods(L, &graph_kind, of_graphs);
  luacuda_add_methods(L, &luacuda_stream_kind, of_streams);
  luacuda_add_methods(L, &luacuda_context_kind, of_contexts);
}
