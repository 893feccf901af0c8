/* ctx:upload, which makes a buffer from a sequence or from nested ones. */
#include "binding/buffer/alloc.h"
#include "binding/copy/chunks.h"
#include "binding/lifetime/metatable.h"
#include "binding/register.h"

enum { CONTEXT = 1, TYPE, DATA, OPTIONS };

/* A volume whose elements have channels nests this deep. */
enum { MAX_LEVELS = 4 };

/* The data's sequences from the outermost inward, and how far the packing has come. */
typedef struct Nesting {
  const Element *element;
  int levels;
  size_t length[MAX_LEVELS], at[MAX_LEVELS];
  Chunks chunks;
} Nesting;

/* Pushes and returns "data[2][1]". */
static const char *push_path(lua_State *L, const Nesting *nesting, int level) {
  lua_pushliteral(L, "data");
  for (int i = 0; i < level; i++) lua_pushfstring(L, "[%I]", (lua_Integer)nesting->at[i]);
  lua_concat(L, level + 1);
  return lua_tostring(L, -1);
}

/* Follows the first item of each sequence to find the lengths, which all the others must have too. */
static Shape measure(lua_State *L, Nesting *nesting) {
  const Element *element = nesting->element;
  int max = element->channels > 1 ? MAX_LEVELS : MAX_LEVELS - 1;
  for (lua_pushvalue(L, DATA); lua_istable(L, -1); lua_rawgeti(L, -1, 1)) {
    if (nesting->levels == max)
      luacuda_argument_error(L, DATA, "a buffer has at most 3 dimensions, so sequences of %s nest at most %d deep",
                             element->name, max);
    nesting->length[nesting->levels++] = lua_rawlen(L, -1);
  }
  lua_pop(L, nesting->levels + 1);
  size_t innermost = nesting->length[nesting->levels - 1];
  bool has_elements = element->channels > 1 && (innermost > 0 || nesting->levels == MAX_LEVELS);
  if (has_elements && innermost != element->channels)
    luacuda_argument_error(L, DATA, "the innermost sequences are the elements, so for %s they need %d numbers, not %I",
                           element->name, (int)element->channels, (lua_Integer)innermost);
  int rank = nesting->levels - has_elements;
  size_t sizes[] = {1, 1, 1}, bytes = element->size;
  for (int axis = 0; axis < rank && axis < 3; axis++) {
    sizes[axis] = nesting->length[rank - 1 - axis];
    if (__builtin_mul_overflow(bytes, sizes[axis] ? sizes[axis] : 1, &bytes) || bytes > LUACUDA_LARGEST_SPAN)
      luacuda_argument_error(L, DATA, "the size overflows: a buffer holds at most 2^56 bytes");
  }
  return (Shape){element, sizes[0], sizes[1], sizes[2], rank ? rank : 1};
}

static void check_sequence(lua_State *L, const Nesting *nesting, int level) {
  int item = lua_gettop(L);
  size_t wanted = nesting->length[level];
  if (!lua_istable(L, item)) luacuda_bad_value(L, (Value){item, DATA, push_path(L, nesting, level)}, "a sequence");
  if (lua_rawlen(L, item) != wanted)
    luacuda_argument_error(L, DATA, "%s has %I items, but the first sequence at that depth has %I",
                           push_path(L, nesting, level), (lua_Integer)lua_rawlen(L, item), (lua_Integer)wanted);
  if (wanted > 0) return;
  lua_pushnil(L);
  if (lua_next(L, item))
    luacuda_argument_error(L, DATA, "%s must be a sequence, whose first index is 1", push_path(L, nesting, level));
}

/* Writes the sequence on top of the stack, which is at this level, and pops it. */
static void pack(lua_State *L, Nesting *nesting, int level) { /* NOLINT(misc-no-recursion): at most MAX_LEVELS deep */
  size_t length = nesting->length[level];
  check_sequence(L, nesting, level);
  if (level + 1 < nesting->levels) {
    for (size_t i = 1; i <= length; i++) {
      nesting->at[level] = i;
      lua_rawgeti(L, -1, (lua_Integer)i);
      pack(L, nesting, level + 1);
    }
  } else if ((nesting->at[level] = luacuda_write_numbers(L, &nesting->chunks, lua_gettop(L), length) + 1) <= length) {
    lua_rawgeti(L, -1, (lua_Integer)nesting->at[level]);
    int item = lua_gettop(L);
    luacuda_bad_scalar(L, (Value){item, DATA, push_path(L, nesting, level + 1)}, nesting->element->scalar);
  }
  lua_pop(L, 1);
}

/* ctx:upload(type, data [, {stream =}]) -> buffer */
static int context_upload(lua_State *L) {
  const Context *ctx = luacuda_arg_context(L, CONTEXT);
  Nesting nesting = {.element = luacuda_check_element(L, luacuda_argument(TYPE, "the type"))};
  luaL_argexpected(L, lua_istable(L, DATA), DATA, "sequence");
  Stream *stream = luacuda_stream_options(L, OPTIONS, ctx);
  luaL_checkstack(L, LUA_MINSTACK, "reading nested sequences");
  Shape shape = measure(L, &nesting);
  luacuda_new_device_buffer(L, CONTEXT, shape, stream);
  int result = lua_gettop(L);
  luacuda_begin_writing(L, &nesting.chunks, result, stream);
  lua_pushvalue(L, DATA);
  pack(L, &nesting, 0);
  lua_settop(L, result);
  return 1;
}

void luacuda_register_upload(lua_State *L) {
  static const luaL_Reg methods[] = {{"upload", context_upload}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
}
