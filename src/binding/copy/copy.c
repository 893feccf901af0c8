/* cuda.copy, buf:clone, and the ordering of every copy with other work. */
#include "binding/copy/copy.h"

#include "binding/base/table.h"
#include "binding/buffer/alloc.h"
#include "binding/buffer/temporary.h"
#include "binding/copy/driver_copy.h"
#include "binding/lifetime/metatable.h"
#include "binding/order/polling.h"
#include "binding/stream/capture.h"
#include "binding/stream/current_stream.h"

static Context *context_of(Side side) { return side.buffer ? side.buffer->object.context : NULL; }

static inline void mark_side(lua_State *L, Side side, Extent extent, Access access, Timeline *timeline) {
  if (!side.buffer) return;
  if (side.location == &side.buffer->location) {
    luacuda_mark_in_use(L, side.index, &side.buffer->object, access, timeline);
    return;
  }
  Region region = luacuda_block_region(side.location, extent);
  luacuda_mark_region_in_use(L, side.index, &side.buffer->object, &region, access, timeline);
}

/* The caller must have begun the operation in `timeline`. */
static void queue_copy(lua_State *L, Side dst, Side src, Extent extent, Timeline *timeline) {
  bool async = timeline != timeline->default_stream;
  if (async && !src.buffer) luacuda_anchor_bytes(L, src.index, lua_rawlen(L, src.index), timeline);
  mark_side(L, src, extent, ACCESS_READ, timeline);
  mark_side(L, dst, extent, ACCESS_WRITE, timeline);
  luacuda_check(L, luacuda_transfer(dst.location, src.location, extent, timeline, async));
}

static void wait_for_side(lua_State *L, Side side, Extent extent, Access access) {
  if (side.buffer) luacuda_wait_for_region(L, side.buffer, luacuda_block_region(side.location, extent), access);
}

/* Copies and waits. The driver may return from an upload before the bytes have reached the device, so uploads are
 * waited for too. */
static void copy_now(lua_State *L, Side dst, Side src, Extent extent, Context *ctx) {
  State *state = ctx->object.state;
  wait_for_side(L, src, extent, ACCESS_READ);
  wait_for_side(L, dst, extent, ACCESS_WRITE);
  if (dst.location->host && src.location->host && !(dst.buffer && src.buffer)) {
    luacuda_transfer_on_host(dst.location, src.location, extent);
    return;
  }
  if (dst.buffer) luacuda_check_uncaptured_work(L, state, ctx->timeline);
  luacuda_check(L, luacuda_poll_stream(ctx->timeline)); /* the copy itself cannot give up */
  luacuda_begin_operation(ctx->timeline);
  queue_copy(L, dst, src, extent, ctx->timeline);
  WaitLimits limits = luacuda_suspend_limits(&state->schedule);
  Status status = luacuda_timeline_wait(ctx->timeline);
  state->schedule.waits = limits;
  luacuda_check(L, status);
  luacuda_release_completed(L, state, RELEASE_IF_DONE);
}

static void check_all_open(lua_State *L, Side dst, Side src, const Stream *stream) {
  if (dst.buffer) luacuda_check_open(L, &dst.buffer->object);
  if (src.buffer) luacuda_check_open(L, &src.buffer->object);
  if (stream) luacuda_check_open(L, &stream->object);
}

/* Chooses the context whose stream does the copy. That is the context of the device memory, unless only the other
 * context has a current stream. */
static Context *copying_context(lua_State *L, Side dst, Side src) {
  bool by_source = src.buffer && (!dst.buffer || dst.location->type == CU_MEMORYTYPE_HOST);
  Context *first = context_of(by_source ? src : dst), *second = context_of(by_source ? dst : src);
  if (!second || second == first || luacuda_timeline_of(L, NULL, first) != first->timeline) return first;
  return luacuda_timeline_of(L, NULL, second) != second->timeline ? second : first;
}

/* The driver may wait for the stream before it takes more pageable bytes than this, and that wait cannot give up. */
enum { MAX_STAGED_BYTES = 64 << 10 };

static void before_upload(lua_State *L, Extent extent, const Timeline *timeline) {
  bool is_limited = timeline->schedule->waits.limit != LUACUDA_FOREVER && !timeline->recording;
  if (is_limited && extent.row_bytes * extent.height * extent.depth > MAX_STAGED_BYTES)
    luacuda_check(L, luacuda_poll_stream(timeline));
  luacuda_limit_anchors(L, luacuda_state(L));
}

