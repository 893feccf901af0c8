/* Classifies a Lua kernel's arguments and packs its parameters. classify.h defines the terms. */
#include "binding/lua_kernel/classify.h"

#include "binding/base/table.h"
#include "binding/launch/arguments.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lua_kernel/fields.h"
#include "binding/order/interrupt.h"
#include "binding/texture/texture.h"
#include "driver/invariant.h"

#include <string.h>

/* A buffer's class is BUFFER plus its scalar type, channels, rank, WIDE and MISALIGNED, each in bits of its own. That
 * of a texture has the same three for what a fetch returns and takes. */
enum {
  CLASS_NIL,
  CLASS_FALSE,
  CLASS_TRUE,
  CLASS_FLOAT,
  CLASS_INTEGER,
  WIDE = 0x100,
  MISALIGNED = 0x400,
  BUFFER = CLASS_BUFFER
};
enum { CHANNELS_SHIFT = 4, RANK_SHIFT = 6 };

/* The kinds of parameter. Each is written as 8 bytes whatever its size, which works because CUDA runs only on
 * little-endian hosts. The compiler never names the last two: they are F32 and F64 for an integer argument. */
enum {
  ADDRESS,
  WIDTH,
  HEIGHT,
  DEPTH,
  PITCH,
  SLICE,
  FAULT,
  TICKET,
  HANDLE,
  INTEGER,
  F32,
  F64,
  INTEGER_AS_F32,
  INTEGER_AS_F64
};

/* Elements of 2 or 4 channels are loaded and stored whole, up to 16 bytes at a time, if they are aligned for that. */
static inline bool is_misaligned(const Element *element, uint64_t address_and_pitch) {
  return !(element->channels & 1) && (address_and_pitch & (element->size - 1U) & 15) != 0;
}

__attribute__((noinline)) static uint16_t buffer_class(const Buffer *buffer) {
  const Shape *shape = &buffer->shape;
  const size_t narrow = (size_t)LUACUDA_NARROW;
  size_t pitch = shape->rank > 1 ? buffer->location.pitch : 0;
  bool wide = shape->width > narrow || shape->height > narrow || shape->depth > narrow || pitch > narrow;
  return (uint16_t)(BUFFER | shape->element->scalar | (shape->element->channels - 1) << CHANNELS_SHIFT |
                    (unsigned)shape->rank << RANK_SHIFT | (wide ? WIDE : 0) |
                    (is_misaligned(shape->element, buffer->location.address | pitch) ? MISALIGNED : 0));
}

static inline Buffer *to_buffer(lua_State *L, State *state, int index) {
  Object *object = luacuda_to_argument(L, state, index);
  return object && object->kind == &luacuda_buffer_kind ? (Buffer *)object : NULL;
}

static inline uint16_t take_buffer(lua_State *L, int index, Buffer *buffer, Arguments *arguments, int i) {
  luacuda_check_open(L, &buffer->object);
  if (!arguments->some_buffer) arguments->some_buffer = index;
  arguments->values[i].buffer = buffer;
  if (!buffer->argument_class) buffer->argument_class = buffer_class(buffer);
  return buffer->argument_class;
}

static inline uint16_t take_integer(lua_State *L, int index, Arguments *arguments, int i) {
  lua_Integer n = arguments->values[i].integer = lua_tointeger(L, index);
  return n < -LUACUDA_NARROW || n > LUACUDA_NARROW ? CLASS_INTEGER | WIDE : CLASS_INTEGER;
}

static uint16_t take_texture(lua_State *L, Object *texture, Arguments *arguments, int i) {
  luacuda_check_open(L, texture);
  arguments->values[i].texture = texture;
  arguments->is_plain = false;
  const Element *element = luacuda_fetched_element(texture);
  return (uint16_t)(CLASS_TEXTURE | element->scalar | (element->channels - 1) << CHANNELS_SHIFT |
                    (unsigned)luacuda_fetch_rank(texture) << RANK_SHIFT);
}

