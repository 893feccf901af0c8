/* buf:view, slice, reshape, cast and flat. */
#include "binding/buffer/buffer.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"

/* Pushes a closed buffer on the memory of the one at index 1. */
static Buffer *new_view(lua_State *L, const Buffer *parent, Shape shape, Location location) {
  Buffer *view = luacuda_new_buffer(L, 1, shape);
  luacuda_check_open(L, &parent->object);
  view->object.resource = parent->object.resource;
  view->location = luacuda_is_empty(&shape) ? parent->location : location; /* it may start past the parent's end */
  if (shape.rank > 1) {
    luacuda_set_layout(view, location.pitch, location.slice_rows);
  } else {
    luacuda_set_layout(view, luacuda_row_bytes(&shape), 1);
    view->location.drivers_pitch = false;
  }
  return view;
}

static int check_view_rank(lua_State *L, const Shape *whole) {
  static const char *const forms[] = {"(x, width)", "(x, y, width, height)", "(x, y, z, width, height, depth)"};
  int count = lua_gettop(L) - 1, min = luacuda_min_rank(whole);
  if (count % 2 != 0 || count / 2 < min || count / 2 > 3)
    luacuda_argument_error(L, count < 2 * whole->rank ? count + 2 : 2 * whole->rank + 2,
                           "a view of this buffer (%s) takes %s, got %d values", luacuda_push_shape(L, whole),
                           forms[whole->rank - 1], count);
  return count / 2;
}

/* buf:view(x, width) | (x, y, width, height) | (x, y, z, width, height, depth) -> buffer */
static int buffer_view(lua_State *L) {
  static const char *const origins[] = {"x", "y", "z"}, *const sizes[] = {"width", "height", "depth"};
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Shape *whole = &buffer->shape;
  int rank = check_view_rank(L, whole);
  size_t limit[] = {whole->width, whole->height, whole->depth}, origin[] = {0, 0, 0}, size[] = {1, 1, 1};
  for (int axis = 0; axis < rank && axis < 3; axis++) {
    size[axis] = (size_t)luacuda_integer(L, luacuda_argument(2 + rank + axis, sizes[axis]), 0, LUA_MAXINTEGER);
    lua_Integer last = (lua_Integer)limit[axis] - (size[axis] && limit[axis]);
    origin[axis] = (size_t)luacuda_integer(L, luacuda_argument(2 + axis, origins[axis]), 0, last);
    if (size[axis] > limit[axis] - origin[axis])
      luacuda_argument_error(
          L, 2 + rank + axis, "the view is out of range: %s %I + %s %I exceeds the buffer's %s of %I", origins[axis],
          (lua_Integer)origin[axis], sizes[axis], (lua_Integer)size[axis], sizes[axis], (lua_Integer)limit[axis]);
  }
  Shape shape = {whole->element, size[0], size[1], size[2], rank};
  Location location = luacuda_location_at(&buffer->location, origin[0] * whole->element->size, origin[1], origin[2]);
  return luacuda_opened(&new_view(L, buffer, shape, location)->object);
}

/* buf:slice(i) -> buffer */
static int buffer_slice(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  Shape shape = buffer->shape;
  luacuda_no_more_arguments(L, 3);
  if (shape.rank == 1)
    luacuda_argument_error(L, 1, "the buffer (%s) has one dimension; use buf:get(x) or buf:view(x, width)",
                           luacuda_push_shape(L, &shape));
  bool is_plane = shape.rank-- == 3;
  size_t *extent = is_plane ? &shape.depth : &shape.height;
  if (*extent == 0) luacuda_refuse_empty(L, 1, buffer, "a slice");
  size_t at = (size_t)luacuda_integer(L, luacuda_argument(2, is_plane ? "z" : "y"), 0, (lua_Integer)*extent - 1);
  *extent = 1;
  Location location = luacuda_location_at(&buffer->location, 0, is_plane ? 0 : at, is_plane ? at : 0);
  return luacuda_opened(&new_view(L, buffer, shape, location)->object);
}

