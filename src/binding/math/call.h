/* What the calls into cuBLAS and cuFFT share. A library *declines* work that it cannot do, and lua/cuda/array/ then
 * uses its own kernels. Work that a library takes is ordered, and keeps its buffers alive, as a launch does. */
#ifndef LUACUDA_BINDING_MATH_CALL_H
#define LUACUDA_BINDING_MATH_CALL_H

#include "binding/buffer/buffer.h"
#include "driver/math_libraries.h"

/* A nominal size of what a handle or a plan holds on the device. */
enum { LUACUDA_MATH_OVERHEAD = 2 << 20 };

/* Loads a library. If it cannot be used, pushes nil and the reason, and is false. */
bool luacuda_math_load(lua_State *L, Library *library);

/* Pushes nil and the reason why a library did not start, and returns 2. */
int luacuda_math_not_started(lua_State *L, const char *call, int result);

/* Makes the object's context current, or raises. End with luacuda_leave, and raise nothing before that. */
void luacuda_math_enter(lua_State *L, const Object *object);

/* Work takes the arguments (the library's object, stream, workspace, out, sources...). */
enum { MATH_OBJECT = 1, MATH_STREAM, MATH_WORKSPACE, MATH_OUT, MATH_SOURCE };

/* Begins work whose last source is at `last`, and marks all that it touches. Returns NULL to decline it, if the
 * library's context cannot reach a buffer, or if its elements are not aligned to their size. */
Timeline *luacuda_math_begin(lua_State *L, Object *object, int last);

_Noreturn void luacuda_math_raise(lua_State *L, const char *call, int result, bool is_out_of_memory);

static inline void *luacuda_math_pointer(const Buffer *buffer) { return (void *)(uintptr_t)buffer->location.address; }

void luacuda_register_cublas(lua_State *L);
void luacuda_register_cufft(lua_State *L);

#endif
