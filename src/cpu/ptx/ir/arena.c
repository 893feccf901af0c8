/* Arenas, and the refusal of a program that cannot be loaded. See arena.h. */
#include "cpu/ptx/ir/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/ptx/ir/limits.h"

enum { SMALLEST_CHUNK = 8 << 10, LARGEST_CHUNK = 1 << 20, ALIGNMENT = 16 };

struct PtxChunk {
  struct PtxChunk *previous;
  _Alignas(ALIGNMENT) uint8_t bytes[];
};

void luacuda_ptx_refuse_as(PtxFailure *failure, CUresult result, const char *format, ...) {
  PtxReport *report = failure->report;
  const char *source = failure->source ? failure->source : "PTX";
  int used = failure->line ? snprintf(report->text, sizeof report->text, "%.200s line %u: ", source, failure->line)
                           : snprintf(report->text, sizeof report->text, "%.200s: ", source);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(report->text + used, sizeof report->text - (size_t)used, format, arguments);
  va_end(arguments);
  report->result = result;
  longjmp(failure->jump, 1);
}

int luacuda_ptx_word_index(PtxText text, const char *words) {
  for (int index = 0; *words; index++) {
    size_t length = 0;
    while (words[length] && words[length] != ' ') length++;
    if (length == text.length && words[0] == text.start[0] && memcmp(words, text.start, length) == 0) return index;
    words += length + (words[length] == ' ');
  }
  return -1;
}

static uint8_t *add_chunk(PtxArena *arena, size_t size) {
  struct PtxChunk *chunk = calloc(1, sizeof *chunk + size);
  if (!chunk) luacuda_ptx_refuse_as(arena->failure, CUDA_ERROR_OUT_OF_MEMORY, "the host is out of memory");
  chunk->previous = arena->chunks;
  arena->chunks = chunk;
  arena->total += size;
  return chunk->bytes;
}

void *luacuda_ptx_allocate(PtxArena *arena, size_t size) {
  if (size > PTX_MAX_ARENA || arena->total + size > PTX_MAX_ARENA)
    PTX_REFUSE(arena->failure, "loading takes more than the limit of %d MiB of host memory", PTX_MAX_ARENA >> 20);
  size = size ? ptx_align(size, ALIGNMENT) : ALIGNMENT;
  if (size > arena->left) {
    size_t chunk = arena->total / 4;
    chunk = chunk < SMALLEST_CHUNK ? SMALLEST_CHUNK : chunk > LARGEST_CHUNK ? LARGEST_CHUNK : chunk;
    if (size > chunk / 4) return add_chunk(arena, size);
    arena->next = add_chunk(arena, chunk);
    arena->left = chunk;
  }
  void *memory = arena->next;
  arena->next += size;
  arena->left -= size;
  return memory;
}

void *luacuda_ptx_duplicate(PtxArena *arena, const void *bytes, size_t size) {
  void *copy = luacuda_ptx_allocate(arena, size);
  return size ? memcpy(copy, bytes, size) : copy;
}

char *luacuda_ptx_string(PtxArena *arena, PtxText text) {
  return memcpy(luacuda_ptx_allocate(arena, (size_t)text.length + 1), text.start, text.length);
}

void *luacuda_ptx_reserve(PtxArena *arena, void *items, size_t *capacity, size_t needed, size_t item_size) {
  if (needed <= *capacity) return items;
  size_t grown = needed > 2 * *capacity ? needed : 2 * *capacity;
  void *larger = luacuda_ptx_allocate(arena, grown > PTX_MAX_ARENA ? SIZE_MAX : grown * item_size);
  if (items) memcpy(larger, items, *capacity * item_size);
  *capacity = grown;
  return larger;
}

void luacuda_ptx_free_arena(PtxArena *arena) {
  while (arena->chunks) {
    struct PtxChunk *chunk = arena->chunks;
    arena->chunks = chunk->previous;
    free(chunk);
  }
}
