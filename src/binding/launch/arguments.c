/* Checks and packs each argument of a launch. This is the hot path, so code that only builds a message is out of line.
 *
 * A slot is a kernel parameter together with its precomputed checks. A buffer is padded if there are gaps between its
 * rows or slices. A kernel that gets such a buffer as a plain pointer cannot index it correctly without the stride, so
 * the launch is refused unless some integer argument equals that stride and cannot be one of the buffer's sizes. */
#include "binding/launch/arguments.h"

#include "binding/buffer/buffer.h"
#include "binding/lifetime/in_flight.h"
#include "driver/invariant.h"

#include <limits.h>
#include <string.h>

_Static_assert((int)TYPE_U8 == SCALAR_U8 && (int)TYPE_F16 == SCALAR_F16 && (int)TYPE_F64 == SCALAR_F64,
               "a BasicType that is an element type has its Scalar's number");

/* No driver hands out addresses this low, so such an integer is a count in the wrong place. */
#define MIN_ADDRESS ((lua_Integer)1 << 32)

/* luacuda::pitched<T> of luacuda/pitched.cuh. Only that of checked_pitched.cuh has the last three fields. */
typedef struct Pitched {
  uint64_t data, pitch, slice_pitch;
  int32_t width, height, depth, parameter;
  uint64_t record, ticket;
} Pitched;

_Static_assert(offsetof(Pitched, record) == PITCHED_SIZE && sizeof(Pitched) == CHECKED_PITCHED_SIZE,
               "the struct must match the headers");

typedef struct Call {
  const Slots *slots;
  int first;
  const Context *ctx;
  Timeline *timeline;
} Call;

static void set_range(Slot *slot) {
  int type = slot->parameter.type, bits = slot->parameter.size * 8;
  bool is_signed = type == TYPE_I8 || type == TYPE_I16 || type == TYPE_I32;
  bool is_unsigned = type == TYPE_U8 || type == TYPE_U16 || type == TYPE_U32;
  slot->min = bits == 64 ? LUA_MININTEGER : is_unsigned ? 0 : -((lua_Integer)1 << (bits - 1));
  slot->max = bits == 64 ? LUA_MAXINTEGER : ((lua_Integer)1 << (bits - is_signed)) - 1;
}

/* A pointer to a scalar walks through the channels of any buffer of it; pitched<T> counts whole elements. */
static void set_target(Slot *slot) {
  const Parameter *parameter = &slot->parameter;
  if (parameter->type >= TYPE_ANY) {
    slot->scalars = UINT16_MAX;
    return;
  }
  slot->scalars = parameter->type <= TYPE_F64 ? 1U << parameter->type : 1U << SCALAR_U8 | 1U << SCALAR_I8;
  slot->channels = parameter->channels > 1 || parameter->kind == PARAMETER_PITCHED ? parameter->channels : 0;
  slot->misalignment = (uint8_t)(luacuda_vector_align(parameter->type, parameter->channels) - 1);
}

Slots *luacuda_new_slots(lua_State *L, const Signature *signature, const char *kernel) {
  size_t size = sizeof(Slots) + (size_t)signature->count * sizeof(Slot), name_size = strlen(kernel) + 1;
  Slots *slots = lua_newuserdatauv(L, size + name_size, 0);
  slots->kernel = memcpy((char *)slots + size, kernel, name_size);
  slots->faults = NULL;
  slots->count = signature->count;
  slots->size = signature->size;
  for (int i = 0; i < slots->count; i++) {
    Slot *slot = &slots->slots[i];
    *slot = (Slot){.parameter = signature->parameters[i], .max = 1};
    if (slot->parameter.kind == PARAMETER_INTEGER) set_range(slot);
    set_target(slot);
  }
  return slots;
}

