/* Chooses how to reduce each scalar type.
 *
 * MPI's own min and max give an answer for NaN that depends on the order of the ranks. Libraries in common use also get
 * narrow sums and unsigned comparisons wrong. So MPI's own operations serve only where they are sure. */
#include "mpi/mpi_module.h"

#include <stdint.h>

enum { SUM, MIN, MAX, OPERATIONS };

/* A sum is made in the third type, in which it wraps. */
#define SCALARS(X)                                                                                                     \
  X(u8, uint8_t, uint8_t, MPI_UINT8_T)                                                                                 \
  X(i8, int8_t, uint8_t, MPI_INT8_T)                                                                                   \
  X(u16, uint16_t, uint16_t, MPI_UINT16_T)                                                                             \
  X(i16, int16_t, uint16_t, MPI_INT16_T)                                                                               \
  X(u32, uint32_t, uint32_t, MPI_UINT32_T)                                                                             \
  X(u64, uint64_t, uint64_t, MPI_UINT64_T)                                                                             \
  X(i32, int32_t, uint32_t, MPI_INT32_T)                                                                               \
  X(i64, int64_t, uint64_t, MPI_INT64_T)                                                                               \
  X(f32, float, float, MPI_FLOAT)                                                                                      \
  X(f64, double, double, MPI_DOUBLE)

#define OPERATION(name, type, value)                                                                                   \
  static void name(void *from, void *into, int *count, MPI_Datatype *unused) {                                         \
    (void)unused;                                                                                                      \
    for (int i = 0; i < *count; i++) {                                                                                 \
      type a = ((const type *)from)[i], b = ((type *)into)[i];                                                         \
      ((type *)into)[i] = (type)(value);                                                                               \
    }                                                                                                                  \
  }
#define DEFINE(name, type, wrapping, datatype)                                                                         \
  OPERATION(sum_##name, type, (wrapping)a + (wrapping)b)                                                               \
  OPERATION(min_##name, type, a < b || __builtin_isnan((double)a) ? a : b)                                             \
  OPERATION(max_##name, type, a > b || __builtin_isnan((double)a) ? a : b)
SCALARS(DEFINE)

#define NUMBER(name, type, wrapping, datatype) SCALAR_##name,
enum { SCALARS(NUMBER) SCALAR_COUNT };

Reduction luacuda_mpi_reduction(lua_State *L, int arg) {
#define NAME(name, type, wrapping, datatype) #name,
#define ROW(name, type, wrapping, datatype) {datatype, sizeof(type), {sum_##name, min_##name, max_##name}},
  static const char *const scalars[] = {SCALARS(NAME) NULL}, *const operations[] = {"sum", "min", "max", NULL};
  const struct {
    MPI_Datatype type;
    int size;
    MPI_User_function *functions[OPERATIONS];
  } rows[] = {SCALARS(ROW)};
  const MPI_Op own[] = {MPI_SUM, MPI_MIN, MPI_MAX};
  static MPI_Op made[SCALAR_COUNT][OPERATIONS];
  static bool is_made[SCALAR_COUNT][OPERATIONS];

  int scalar = luaL_checkoption(L, arg, NULL, scalars), operation = luaL_checkoption(L, arg + 1, NULL, operations);
  bool is_mpis_own = scalar >= SCALAR_i32 && (operation == SUM || scalar < SCALAR_f32);
  if (!is_mpis_own && !is_made[scalar][operation]) {
    CALL_MPI(L, MPI_Op_create, rows[scalar].functions[operation], true, &made[scalar][operation]);
    is_made[scalar][operation] = true;
  }
  return (Reduction){rows[scalar].type, is_mpis_own ? own[operation] : made[scalar][operation], rows[scalar].size,
                     is_mpis_own};
}
