/* Applies an operator in its usual cases, where the host's time is what counts: to small buffers of one shape, or to
 * such a buffer and a number. lua/cuda/array/operators.lua handles every case, and leaves a *shortcut* for each pair of
 * types that it has seen. A shortcut's key is a number that stands for that pair. */
#include "binding/base/table.h"
#include "binding/buffer/temporary.h"
#include "binding/lua_kernel/lua_kernel.h"
#include "binding/register.h"

/* The items of a shortcut. Integers from MIN to MAX need no closer look. */
enum { KERNEL = 1, SUBJECT, TYPE, MIN, MAX };

/* The arguments of `operate`, and then the shortcut. */
enum { SHORTCUTS = 1, MAX_ELEMENTS, LEFT, RIGHT, SHORTCUT };

/* An operand's code is that of its element type, or one of these. */
enum { INTEGER = SCALAR_COUNT * LUACUDA_MAX_CHANNELS, FLOAT, OTHER, CODES };

/* Every device takes this many blocks along y and z. */
enum { MAX_BLOCKS = 0xffff };

static const Buffer *read_operand(lua_State *L, int index, int *code) {
  const Object *object = luacuda_to_object(L, index);
  if (!object || object->kind != &luacuda_buffer_kind) {
    *code = lua_type(L, index) != LUA_TNUMBER ? OTHER : lua_isinteger(L, index) ? INTEGER : FLOAT;
    return NULL;
  }
  const Buffer *buffer = (const Buffer *)object;
  luacuda_check_open(L, object);
  *code = (int)(buffer->shape.element->scalar * LUACUDA_MAX_CHANNELS + buffer->shape.element->channels - 1);
  return buffer;
}

static bool is_small(const Shape *shape, size_t max_elements) {
  return !luacuda_is_empty(shape) && shape->height <= MAX_BLOCKS && shape->depth <= MAX_BLOCKS &&
         shape->width * luacuda_rows(shape) <= max_elements;
}

static bool suits(lua_State *L, int index, const Buffer *operand, const Buffer *model) {
  if (operand) {
    const Shape *a = &operand->shape, *b = &model->shape;
    return operand->location.address && operand->location.context == model->object.context->handle &&
           a->width == b->width && a->height == b->height && a->depth == b->depth && a->rank == b->rank;
  }
  if (!lua_isinteger(L, index)) return true;
  lua_rawgeti(L, SHORTCUT, MIN);
  lua_rawgeti(L, SHORTCUT, MAX);
  lua_Integer number = lua_tointeger(L, index);
  return number >= lua_tointeger(L, -2) && number <= lua_tointeger(L, -1);
}

/* core.operate(shortcuts, max_elements, a, b) -> the result; or nil, and the key if a shortcut may be left */
static int operate(lua_State *L) {
  luaL_checktype(L, SHORTCUTS, LUA_TTABLE);
  lua_settop(L, RIGHT);
  int a_code, b_code;
  const Buffer *a = read_operand(L, LEFT, &a_code), *b = read_operand(L, RIGHT, &b_code), *model = a ? a : b;
  if (!model || a_code == OTHER || b_code == OTHER) return 0;
  int key = a_code * CODES + b_code;
  if (lua_rawgeti(L, SHORTCUTS, key) != LUA_TTABLE || !suits(L, LEFT, a, model) || !suits(L, RIGHT, b, model) ||
      !is_small(&model->shape, (size_t)lua_tointeger(L, MAX_ELEMENTS))) {
    lua_pushnil(L);
    lua_pushinteger(L, key);
    return 2;
  }
  Shape shape = model->shape;
  luaL_checkstack(L, 2 * LUA_MINSTACK, "applying an operator");
  lua_rawgeti(L, SHORTCUT, TYPE);
  shape.element = luacuda_check_element(L, luacuda_argument(lua_gettop(L), "the type"));
  luacuda_new_result(L, a ? LEFT : RIGHT, shape, NULL);
  int out = lua_gettop(L);
  lua_rawgeti(L, SHORTCUT, KERNEL);
  lua_replace(L, 1);
  lua_rawgeti(L, SHORTCUT, SUBJECT);
  lua_replace(L, 2);
  lua_pushvalue(L, LEFT);
  lua_pushvalue(L, RIGHT);
  luacuda_launch_over(L, &shape, out);
  lua_settop(L, out);
  return 1;
}

void luacuda_register_shortcuts(lua_State *L) { luacuda_set_function(L, "operate", operate); }
