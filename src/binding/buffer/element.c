/* Element types, and the conversion of their values to and from Lua numbers. */
#include "binding/buffer/element.h"

#include <math.h>
#include <string.h>

#define VECTOR(name, scalar, size, channels)                                                                           \
  { name, scalar, channels, size, (size) * (channels) }
#define FAMILY(name, scalar, size)                                                                                     \
  [scalar] = {VECTOR(name, scalar, size, 1), VECTOR(name "x2", scalar, size, 2), VECTOR(name "x3", scalar, size, 3),   \
              VECTOR(name "x4", scalar, size, 4)}

static const Element elements[SCALAR_COUNT][LUACUDA_MAX_CHANNELS] = {
    FAMILY("u8", SCALAR_U8, 1),     FAMILY("i8", SCALAR_I8, 1),   FAMILY("u16", SCALAR_U16, 2),
    FAMILY("i16", SCALAR_I16, 2),   FAMILY("u32", SCALAR_U32, 4), FAMILY("i32", SCALAR_I32, 4),
    FAMILY("u64", SCALAR_U64, 8),   FAMILY("i64", SCALAR_I64, 8), FAMILY("f16", SCALAR_F16, 2),
    FAMILY("bf16", SCALAR_BF16, 2), FAMILY("f32", SCALAR_F32, 4), FAMILY("f64", SCALAR_F64, 8)};

static const struct {
  lua_Integer min, max;
} ranges[] = {
    [SCALAR_U8] = {0, UINT8_MAX},          [SCALAR_I8] = {INT8_MIN, INT8_MAX},   [SCALAR_U16] = {0, UINT16_MAX},
    [SCALAR_I16] = {INT16_MIN, INT16_MAX}, [SCALAR_U32] = {0, UINT32_MAX},       [SCALAR_I32] = {INT32_MIN, INT32_MAX},
    [SCALAR_U64] = {INT64_MIN, INT64_MAX}, [SCALAR_I64] = {INT64_MIN, INT64_MAX}};

/* Every CUDA target is little-endian, so a narrow value is the first bytes of a wide one. */
typedef union Bits {
  uint8_t u8;
  int8_t i8;
  uint16_t u16;
  int16_t i16;
  uint32_t u32;
  int32_t i32;
  int64_t i64;
  uint64_t u64;
  float f32;
  double f64;
} Bits;

const Element *luacuda_element(Scalar scalar, unsigned channels) { return &elements[scalar][channels - 1]; }

const Element *luacuda_find_element(const char *name, size_t length) {
  unsigned channels = 1;
  if (length > 2 && name[length - 2] == 'x' && name[length - 1] >= '2' && name[length - 1] <= '4') {
    channels = (unsigned)(name[length - 1] - '0');
    length -= 2;
  }
  for (int scalar = 0; length >= 2 && scalar < SCALAR_COUNT; scalar++) {
    const char *known = elements[scalar][0].name;
    if (known[1] != name[1] || known[0] != name[0]) continue;
    size_t same = 2;
    while (same < length && known[same] && known[same] == name[same]) same++;
    if (same == length && !known[same]) return &elements[scalar][channels - 1];
  }
  return NULL;
}

const Element *luacuda_check_element(lua_State *L, Value value) {
  size_t length = 0;
  const char *name = lua_type(L, value.index) == LUA_TSTRING ? lua_tolstring(L, value.index, &length) : "";
  const Element *element = luacuda_find_element(name, length);
  if (!element)
    luacuda_bad_value(L, value, "one of u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64, with an optional x2, x3 or x4");
  return element;
}

/* The 16-bit floats differ only in how many bits the fraction takes. */
enum { F16_FRACTION = 10, BF16_FRACTION = 7, SIGN = 0x8000 };

static int bias(int fraction) { return (1 << (14 - fraction)) - 1; }
static unsigned infinity(int fraction) { return 0x7fffU >> fraction << fraction; }

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

static inline double power_of_two(int exponent) {
  return (Bits){.u64 = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION}.f64;
}