const char *luacuda_push_signature(lua_State *L, const Slots *slots) {
  luaL_Buffer text;
  luaL_buffinit(L, &text);
  for (int i = 0; i < slots->count; i++) {
    char name[PARAMETER_NAME_SIZE];
    if (i > 0) luaL_addstring(&text, ", ");
    luaL_addstring(&text, luacuda_parameter_name(&slots->slots[i].parameter, name));
  }
  luaL_pushresult(&text);
  return lua_tostring(L, -1);
}

static const char *push_label(lua_State *L, const Call *call, int index) {
  char name[PARAMETER_NAME_SIZE];
  int number = index - call->first;
  luaL_checkstack(L, LUA_MINSTACK, "building an error");
  return lua_pushfstring(L, "parameter %d (%s) of kernel '%s'", number + 1,
                         luacuda_parameter_name(&call->slots->slots[number].parameter, name), call->slots->kernel);
}

/* Whether a buffer may be given for it: PTX does not tell a pointer from a 64-bit integer. */
static bool may_point(const Parameter *parameter) {
  return parameter->kind == PARAMETER_POINTER ||
         (parameter->kind == PARAMETER_INTEGER && parameter->size == 8 && parameter->type >= TYPE_ANY);
}

static const char *push_expected(lua_State *L, const Slot *slot) {
  const Parameter *parameter = &slot->parameter;
  switch (parameter->kind) {
  case PARAMETER_FLOAT: return "a number";
  case PARAMETER_BOOL: return "a boolean";
  case PARAMETER_POINTER:
  case PARAMETER_PITCHED: return "a buffer";
  case PARAMETER_STRUCT: return lua_pushfstring(L, "a string of %d bytes (see string.pack)", parameter->size);
  case PARAMETER_VECTOR: return lua_pushfstring(L, "a sequence of %d numbers in its range", parameter->channels);
  default:
    if (parameter->size < 8)
      lua_pushfstring(L, "an integer from %I to %I", slot->min, slot->max);
    else
      lua_pushstring(L, may_point(parameter) ? "a buffer or an integer" : "an integer");
    return lua_pushfstring(L, "%s%s", lua_tostring(L, -1),
                           parameter->type == TYPE_BITS ? " (if it is a float, give mod:kernel a signature)" : "");
  }
}

_Noreturn static void refuse(lua_State *L, const Call *call, const Slot *slot, int index) {
  const char *label = push_label(L, call, index), *expected = push_expected(L, slot);
  if (slot->parameter.kind == PARAMETER_STRUCT && lua_type(L, index) == LUA_TSTRING)
    luacuda_argument_error(L, index, "%s must be %s, got %I bytes", label, expected, (lua_Integer)lua_rawlen(L, index));
  luacuda_bad_value(L, luacuda_argument(index, label), expected);
}

_Noreturn static void refuse_count(lua_State *L, const Slots *slots, int first, int given) {
  int position = first + (given < slots->count ? given : slots->count);
  luacuda_argument_error(L, position, "kernel '%s' takes %d argument%s (%s), got %d", slots->kernel, slots->count,
                         slots->count == 1 ? "" : "s", luacuda_push_signature(L, slots), given);
}

_Noreturn static void refuse_element(lua_State *L, const Call *call, const Slot *slot, int index,
                                     const Buffer *buffer) {
  int type = slot->parameter.type;
  const char *wanted = luacuda_element(type <= TYPE_F64 ? (Scalar)type : SCALAR_U8, slot->parameter.channels)->name;
  luacuda_argument_error(L, index,
                         "%s must be a buffer of %s, got one of %s; buf:cast(\"%s\") passes its bytes as they are",
                         push_label(L, call, index), wanted, buffer->shape.element->name, wanted);
}

static int times_passed(lua_State *L, const Call *call, size_t number) {
  int times = 0;
  for (int i = 0; i < call->slots->count; i++)
    if (call->slots->slots[i].parameter.kind == PARAMETER_INTEGER)
      times += (size_t)lua_tointeger(L, call->first + i) == number;
  return times;
}

