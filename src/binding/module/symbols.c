/* Fills a module's catalog and looks names up in it. symbols.h defines the terms. */
#include "binding/module/symbols.h"

#include "binding/image/cubin.h"
#include "binding/image/demangle.h"
#include "driver/invariant.h"

#include <string.h>

enum { MAX_LISTED = 20 };

void luacuda_catalog_create(lua_State *L, int module) {
  lua_createtable(L, CATALOG_SUCCESSOR, 0);
  for (int slot = CATALOG_PARAMETERS; slot <= CATALOG_INSTANCES; slot++) {
    lua_newtable(L);
    lua_rawseti(L, -2, slot);
  }
  lua_setiuservalue(L, module, LUACUDA_PAYLOAD);
}

int luacuda_catalog_get(lua_State *L, int module, CatalogSlot slot) {
  luaL_checkstack(L, LUA_MINSTACK, "reading a module");
  lua_getiuservalue(L, module, LUACUDA_PAYLOAD);
  int type = lua_rawgeti(L, -1, slot);
  lua_remove(L, -2);
  return type;
}

void luacuda_catalog_set(lua_State *L, int module, CatalogSlot slot) {
  lua_getiuservalue(L, module, LUACUDA_PAYLOAD);
  lua_insert(L, -2);
  lua_rawseti(L, -2, slot);
  lua_pop(L, 1);
}

const char *luacuda_catalog_find(lua_State *L, int module, CatalogSlot slot, const char *key) {
  luacuda_catalog_get(L, module, slot);
  lua_getfield(L, -1, key);
  lua_remove(L, -2);
  return lua_tostring(L, -1);
}

void luacuda_catalog_extend(lua_State *L, int module, CatalogSlot slot, int from) {
  luacuda_catalog_get(L, module, slot);
  int table = lua_gettop(L);
  for (lua_pushnil(L); lua_istable(L, from) && lua_next(L, from); lua_pop(L, 1)) {
    if (lua_type(L, -2) != LUA_TSTRING || lua_type(L, -1) != LUA_TSTRING) continue;
    lua_pushvalue(L, -2);
    lua_pushvalue(L, -2);
    lua_rawset(L, table);
  }
  lua_settop(L, table - 1);
}

/* The entry's name is on top of the stack. */
static void add_alias(lua_State *L, int aliases, Span entry) {
  char name[PLAIN_NAME_SIZE];
  if (!luacuda_mangled_name(entry.text, entry.length, name)) return;
  if (lua_getfield(L, aliases, name) == LUA_TNIL)
    lua_pushvalue(L, -2);
  else
    lua_pushboolean(L, false);
  lua_setfield(L, aliases, name);
  lua_pop(L, 1);
}

/* Adds a kernel to the three tables that lie above `top` on the stack. If it is already there without a parameter list,
 * a `list` from PTX is filled in. */
static void add_entry(lua_State *L, int top, Span entry, const Span *list) {
  int parameters = top + CATALOG_PARAMETERS, entries = top + CATALOG_ENTRIES, key = top + CATALOG_ALIASES + 1;
  LUACUDA_ASSERT(lua_gettop(L) == top + CATALOG_ALIASES);
  lua_pushlstring(L, entry.text, entry.length);
  lua_pushvalue(L, key);
  int known = lua_rawget(L, parameters);
  lua_settop(L, key);
  if (known == LUA_TNIL) {
    add_alias(L, top + CATALOG_ALIASES, entry);
    lua_pushvalue(L, key);
    lua_rawseti(L, entries, (lua_Integer)lua_rawlen(L, entries) + 1);
  }
  if (known != LUA_TSTRING) {
    if (list)
      lua_pushlstring(L, list->text, list->length);
    else
      lua_pushboolean(L, true);
    lua_rawset(L, parameters);
  }
  lua_settop(L, key - 1);
}

