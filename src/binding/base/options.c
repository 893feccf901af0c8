/* Checks numbers, enumerations and option tables. */
#include "binding/base/options.h"

#include <string.h>

enum { MAX_QUOTED_LENGTH = 60 };

/* Pushes a short description of a value, without running its metamethods. */
static const char *describe(lua_State *L, int index) {
  switch (lua_type(L, index)) {
  case LUA_TNUMBER: lua_pushvalue(L, index); return lua_tostring(L, -1);
  case LUA_TBOOLEAN: return lua_toboolean(L, index) ? "true" : "false";
  case LUA_TSTRING:
    return lua_rawlen(L, index) > MAX_QUOTED_LENGTH ? "a long string"
                                                    : lua_pushfstring(L, "'%s'", lua_tostring(L, index));
  default: return luaL_getmetafield(L, index, "__name") == LUA_TSTRING ? lua_tostring(L, -1) : luaL_typename(L, index);
  }
}

void luacuda_bad_value(lua_State *L, Value value, const char *expected) {
  luacuda_argument_error(L, value.arg, "%s must be %s, got %s", value.name, expected, describe(L, value.index));
}

static bool is_named(lua_State *L, int index, const char *name) {
  if (lua_type(L, index) != LUA_TSTRING) return false;
  size_t length;
  const char *text = lua_tolstring(L, index, &length);
  return text[0] == name[0] && strcmp(text, name) == 0 && strlen(name) == length;
}

static void add_item(luaL_Buffer *list, const char *name) {
  if (luaL_bufflen(list) > 0) luaL_addstring(list, ", ");
  luaL_addstring(list, name);
}

_Noreturn static void unknown_key(lua_State *L, Options options, int key) {
  const char *given = describe(L, key);
  luaL_Buffer list;
  luaL_buffinit(L, &list);
  for (const char *const *name = options.names; *name; name++) add_item(&list, *name);
  luaL_pushresult(&list);
  if (!*options.names) luacuda_argument_error(L, options.arg, "unknown option %s; this call takes no options", given);
  luacuda_argument_error(L, options.arg, "unknown option %s; the valid ones are: %s", given, lua_tostring(L, -1));
}

Options luacuda_read_options(lua_State *L, int arg, const char *const *names) {
  int type = lua_type(L, arg), count = 0;
  if (type != LUA_TTABLE && type > LUA_TNIL) luacuda_bad_value(L, luacuda_argument(arg, "the options"), "a table");
  while (names[count]) count++;
  Options options = {lua_gettop(L) + 1, arg, names};
  luaL_checkstack(L, count + LUA_MINSTACK, "reading options");
  lua_settop(L, options.first + count - 1);
  if (type != LUA_TTABLE) return options;
  /* Stack: one slot for each name, key, value. Each value moves to the slot of its key's name. */
  int key = options.first + count;
  for (lua_pushnil(L); lua_next(L, arg);) {
    int number = 0;
    while (number < count && !is_named(L, key, names[number])) number++;
    if (number == count) unknown_key(L, options, key);
    lua_replace(L, options.first + number);
  }
  return options;
}

_Noreturn static void out_of_range(lua_State *L, Value value, lua_Integer min, lua_Integer max) {
  if (lua_isnone(L, value.index))
    luacuda_argument_error(L, value.arg, "%s must be an integer, got no value", value.name);
  luacuda_bad_value(L, value,
                    max == LUA_MAXINTEGER ? lua_pushfstring(L, "an integer of at least %I", min)
                                          : lua_pushfstring(L, "an integer from %I to %I", min, max));
}

lua_Integer luacuda_integer(lua_State *L, Value value, lua_Integer min, lua_Integer max) {
  int whole = 0;
  lua_Integer number = lua_type(L, value.index) == LUA_TNUMBER ? lua_tointegerx(L, value.index, &whole) : 0;
  if (!whole || number < min || number > max) out_of_range(L, value, min, max);
  return number;
}

void luacuda_no_more_arguments(lua_State *L, int arg) {
  for (int top = lua_gettop(L); arg <= top; arg++)
    if (!lua_isnil(L, arg)) luacuda_argument_error(L, arg, "no value expected, got %s", describe(L, arg));
}

bool luacuda_flag(lua_State *L, Value value, bool absent) {
  if (!luacuda_given(L, value)) return absent;
  if (!lua_isboolean(L, value.index)) luacuda_bad_value(L, value, "a boolean");
  return lua_toboolean(L, value.index);
}

const char *luacuda_text(lua_State *L, Value value) {
  if (lua_type(L, value.index) != LUA_TSTRING) luacuda_bad_value(L, value, "a string");
  size_t length;
  const char *text = lua_tolstring(L, value.index, &length);
  if (strlen(text) != length) luacuda_argument_error(L, value.arg, "%s must not contain a NUL byte", value.name);
  return text;
}

int luacuda_choice(lua_State *L, Value value, const Choice *choices) {
  for (const Choice *choice = choices; choice->name; choice++)
    if (is_named(L, value.index, choice->name)) return choice->value;
  const char *given = describe(L, value.index);
  luaL_Buffer list;
  luaL_buffinit(L, &list);
  for (const Choice *choice = choices; choice->name; choice++) add_item(&list, choice->name);
  luaL_pushresult(&list);
  luacuda_argument_error(L, value.arg, "unknown %s %s; the valid ones are: %s", value.name, given, lua_tostring(L, -1));
}

const char *luacuda_choice_name(const Choice *choices, int value) {
  while (choices->name && choices->value != value) choices++;
  return choices->name ? choices->name : "unknown";
}