/* Rounds once, to nearest even, straight from the double. */
static inline uint16_t narrow(double value, int fraction) {
  unsigned sign = signbit(value) ? SIGN : 0;
  if (isnan(value)) return 0x7fff;
  int min = 1 - bias(fraction), dropped = DOUBLE_FRACTION - fraction;
  Bits magnitude = {.f64 = fabs(value)};
  if (magnitude.f64 < power_of_two(min)) { /* the sum's last place is that of a subnormal result */
    magnitude.f64 += power_of_two(min + dropped);
    return (uint16_t)(sign | magnitude.u16);
  }
  /* A carry from rounding adds itself to the exponent field. */
  uint64_t bits = (magnitude.u64 + ((uint64_t)1 << (dropped - 1)) - 1 + (magnitude.u64 >> dropped & 1)) >> dropped;
  bits -= (uint64_t)(DOUBLE_BIAS - bias(fraction)) << fraction;
  return (uint16_t)(sign | (bits < infinity(fraction) ? bits : infinity(fraction)));
}

static inline double widen(uint16_t bits, int fraction) {
  unsigned magnitude = bits & 0x7fffU, field = magnitude >> fraction, digits = magnitude & ((1U << fraction) - 1);
  double value = magnitude > infinity(fraction)    ? NAN
                 : magnitude == infinity(fraction) ? INFINITY
                 : field == 0                      ? digits * power_of_two(1 - bias(fraction) - fraction)
                              : (digits | 1U << fraction) * power_of_two((int)field - bias(fraction) - fraction);
  return bits & SIGN ? -value : value;
}

static inline bool convert_integer(lua_State *L, int index, Scalar scalar, Bits *bits) {
  int whole;
  bits->i64 = lua_tointegerx(L, index, &whole);
  if (whole) return bits->i64 >= ranges[scalar].min && bits->i64 <= ranges[scalar].max;
  double value = lua_tonumber(L, index);
  if (scalar != SCALAR_U64 || !(value >= 0x1p63 && value < 0x1p64)) return false;
  bits->u64 = (uint64_t)value;
  return true;
}

/* With constant sizes the compiler makes each of these one move. */
static inline void move_scalar(void *to, const void *from, Scalar scalar) {
  switch (elements[scalar][0].size) {
  case 1: memcpy(to, from, 1); break;
  case 2: memcpy(to, from, 2); break;
  case 4: memcpy(to, from, 4); break;
  default: memcpy(to, from, 8); break;
  }
}

/* A loop that is given a constant type has no branch on it. */
#define FOR_EACH_TYPE __attribute__((always_inline)) static inline

FOR_EACH_TYPE bool store_number(lua_State *L, int index, Scalar scalar, void *bytes) {
  Bits bits = {.u64 = 0};
  switch (scalar) {
  case SCALAR_F64: bits.f64 = lua_tonumber(L, index); break;
  case SCALAR_F32: bits.f32 = (float)luacuda_number_to_narrow(L, index); break;
  case SCALAR_F16: bits.u16 = narrow(luacuda_number_to_narrow(L, index), F16_FRACTION); break;
  case SCALAR_BF16: bits.u16 = narrow(luacuda_number_to_narrow(L, index), BF16_FRACTION); break;
  default:
    if (!convert_integer(L, index, scalar, &bits)) return false;
  }
  move_scalar(bytes, &bits, scalar);
  return true;
}

bool luacuda_store_scalar(lua_State *L, int index, Scalar scalar, void *bytes) {
  return lua_type(L, index) == LUA_TNUMBER && store_number(L, index, scalar, bytes);
}

void luacuda_bad_scalar(lua_State *L, Value value, Scalar scalar) {
  if (lua_isnone(L, value.index) || luacuda_is_float(scalar)) luacuda_bad_value(L, value, "a number");
  const char *name = elements[scalar][0].name;
  luacuda_bad_value(L, value,
                    scalar >= SCALAR_U64 ? lua_pushfstring(L, "an integer that fits %s", name)
                                         : lua_pushfstring(L, "an integer from %I to %I (%s)", ranges[scalar].min,
                                                           ranges[scalar].max, name));
}

FOR_EACH_TYPE void push_number(lua_State *L, Scalar scalar, const void *bytes) {
  Bits bits = {.u64 = 0};
  move_scalar(&bits, bytes, scalar);
  switch (scalar) {
  case SCALAR_I8: lua_pushinteger(L, bits.i8); break;
  case SCALAR_I16: lua_pushinteger(L, bits.i16); break;
  case SCALAR_I32: lua_pushinteger(L, bits.i32); break;
  case SCALAR_F16: lua_pushnumber(L, widen(bits.u16, F16_FRACTION)); break;
  case SCALAR_BF16: lua_pushnumber(L, widen(bits.u16, BF16_FRACTION)); break;
  case SCALAR_F32: lua_pushnumber(L, bits.f32); break;
  case SCALAR_F64: lua_pushnumber(L, bits.f64); break;
  default: lua_pushinteger(L, bits.i64); break;
  }
}

