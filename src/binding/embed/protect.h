/* What the functions of luacuda.h share: running protected, and reading a host's structs. */
#ifndef LUACUDA_BINDING_EMBED_PROTECT_H
#define LUACUDA_BINDING_EMBED_PROTECT_H

#include "binding/embed/own.h"
#include "binding/lifetime/object.h"

/* A public function's work. `run` may raise, and returns how many results it has pushed. */
typedef struct Entry {
  int (*run)(lua_State *L, void *data);
  void *data;
  int value; /* the index of a value that `run` finds at index 1, or 0 for nil there */
} Entry;

/* Runs the entry under lua_pcall. Returns 0 with the results pushed, or a CUresult with the error pushed. */
int luacuda_protect(lua_State *L, Entry entry);

/* Raises invalid_value, naming `call`, unless `holds` is true. The format is lua_pushfstring's. */
#define LUACUDA_REQUIRE(L, holds, call, ...)                                                                           \
  ((holds) ? (void)0 : luacuda_raise(L, CUDA_ERROR_INVALID_VALUE, call, __VA_ARGS__))

/* Returns the size of one of the host's structs, after checking that it is at least `min`, the size of the first
 * version. */
size_t luacuda_struct_size(lua_State *L, const char *call, const void *theirs, size_t min);

/* Copies one of the host's structs into ours. Fields that this version does not know must be zero. */
void luacuda_read_struct(lua_State *L, const char *call, const void *theirs, size_t min, void *ours, size_t size);

/* The size of each struct in the first version, without trailing padding. These never change. */
#define LUACUDA_FIRST_BUFFER_SIZE (offsetof(luacuda_Buffer, memory_type) + sizeof(int))
#define LUACUDA_FIRST_LOAN_SIZE (offsetof(luacuda_Loan, data) + sizeof(void *))

#endif