/* Returns how many arguments equal to `number` could be a size of the buffer rather than a stride. That is one for each
 * extent that it equals. Otherwise it is one if it counts the rows, or the elements, scalars or bytes of a row, a slice
 * or the whole buffer. A row's size does not count if the call also passes the width, which already gives it. */
static int times_meant_as_size(lua_State *L, const Call *call, const Shape *shape, size_t number) {
  int extents = (number == shape->width) + (number == shape->height) + (number == shape->depth);
  if (extents > 0) return extents;
  const size_t counts[] = {shape->width, shape->width * shape->height, shape->width * luacuda_rows(shape)};
  for (int i = 0; i < 3 && counts[i] <= number; i++)
    if (number == counts[i] || number == counts[i] * shape->element->channels ||
        number == counts[i] * shape->element->size)
      if (i > 0 || times_passed(L, call, shape->width) == 0) return 1;
  return number == luacuda_rows(shape);
}

/* Whether some argument equals `number` and can only be a stride. `taken` is another stride that needs an argument of
 * its own, or 0. */
static bool passes_number(lua_State *L, const Call *call, const Shape *shape, size_t number, size_t taken) {
  int times = times_passed(L, call, number);
  return times > 0 && times > times_meant_as_size(L, call, shape, number) + (number == taken);
}

/* The stride may be counted in bytes, scalars or elements. */
static bool passes_stride(lua_State *L, const Call *call, const Shape *shape, size_t bytes, size_t taken) {
  const size_t units[] = {1, shape->element->size, shape->element->scalar_size};
  for (int i = 0; i < 3; i++)
    if (bytes % units[i] == 0 && passes_number(L, call, shape, bytes / units[i], taken)) return true;
  return false;
}

__attribute__((noinline)) static void check_pitch_is_passed(lua_State *L, const Call *call, int index,
                                                            const Buffer *buffer) {
  const Shape *shape = &buffer->shape;
  size_t pitch = buffer->location.pitch, rows = buffer->location.slice_rows, row_bytes = luacuda_row_bytes(shape);
  if (pitch != row_bytes && !passes_stride(L, call, shape, pitch, 0))
    luacuda_argument_error(L, index,
                           "%s got a buffer whose rows of %I bytes lie %I apart, and no argument tells the kernel so "
                           "(a number that could be one of the buffer's sizes does not count); "
                           "pass buf.pitch too, or pass buf:flat(), or take a luacuda::pitched<T>",
                           push_label(L, call, index), (lua_Integer)row_bytes, (lua_Integer)pitch);
  if (shape->depth == 1 || rows == shape->height) return;
  size_t taken = pitch != row_bytes ? pitch : 0;
  if (!passes_number(L, call, shape, rows, taken) && !passes_stride(L, call, shape, pitch * rows, taken))
    luacuda_argument_error(L, index,
                           "%s got a view whose slices of %I rows lie %I rows apart, and no argument tells the kernel "
                           "so (a number that could be one of the view's sizes does not count); "
                           "pass that number too, or pass buf:flat(), or take a luacuda::pitched<T>",
                           push_label(L, call, index), (lua_Integer)shape->height, (lua_Integer)rows);
}

__attribute__((noinline)) static void check_reachable(lua_State *L, const Call *call, int index, const Buffer *buffer) {
  const char *reason = luacuda_why_unreachable(buffer, call->ctx);
  if (reason) luacuda_argument_error(L, index, "%s: %s", push_label(L, call, index), reason);
}

__attribute__((always_inline)) static inline CUdeviceptr take_buffer(lua_State *L, const Call *call, const Slot *slot,
                                                                     int index, Buffer *buffer) {
  const Element *element = buffer->shape.element;
  luacuda_check_open(L, &buffer->object);
  CUdeviceptr address = buffer->location.address;
  if (!address || buffer->location.context != call->ctx->handle) check_reachable(L, call, index, buffer);
  if (!(slot->scalars >> element->scalar & 1) || (slot->channels && slot->channels != element->channels))
    refuse_element(L, call, slot, index, buffer);
  if ((address | (luacuda_rows(&buffer->shape) > 1 ? buffer->location.pitch : 0)) & slot->misalignment)
    luacuda_argument_error(L, index, "%s must be a buffer whose rows start at multiples of %d bytes",
                           push_label(L, call, index), slot->misalignment + 1);
  luacuda_mark_in_use(L, index, &buffer->object, slot->parameter.read_only ? ACCESS_READ : ACCESS_WRITE,
                      call->timeline);
  return address;
}

