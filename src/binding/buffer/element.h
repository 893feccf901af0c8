/* Element types, and the conversion of their values to and from Lua numbers. */
#ifndef LUACUDA_BINDING_BUFFER_ELEMENT_H
#define LUACUDA_BINDING_BUFFER_ELEMENT_H

#include "binding/base/options.h"

#include <math.h>

typedef enum Scalar {
  SCALAR_U8,
  SCALAR_I8,
  SCALAR_U16,
  SCALAR_I16,
  SCALAR_U32,
  SCALAR_I32,
  SCALAR_U64,
  SCALAR_I64,
  SCALAR_F16,
  SCALAR_BF16,
  SCALAR_F32,
  SCALAR_F64,
  SCALAR_COUNT
} Scalar;

enum { LUACUDA_MAX_CHANNELS = 4, LUACUDA_LARGEST_ELEMENT = 32 };

/* There is one of these for each type, so compare addresses. */
typedef struct Element {
  const char *name; /* "u8x3" */
  Scalar scalar;
  unsigned channels, scalar_size, size;
} Element;

const Element *luacuda_element(Scalar scalar, unsigned channels);

/* NULL for an unknown name. */
const Element *luacuda_find_element(const char *name, size_t length);

const Element *luacuda_check_element(lua_State *L, Value value);

static inline bool luacuda_is_float(Scalar scalar) { return scalar >= SCALAR_F16; }

/* Returns the Lua number at `index` as a double that rounds to the same f32, f16 or bf16 as the number itself. An
 * integer of more than 53 bits is rounded to odd. Rounding it to nearest could produce an exact tie, which the second
 * rounding might then break the wrong way. */
static inline double luacuda_number_to_narrow(lua_State *L, int index) {
  double value = lua_tonumber(L, index);
  if (fabs(value) < 0x1p53 || !lua_isinteger(L, index)) return value;
  const lua_Integer whole = lua_tointeger(L, index), last_kept = 1 << 11, dropped = last_kept - 1;
  return (double)(whole & dropped ? (whole & ~dropped) | last_kept : whole);
}

/* Stores the Lua number at `index`. False, with nothing stored, if it is no number or an integer type cannot hold it.
 * A u64 takes any Lua integer as its 64 bits, as string.pack does. */
bool luacuda_store_scalar(lua_State *L, int index, Scalar scalar, void *bytes);

/* Raises an error that says which values luacuda_store_scalar accepts for this type. */
_Noreturn void luacuda_bad_scalar(lua_State *L, Value value, Scalar scalar);

void luacuda_push_scalar(lua_State *L, Scalar scalar, const void *bytes);

/* Consecutive items of the sequence at the absolute index `table`. */
typedef struct Items {
  int table;
  lua_Integer first;
  size_t count;
} Items;

/* Stores the items up to the first that luacuda_store_scalar would refuse, and returns how many that was. If `bytes` is
 * NULL, it only counts them. */
size_t luacuda_store_items(lua_State *L, Items items, Scalar scalar, void *bytes);

/* Sets the items to the numbers in `bytes`. */
void luacuda_load_items(lua_State *L, Items items, Scalar scalar, const void *bytes);

/* Stores a whole element: a number for one channel, else a sequence of them. */
void luacuda_store_element(lua_State *L, Value value, const Element *element, void *bytes);

#endif
