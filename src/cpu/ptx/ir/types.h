/* PTX's data types and state spaces. */
#ifndef LUACUDA_CPU_PTX_IR_TYPES_H
#define LUACUDA_CPU_PTX_IR_TYPES_H

#include <string.h>

#include "cpu/ptx/ir/arena.h"

/* In the order of PTX_TYPE_NAMES. */
typedef enum {
  PTX_B8,
  PTX_B16,
  PTX_B32,
  PTX_B64,
  PTX_U8,
  PTX_U16,
  PTX_U32,
  PTX_U64,
  PTX_S8,
  PTX_S16,
  PTX_S32,
  PTX_S64,
  PTX_F16,
  PTX_BF16,
  PTX_F16X2,
  PTX_BF16X2,
  PTX_TF32,
  PTX_F32,
  PTX_F64,
  PTX_PRED,
  PTX_NO_TYPE
} PtxType;
#define PTX_TYPE_NAMES "b8 b16 b32 b64 u8 u16 u32 u64 s8 s16 s32 s64 f16 bf16 f16x2 bf16x2 tf32 f32 f64 pred"

/* Sets of types, a bit for each. */
#define PTX_T(name) (1U << PTX_##name)
enum {
  PTX_BITS = PTX_T(B16) | PTX_T(B32) | PTX_T(B64),
  PTX_UNSIGNED = PTX_T(U16) | PTX_T(U32) | PTX_T(U64),
  PTX_SIGNED = PTX_T(S16) | PTX_T(S32) | PTX_T(S64),
  PTX_INTEGERS = PTX_UNSIGNED | PTX_SIGNED,
  PTX_INTEGERS_32 = PTX_T(U32) | PTX_T(S32),
  PTX_INTEGERS_64 = PTX_T(U64) | PTX_T(S64),
  PTX_BYTES = PTX_T(B8) | PTX_T(U8) | PTX_T(S8),
  PTX_FLOATS = PTX_T(F32) | PTX_T(F64),
  PTX_HALVES = PTX_T(F16) | PTX_T(F16X2),
  PTX_BFLOATS = PTX_T(BF16) | PTX_T(BF16X2),
  PTX_VALUES = PTX_BITS | PTX_INTEGERS | PTX_FLOATS,
};

static inline bool ptx_among(PtxType type, uint32_t set) { return (set >> type) & 1; }
static inline bool ptx_is_untyped(PtxType type) { return type <= PTX_B64; }
static inline bool ptx_is_signed(PtxType type) { return type >= PTX_S8 && type <= PTX_S64; }
static inline bool ptx_is_real(PtxType type) { return type >= PTX_F16 && type <= PTX_F64; }
static inline bool ptx_is_pair(PtxType type) { return type == PTX_F16X2 || type == PTX_BF16X2; }

/* The type of each half of a pair; any other type unchanged. */
static inline PtxType ptx_element(PtxType type) {
  return type == PTX_F16X2 ? PTX_F16 : type == PTX_BF16X2 ? PTX_BF16 : type;
}

static inline unsigned ptx_bits(PtxType type) {
  static const uint8_t bits[] = {8, 16, 32, 64, 8, 16, 32, 64, 8, 16, 32, 64, 16, 16, 32, 32, 32, 32, 64, 1, 64};
  return bits[type];
}

static inline unsigned ptx_bytes(PtxType type) { return (ptx_bits(type) + 7) / 8; }

static inline PtxType ptx_type_named(PtxText name) {
  int index = luacuda_ptx_word_index(name, PTX_TYPE_NAMES);
  return index < 0 ? PTX_NO_TYPE : (PtxType)index;
}

/* The lowest `count` bits, up to all 64. */
static inline uint64_t ptx_low_bits(uint64_t count) { return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1; }

/* The lowest `count` bits of a value, 1 or more, extended with zeros or with their sign. */
static inline uint64_t ptx_extend_bits(uint64_t value, unsigned count, bool sign) {
  uint64_t top = (uint64_t)sign << ((count - 1) & 63);
  return ((value & ptx_low_bits(count)) ^ top) - top;
}

static inline uint64_t ptx_extend(uint64_t value, PtxType type) {
  return ptx_extend_bits(value, ptx_bits(type), ptx_is_signed(type));
}

/* Compares two integers that were extended to 64 bits according to their type. */
static inline bool ptx_less(PtxType type, uint64_t a, uint64_t b) {
  return ptx_is_signed(type) ? (int64_t)a < (int64_t)b : a < b;
}

#define PTX_REINTERPRET(name, To, From)                                                                                \
  static inline To name(From from) {                                                                                   \
    To to;                                                                                                             \
    memcpy(&to, &from, sizeof to);                                                                                     \
    return to;                                                                                                         \
  }
PTX_REINTERPRET(ptx_f32, float, uint32_t)
PTX_REINTERPRET(ptx_f64, double, uint64_t)
PTX_REINTERPRET(ptx_f32_bits, uint32_t, float)
PTX_REINTERPRET(ptx_f64_bits, uint64_t, double)

/* In the order of PTX_SPACE_NAMES. */
typedef enum { PTX_GLOBAL, PTX_PARAM, PTX_CONST, PTX_SHARED, PTX_LOCAL, PTX_GENERIC } PtxSpace;
#define PTX_SPACE_NAMES "global param const shared local"

static inline const char *ptx_space_name(PtxSpace space) {
  static const char *const names[] = {"global", "param", "const", "shared", "local", "generic"};
  return names[space];
}

/* All state spaces other than global share one window of 31-bit addresses, each with a range of its own. An address
 * therefore identifies its space, and using it in another space is caught. A gap follows each variable, so running past
 * the end of one is caught too. */
enum {
  PTX_PARAM_START = 0x01000000,
  PTX_CONST_START = 0x10000000,
  PTX_SHARED_START = 0x20000000,
  PTX_DYNAMIC_SHARED_START = 0x3F000000,
  PTX_LOCAL_START = 0x40000000,
  PTX_WINDOW_SIZE = 0x7F000000,
  PTX_GAP = 1024,
};
/* The generic address of the window, and the address of a program's first function. No memory of the host is there. */
#define PTX_WINDOW ((uint64_t)0x7E00000000000000)
#define PTX_FIRST_FUNCTION ((uint64_t)0x7D00000000000000)

/* The offset to add to an address in `space` to get a generic address. */
static inline uint64_t ptx_window(PtxSpace space) {
  return space == PTX_GLOBAL || space == PTX_GENERIC ? 0 : PTX_WINDOW;
}

/* The space that a generic address falls in. */
static inline PtxSpace ptx_space_of(uint64_t generic) {
  uint64_t offset = generic - PTX_WINDOW;
  if (offset >= PTX_WINDOW_SIZE) return PTX_GLOBAL;
  if (offset >= PTX_LOCAL_START) return PTX_LOCAL;
  if (offset >= PTX_SHARED_START) return PTX_SHARED;
  return offset >= PTX_CONST_START ? PTX_CONST : PTX_PARAM;
}

#endif
