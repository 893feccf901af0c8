/* Loans of memory, from the host's description of it to its revocation.
 *
 * A *loan* is memory that a host, or the producer of a DLPack tensor, lets scripts use without giving up ownership. It
 * has one or more *planes*, each of which scripts see as a buffer. An *offer* is a loan that has not been checked and
 * accepted yet. The lender's `release` callback is called exactly once, whether the offer is refused or the loan ends.
 * To *revoke* a loan is to end it from the host's side. */
#include "binding/embed/lend_memory.h"

#include "binding/buffer/array.h"
#include "binding/buffer/buffer.h"
#include "binding/buffer/gc_pressure.h"
#include "binding/buffer/wrap.h"
#include "binding/embed/foreign_stream.h"
#include "binding/embed/lend_context.h"
#include "binding/embed/protect.h"
#include "binding/embed/setup.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/order/polling.h"
#include "driver/invariant.h"
#include "luacuda.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* Turns a host's description of memory into a buffer, after checking all of it. */

typedef struct Plane {
  luacuda_Buffer given;
  const char *call;
  int number; /* -1 if it is the only one */
} Plane;

_Noreturn static void refuse(lua_State *L, const Plane *plane, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const char *problem = lua_pushvfstring(L, format, arguments);
  va_end(arguments);
  if (plane->number >= 0) problem = lua_pushfstring(L, "planes[%d]: %s", plane->number, problem);
  luacuda_raise(L, CUDA_ERROR_INVALID_VALUE, plane->call, "%s", problem);
}

static size_t times(lua_State *L, const Plane *plane, size_t a, size_t b) {
  size_t product;
  if (__builtin_mul_overflow(a, b, &product) || product > LUACUDA_LARGEST_SPAN)
    refuse(L, plane, "the size overflows: a buffer spans at most 2^56 bytes, and no size or pitch is negative");
  return product;
}

static Shape check_shape(lua_State *L, const Plane *plane) {
  const luacuda_Buffer *given = &plane->given;
  const Element *element = given->type ? luacuda_find_element(given->type, strlen(given->type)) : NULL;
  if (!element)
    refuse(L, plane,
           "'%s' is not an element type; the types are u8 to u64, i8 to i64, f16, bf16, f32 and f64, each with an "
           "optional x2, x3 or x4",
           given->type);
  if (given->width == 0) refuse(L, plane, "the width is 0, but must be at least 1");
  int implied = given->depth ? 3 : given->height ? 2 : 1;
  Shape shape = {element, given->width, given->height ? given->height : 1, given->depth ? given->depth : 1,
                 given->rank ? given->rank : implied};
  int min = luacuda_min_rank(&shape);
  if (shape.rank < min || shape.rank > 3) refuse(L, plane, "the rank must be from %d to 3, not %d", min, shape.rank);
  times(L, plane, times(L, plane, times(L, plane, element->size, shape.width), shape.height), shape.depth);
  return shape;
}

static void check_layout(lua_State *L, const Plane *plane, Buffer *buffer) {
  const luacuda_Buffer *given = &plane->given;
  const Shape *shape = &buffer->shape;
  size_t row_bytes = luacuda_row_bytes(shape), pitch = given->pitch ? given->pitch : row_bytes;
  size_t slice_rows = given->slice_height ? given->slice_height : shape->height;
  if (pitch < row_bytes)
    refuse(L, plane, "pitch %I is less than the row's %I bytes", (lua_Integer)pitch, (lua_Integer)row_bytes);
  if (slice_rows < shape->height)
    refuse(L, plane, "slice_height %I is less than the height of %I", (lua_Integer)slice_rows,
           (lua_Integer)shape->height);
  times(L, plane, times(L, plane, pitch, slice_rows), shape->depth);
  if (!given->address) refuse(L, plane, "the address is 0");
  if ((given->address | pitch) % shape->element->scalar_size != 0)
    refuse(L, plane, "the memory is misaligned for %s: its address and pitch must be multiples of %d",
           shape->element->name, (int)shape->element->scalar_size);
  buffer->location.address = given->address;
  if (shape->rank > 1) luacuda_set_layout(buffer, pitch, slice_rows);
}

/* Pushes a closed buffer for plane `number` of `count`, whose parent is open and at index `parent`. Raises an error
 * that names `call` unless the description is valid and the driver knows all of that memory. */
static Buffer *new_plane(lua_State *L, int parent, const char *call, const luacuda_Buffer *planes, int number,
                         int count) {
  Plane plane = {.call = call, .number = count > 1 ? number : -1};
  const void *theirs = (const char *)planes + (size_t)number * planes->struct_size; /* the host's struct size */
  luacuda_read_struct(L, call, theirs, LUACUDA_FIRST_BUFFER_SIZE, &plane.given, sizeof plane.given);
  Buffer *buffer = luacuda_new_buffer(L, parent, check_shape(L, &plane));
  luacuda_check_open(L, buffer->object.parent);
  if (plane.given.context != buffer->location.context) refuse(L, &plane, "the planes of a loan must share a context");
  check_layout(L, &plane, buffer);
  const char *problem = luacuda_locate_memory(L, buffer);
  if (problem) refuse(L, &plane, "%s", problem);
  buffer->object.is_read_only = plane.given.read_only != 0;
  return buffer;
}

