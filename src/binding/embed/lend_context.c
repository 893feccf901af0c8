/* Loans of contexts and streams: handles that the host owns and lets scripts use.
 *
 * Each lent handle has one open object, which the registry keeps alive until it is revoked. Lending it again for every
 * frame is then only a look-up. It also means that no second object exists whose finalizer could use the handle after
 * the host has destroyed it. */
#include "binding/embed/lend_context.h"

#include "binding/embed/setup.h"
#include "binding/order/polling.h"
#include "driver/text/setting.h"

#include <stdlib.h>
#include <string.h>

/* Maps each CUcontext to a table of its loans: the context under OWN, and each stream under its CUstream. */
static const char loans_key;
enum { OWN = 1 };

/* A lent handle is valid only in the driver that created it. If the host has loaded NVIDIA's driver, that one is
 * therefore used even with LUACUDA_DRIVER=cpu. Without that setting, the loader finds it anyway. */
static void prefer_hosts_driver(void) {
  LoadFailure ignored;
  if (setting_is(getenv("LUACUDA_DRIVER"), "cpu") && luacuda_library_loaded(LUACUDA_NVIDIA_LIBRARY))
    luacuda_load_driver("nvidia", &ignored);
}

/* Pushes the table of a context's loans, or nil. */
static bool find_loans(lua_State *L, CUcontext handle) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &loans_key) == LUA_TNIL) return false;
  int type = lua_rawgetp(L, -1, handle);
  lua_remove(L, -2);
  return type != LUA_TNIL;
}

static void push_loans(lua_State *L, CUcontext handle) {
  if (find_loans(L, handle)) return;
  lua_pop(L, 1);
  lua_newtable(L);
  luacuda_push_registry_table(L, &loans_key, NULL);
  lua_pushvalue(L, -2);
  lua_rawsetp(L, -2, handle);
  lua_pop(L, 1);
}

/* The object on top of the stack if it is open and of that kind. Anything else is popped. */
static void *open_on_top(lua_State *L, const Kind *kind) {
  Object *object = luacuda_to_object(L, -1);
  if (object && object->kind == kind && object->liveness == OBJECT_OPEN) return object;
  lua_pop(L, 1);
  return NULL;
}

static Context *find_lent_context(lua_State *L, CUcontext handle) {
  if (find_loans(L, handle)) {
    lua_rawgeti(L, -1, OWN);
    lua_remove(L, -2);
  }
  return open_on_top(L, &luacuda_context_kind);
}

/* The script can destroy a context that it created, so what is lent in it must close with it. */
static Context *find_created_context(lua_State *L, CUcontext handle) {
  luacuda_recall(L, handle);
  Context *ctx = open_on_top(L, &luacuda_context_kind);
  if (!ctx || strcmp(ctx->origin, "created") == 0) return ctx;
  lua_pop(L, 1);
  return NULL;
}

Context *luacuda_lend_context(lua_State *L, const char *call, CUcontext handle) {
  const State *state = luacuda_need_state(L);
  LUACUDA_REQUIRE(L, handle, call, "the context is NULL");
  Context *ctx = find_lent_context(L, handle);
  if (!ctx) ctx = find_created_context(L, handle);
  if (ctx) return ctx;
  if (!state->has_driver) prefer_hosts_driver();
  ctx = luacuda_new_context(L, "lent");
  luacuda_open_context_object(L, ctx, handle, NULL);
  push_loans(L, handle);
  lua_pushvalue(L, -2);
  lua_rawseti(L, -2, OWN);
  lua_pop(L, 1);
  return ctx;
}

static int push_context(lua_State *L, void *handle) {
  luacuda_lend_context(L, "luacuda_push_context", handle);
  return 1;
}

int luacuda_own_push_context(lua_State *L, CUcontext context) {
  return luacuda_protect(L, (Entry){push_context, context, 0});
}