__attribute__((always_inline)) static inline uint64_t plain_pointer(lua_State *L, const Call *call, const Slot *slot,
                                                                    int index, Buffer *buffer) {
  CUdeviceptr address = take_buffer(L, call, slot, index, buffer);
  if (luacuda_is_padded(buffer)) check_pitch_is_passed(L, call, index, buffer);
  return address;
}

__attribute__((noinline)) static uint64_t raw_address(lua_State *L, const Call *call, const Slot *slot, int index) {
  lua_Integer address = lua_tointeger(L, index);
  if (!lua_isinteger(L, index) || (address != 0 && address < MIN_ADDRESS)) refuse(L, call, slot, index);
  if (address != 0) luacuda_forbid_if_restricted(L, "passing an integer as a pointer");
  return (uint64_t)address;
}

static inline uint64_t pointer_bits(lua_State *L, const Call *call, const Slot *slot, int index) {
  Object *object = luacuda_to_argument(L, call->ctx->object.state, index);
  if (object && object->kind == &luacuda_buffer_kind) return plain_pointer(L, call, slot, index, (Buffer *)object);
  return raw_address(L, call, slot, index);
}

/* Handles the other values that an integer parameter accepts: a boolean for 8 bits, and a buffer or a texture for
 * 64. */
__attribute__((noinline)) static uint64_t other_integer_bits(lua_State *L, const Call *call, const Slot *slot,
                                                             int index) {
  const Parameter *parameter = &slot->parameter;
  bool may_be_bool = parameter->kind == PARAMETER_BOOL || (parameter->size == 1 && parameter->type == TYPE_ANY);
  if (may_be_bool && lua_isboolean(L, index)) return (uint64_t)lua_toboolean(L, index);
  Object *object = parameter->size == 8 ? luacuda_to_argument(L, call->ctx->object.state, index) : NULL;
  if (object && object->kind == &luacuda_buffer_kind && may_point(parameter))
    return plain_pointer(L, call, slot, index, (Buffer *)object);
  if (!object || !object->kind->kernel_argument) refuse(L, call, slot, index);
  luacuda_check_open(L, object);
  if (object->context->handle != call->ctx->handle)
    luacuda_argument_error(L, index, "%s got a %s of another context", push_label(L, call, index), object->kind->name);
  luacuda_mark_in_use(L, index, object, ACCESS_READ, call->timeline);
  return object->kind->kernel_argument(object);
}

static inline uint64_t integer_bits(lua_State *L, const Call *call, const Slot *slot, int index) {
  if (lua_type(L, index) != LUA_TNUMBER) return other_integer_bits(L, call, slot, index);
  int whole;
  lua_Integer value = lua_tointegerx(L, index, &whole);
  if (slot->parameter.type == TYPE_BITS) whole = lua_isinteger(L, index); /* 2.0 may be meant for a float */
  if (!whole || value < slot->min || value > slot->max) refuse(L, call, slot, index);
  return (uint64_t)value;
}

