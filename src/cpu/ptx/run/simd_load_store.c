/* Loads and stores whose lanes all fall in one region, checked for the whole warp at once.
 * Anything else, a fault included, is left to the general steps. */
#include "cpu/ptx/run/simd_load_store.h"

#include "cpu/ptx/run/memory_check.h"

typedef uint8_t __attribute__((may_alias)) u8;
typedef int8_t __attribute__((may_alias)) s8;
typedef uint16_t __attribute__((may_alias)) u16;
typedef int16_t __attribute__((may_alias)) s16;
typedef uint32_t __attribute__((may_alias)) u32;
typedef int32_t __attribute__((may_alias)) s32;
typedef uint64_t __attribute__((may_alias)) u64;

/* In most accesses each group of 8 lanes reads one value, or 8 consecutive ones. */
typedef enum { UNCHECKED, REPEATED, CONSECUTIVE, SCATTERED } Pattern;
enum { GROUP = PTX_GROUP, GROUPS = PTX_GROUPS, READ_AHEAD = 512 };

#define EACH_GROUP(group) _Pragma("GCC unroll 4") for (ptrdiff_t group = 0; group < GROUPS; group++)
#define IN_GROUP(lane) _Pragma("GCC unroll 8") for (ptrdiff_t lane = 0; lane < GROUP; lane++)
#define GROUP_OF(Type) __attribute__((vector_size(GROUP * sizeof(Type)), aligned(1), may_alias)) Type

/* Offsets from `host`: one for each lane if the lanes are scattered, or else one for each group. */
typedef struct {
  _Alignas(PTX_ROW_ALIGNMENT) int64_t offsets[PTX_WARP_SIZE];
  uint8_t *host;
} Places;

/* Each lane's distance from the first lane's address. */
PTX_INLINE void measure(const PtxWarp *warp, PtxSlot base, unsigned first, uint64_t *distances) {
  if (base.storage == PTX_ROW64) {
    const uint64_t *row = ptx_slot(warp, base);
    uint64_t origin = row[first];
    PTX_ALL(i) distances[i] = row[i] - origin;
  } else {
    const uint32_t *row = ptx_slot(warp, base);
    uint32_t origin = row[first];
    PTX_ALL(i) distances[i] = (uint64_t)(int32_t)(row[i] - origin);
  }
}

typedef uint64_t __attribute__((vector_size(32), may_alias)) Wide;
typedef uint32_t __attribute__((vector_size(32), may_alias)) Narrow;
typedef uint64_t __attribute__((aligned(1), may_alias)) Bytes; /* those of one group */

/* Whether each lane's address is `step` past the last one's within each group. Gives each group's distance. */
PTX_INLINE bool is_in_groups(const PtxWarp *warp, PtxSlot base, uint32_t step, uint64_t *distances) {
  const u64 *wide = ptx_slot(warp, base);
  const u32 *narrow = ptx_slot(warp, base);
  Wide astray = {0};
  if (base.storage == PTX_ROW64) {
    const Wide *row = ptx_slot(warp, base);
    EACH_GROUP(group) {
      Wide expected = wide[group * GROUP] + step * (Wide){0, 1, 2, 3};
      astray |= (row[2 * group] ^ expected) | (row[2 * group + 1] ^ (expected + (uint64_t)4 * step));
      distances[group] = wide[group * GROUP] - wide[0];
    }
  } else {
    const Narrow *row = ptx_slot(warp, base);
    EACH_GROUP(group) {
      astray |= (Wide)(row[group] ^ (narrow[group * GROUP] + step * (Narrow){0, 1, 2, 3, 4, 5, 6, 7}));
      distances[group] = (uint64_t)(int32_t)(narrow[group * GROUP] - narrow[0]);
    }
  }
  return !(astray[0] | astray[1] | astray[2] | astray[3]);
}

PTX_INLINE Pattern find_groups(const PtxWarp *warp, const PtxInstruction *in, uint32_t element, uint64_t *distances) {
  PtxSlot base = in->slots[0];
  const u32 *words = ptx_slot(warp, base);
  uint32_t step = words[base.storage == PTX_ROW64 ? 2 : 1] - words[0];
  if (step == element && in->count == 1) return is_in_groups(warp, base, element, distances) ? CONSECUTIVE : SCATTERED;
  return !step && is_in_groups(warp, base, 0, distances) ? REPEATED : SCATTERED;
}