__attribute__((noinline)) static uint16_t classify_other(lua_State *L, int index, int arg, Arguments *arguments,
                                                         int i) {
  int type = lua_type(L, index);
  if (type == LUA_TNIL) return CLASS_NIL;
  if (type == LUA_TBOOLEAN) return lua_toboolean(L, index) ? CLASS_TRUE : CLASS_FALSE;
  if (type == LUA_TTABLE) {
    arguments->is_plain = false;
    return CLASS_TABLE;
  }
  Object *object = luacuda_to_object(L, index);
  if (object && object->kind == &luacuda_texture_kind) return take_texture(L, object, arguments, i);
  if (!object || object->kind != &luacuda_buffer_kind)
    luacuda_argument_error(L, arg,
                           "a Lua kernel takes buffers, textures, numbers, booleans and tables of those, got %s",
                           object ? object->kind->name : lua_typename(L, type));
  return take_buffer(L, index, (Buffer *)object, arguments, i);
}

static inline uint16_t classify(lua_State *L, int index, int arg, Arguments *arguments, int i) {
  if (lua_type(L, index) != LUA_TNUMBER) return classify_other(L, index, arg, arguments, i);
  if (lua_isinteger(L, index)) return take_integer(L, index, arguments, i);
  arguments->values[i].real = lua_tonumber(L, index);
  return CLASS_FLOAT;
}

uint16_t luacuda_classify_value(lua_State *L, int index, int arg, Arguments *arguments, int slot) {
  return classify(L, index, arg, arguments, slot);
}

void luacuda_classify(lua_State *L, int first, int last, const TypeHint *hint, Arguments *arguments) {
  int count = last < first ? 0 : last - first + 1;
  if (count > LUACUDA_MAX_ARGUMENTS)
    luacuda_argument_error(L, first + LUACUDA_MAX_ARGUMENTS, "a Lua kernel takes at most %d arguments",
                           LUACUDA_MAX_ARGUMENTS);
  arguments->first = first;
  arguments->some_buffer = 0;
  arguments->types.count = arguments->given = count;
  arguments->types.key_bytes = 0;
  arguments->is_plain = true;
  arguments->types.wide_launch = false;
  arguments->types.rules = 0;
  for (int i = 0, index = first; i < count; i++, index++) {
    unsigned likely = hint->types.of[i];
    Buffer *buffer = likely & BUFFER ? to_buffer(L, hint->state, index) : NULL;
    arguments->types.of[i] = buffer ? take_buffer(L, index, buffer, arguments, i)
                             : likely == CLASS_INTEGER && lua_isinteger(L, index)
                                 ? take_integer(L, index, arguments, i)
                                 : classify(L, index, index, arguments, i);
  }
  if (!arguments->is_plain) luacuda_classify_fields(L, arguments);
}

static void push_class(lua_State *L, unsigned class) {
  static const char *const kinds[] = {"nil", "false", "true", "float", "integer"};
  lua_createtable(L, 0, 5);
  if (class & CLASS_TABLE) {
    luacuda_set_string(L, "kind", "table");
    lua_newtable(L);
    lua_setfield(L, -2, "fields");
    return;
  }
  luacuda_set_string(L, "kind",
                     class & BUFFER          ? "buffer"
                     : class & CLASS_TEXTURE ? "texture"
                                             : kinds[class & ~(unsigned)WIDE]);
  luacuda_set_boolean(L, "wide", (class & WIDE) != 0);
  if (!(class & (BUFFER | CLASS_TEXTURE))) return;
  luacuda_set_string(L, "type", luacuda_element((Scalar)(class & 0xf), (class >> CHANNELS_SHIFT & 3) + 1)->name);
  luacuda_set_boolean(L, "misaligned", (class & MISALIGNED) != 0);
  luacuda_set_integer(L, "rank", class >> RANK_SHIFT & 3);
}

void luacuda_push_types(lua_State *L, const ArgumentTypes *types) {
  lua_createtable(L, types->count, 0);
  for (int i = 0; i < types->count; i++) {
    push_class(L, types->of[i]);
    luacuda_set_integer(L, "slot", i + 1);
    lua_rawseti(L, -2, i + 1);
  }
  luacuda_nest_fields(L, types);
}