typedef struct StreamLoan {
  CUcontext context;
  CUstream stream;
} StreamLoan;

static int push_stream(lua_State *L, void *data) {
  static const char call[] = "luacuda_push_stream";
  enum { CONTEXT = 2, LOANS, STREAM };
  const StreamLoan *loan = data;
  CUstream handle = loan->stream == CU_STREAM_LEGACY ? NULL : loan->stream;
  luacuda_lend_context(L, call, loan->context);
  LUACUDA_REQUIRE(L, handle != LUACUDA_NO_STREAM, call,
                  "LUACUDA_NO_STREAM is not a stream; lend a real one, or NULL for the default stream");
  LUACUDA_REQUIRE(
      L, handle != CU_STREAM_PER_THREAD, call,
      "the per-thread stream differs on each thread, and a Lua state may change threads; lend one that you created");
  push_loans(L, loan->context);
  lua_rawgetp(L, LOANS, handle);
  if (open_on_top(L, &luacuda_stream_kind)) return 1;
  luacuda_borrow_stream(L, CONTEXT, handle);
  lua_pushlightuserdata(L, handle); /* for a revoke, since a closed stream no longer has its handle */
  lua_setiuservalue(L, STREAM, LUACUDA_PAYLOAD);
  lua_pushvalue(L, STREAM);
  lua_rawsetp(L, LOANS, handle);
  return 1;
}

int luacuda_own_push_stream(lua_State *L, CUcontext context, CUstream stream) {
  return luacuda_protect(L, (Entry){push_stream, &(StreamLoan){context, stream}, 0});
}

/* Waits for the stream and returns its failure. During a capture it does neither, and the deferred release waits
 * later. */
static CUresult finish_stream(const Stream *stream) {
  Timeline *timeline = stream->timeline;
  char text[FAULT_TEXT_SIZE];
  if (stream->object.state->recordings) return CUDA_SUCCESS;
  CUresult result = luacuda_timeline_is_pending(timeline) ? luacuda_timeline_wait(timeline).result : CUDA_SUCCESS;
  if (luacuda_own_error_is_fatal((int)result))
    luacuda_schedule_note_fault_reported(timeline->schedule, timeline->context);
  FailureScope scope = {.timeline = timeline->id, .tick = timeline->last_used};
  return luacuda_failures_take(timeline->schedule, scope, text) && !result ? LUACUDA_REVOKED_FAILED_CHECK : result;
}

/* The host owns the context, so it is told of a fault even if the script has already been told. */
static CUresult revoke_borrower(lua_State *L, Context *ctx) {
  Unreported unreported;
  ctx->timeline->fault_reported = false;
  luacuda_close_context(L, ctx, OBJECT_REVOKED, &unreported);
  return unreported.status.result == LUACUDA_FAILED_CHECK ? LUACUDA_REVOKED_FAILED_CHECK : unreported.status.result;
}

static Context *find_borrower(const State *state, CUcontext handle) {
  for (Object *root = state->roots; root; root = root->next_sibling) {
    Context *ctx = (Context *)root;
    if (root->kind == &luacuda_context_kind && ctx->handle == handle && !ctx->release_handle &&
        (root->liveness == OBJECT_OPEN || !state->recordings))
      return ctx;
  }
  return NULL;
}

/* Clears a key of the table on top of the stack, and pops the table. It checks for the key first, because assigning to
 * an absent key might allocate. */
static void pop_and_clear(lua_State *L, const void *key) {
  if (lua_rawgetp(L, -1, key) != LUA_TNIL) {
    lua_pushnil(L);
    lua_rawsetp(L, -3, key);
  }
  lua_pop(L, 2);
}

/* Revokes every borrowed context with this handle. The script may have closed this object and got another one, from a
 * later loan or from cuda.current_context. */
