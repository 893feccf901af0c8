/* Flattens the tables among a Lua kernel's arguments into slots, and rebuilds their structure for the compiler.
 *
 * `ArgumentTypes.keys` has one entry for each field, in the order of their slots. An entry is the slot of the table, a
 * byte that is 0 for an integer key and 1 for a string, and then the integer or the string's length in one byte. The
 * bytes of a string follow. */
#include "binding/lua_kernel/fields.h"

#include <string.h>

enum { ENTRY_HEADER = 3 };

static int stack_index_of(const Arguments *arguments, int slot) {
  return arguments->first + (slot < arguments->given ? slot : arguments->fields[slot].argument);
}

/* Appends the entry for the key at -2. */
static void add_key(lua_State *L, ArgumentTypes *types, int table, int arg) {
  size_t length = 0;
  const char *text = lua_type(L, -2) == LUA_TSTRING ? lua_tolstring(L, -2, &length) : NULL;
  lua_Integer number = !text && lua_isinteger(L, -2) ? lua_tointeger(L, -2) : -1;
  if (!text && (number < 0 || number > UINT8_MAX))
    luacuda_argument_error(L, arg,
                           "a table given to a Lua kernel must be a record or a short sequence; "
                           "put other data in a buffer");
  if (length > UINT8_MAX || types->key_bytes + ENTRY_HEADER + length > sizeof types->keys)
    luacuda_argument_error(L, arg, "the names of the arguments' fields are too long for a Lua kernel; shorten them");
  uint8_t *entry = types->keys + types->key_bytes;
  entry[0] = (uint8_t)table;
  entry[1] = text != NULL;
  entry[2] = (uint8_t)(text ? (lua_Integer)length : number);
  if (text) memcpy(entry + ENTRY_HEADER, text, length);
  types->key_bytes = (uint16_t)(types->key_bytes + ENTRY_HEADER + length);
}

/* A launch finds its context through the stack index of its first buffer. If that is a field, it takes the place of
 * its table there. */
static void expose_first_buffer(lua_State *L, Arguments *arguments, int slot) {
  int argument = arguments->fields[slot].argument;
  arguments->some_buffer = arguments->first + argument;
  arguments->values[argument].buffer = arguments->values[slot].buffer;
  lua_copy(L, arguments->fields[slot].index, arguments->some_buffer);
}

static void add_fields(lua_State *L, Arguments *arguments, int table, int index) {
  ArgumentTypes *types = &arguments->types;
  int arg = stack_index_of(arguments, table);
  if (lua_getmetatable(L, index))
    luacuda_argument_error(L, arg,
                           "a table given to a Lua kernel cannot have a metatable; "
                           "pass a plain table, and call setmetatable in the kernel");
  for (lua_pushnil(L); lua_next(L, index);) {
    if (types->count == LUACUDA_MAX_ARGUMENTS)
      luacuda_argument_error(L, arg,
                             "a Lua kernel takes at most %d arguments, counting each field of a table; "
                             "put larger data in a buffer",
                             LUACUDA_MAX_ARGUMENTS);
    add_key(L, types, table, arg);
    lua_insert(L, -2); /* value, key */
    int slot = types->count++;
    arguments->fields[slot] = (FieldSource){.index = lua_gettop(L) - 1, .argument = arg - arguments->first};
    types->of[slot] = luacuda_classify_value(L, arguments->fields[slot].index, arg, arguments, slot);
  }
}

void luacuda_classify_fields(lua_State *L, Arguments *arguments) {
  ArgumentTypes *types = &arguments->types;
  const void *tables[LUACUDA_MAX_ARGUMENTS];
  bool had_buffer = arguments->some_buffer;
  luaL_checkstack(L, LUACUDA_MAX_ARGUMENTS + LUA_MINSTACK, "reading a kernel's arguments");
  for (int slot = 0; slot < types->count; slot++) { /* the count grows, so this reaches nested tables too */
    tables[slot] = NULL;
    if (!(types->of[slot] & CLASS_TABLE)) continue;
    int index = slot < arguments->given ? arguments->first + slot : arguments->fields[slot].index, same = 0;
    tables[slot] = lua_topointer(L, index);
    while (tables[same] != tables[slot]) same++;
    types->of[slot] = (uint16_t)(CLASS_TABLE | same);
    if (same == slot) add_fields(L, arguments, slot, index);
  }
  for (int slot = arguments->given; !had_buffer && slot < types->count; slot++) {
    had_buffer = types->of[slot] & CLASS_BUFFER;
    if (had_buffer) expose_first_buffer(L, arguments, slot);
  }
}

void luacuda_nest_fields(lua_State *L, const ArgumentTypes *types) {
  int list = lua_gettop(L), given = types->count;
  const uint8_t *end = types->keys + types->key_bytes;
  for (const uint8_t *entry = types->keys; entry < end; entry += ENTRY_HEADER + (entry[1] ? entry[2] : 0)) given--;
  for (int slot = 0; slot < types->count; slot++) {
    if (!(types->of[slot] & CLASS_TABLE)) continue;
    lua_rawgeti(L, list, (types->of[slot] & ~CLASS_TABLE) + 1); /* a repeated table is described by one object */
    lua_rawseti(L, list, slot + 1);
  }
  int slot = given;
  for (const uint8_t *entry = types->keys; entry < end; entry += ENTRY_HEADER + (entry[1] ? entry[2] : 0)) {
    lua_rawgeti(L, list, entry[0] + 1);
    lua_getfield(L, -1, "fields");
    if (entry[1])
      lua_pushlstring(L, (const char *)entry + ENTRY_HEADER, entry[2]);
    else
      lua_pushinteger(L, entry[2]);
    lua_rawgeti(L, list, ++slot);
    lua_rawset(L, -3);
    lua_settop(L, list);
  }
  for (; slot > given; slot--) {
    lua_pushnil(L);
    lua_rawseti(L, list, slot);
  }
}