/* Reads the {property =, argument =, ptx =} on top of the stack. A script could supply any list, so the entry is
 * checked against the argument types. */
static PackedParameter read_parameter(lua_State *L, const ArgumentTypes *types, const UpvalueGuard *guard,
                                      Layout *layout) {
  static const char *const names[] = {"address", "width",  "height",  "depth", "pitch", "slice", "fault",
                                      "ticket",  "handle", "integer", "f32",   "f64",   NULL};
  static const char *const ptx_types[] = {"u32", "f32", "u64", "f64", NULL};
  int entry = lua_gettop(L);
  lua_getfield(L, entry, "property");
  lua_getfield(L, entry, "ptx");
  lua_getfield(L, entry, "argument");
  int kind = luaL_checkoption(L, entry + 1, NULL, names);
  size_t size = luaL_checkoption(L, entry + 2, NULL, ptx_types) < 2 ? 4 : 8;
  lua_Integer argument = lua_tointeger(L, entry + 3);
  unsigned class = argument >= 1 && argument <= types->count ? types->of[argument - 1] & ~(unsigned)WIDE : CLASS_NIL;
  if (argument > LUACUDA_MAX_ARGUMENTS && argument <= LUACUDA_MAX_ARGUMENTS + layout->hidden)
    class = luacuda_hidden_is_integer(guard, (int)argument - LUACUDA_MAX_ARGUMENTS - 1) ? CLASS_INTEGER : CLASS_FLOAT;
  bool suits = kind < FAULT     ? class & BUFFER
               : kind == HANDLE ? class & CLASS_TEXTURE
                                : class == CLASS_INTEGER || (class == CLASS_FLOAT && kind > INTEGER);
  bool is_about_launch = kind == FAULT || kind == TICKET;
  if (!suits && !is_about_launch) luaL_error(L, "the compiler asked for a parameter that the arguments do not have");
  if (kind > INTEGER && class == CLASS_INTEGER) kind += INTEGER_AS_F32 - F32;
  size_t offset = (layout->size + size - 1) / size * size;
  layout->size = offset + size;
  layout->reports_faults |= is_about_launch;
  if (kind == ADDRESS && (lua_getfield(L, entry, "written") != LUA_TBOOLEAN || lua_toboolean(L, -1)))
    layout->written |= (uint64_t)1 << (argument - 1);
  lua_settop(L, entry);
  return (PackedParameter){(uint8_t)kind, (uint8_t)(is_about_launch ? 0 : argument - 1), (uint16_t)offset};
}

const Layout *luacuda_new_layout(lua_State *L, int index, const ArgumentTypes *types, const UpvalueGuard *guard) {
  lua_Unsigned count = lua_istable(L, index) ? lua_rawlen(L, index) : LUACUDA_MAX_PACKED_PARAMETERS + 1;
  if (count > LUACUDA_MAX_PACKED_PARAMETERS) luaL_error(L, "the compiler gave no usable list of parameters");
  Layout *layout = lua_newuserdatauv(L, sizeof *layout + count * sizeof(PackedParameter), 0);
  *layout = (Layout){.count = (int)count, .hidden = luacuda_hidden_count(guard)};
  for (int i = 0; i < layout->count; i++) {
    lua_rawgeti(L, index, i + 1);
    layout->parameters[i] = read_parameter(L, types, guard, layout);
    lua_pop(L, 1);
  }
  const PackedParameter *last = layout->parameters + layout->count;
  if (layout->reports_faults) layout->count -= 2;
  if (layout->reports_faults && (layout->count < 0 || last[-2].kind != FAULT || last[-1].kind != TICKET ||
                                 last[-2].offset + 2 * sizeof(uint64_t) != layout->size))
    luaL_error(L, "the compiler must put the fault record and the ticket last");
  return layout;
}