/* Idle lanes take the first lane's address, so that all 32 can be checked without a branch. */
PTX_INLINE Pattern locate(const PtxWarp *warp, const PtxInstruction *in, uint32_t mask, PtxUse use, uint32_t element,
                          Places *places) {
  unsigned first = ptx_first(mask);
  PtxAccess access = ptx_access(warp, in, in->slots[0], first, use);
  const PtxRegion *region = ptx_region(warp, in, &access);
  if (!region) return UNCHECKED;
  uint64_t before = access.address - region->address;
  uint64_t after = region->size - before - access.size;
  uint64_t stride = region->stride;
  uint64_t *distances = (uint64_t *)places->offsets;
  uint64_t outside = 0; /* in its sign */
  uint64_t low_bits = access.address;
  places->host = region->host + before;
  Pattern pattern = mask == PTX_ALL_LANES && !stride ? find_groups(warp, in, element, distances) : SCATTERED;
  if (pattern != SCATTERED) {
    after -= pattern == CONSECUTIVE ? (GROUP - 1) * element : 0;
    EACH_GROUP(i) outside |= (before + distances[i]) | (after - distances[i]), low_bits |= distances[i];
  } else {
    measure(warp, in->slots[0], first, distances);
    if (mask != PTX_ALL_LANES) PTX_ALL(i) distances[i] &= (uint64_t)(mask & luacuda_ptx_lane_bits[i] ? -1 : 0);
    PTX_ALL(i) outside |= (before + distances[i]) | (after - distances[i]), low_bits |= distances[i];
    if (stride) PTX_ALL(i) distances[i] += (uint64_t)i * stride;
  }
  return outside >> 63 || low_bits & (access.size - 1) ? UNCHECKED : pattern;
}

/* Prefetches for later warps. Warps mostly access memory in ascending order, but too slowly for the processor's own
 * prefetcher to notice. */
PTX_INLINE void read_ahead(const uint8_t *host) {
  __builtin_prefetch((const void *)((uintptr_t)host + READ_AHEAD));
  __builtin_prefetch((const void *)((uintptr_t)host + READ_AHEAD + PTX_ROW_ALIGNMENT));
}

PTX_INLINE PtxFlow access_warp(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxMover *mover = in->extra;
  bool loads = in->role == PTX_LOADS;
  Places at;
  Pattern pattern = locate(warp, in, mask, loads ? PTX_READS : PTX_WRITES, mover->size, &at);
  if (pattern == UNCHECKED) return (loads ? luacuda_ptx_step_load : luacuda_ptx_step_store)(warp, in, mask);
  if (pattern == CONSECUTIVE) read_ahead(at.host);
  for (unsigned k = 0; k < in->count; k++, at.host += mover->size) {
    uint8_t *row = ptx_slot(warp, in->slots[1 + k]);
    if (pattern == SCATTERED)
      mover->lanes(row, at.host, at.offsets, mask);
    else
      (pattern == CONSECUTIVE ? mover->consecutive : mover->repeated)(row, 0, at.host, at.offsets, 0, 1);
  }
  return PTX_NEXT;
}

#define ACCESS(tier, attributes, name)                                                                                 \
  attributes static PtxFlow name##_##tier(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {                    \
    return access_warp(warp, in, mask);                                                                                \
  }
PTX_TIERED(ACCESS, step_access)

/* ---- Movers ---- */

#define PLACE(Type, offset) (*(Type *)(host + (offset)))

#define LOAD_ONE(Register, Memory, lane, offset) row[lane] = (Register)PLACE(Memory, offset)
#define STORE_ONE(Register, Memory, lane, offset) PLACE(Memory, offset) = (Memory)row[lane]

/* Each of these moves one warp. Compilers convert bytes well only in a loop over a whole row. */
#define LOAD_repeated(Register, Memory) EACH_GROUP(g) groups[g] = (Registers){0} + (Register)PLACE(Memory, offsets[g])
#define STORE_repeated(Register, Memory) EACH_GROUP(g) STORE_ONE(Register, Memory, g *GROUP + GROUP - 1, offsets[g])
#define LOAD_consecutive(Register, Memory)                                                                             \
  if (sizeof(Memory) == 1) {                                                                                           \
    Wide bytes = {PLACE(Bytes, offsets[0]), PLACE(Bytes, offsets[1]), PLACE(Bytes, offsets[2]),                        \
                  PLACE(Bytes, offsets[3])};                                                                           \
    PTX_ALL(i) row[i] = (Register)((Memory *)&bytes)[i];                                                               \
  } else                                                                                                               \
    EACH_GROUP(g) groups[g] = __builtin_convertvector(PLACE(Values, offsets[g]), Registers)
#define STORE_consecutive(Register, Memory)                                                                            \
  if (sizeof(Memory) == 1) {                                                                                           \
    Wide bytes;                                                                                                        \
    PTX_ALL(i)((Memory *)&bytes)[i] = (Memory)row[i];                                                                  \
    EACH_GROUP(g) PLACE(Bytes, offsets[g]) = bytes[g];                                                                 \
  } else                                                                                                               \
    EACH_GROUP(g) PLACE(Values, offsets[g]) = __builtin_convertvector(groups[g], Values)