void luacuda_catalog_scan(lua_State *L, int module, Span ptx, Span image) {
  int top = lua_gettop(L);
  for (int slot = CATALOG_PARAMETERS; slot <= CATALOG_ALIASES; slot++) luacuda_catalog_get(L, module, slot);
  CubinSymbols symbols = luacuda_image_symbols(image);
  for (Span entry, list; luacuda_ptx_next_entry(&ptx, &entry, &list);) add_entry(L, top, entry, &list);
  for (Span entry; luacuda_cubin_next_entry(&symbols, &entry);) add_entry(L, top, entry, NULL);
  lua_settop(L, top);
}

int luacuda_catalog_push_current(lua_State *L, int module) {
  if (luacuda_catalog_get(L, module, CATALOG_SUCCESSOR) == LUA_TNIL) lua_copy(L, module, -1);
  return lua_gettop(L);
}

/* Pushes a list for a message: the mangled names of the kernels whose C++ name is `plain` or, if that is NULL, the C++
 * names of all kernels. */
static const char *push_listing(lua_State *L, int module, const char *plain) {
  luacuda_catalog_get(L, module, CATALOG_ENTRIES);
  int entries = lua_gettop(L), count = 0;
  lua_pushliteral(L, "");
  for (lua_Integer i = 1; count <= MAX_LISTED && lua_rawgeti(L, entries, i) == LUA_TSTRING; i++) {
    const char *entry = lua_tostring(L, -1);
    char name[PLAIN_NAME_SIZE];
    bool mangled = luacuda_mangled_name(entry, strlen(entry), name);
    if (!plain || (mangled && strcmp(name, plain) == 0)) {
      const char *shown = count == MAX_LISTED ? "..." : mangled && !plain ? name : entry;
      lua_pushfstring(L, "%s%s%s", lua_tostring(L, entries + 1), count++ > 0 ? ", " : "", shown);
      lua_replace(L, entries + 1);
    }
    lua_settop(L, entries + 1);
  }
  return lua_tostring(L, entries + 1);
}

const char *luacuda_catalog_entry(lua_State *L, int module, const char *name) {
  luacuda_catalog_find(L, module, CATALOG_PARAMETERS, name);
  bool is_entry = !lua_isnil(L, -1);
  lua_pop(L, 1);
  if (is_entry) return lua_pushstring(L, name);
  const char *entry = luacuda_catalog_find(L, module, CATALOG_ALIASES, name);
  if (lua_isboolean(L, -1))
    luacuda_raise(L, CUDA_ERROR_NOT_FOUND, NULL, "several kernels are named '%s'; ask for one of: %s", name,
                  push_listing(L, module, name));
  return entry;
}

const char *luacuda_catalog_variable(lua_State *L, int module, const char *name) {
  Span ptx = {"", 0}, found = {NULL, 0}, other = {NULL, 0};
  if (luacuda_catalog_get(L, module, CATALOG_PTX) == LUA_TSTRING) ptx.text = lua_tolstring(L, -1, &ptx.length);
  name += strspn(name, ":");
  for (Span symbol; luacuda_ptx_next_variable(&ptx, &symbol);) {
    char plain[PLAIN_NAME_SIZE];
    if (span_is(symbol, name)) return lua_pushstring(L, name);
    if (luacuda_mangled_variable(symbol.text, symbol.length, plain) && strcmp(plain, name) == 0)
      *(found.text ? &other : &found) = symbol;
  }
  if (!found.text) return lua_pushstring(L, NULL);
  const char *symbol = lua_pushlstring(L, found.text, found.length);
  if (other.text)
    luacuda_raise(L, CUDA_ERROR_NOT_FOUND, NULL, "several variables are named '%s'; ask for %s or %s", name, symbol,
                  lua_pushlstring(L, other.text, other.length));
  return symbol;
}

void luacuda_catalog_refuse(lua_State *L, int module, const char *name) {
  bool compiled = luacuda_catalog_get(L, module, CATALOG_PROGRAM) != LUA_TNIL;
  const char *listing = push_listing(L, module, NULL);
  luacuda_raise(L, CUDA_ERROR_NOT_FOUND, NULL, "the module has no kernel '%s'; it has %s%s", name,
                *listing ? listing : "none", compiled ? " (name a template with its arguments: \"f<float>\")" : "");
}