static inline uint64_t f32_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline uint64_t f64_bits(double value) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline uint64_t parameter_bits(PackedParameter parameter, const Arguments *arguments) {
  const Buffer *buffer = arguments->values[parameter.argument].buffer;
  switch (parameter.kind) {
  case ADDRESS: return buffer->location.address;
  case WIDTH: return buffer->shape.width;
  case HEIGHT: return buffer->shape.height;
  case DEPTH: return buffer->shape.depth;
  case PITCH: return buffer->location.pitch;
  case SLICE: return buffer->location.pitch * buffer->location.slice_rows;
  case HANDLE: return luacuda_texture_kind.kernel_argument(arguments->values[parameter.argument].texture);
  case F32: return f32_bits((float)arguments->values[parameter.argument].real);
  case INTEGER_AS_F32: return f32_bits((float)arguments->values[parameter.argument].integer);
  case INTEGER_AS_F64: return f64_bits((double)arguments->values[parameter.argument].integer);
  default: return (uint64_t)arguments->values[parameter.argument].integer; /* or the bits of a double */
  }
}

static inline void mark_buffer(lua_State *L, int arg, const Layout *layout, const Arguments *arguments, int slot,
                               const Context *ctx, Timeline *timeline) {
  Buffer *buffer = arguments->values[slot].buffer;
  luacuda_check_open(L, &buffer->object); /* again, since compiling runs finalizers */
  luacuda_kernel_address(L, arg, buffer, ctx);
  luacuda_mark_in_use(L, arg, &buffer->object, (Access)(layout->written >> slot & 1), timeline);
}

static void mark_texture(lua_State *L, int arg, Object *texture, const Context *ctx, Timeline *timeline) {
  luacuda_check_open(L, texture);
  if (texture->context->handle != ctx->handle) luacuda_argument_error(L, arg, "the texture belongs to another context");
  luacuda_mark_in_use(L, arg, texture, ACCESS_READ, timeline);
}

/* A field first takes its table's place on the stack, so that an error gives the number of that argument. */
__attribute__((noinline)) static void mark_fields_and_textures(lua_State *L, const Layout *layout,
                                                               const Arguments *arguments, const Context *ctx,
                                                               Timeline *timeline) {
  for (int slot = 0; slot < arguments->types.count; slot++) {
    bool is_field = slot >= arguments->given;
    unsigned class = arguments->types.of[slot];
    if (!(class & CLASS_TEXTURE) && !(is_field && class & BUFFER)) continue;
    int arg = arguments->first + (is_field ? arguments->fields[slot].argument : slot);
    if (is_field) lua_copy(L, arguments->fields[slot].index, arg);
    if (class & BUFFER)
      mark_buffer(L, arg, layout, arguments, slot, ctx, timeline);
    else
      mark_texture(L, arg, arguments->values[slot].texture, ctx, timeline);
  }
}

void luacuda_pack_parameters(lua_State *L, const Layout *layout, const Arguments *arguments, const Context *ctx,
                             Timeline *timeline, FaultTable *faults, unsigned char *bytes) {
  for (int i = 0; i < arguments->given; i++)
    if (arguments->types.of[i] & BUFFER) mark_buffer(L, arguments->first + i, layout, arguments, i, ctx, timeline);
  if (!arguments->is_plain) mark_fields_and_textures(L, layout, arguments, ctx, timeline);
  for (int i = 0, count = layout->count; i < count; i++) {
    LUACUDA_ASSERT(layout->parameters[i].argument < arguments->types.count ||
                   layout->parameters[i].argument >= LUACUDA_MAX_ARGUMENTS);
    uint64_t bits = parameter_bits(layout->parameters[i], arguments);
    memcpy(bytes + layout->parameters[i].offset, &bits, sizeof bits);
  }
  if (!layout->reports_faults) return;
  uint64_t report[] = {luacuda_next_fault_record(faults), luacuda_launch_ticket(timeline)};
  if (arguments->types.rules && !timeline->recording) luacuda_exempt_launch(faults, report[1]);
  memcpy(bytes + layout->size - sizeof report, report, sizeof report);
}