static void copy_disjoint(lua_State *L, Side dst, Side src, Extent extent, Stream *stream) {
  check_all_open(L, dst, src, stream);
  Context *ctx = stream ? stream->object.context : copying_context(L, dst, src);
  bool has_stream = dst.buffer && luacuda_timeline_of(L, stream, ctx) != ctx->timeline;
  bool on_host = src.location->type == CU_MEMORYTYPE_HOST || dst.location->type == CU_MEMORYTYPE_HOST;
  if (!has_stream && (on_host || context_of(dst) != context_of(src))) {
    copy_now(L, dst, src, extent, ctx);
    return;
  }
  if (!src.buffer) before_upload(L, extent, luacuda_timeline_of(L, stream, ctx));
  queue_copy(L, dst, src, extent, luacuda_begin_work(L, stream, ctx));
}

static void copy_through_scratch(lua_State *L, Side dst, Side src, Extent extent, Stream *stream) {
  Shape shape = {luacuda_element(SCALAR_U8, 1), extent.row_bytes, extent.height, extent.depth, 3};
  check_all_open(L, dst, src, stream);
  const Context *ctx = stream ? stream->object.context : copying_context(L, dst, src);
  Buffer *scratch = luacuda_new_scratch(L, dst.location->context == ctx->handle ? dst.index : src.index, shape, stream);
  Side middle = luacuda_whole_side(lua_gettop(L), scratch);
  copy_disjoint(L, middle, src, extent, stream);
  copy_disjoint(L, dst, middle, extent, stream);
  luacuda_discard_scratch(L, scratch);
}

void luacuda_copy(lua_State *L, Side dst, Side src, Extent extent, Stream *stream) {
  if (luacuda_has_no_bytes(extent))
    check_all_open(L, dst, src, stream);
  else if (dst.buffer && src.buffer && luacuda_may_overlap(dst.location, src.location, extent))
    copy_through_scratch(L, dst, src, extent, stream);
  else
    copy_disjoint(L, dst, src, extent, stream);
}

static bool same_shape(const Shape *a, const Shape *b) {
  return a->width == b->width && a->height == b->height && a->depth == b->depth && a->element->size == b->element->size;
}

/* Integers may be copied as other integers, but a float's bits mean nothing as any other type. */
static void check_same_meaning(lua_State *L, const Element *dst, const Element *src) {
  if (dst != src && (luacuda_is_float(dst->scalar) || luacuda_is_float(src->scalar)))
    luacuda_argument_error(L, 2,
                           "the source holds %s and the destination %s, and a copy does not convert; "
                           "src:cast(\"%s\") copies the bits as they are, and gpu.map converts the values",
                           src->name, dst->name, dst->name);
}

/* cuda.copy(dst, src [, {stream =}]) -> dst */
static int copy(lua_State *L) {
  Buffer *dst = luacuda_arg_buffer(L, 1), *src = luacuda_arg_buffer(L, 2);
  Stream *stream = luacuda_stream_options(L, 3, NULL);
  luacuda_check_stream_context(L, 3, stream, dst->object.context, src->object.context);
  if (!same_shape(&dst->shape, &src->shape)) {
    const char *wanted = luacuda_push_shape(L, &dst->shape), *given = luacuda_push_shape(L, &src->shape);
    luacuda_argument_error(L, 2, "the source (%s) must have the shape and element size of the destination (%s)", given,
                           wanted);
  }
  check_same_meaning(L, dst->shape.element, src->shape.element);
  luacuda_copy(L, luacuda_whole_side(1, dst), luacuda_whole_side(2, src), luacuda_extent(&dst->shape), stream);
  lua_settop(L, 1);
  return 1;
}

/* buf:clone([{stream =}]) -> buffer */
static int buffer_clone(lua_State *L) {
  Buffer *source = luacuda_arg_buffer(L, 1);
  Stream *stream = luacuda_stream_options(L, 2, source->object.context);
  luacuda_new_like(L, 1, source->shape, stream);
  int index = lua_gettop(L);
  Buffer *clone = luacuda_arg_buffer(L, index);
  luacuda_copy(L, luacuda_whole_side(index, clone), luacuda_whole_side(1, source), luacuda_extent(&source->shape),
               stream);
  lua_settop(L, index);
  return 1;
}

void luacuda_register_copies(lua_State *L) {
  static const luaL_Reg methods[] = {{"clone", buffer_clone}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, methods);
  luacuda_set_function(L, "copy", copy);
}