CUresult luacuda_revoke_context(lua_State *L, Context *ctx) {
  CUresult result = CUDA_SUCCESS;
  if (ctx->release_handle) return CUDA_ERROR_INVALID_VALUE;
  if (ctx->object.liveness == OBJECT_REVOKED) return result; /* the handle may belong to a new context by now */
  for (Context *borrower; (borrower = find_borrower(ctx->object.state, ctx->handle));) {
    CUresult outcome = revoke_borrower(L, borrower);
    if (!result) result = outcome;
  }
  ctx->object.liveness = OBJECT_REVOKED;
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &loans_key) == LUA_TNIL)
    lua_pop(L, 1);
  else
    pop_and_clear(L, ctx->handle);
  return result;
}

Status luacuda_wait_for_borrowers(const Context *ctx) {
  bool is_lent = !ctx->release_handle && ctx->object.liveness != OBJECT_REVOKED;
  const Timeline *timeline = ctx->object.state->schedule.defaults;
  while (timeline && timeline->context != ctx->handle) timeline = timeline->next_default;
  return is_lent && timeline ? luacuda_poll_context(timeline) : LUACUDA_OK;
}

static CUstream lent_handle(lua_State *L, int index) {
  lua_getiuservalue(L, index, LUACUDA_PAYLOAD);
  CUstream handle = lua_touserdata(L, -1);
  lua_pop(L, 1);
  return handle;
}

/* Besides the one that is open, the handle may have objects whose close gave up waiting. Those are deferred. */
static Stream *next_borrower(const Object *from, const Object *context, CUstream handle) {
  for (; from; from = from->next_deferred) {
    Stream *stream = (Stream *)from;
    if (from->kind != &luacuda_stream_kind || from->parent != context) continue;
    if (stream->borrowed && stream->timeline->stream == handle) return stream;
  }
  return NULL;
}

Status luacuda_wait_for_lent_stream(lua_State *L, int index, const Stream *stream) {
  if (!stream->borrowed || stream->object.liveness == OBJECT_REVOKED) return LUACUDA_OK;
  CUstream handle = lent_handle(L, index);
  Status status = LUACUDA_OK;
  if (find_loans(L, stream->object.context->handle))
    lua_rawgetp(L, -1, handle);
  else
    lua_pushnil(L);
  const Stream *present = open_on_top(L, &luacuda_stream_kind);
  lua_pop(L, present ? 2 : 1);
  if (present && luacuda_timeline_is_pending(present->timeline)) status = luacuda_poll_stream(present->timeline);
  for (const Stream *late = next_borrower(stream->object.state->deferred, stream->object.parent, handle);
       late && !status.result; late = next_borrower(late->object.next_deferred, stream->object.parent, handle))
    if (luacuda_timeline_is_pending(late->timeline)) status = luacuda_poll_stream(late->timeline);
  return status;
}

CUresult luacuda_revoke_stream(lua_State *L, int index, Stream *stream) {
  CUresult result = CUDA_SUCCESS;
  if (!stream->borrowed) return CUDA_ERROR_INVALID_VALUE;
  if (stream->object.liveness == OBJECT_REVOKED) return result;
  CUstream handle = lent_handle(L, index);
  if (find_loans(L, stream->object.context->handle)) {
    lua_rawgetp(L, -1, handle);
    Stream *present = open_on_top(L, &luacuda_stream_kind);
    if (present) {
      lua_pop(L, 1);
      result = finish_stream(present);
      luacuda_close_object(L, &present->object, OBJECT_REVOKED);
    }
    pop_and_clear(L, handle);
  } else {
    lua_pop(L, 1);
  }
  const State *state = stream->object.state;
  Stream *late = state->recordings ? NULL : next_borrower(state->deferred, stream->object.parent, handle);
  for (Stream *next; late; late = next) {
    next = next_borrower(late->object.next_deferred, stream->object.parent, handle);
    luacuda_close_object(L, &late->object, OBJECT_REVOKED);
  }
  stream->object.liveness = OBJECT_REVOKED;
  return result;
}