__attribute__((noinline)) static void pack_pitched(lua_State *L, const Call *call, const Slot *slot, int index,
                                                   unsigned char *to) {
  Object *object = luacuda_to_argument(L, call->ctx->object.state, index);
  if (!object || object->kind != &luacuda_buffer_kind) refuse(L, call, slot, index);
  Buffer *buffer = (Buffer *)object;
  const Shape *shape = &buffer->shape;
  CUdeviceptr address = take_buffer(L, call, slot, index, buffer);
  if ((shape->width | shape->height | shape->depth) > INT32_MAX)
    luacuda_argument_error(L, index, "%s counts at most %d elements along each axis; pass a view, or a plain pointer",
                           push_label(L, call, index), INT32_MAX);
  size_t pitch = buffer->location.pitch;
  Pitched pitched = {address,
                     pitch,
                     pitch * buffer->location.slice_rows,
                     (int32_t)shape->width,
                     (int32_t)shape->height,
                     (int32_t)shape->depth,
                     index - call->first + 1,
                     0,
                     0};
  if (call->slots->faults) {
    pitched.record = luacuda_next_fault_record(call->slots->faults);
    pitched.ticket = luacuda_launch_ticket(call->timeline);
  }
  if (slot->parameter.size == PITCHED_SIZE)
    memcpy(to, &pitched, PITCHED_SIZE);
  else
    memcpy(to, &pitched, CHECKED_PITCHED_SIZE);
}

__attribute__((noinline)) static bool pack_bytes(lua_State *L, const Parameter *parameter, int index,
                                                 unsigned char *to) {
  if (lua_type(L, index) != LUA_TSTRING || lua_rawlen(L, index) != parameter->size) return false;
  memcpy(to, lua_tostring(L, index), parameter->size);
  return true;
}

__attribute__((noinline)) static bool pack_vector(lua_State *L, const Parameter *parameter, int index,
                                                  unsigned char *to) {
  if (!lua_istable(L, index)) return pack_bytes(L, parameter, index, to);
  bool stored = lua_rawlen(L, index) == parameter->channels;
  for (int channel = 1; stored && channel <= parameter->channels; channel++) {
    lua_rawgeti(L, index, channel);
    stored = luacuda_store_scalar(L, -1, (Scalar)parameter->type, to);
    to += luacuda_type_size(parameter->type);
    lua_pop(L, 1);
  }
  return stored;
}

static inline bool pack_float(lua_State *L, const Parameter *parameter, int index, unsigned char *to) {
  if (parameter->type != TYPE_F32) return luacuda_store_scalar(L, index, (Scalar)parameter->type, to);
  float value = (float)luacuda_number_to_narrow(L, index);
  memcpy(to, &value, sizeof value);
  return lua_type(L, index) == LUA_TNUMBER;
}

/* Every target is little-endian, and the bytes past a narrow integer are overwritten by the parameters after it. */
static inline void store_bits(unsigned char *to, uint64_t bits) { memcpy(to, &bits, sizeof bits); }

void luacuda_pack_arguments(lua_State *L, const Slots *slots, int first, int last, const Context *ctx,
                            Timeline *timeline, PackedArguments *packed) {
  if (last - first + 1 != slots->count) refuse_count(L, slots, first, last - first + 1);
  const Call call = {slots, first, ctx, timeline};
  const Slot *slot = slots->slots;
  for (int index = first; index <= last; index++, slot++) {
    const Parameter *parameter = &slot->parameter;
    unsigned char *to = packed->bytes + parameter->offset;
    LUACUDA_ASSERT((size_t)parameter->offset + parameter->size <= slots->size);
    bool taken = true;
    if (parameter->kind == PARAMETER_POINTER)
      store_bits(to, pointer_bits(L, &call, slot, index));
    else if (parameter->kind == PARAMETER_INTEGER || parameter->kind == PARAMETER_BOOL)
      store_bits(to, integer_bits(L, &call, slot, index));
    else if (parameter->kind == PARAMETER_FLOAT)
      taken = pack_float(L, parameter, index, to);
    else if (parameter->kind == PARAMETER_PITCHED)
      pack_pitched(L, &call, slot, index, to);
    else if (parameter->kind == PARAMETER_VECTOR)
      taken = pack_vector(L, parameter, index, to);
    else
      taken = pack_bytes(L, parameter, index, to);
    if (!taken) refuse(L, &call, slot, index);
  }
}
