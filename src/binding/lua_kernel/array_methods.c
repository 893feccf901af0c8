/* Names the methods that lua/cuda/array/ gives buffers, and answers the questions that they ask about buffers. */
#include "binding/buffer/buffer.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"
#include "binding/stream/current_stream.h"
#include "driver/os/os.h"

#include <time.h>

static const struct {
  const Kind *kind;
  const char *module, *names;
} written_in_lua[] = {
    {&luacuda_buffer_kind, "cuda.array.operators",
     "__add __sub __mul __div __idiv __mod __pow __unm __band __bor __bxor __shl __shr __bnot"},
    {&luacuda_buffer_kind, "cuda.array.compare", "lt le gt ge eq ne where allclose"},
    {&luacuda_buffer_kind, "cuda.array.convert", "astype channel"},
    {&luacuda_buffer_kind, "cuda.array.format", "format"},
    {&luacuda_buffer_kind, "cuda.array.random", "fill_random"},
    {&luacuda_context_kind, "cuda.array.timing", "time"},
    {&luacuda_buffer_kind, "cuda.array.totals", "sum mean dot min max argmin argmax"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.cumsum", "cumsum"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.fft", "fft"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.histogram", "histogram"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.matmul", "matmul"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.pick", "select take"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.sort", "sort argsort"},
    {&luacuda_buffer_kind, "cuda.array.algorithms.transpose", "transpose"},
};

/* core.layout(value) -> type, width, height, depth, rank, whether a kernel can index it, and whether it also has no
 * padding; or nothing if it is no buffer. */
static int layout(lua_State *L) {
  const Object *object = luacuda_to_object(L, 1);
  if (!object || object->kind != &luacuda_buffer_kind) return 0;
  luacuda_check_open(L, object);
  const Buffer *buffer = (const Buffer *)object;
  const Shape *shape = &buffer->shape;
  lua_pushstring(L, shape->element->name);
  lua_pushinteger(L, (lua_Integer)shape->width);
  lua_pushinteger(L, (lua_Integer)shape->height);
  lua_pushinteger(L, (lua_Integer)shape->depth);
  lua_pushinteger(L, shape->rank);
  lua_pushboolean(L, buffer->location.address != 0);
  lua_pushboolean(L, buffer->location.address && !luacuda_is_padded(buffer));
  return 7;
}

/* The widest load that a thread can make. */
enum { MAX_ALIGNMENT = 16 };

/* core.row_alignment(buffer) -> the alignment that the start of every row has */
static int row_alignment(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  uint64_t pitch = luacuda_rows(&buffer->shape) > 1 ? buffer->location.pitch : 0;
  uint64_t bits = buffer->location.address | pitch | MAX_ALIGNMENT;
  lua_pushinteger(L, (lua_Integer)(bits & -bits));
  return 1;
}

static Region region_of(const Buffer *buffer) {
  return luacuda_block_region(&buffer->location, luacuda_extent(&buffer->shape));
}

/* core.clashes(out, source) -> whether they overlap other than element for element, and whether they overlap at all */
static int clashes(lua_State *L) {
  const Buffer *out = luacuda_arg_buffer(L, 1), *source = luacuda_arg_buffer(L, 2);
  const Location *a = &out->location, *b = &source->location;
  const Shape *ours = &out->shape, *theirs = &source->shape;
  Region written = region_of(out), read = region_of(source);
  bool overlap = !luacuda_is_empty(ours) && !luacuda_is_empty(theirs) && luacuda_regions_overlap(&written, &read);
  bool in_place = a->address == b->address && ours->element->size == theirs->element->size &&
                  ours->width == theirs->width && ours->height == theirs->height && ours->depth == theirs->depth &&
                  (luacuda_rows(ours) == 1 || a->pitch == b->pitch) &&
                  (ours->depth == 1 || a->slice_rows == b->slice_rows);
  lua_pushboolean(L, overlap && !in_place);
  lua_pushboolean(L, overlap);
  return 2;
}

/* core.await_others(buffer, stream) waits for the work on the buffer, unless all of it is in the stream that is about
 * to read it. A non-blocking stream's work would not be ordered with that read otherwise. */
static int await_others(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Stream *stream = luacuda_optional_stream(L, luacuda_argument(2, "the stream"), NULL);
  Timeline *reader = luacuda_timeline_of(L, stream, buffer->object.context), *user = reader;
  Region region = region_of(buffer);
  if (luacuda_uses_count_streams(&buffer->object.state->schedule, &region, &user) > 1 || user != reader)
    luacuda_wait_for_buffer(L, buffer, ACCESS_READ);
  return 0;
}

/* core.join_streams(ctx) makes the current stream wait on the device for the work in the context's other streams. */
static int join_streams(lua_State *L) {
  const Context *ctx = luacuda_arg_context(L, 1);
  Timeline *follower = luacuda_begin_work(L, NULL, ctx);
  for (Timeline *leader = follower->group->busy; leader; leader = leader->next_in_group)
    if (leader != follower && !leader->is_internal)
      luacuda_check(L, luacuda_timeline_follow(follower, leader, leader->last_used));
  return 0;
}

/* core.new_seed() -> integer. Processes that start in the same second may also have the same addresses. */
static int new_seed(lua_State *L) {
  lua_pushinteger(L, (lua_Integer)((luacuda_now() + (uintptr_t)L) * 0x9e3779b97f4a7c15 ^ (uint64_t)time(NULL)));
  return 1;
}

void luacuda_register_array_methods(lua_State *L) {
  static const luaL_Reg functions[] = {{"layout", layout},
                                       {"row_alignment", row_alignment},
                                       {"clashes", clashes},
                                       {"join_streams", join_streams},
                                       {"await_others", await_others},
                                       {"new_seed", new_seed},
                                       {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
  for (size_t i = 0; i < sizeof written_in_lua / sizeof *written_in_lua; i++)
    luacuda_add_lua_methods(L, written_in_lua[i].kind, written_in_lua[i].module, written_in_lua[i].names);
}
