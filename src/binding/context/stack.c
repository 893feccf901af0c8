/* ctx:push and ctx:pop. Each push returns a *guard*, an object that undoes the push when it is closed.
 *
 * A script may discard the guard and call pop itself, so the collector must not undo the push in between. A guard
 * therefore lives as long as the coroutine that pushed. The collector closes it only if that coroutine was abandoned
 * before it finished. */
#include "binding/context/context.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"

#include <pthread.h>

/* How many entries of the context stack a guard searches for its own. */
enum { MAX_SEARCH_DEPTH = 256 };

typedef struct Guard {
  Object object;
  struct Guard *older, **link; /* in the context's list of open guards */
  pthread_t thread;            /* whose stack it is on */
} Guard;

/* Maps each coroutine, weakly, to the set of its open guards. */
static const char guards_key;

/* Removes the topmost entry for a context from the stack. Coroutines interleave, so other entries may be above it. */
static void remove_from_stack(CUcontext handle) {
  CUcontext above[MAX_SEARCH_DEPTH];
  int count = 0;
  for (; count < MAX_SEARCH_DEPTH; count++) {
    above[count] = NULL;
    (void)LUACUDA_TRY_BARE(cuCtxPopCurrent, &above[count]);
    if (!above[count] || above[count] == handle) break;
  }
  while (count-- > 0) (void)LUACUDA_TRY_BARE(cuCtxPushCurrent, above[count]);
}

static void release(lua_State *L, Object *object) {
  Guard *guard = (Guard *)object;
  *guard->link = guard->older;
  if (guard->older) guard->older->link = guard->link;
  if (pthread_equal(guard->thread, pthread_self())) remove_from_stack(object->context->handle);
  if (luacuda_recall(L, guard) && lua_istable(L, -1)) {
    lua_pushnil(L);
    lua_rawsetp(L, -2, guard);
  }
  lua_pop(L, 1);
}

/* Makes the guard at index `guard` live as long as the coroutine on top of the stack, which it pops. */
static void tie_to_coroutine(lua_State *L, int guard) {
  const Object *object = luacuda_to_object(L, guard);
  int coroutine = lua_gettop(L);
  lua_pushvalue(L, coroutine);
  lua_setiuservalue(L, guard, LUACUDA_PAYLOAD);
  luacuda_push_registry_table(L, &guards_key, "k");
  lua_pushvalue(L, coroutine);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_newtable(L);
    lua_pushvalue(L, coroutine);
    lua_pushvalue(L, -2);
    lua_rawset(L, coroutine + 1);
  }
  /* Stack: coroutine, table of all sets, [nil,] this coroutine's set. */
  lua_pushvalue(L, guard);
  lua_rawsetp(L, -2, object);
  luacuda_remember(L, object);
  lua_settop(L, coroutine - 1);
}

/* If the coroutine finished normally, it meant to leave the context pushed, so the guard passes to the main
 * coroutine. */
static int finalize(lua_State *L) {
  Object *object = luacuda_to_object(L, 1);
  lua_getiuservalue(L, 1, LUACUDA_PAYLOAD);
  lua_rawgeti(L, LUA_REGISTRYINDEX, LUA_RIDX_MAINTHREAD);
  lua_State *pusher = lua_tothread(L, -2);
  bool inherits = object->liveness == OBJECT_OPEN && pusher != lua_tothread(L, -1) && lua_status(pusher) == LUA_OK;
  if (inherits)
    tie_to_coroutine(L, 1);
  else
    luacuda_drop_object(L, object);
  return 0;
}

static void describe(lua_State *L, Object *object) {
  lua_pushfstring(L, "a pushed context of device %d", object->context->device);
}

static const Kind guard_kind = {.name = "guard",
                                .size = sizeof(Guard),
                                .release = release,
                                .describe = describe,
                                .finalize = finalize,
                                .frees_nothing = true,
                                .is_cheap = true};

/* ctx:push() -> guard */
static int context_push(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  lua_settop(L, 1);
  Guard *guard = luacuda_new_object(L, &guard_kind, 1);
  lua_pushthread(L);
  tie_to_coroutine(L, 2);
  lua_pushvalue(L, 1);
  luacuda_remember(L, ctx->handle); /* cuda.current_context returns this object, if several share the handle */
  luacuda_check_open(L, &ctx->object);
  LUACUDA_CALL_BARE(L, cuCtxPushCurrent, ctx->handle);
  guard->thread = pthread_self();
  guard->older = ctx->newest_guard;
  if (guard->older) guard->older->link = &guard->older;
  guard->link = &ctx->newest_guard;
  ctx->newest_guard = guard;
  return luacuda_opened(&guard->object);
}

static Guard *guard_on_this_thread(const Context *ctx) {
  Guard *guard = ctx->newest_guard;
  while (guard && !pthread_equal(guard->thread, pthread_self())) guard = guard->older;
  return guard;
}

/* The push may have been made through another object with the same handle, such as a second primary context. */
static Guard *guard_to_pop(const Context *ctx) {
  Guard *guard = guard_on_this_thread(ctx);
  for (const Object *root = ctx->object.state->roots; root && !guard; root = root->next_sibling)
    if (root->kind == &luacuda_context_kind && ((const Context *)root)->handle == ctx->handle)
      guard = guard_on_this_thread((const Context *)root);
  return guard;
}

/* ctx:pop() */
static int context_pop(lua_State *L) {
  Context *ctx = luacuda_arg_context(L, 1);
  CUcontext top = NULL;
  LUACUDA_CALL_BARE(L, cuCtxGetCurrent, &top);
  if (top != ctx->handle)
    luacuda_raise(L, CUDA_ERROR_INVALID_CONTEXT, "cuCtxPopCurrent", "%s; pop in the reverse order of push",
                  top ? "another context is on top of this thread's stack" : "no context is pushed on this thread");
  Guard *guard = guard_to_pop(ctx);
  if (guard) {
    luacuda_close_object(L, &guard->object, OBJECT_CLOSED);
  } else {
    luacuda_forbid_if_restricted(L, "popping a context that the host pushed");
    LUACUDA_CALL_BARE(L, cuCtxPopCurrent, &top);
  }
  return 0;
}

void luacuda_register_context_stack(lua_State *L) {
  static const luaL_Reg methods[] = {{"push", context_push}, {"pop", context_pop}, {NULL, NULL}};
  luacuda_add_methods(L, &guard_kind, NULL);
  luacuda_add_methods(L, &luacuda_context_kind, methods);
}