/* A Loan is a hidden object, the child of the context and the parent of the planes. Closing it closes them all, and it
 * stays valid for a revoke that comes after the script has closed them. */

/* The total of lent memory, which triggers collections. Lua's collector cannot see that memory, and a lender may be
 * waiting to get it back. */
typedef struct LentTotal {
  size_t bytes;            /* of loans that have a `release` to call */
  size_t after_collection; /* what survived the last collection that they caused */
} LentTotal;

static const char total_key;

typedef struct Loan {
  Object object;
  CUevent ready;
  CUcontext ready_in;
  int planes_left;
  void (*release)(void *data);
  void *data;
  LentTotal *total;
  size_t bytes;
  Tick lent_at;
  int region_count;
  Region *regions; /* the regions of its planes, which a revoke needs even after they are closed */
} Loan;

static void end_loan(Loan *loan) {
  if (loan->ready) (void)LUACUDA_TRY(loan->ready_in, cuEventDestroy, loan->ready);
  loan->ready = NULL;
  void (*release)(void *) = loan->release;
  if (!release) return;
  loan->release = NULL;
  LUACUDA_ASSERT(loan->total->bytes >= loan->bytes);
  loan->total->bytes -= loan->bytes;
  if (loan->total->after_collection > loan->total->bytes) loan->total->after_collection = loan->total->bytes;
  /* in a forked child, the callback would call the driver on the parent's memory */
  if (!luacuda_forked) release(loan->data);
}

static void release_loan(lua_State *L, Object *object) {
  (void)L;
  Loan *loan = (Loan *)object;
  end_loan(loan);
  free(loan->regions);
  loan->regions = NULL;
  loan->region_count = 0;
}

static const Kind loan_kind = {.name = "loan", .size = sizeof(Loan), .release = release_loan};

static void return_plane(Buffer *plane) {
  Loan *loan = (Loan *)plane->object.parent;
  LUACUDA_ASSERT(loan->planes_left > 0);
  if (--loan->planes_left == 0) end_loan(loan);
}

static LentTotal *collect_if_much_is_lent(lua_State *L) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, &total_key);
  LentTotal *total = lua_touserdata(L, -1);
  lua_pop(L, 1);
  if (luacuda_collection_is_due(total->bytes, total->after_collection) && luacuda_collect(L, luacuda_state(L)))
    total->after_collection = total->bytes;
  return total;
}

static void record_producer(lua_State *L, Loan *loan, const Offer *offer) {
  Context *ctx = loan->object.context;
  CUstream producer = offer->terms.producer;
  CUcontext context = luacuda_context_of_stream(L, ctx, producer);
  if (offer->is_tensor && luacuda_is_default_stream(producer)) luacuda_follow_primary(L, ctx);
  CUevent event = NULL;
  LUACUDA_CALL(L, context, cuEventCreate, &event, CU_EVENT_DISABLE_TIMING);
  loan->ready = event;
  loan->ready_in = context;
  LUACUDA_CALL(L, context, cuEventRecord, event, producer);
}

/* If this raises, the collector frees the partial loan. That does not call `release`, which is stored only at the
 * end. */
int luacuda_accept_offer(lua_State *L, int context, Offer *offer) {
  context = lua_absindex(L, context);
  luaL_checkstack(L, offer->count + LUA_MINSTACK, "lending planes");
  LentTotal *total = collect_if_much_is_lent(L);
  Loan *loan = luacuda_new_object(L, &loan_kind, context);
  int index = lua_gettop(L);
  luacuda_check_open(L, loan->object.parent);
  if (offer->producer) luacuda_check_open(L, offer->producer);
  luacuda_opened(&loan->object);
  loan->lent_at = loan->object.state->schedule.now;
  loan->regions = malloc((size_t)offer->count * sizeof *loan->regions);
  if (!loan->regions) luacuda_raise_status(L, (Status){CUDA_ERROR_OUT_OF_MEMORY, NULL});
  if (offer->terms.producer != LUACUDA_NO_STREAM) record_producer(L, loan, offer);
  for (int i = 0; i < offer->count; i++) {
    Buffer *plane = offer->array ? luacuda_borrow_array(L, offer->call, index, offer->array)
                                 : new_plane(L, index, offer->call, offer->planes, i, offer->count);
    plane->object.is_read_only |= offer->terms.read_only != 0;
    plane->object.ready = loan->ready;
    plane->free_memory = return_plane;
    loan->planes_left++;
    loan->regions[loan->region_count++] = luacuda_resource_region(&plane->object);
    loan->bytes += plane->span;
    luacuda_opened(&plane->object);
  }
  loan->total = total;
  loan->release = offer->terms.release;
  loan->data = offer->terms.data;
  if (loan->release) total->bytes += loan->bytes;
  offer->accepted = true;
  return offer->count;
}

