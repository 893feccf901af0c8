/* Arenas, whose memory is freed all at once, and the error handling of a load. To refuse a program is to write a report
 * and longjmp out of the load. A load takes all its memory from arenas, so the jump leaks nothing. */
#ifndef LUACUDA_CPU_PTX_IR_ARENA_H
#define LUACUDA_CPU_PTX_IR_ARENA_H

#include <setjmp.h>

#include "cpu/ptx/ptx.h"

#ifdef __MINGW32__
#define PTX_PRINTF(text, first) __attribute__((format(gnu_printf, text, first)))
#else
#define PTX_PRINTF(text, first) __attribute__((format(printf, text, first)))
#endif
#define PTX_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* The source position that a load has reached, and the longjmp target for when it fails. */
typedef struct {
  jmp_buf jump;
  PtxReport *report;
  const char *source;
  uint32_t line;
} PtxFailure;

_Noreturn void luacuda_ptx_refuse_as(PtxFailure *failure, CUresult result, const char *format, ...) PTX_PRINTF(3, 4);
#define PTX_REFUSE(failure, ...) luacuda_ptx_refuse_as(failure, CUDA_ERROR_INVALID_PTX, __VA_ARGS__)

/* Characters that need not end in NUL. */
typedef struct {
  const char *start;
  uint32_t length;
} PtxText;

/* The arguments for a "%.*s", cut to a length that suits a message. */
#define PTX_SHOW(text) (int)((text).length < 200 ? (text).length : 200), (text).start

static inline bool ptx_is(PtxText text, const char *word) {
  for (uint32_t i = 0; i < text.length; i++)
    if (word[i] != text.start[i] || !word[i]) return false;
  return !word[text.length];
}

/* The index of `text` in a space-separated list of words, or -1. */
int luacuda_ptx_word_index(PtxText text, const char *words);

typedef struct {
  struct PtxChunk *chunks;
  uint8_t *next;
  size_t left, total;
  PtxFailure *failure;
} PtxArena;

/* Zeroed memory, aligned for any type. */
void *luacuda_ptx_allocate(PtxArena *arena, size_t size);
void *luacuda_ptx_duplicate(PtxArena *arena, const void *bytes, size_t size);
char *luacuda_ptx_string(PtxArena *arena, PtxText text);
void luacuda_ptx_free_arena(PtxArena *arena);
#define PTX_NEW(arena, type) ((type *)luacuda_ptx_allocate(arena, sizeof(type)))

/* An array that grows in an arena. */
#define PTX_VECTOR(type)                                                                                               \
  struct {                                                                                                             \
    type *items;                                                                                                       \
    size_t count, capacity;                                                                                            \
  }

/* Returns `items`, or a copy of them with room for `needed` in all. */
void *luacuda_ptx_reserve(PtxArena *arena, void *items, size_t *capacity, size_t needed, size_t item_size);
#define PTX_RESERVE(arena, vector, needed)                                                                             \
  ((vector).items = luacuda_ptx_reserve(arena, (void *)(vector).items, &(vector).capacity, needed,                     \
                                        sizeof(__typeof__(*(vector).items))))
#define PTX_APPEND(arena, vector, item)                                                                                \
  (PTX_RESERVE(arena, vector, (vector).count + 1), (vector).items[(vector).count++] = (item))

static inline uint64_t ptx_align(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) & ~(alignment - 1);
}

#endif