void luacuda_push_scalar(lua_State *L, Scalar scalar, const void *bytes) { push_number(L, scalar, bytes); }

/* Items are popped this many at a time. */
enum { BATCH = 32 };

/* These handle the items from `first` up to `end`, and return the index at which they stopped. */
static inline lua_Integer skip_numbers(lua_State *L, int table, lua_Integer first, lua_Integer end) {
  while (first < end && lua_rawgeti(L, table, first) == LUA_TNUMBER) first++;
  return first;
}

FOR_EACH_TYPE lua_Integer store_numbers(lua_State *L, int table, lua_Integer first, lua_Integer end, Scalar scalar,
                                        unsigned char *bytes) {
  for (; first < end && lua_rawgeti(L, table, first) == LUA_TNUMBER; first++, bytes += elements[scalar][0].size)
    if (!store_number(L, -1, scalar, bytes)) break;
  return first;
}

FOR_EACH_TYPE size_t store_items(lua_State *L, Items items, Scalar scalar, unsigned char *bytes) {
  unsigned char unused[BATCH * sizeof(Bits)];
  int top = lua_gettop(L);
  size_t done = 0;
  for (bool is_good = true; is_good && done < items.count; lua_settop(L, top)) {
    lua_Integer first = items.first + (lua_Integer)done;
    lua_Integer end = first + (items.count - done < BATCH ? (lua_Integer)(items.count - done) : BATCH);
    unsigned char *to = bytes ? bytes + done * elements[scalar][0].size : unused;
    lua_Integer stop = !bytes && luacuda_is_float(scalar) ? skip_numbers(L, items.table, first, end)
                                                          : store_numbers(L, items.table, first, end, scalar, to);
    done += (size_t)(stop - first);
    is_good = stop == end;
  }
  return done;
}

size_t luacuda_store_items(lua_State *L, Items items, Scalar scalar, void *bytes) {
  luaL_checkstack(L, BATCH, "reading a sequence");
  switch (scalar) {
  case SCALAR_U8: return store_items(L, items, SCALAR_U8, bytes);
  case SCALAR_I32: return store_items(L, items, SCALAR_I32, bytes);
  case SCALAR_F32: return store_items(L, items, SCALAR_F32, bytes);
  case SCALAR_F64: return store_items(L, items, SCALAR_F64, bytes);
  default: return store_items(L, items, scalar, bytes);
  }
}

FOR_EACH_TYPE void load_items(lua_State *L, Items items, Scalar scalar, const unsigned char *bytes) {
  for (size_t i = 0; i < items.count; i++) {
    push_number(L, scalar, bytes + i * elements[scalar][0].size);
    lua_rawseti(L, items.table, items.first + (lua_Integer)i);
  }
}

void luacuda_load_items(lua_State *L, Items items, Scalar scalar, const void *bytes) {
  switch (scalar) {
  case SCALAR_U8: load_items(L, items, SCALAR_U8, bytes); break;
  case SCALAR_I32: load_items(L, items, SCALAR_I32, bytes); break;
  case SCALAR_F32: load_items(L, items, SCALAR_F32, bytes); break;
  case SCALAR_F64: load_items(L, items, SCALAR_F64, bytes); break;
  default: load_items(L, items, scalar, bytes);
  }
}

void luacuda_store_element(lua_State *L, Value value, const Element *element, void *bytes) {
  if (element->channels == 1) {
    if (!luacuda_store_scalar(L, value.index, element->scalar, bytes)) luacuda_bad_scalar(L, value, element->scalar);
    return;
  }
  if (!lua_istable(L, value.index) || lua_rawlen(L, value.index) != element->channels)
    luacuda_argument_error(L, value.arg, "%s must be a sequence of %d numbers for %s", value.name,
                           (int)element->channels, element->name);
  for (size_t channel = 0; channel < element->channels; channel++) {
    lua_rawgeti(L, value.index, (lua_Integer)channel + 1);
    if (!luacuda_store_scalar(L, -1, element->scalar, (char *)bytes + channel * element->scalar_size))
      luacuda_bad_scalar(L, (Value){lua_gettop(L), value.arg, "each channel"}, element->scalar);
    lua_pop(L, 1);
  }
}
