/* The one buffer type, for linear, pitched, pinned, managed, array and borrowed memory. */
#ifndef LUACUDA_BINDING_BUFFER_BUFFER_H
#define LUACUDA_BINDING_BUFFER_BUFFER_H

#include "binding/buffer/element.h"
#include "binding/buffer/location.h"
#include "binding/context/context.h"

/* No buffer spans more bytes than this, so sums and products of checked sizes cannot overflow. */
#define LUACUDA_LARGEST_SPAN ((size_t)1 << 56)

typedef struct Shape {
  const Element *element;
  size_t width, height, depth; /* 1 for a dimension that was not given */
  int rank;                    /* how many of them were given */
} Shape;

typedef struct Buffer {
  Object object;
  Shape shape;
  Location location;
  size_t span; /* bytes from `address` that belong to it; 1 if it is empty, so that it still has an address */
  /* Frees the memory, under the rules of Kind.release. NULL for a view or a plain borrow. */
  void (*free_memory)(struct Buffer *buffer);
  void *free_data[2];     /* for that function */
  Timeline *allocated_in; /* of pooled memory, and otherwise NULL */
  Timeline *captured_in;  /* these three belong to temporary.c */
  struct Buffer *next_spare;
  bool is_spare;
  uint16_t argument_class; /* cached by lua_kernel/classify.c, or 0. Clear it if an open buffer changes its layout */
} Buffer;

extern const Kind luacuda_buffer_kind;

static inline Buffer *luacuda_arg_buffer(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_buffer_kind);
}

static inline size_t luacuda_row_bytes(const Shape *shape) { return shape->width * shape->element->size; }
static inline size_t luacuda_rows(const Shape *shape) { return shape->height * shape->depth; }
static inline size_t luacuda_packed_bytes(const Shape *shape) { return luacuda_row_bytes(shape) * luacuda_rows(shape); }
static inline bool luacuda_is_empty(const Shape *shape) { return !shape->width || !shape->height || !shape->depth; }

/* The min number of coordinates that identify an element. Trailing dimensions of size 1 may be left out. */
static inline int luacuda_min_rank(const Shape *shape) { return shape->depth != 1 ? 3 : shape->height != 1 ? 2 : 1; }

/* Whether there are gaps between its rows or slices. */
static inline bool luacuda_is_padded(const Buffer *buffer) {
  const Shape *shape = &buffer->shape;
  if (luacuda_is_empty(shape)) return false;
  return (luacuda_rows(shape) > 1 && buffer->location.pitch != luacuda_row_bytes(shape)) ||
         (shape->depth > 1 && buffer->location.slice_rows != shape->height);
}

/* Reads `type, width [, height [, depth]]` from `arg` on, with `min` to `max` dimensions. The next argument is
 * arg + 1 + rank, or luacuda_options_after if nils may stand in for dimensions. */
Shape luacuda_check_shape(lua_State *L, int arg, int min, int max);
int luacuda_options_after(lua_State *L, int arg, const Shape *shape);

/* Like luacuda_check_shape, for a known type. The width is at `arg`. */
Shape luacuda_check_extents(lua_State *L, int arg, const Element *element, int min, int max);

/* Pushes a closed, packed device buffer with no address yet, whose parent is at index `parent`. Set what differs in
 * `location`, and `object.resource` if the memory is the parent's (a module's global), then call luacuda_opened. */
Buffer *luacuda_new_buffer(lua_State *L, int parent, Shape shape);

/* Raises an error about argument `arg` if the buffer is empty. `what` is what needs an element, as in "a texture". */
void luacuda_refuse_empty(lua_State *L, int arg, const Buffer *buffer, const char *what);

/* Pushes and returns "u8x3, 640 x 480". */
const char *luacuda_push_shape(lua_State *L, const Shape *shape);

/* Checks that `pitch` is valid for `rows` rows of `row_bytes` bytes, and returns it. */
size_t luacuda_pitch_value(lua_State *L, Value pitch, size_t row_bytes, size_t rows);

/* Gives a new buffer the pitch in `pitch`, if there is one, after checking it. */
void luacuda_check_pitch(lua_State *L, Buffer *buffer, Value pitch);

/* Sets the pitch and the slice height, and makes the span end with the last element. */
void luacuda_set_layout(Buffer *buffer, size_t pitch, size_t slice_rows);

/* The address of the buffer for a kernel in `ctx`. Raises an error about argument `arg` if the kernel cannot access
 * it. */
static inline CUdeviceptr luacuda_kernel_address(lua_State *L, int arg, const Buffer *buffer, const Context *ctx);

static inline Extent luacuda_extent(const Shape *shape) {
  return (Extent){luacuda_row_bytes(shape), shape->height, shape->depth};
}

static inline bool luacuda_is_pooled(const Buffer *buffer) {
  const Object *resource = buffer->object.resource;
  return resource->kind == &luacuda_buffer_kind && ((const Buffer *)resource)->allocated_in;
}

/* These wait for the queued work that conflicts with such an access from Lua, on a region of the buffer or on all of
 * it. They raise the failure of any work that those bytes depend on. */
void luacuda_wait_for_region(lua_State *L, const Buffer *buffer, Region region, Access access);
void luacuda_wait_for_buffer(lua_State *L, const Buffer *buffer, Access access);

void luacuda_register_buffers(lua_State *L);

/* Why a kernel in `ctx` cannot use the buffer's address, or NULL. */
const char *luacuda_why_unreachable(const Buffer *buffer, const Context *ctx);

void luacuda_check_reachable(lua_State *L, int arg, const Buffer *buffer, const Context *ctx);

static inline CUdeviceptr luacuda_kernel_address(lua_State *L, int arg, const Buffer *buffer, const Context *ctx) {
  if (!buffer->location.address || buffer->location.context != ctx->handle)
    luacuda_check_reachable(L, arg, buffer, ctx);
  return buffer->location.address;
}

#endif
