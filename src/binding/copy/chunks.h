/* Moves numbers between Lua sequences and a whole buffer, through a block of host memory that has a fixed size.
 *
 * A *chunk* is the part of the buffer that this block holds: part of a row, some rows of a slice, or some slices. A
 * write that is queued in a stream needs all of its bytes until it has run, so there the whole buffer is one chunk. */
#ifndef LUACUDA_BINDING_COPY_CHUNKS_H
#define LUACUDA_BINDING_COPY_CHUNKS_H

#include "binding/copy/copy.h"

typedef struct Chunks {
  Side whole;
  Stream *stream;
  int holder; /* the index of the userdata that holds `bytes` */
  unsigned char *bytes;
  size_t capacity;
  size_t offset; /* of the current chunk, in the buffer's packed bytes */
  Extent extent;
  size_t size, filled; /* in bytes */
} Chunks;

/* Prepares to write the buffer at `index`, and pushes the host memory. Finalizers may run. */
void luacuda_begin_writing(lua_State *L, Chunks *chunks, int index, Stream *stream);

/* Whether a failure part of the way through would leave the buffer partly written. */
static inline bool luacuda_has_several_chunks(const Chunks *chunks) {
  return chunks->capacity < luacuda_packed_bytes(&chunks->whole.buffer->shape);
}

/* Appends the first `count` items of the sequence at the absolute index `table`, and writes each chunk that they
 * complete. Returns how many it took, which is less than `count` if the next is not a number of the buffer's type. */
size_t luacuda_write_numbers(lua_State *L, Chunks *chunks, int table, size_t count);

/* Pushes a sequence of the `count` numbers in the buffer at `index`. */
void luacuda_push_numbers(lua_State *L, int index, int count);

#endif