/* buf:reshape(width [, height [, depth]]) -> buffer */
static int buffer_reshape(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Shape *old = &buffer->shape;
  Shape shape = luacuda_check_extents(L, 2, old->element, 1, 3);
  for (int arg = 2 + shape.rank; arg <= lua_gettop(L); arg++)
    if (!lua_isnil(L, arg)) luacuda_no_more_arguments(L, arg);
  size_t wanted = shape.width * luacuda_rows(&shape), count = old->width * luacuda_rows(old);
  if (wanted != count)
    luacuda_argument_error(L, 2, "the new shape (%s) has %I elements, but the buffer (%s) has %I",
                           luacuda_push_shape(L, &shape), (lua_Integer)wanted, luacuda_push_shape(L, old),
                           (lua_Integer)count);
  if (buffer->location.array)
    luacuda_argument_error(L, 1, "a CUDA array keeps its shape; copy it to memory from ctx:alloc, and reshape that");
  if (luacuda_is_padded(buffer))
    luacuda_argument_error(L, 1, "the buffer has padding between its rows; pack it with buf:clone(), and reshape that");
  Location location = buffer->location;
  location.pitch = luacuda_row_bytes(&shape);
  location.slice_rows = shape.height;
  location.drivers_pitch = false;
  return luacuda_opened(&new_view(L, buffer, shape, location)->object);
}

static void check_castable(lua_State *L, const Buffer *buffer, const Element *element) {
  const Location *location = &buffer->location;
  size_t row_bytes = luacuda_row_bytes(&buffer->shape);
  if (location->array && element->size != buffer->shape.element->size)
    luacuda_argument_error(L, 2, "a CUDA array casts only to a type of the same size (%d bytes), and %s takes %d",
                           (int)buffer->shape.element->size, element->name, (int)element->size);
  if (row_bytes % element->size != 0)
    luacuda_argument_error(L, 2, "a row of %I bytes is not a whole number of %s, which takes %d bytes",
                           (lua_Integer)row_bytes, element->name, (int)element->size);
  if ((location->address | (uintptr_t)location->host | location->pitch) % element->scalar_size != 0)
    luacuda_argument_error(L, 2, "the buffer is misaligned for %s: its address and pitch must be multiples of %d",
                           element->name, (int)element->scalar_size);
}

/* buf:cast(type) -> buffer */
static int buffer_cast(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  Shape shape = buffer->shape;
  shape.element = luacuda_check_element(L, luacuda_argument(2, "the type"));
  check_castable(L, buffer, shape.element);
  shape.width = luacuda_row_bytes(&buffer->shape) / shape.element->size;
  Buffer *cast = new_view(L, buffer, shape, buffer->location);
  cast->span = buffer->span;
  return luacuda_opened(&cast->object);
}

/* buf:flat() -> buffer. If the pitch is not a whole number of elements, as is common for u8x3, the result has one
 * channel. */
static int buffer_flat(lua_State *L) {
  const Buffer *buffer = luacuda_arg_buffer(L, 1);
  const Element *element = buffer->shape.element;
  if (buffer->location.array && luacuda_rows(&buffer->shape) > 1)
    luacuda_argument_error(L, 1, "the rows of a CUDA array are not laid out in a line; copy it to linear memory");
  if (buffer->location.pitch % element->size != 0) element = luacuda_element(element->scalar, 1);
  Shape shape = {element, luacuda_is_empty(&buffer->shape) ? 0 : buffer->span / element->size, 1, 1, 1};
  return luacuda_opened(&new_view(L, buffer, shape, buffer->location)->object);
}

void luacuda_register_views(lua_State *L) {
  static const luaL_Reg methods[] = {{"view", buffer_view}, {"slice", buffer_slice}, {"reshape", buffer_reshape},
                                     {"cast", buffer_cast}, {"flat", buffer_flat},   {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_buffer_kind, methods);
}
