/* Finds the PTX that a cubin holds when it was compiled with -lineinfo or -G. No lock is needed. */
#ifndef LUACUDA_CPU_MODULE_CUBIN_H
#define LUACUDA_CPU_MODULE_CUBIN_H

#include <stddef.h>

/* A position among the sections of a cubin. Start with `bytes` and `size`, and the rest zero. */
typedef struct {
  const char *bytes;
  size_t size;
  size_t next_section;
  const char *text; /* the PTX that was found last, in which a NUL ends each line */
  size_t length;
} CubinReader;

typedef enum { CUBIN_FOUND, CUBIN_END, CUBIN_DAMAGED } CubinStep;

/* Moves on to the next PTX. A cubin that was linked has one for each of its inputs. */
CubinStep luacuda_cubin_next_ptx(CubinReader *reader);

#endif