#define STRIDED(KIND, Register, Memory)                                                                                \
  for (ptrdiff_t g = 0; g < GROUPS; g++) {                                                                             \
    int64_t first = offsets[g];                                                                                        \
    IN_GROUP(i) KIND##_ONE(Register, Memory, g *GROUP + i, first + i * step);                                          \
  }
#define LOAD_strided(Register, Memory) STRIDED(LOAD, Register, Memory)
#define STORE_strided(Register, Memory) STRIDED(STORE, Register, Memory)

#define MOVE_GROUPS(tier, attributes, KIND, name, Register, Memory, pattern)                                           \
  attributes PTX_MAY_RACE static void name##_##pattern##_##tier(uint8_t *rows, size_t stride, uint8_t *host,           \
                                                                const int64_t *offsets, int64_t step, size_t warps) {  \
    typedef GROUP_OF(Register) Registers;                                                                              \
    __attribute__((unused)) typedef GROUP_OF(Memory) Values;                                                           \
    (void)step;                                                                                                        \
    do {                                                                                                               \
      __attribute__((unused)) Register *row = (Register *)rows;                                                        \
      __attribute__((unused)) Registers *groups = (Registers *)rows;                                                   \
      KIND##_##pattern(Register, Memory);                                                                              \
      rows += stride, offsets += GROUPS;                                                                               \
    } while (--warps);                                                                                                 \
  }

#define MOVE_LANES(KIND, name, Register, Memory)                                                                       \
  PTX_MAY_RACE static void name##_lanes(uint8_t *bytes, uint8_t *host, const int64_t *offsets, uint32_t mask) {        \
    Register *row = (Register *)bytes;                                                                                 \
    if (mask != PTX_ALL_LANES) {                                                                                       \
      PTX_EACH(i, mask) KIND##_ONE(Register, Memory, i, offsets[i]);                                                   \
      return;                                                                                                          \
    }                                                                                                                  \
    for (ptrdiff_t g = 0; g < PTX_WARP_SIZE; g += GROUP)                                                               \
      IN_GROUP(i) KIND##_ONE(Register, Memory, g + i, offsets[g + i]);                                                 \
  }

/* X(the kind of access, its name, the register's type, the memory's type) */
/* clang-format off */
#define ACCESSES(X) \
  X(LOAD, load_u8, u32, u8) X(LOAD, load_s8, s32, s8) X(LOAD, load_u16, u32, u16) X(LOAD, load_s16, s32, s16) \
  X(LOAD, load32, u32, u32) X(LOAD, load64, u64, u64) X(LOAD, load_wide_u32, u64, u32) X(LOAD, load_wide_s32, u64, s32) \
  X(STORE, store8, u32, u8) X(STORE, store16, u32, u16) X(STORE, store32, u32, u32) X(STORE, store64, u64, u64)
/* clang-format on */

#define DEFINE(KIND, name, Register, Memory)                                                                           \
  MOVE_LANES(KIND, name, Register, Memory)                                                                             \
  PTX_TIERED(MOVE_GROUPS, KIND, name, Register, Memory, repeated)                                                      \
  PTX_TIERED(MOVE_GROUPS, KIND, name, Register, Memory, consecutive)                                                   \
  MOVE_GROUPS(portable, , KIND, name, Register, Memory, strided)
ACCESSES(DEFINE)

#define MOVER(name, Memory, repeated, consecutive)                                                                     \
  { sizeof(Memory), name##_lanes, repeated, consecutive, name##_strided_portable }
#define FORM(KIND, name, Register, Memory)                                                                             \
  {PTX_##KIND##S,                                                                                                      \
   sizeof(Register) == 8 ? PTX_ROW64 : PTX_ROW32,                                                                      \
   (Memory)-1 < 1,                                                                                                     \
   {MOVER(name, Memory, name##_repeated_portable, name##_consecutive_portable),                                        \
    MOVER(name, Memory, PTX_BEST(name##_repeated), PTX_BEST(name##_consecutive))}},

static const struct {
  uint8_t role, storage;
  bool is_signed;
  PtxMover movers[PTX_TIERS];
} forms[] = {ACCESSES(FORM)};

void luacuda_ptx_prefer_fast_access(PtxInstruction *in, PtxTier tier) {
  static PtxStep *const steps[] = PTX_VERSIONS(step_access);
  PtxStorage storage = in->slots[1].storage;
  for (unsigned k = 1; k < in->count; k++)
    if (in->slots[1 + k].storage != storage) return;
  unsigned size = ptx_bytes(in->type);
  bool extends_sign = in->role == PTX_LOADS && ptx_is_signed(in->type) && size < (storage == PTX_ROW64 ? 8U : 4U);
  for (size_t i = 0; i < PTX_COUNT(forms); i++) {
    if (forms[i].role != in->role || forms[i].storage != storage || forms[i].movers[tier].size != size ||
        forms[i].is_signed != extends_sign)
      continue;
    in->step = steps[tier];
    in->extra = &forms[i].movers[tier];
  }
}