int luacuda_protect_offer(lua_State *L, Entry entry, const Offer *offer) {
  int result = luacuda_protect(L, entry);
  if (!offer->accepted && offer->terms.release) offer->terms.release(offer->terms.data);
  return result;
}

typedef struct HostOffer {
  Offer offer;
  const luacuda_Loan *terms;
  CUcontext context; /* of an array */
} HostOffer;

static Offer *read_terms(lua_State *L, HostOffer *host) {
  Offer *offer = &host->offer;
  luacuda_need_state(L);
  if (host->terms)
    luacuda_read_struct(L, offer->call, host->terms, LUACUDA_FIRST_LOAN_SIZE, &offer->terms, sizeof offer->terms);
  return offer;
}

static int push_array(lua_State *L, void *host) {
  Offer *offer = read_terms(L, host);
  LUACUDA_REQUIRE(L, offer->array, offer->call, "the array is NULL");
  luacuda_lend_context(L, offer->call, ((HostOffer *)host)->context);
  return luacuda_accept_offer(L, -1, offer);
}

static int push_planes(lua_State *L, void *host) {
  Offer *offer = read_terms(L, host);
  LUACUDA_REQUIRE(L, offer->count >= 1 && offer->count <= LUACUDA_MOST_PLANES, offer->call,
                  "a loan has 1 to %d planes, not %d", LUACUDA_MOST_PLANES, offer->count);
  luacuda_struct_size(L, offer->call, offer->planes, LUACUDA_FIRST_BUFFER_SIZE);
  luacuda_lend_context(L, offer->call, offer->planes->context);
  return luacuda_accept_offer(L, -1, offer);
}

static int lend(lua_State *L, int (*push)(lua_State *, void *), HostOffer host) {
  host.offer.terms = (luacuda_Loan)LUACUDA_LOAN_INIT;
  if (host.terms) { /* every version has these fields, and `release` must be called even if struct_size is wrong */
    host.offer.terms.release = host.terms->release;
    host.offer.terms.data = host.terms->data;
  }
  return luacuda_protect_offer(L, (Entry){push, &host, 0}, &host.offer);
}

int luacuda_own_push_buffer(lua_State *L, const luacuda_Buffer *buffer, const luacuda_Loan *loan) {
  return lend(L, push_planes, (HostOffer){{.call = "luacuda_push_buffer", .planes = buffer, .count = 1}, loan, NULL});
}

int luacuda_own_push_planes(lua_State *L, const luacuda_Buffer *planes, int count, const luacuda_Loan *loan) {
  return lend(L, push_planes,
              (HostOffer){{.call = "luacuda_push_planes", .planes = planes, .count = count}, loan, NULL});
}

int luacuda_own_push_array(lua_State *L, CUcontext context, CUarray array, const luacuda_Loan *loan) {
  return lend(L, push_array, (HostOffer){{.call = "luacuda_push_array", .array = array, .count = 1}, loan, context});
}

static Loan *loan_of(Object *object) {
  while (object && object->kind != &loan_kind) object = object->parent;
  return (Loan *)object;
}

Status luacuda_wait_for_loan(Object *object) {
  const Loan *loan = loan_of(object);
  Status status = LUACUDA_OK;
  for (int i = 0; loan && loan->planes_left > 0 && i < loan->region_count && !luacuda_gave_up(status); i++)
    status = luacuda_uses_wait(&object->state->schedule, &loan->regions[i], ACCESS_WRITE);
  return status;
}

CUresult luacuda_revoke_memory(lua_State *L, Object *object) {
  object = (Object *)loan_of(object);
  if (!object) return CUDA_ERROR_INVALID_VALUE;
  const Loan *loan = (Loan *)object;
  Schedule *schedule = &object->state->schedule;
  CUresult result = CUDA_SUCCESS;
  for (int i = 0; i < loan->region_count && !object->state->recordings; i++) {
    char text[FAULT_TEXT_SIZE];
    FailureScope scope = {.region = &loan->regions[i], .tick = loan->lent_at, .reads_too = true};
    Status status = loan->planes_left > 0 ? luacuda_uses_wait(schedule, scope.region, ACCESS_WRITE) : LUACUDA_OK;
    if (!status.result) status = object->context->timeline->fault;
    if (luacuda_failures_take(schedule, scope, text) && !status.result) status.result = LUACUDA_REVOKED_FAILED_CHECK;
    if (!result) result = status.result;
  }
  if (luacuda_own_error_is_fatal((int)result)) luacuda_schedule_note_fault_reported(schedule, object->context->handle);
  luacuda_close_object(L, object, OBJECT_REVOKED);
  return result;
}

void luacuda_register_loans(lua_State *L) {
  luacuda_add_methods(L, &loan_kind, NULL);
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, &total_key) == LUA_TNIL) {
    *(LentTotal *)lua_newuserdatauv(L, sizeof(LentTotal), 0) = (LentTotal){0, 0};
    lua_rawsetp(L, LUA_REGISTRYINDEX, &total_key);
  }
  lua_pop(L, 1);
}
