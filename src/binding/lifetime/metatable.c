/* The metatables of objects. */
#include "binding/lifetime/metatable.h"

#include "binding/base/lua_modules.h"
#include "binding/base/table.h"
#include "binding/lifetime/in_flight.h"

#include <string.h>

/* Slots of a metatable. luacuda_to_object reads the first. */
enum { TAG = 1, MEMBERS, WITHOUT_FINALIZER };

static Object *check_any(lua_State *L) {
  Object *object = luacuda_to_object(L, 1);
  if (!object) luaL_typeerror(L, 1, "cuda object");
  return object;
}

static int object_close(lua_State *L) {
  Object *object = check_any(L);
  luacuda_close_object(L, object, OBJECT_CLOSED);
  if (object->has_owner && !object->deferred_link) {
    lua_pushnil(L);
    lua_setiuservalue(L, 1, LUACUDA_PAYLOAD);
  }
  if (object->is_anchored) luacuda_release_anchors(L, object->state);
  if (!object->anchor && lua_getmetatable(L, 1) && lua_rawgeti(L, -1, WITHOUT_FINALIZER) == LUA_TTABLE)
    lua_setmetatable(L, 1);
  return 0;
}

static int object_gc(lua_State *L) {
  luacuda_drop_object(L, check_any(L));
  return 0;
}

static int object_tostring(lua_State *L) {
  Object *object = check_any(L);
  if (object->liveness != OBJECT_OPEN) {
    lua_pushfstring(L, "cuda.%s (closed)", object->kind->name);
  } else if (object->kind->describe) {
    object->kind->describe(L, object);
    lua_pushfstring(L, "cuda.%s (%s)", object->kind->name, lua_tostring(L, -1));
  } else {
    lua_pushfstring(L, "cuda.%s (open)", object->kind->name);
  }
  return 1;
}

static void refuse_index(lua_State *L) {
  const Kind *kind = check_any(L)->kind;
  if (kind->index_advice && lua_type(L, 2) == LUA_TNUMBER)
    luaL_error(L, "a %s cannot be indexed: %s", kind->name, kind->index_advice);
}

/* The upvalue maps each name to a method, to the address of a Field, or to the name of the Lua module that has the
 * method. The arguments need no check, because scripts cannot reach the metatable and so only Lua itself calls this. A
 * field's `push` finds the handle at index 1. */
static int object_index(lua_State *L) {
  lua_pushvalue(L, 2);
  switch (lua_rawget(L, lua_upvalueindex(1))) {
  case LUA_TLIGHTUSERDATA: ((const Field *)lua_touserdata(L, -1))->push(L, check_any(L)); break;
  case LUA_TSTRING: luacuda_load_member(L, lua_upvalueindex(1), 3, 2); break;
  case LUA_TNIL: refuse_index(L); break;
  default: break;
  }
  return 1;
}

/* The __index of an object's own table of methods. The upvalues are the members and the handle. */
static int find_own_member(lua_State *L) {
  lua_copy(L, lua_upvalueindex(2), 1);
  return object_index(L);
}

/* Pushes a copy of the table on top of the stack. */
static void push_copy(lua_State *L) {
  lua_createtable(L, WITHOUT_FINALIZER, 8);
  for (lua_pushnil(L); lua_next(L, -3); lua_rawset(L, -4)) {
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
  }
}

/* Lua finds a method much sooner in a table than through a function, but only a function is told the object, which a
 * field needs. So this __index is a table of the methods, behind which is a function that knows the object. */
void luacuda_make_own_metatable(lua_State *L) {
  int handle = lua_gettop(L) - 1, shared = handle + 1, members = handle + 3, methods = handle + 4;
  luaL_checkstack(L, LUA_MINSTACK, "making an object");
  push_copy(L);
  lua_rawgeti(L, shared, MEMBERS);
  lua_newtable(L);
  for (lua_pushnil(L); lua_next(L, members); lua_settop(L, methods + 1)) {
    if (!lua_isfunction(L, -1)) continue;
    lua_pushvalue(L, -2);
    lua_insert(L, -2);
    lua_rawset(L, methods);
  }
  lua_createtable(L, 0, 1);
  lua_pushvalue(L, members);
  lua_pushvalue(L, handle);
  lua_pushcclosure(L, find_own_member, 2);
  lua_setfield(L, -2, "__index");
  lua_setmetatable(L, methods);
  lua_setfield(L, shared + 1, "__index");
  lua_copy(L, shared + 1, shared);
  lua_settop(L, shared);
}

static int object_newindex(lua_State *L) {
  const char *kind = check_any(L)->kind->name;
  refuse_index(L);
  return luaL_error(L, "cannot set '%s': the fields of a %s are read-only", luaL_tolstring(L, 2, NULL), kind);
}

static void push_closed(lua_State *L, Object *object) { lua_pushboolean(L, object->liveness != OBJECT_OPEN); }

static void add_fields(lua_State *L, const Field *fields) {
  for (const Field *field = fields; field && field->name; field++) {
    lua_pushlightuserdata(L, (void *)field);
    lua_setfield(L, -2, field->name);
  }
}

static void push_new_metatable(lua_State *L, const Kind *kind) {
  static const Field common[] = {{"closed", push_closed}, {NULL, NULL}};
  lua_createtable(L, WITHOUT_FINALIZER, 8);
  lua_pushlightuserdata(L, (void *)&luacuda_handle_tag);
  lua_rawseti(L, -2, TAG);
  luacuda_set_function(L, "__gc", kind->finalize ? kind->finalize : object_gc);
  luacuda_set_function(L, "__close", kind->close ? kind->close : object_close);
  luacuda_set_function(L, "__tostring", object_tostring);
  luacuda_set_function(L, "__newindex", object_newindex);
  lua_pushfstring(L, "cuda.%s", kind->name);
  lua_pushvalue(L, -1);
  lua_setfield(L, -3, "__name");
  lua_setfield(L, -2, "__metatable");

  /* Stack: metatable, members. The members table is stored in the metatable, and is the upvalue of __index. */
  lua_newtable(L);
  luacuda_set_function(L, "close", kind->close ? kind->close : object_close);
  add_fields(L, common);
  add_fields(L, kind->fields);
  lua_pushvalue(L, -1);
  lua_rawseti(L, -3, MEMBERS);
  lua_pushcclosure(L, object_index, 1);
  lua_setfield(L, -2, "__index");
}

void luacuda_add_methods(lua_State *L, const Kind *kind, const luaL_Reg *methods) {
  if (lua_rawgetp(L, LUA_REGISTRYINDEX, kind) == LUA_TNIL) {
    lua_pop(L, 1);
    push_new_metatable(L, kind);
    lua_pushvalue(L, -1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, kind);
  }
  lua_rawgeti(L, -1, MEMBERS);
  if (methods) luaL_setfuncs(L, methods, 0);
  lua_pop(L, 2);
}

void luacuda_spare_finalizers(lua_State *L, const Kind *kind) {
  lua_rawgetp(L, LUA_REGISTRYINDEX, kind);
  push_copy(L);
  lua_pushnil(L);
  lua_setfield(L, -2, "__gc");
  lua_rawseti(L, -2, WITHOUT_FINALIZER);
  lua_pop(L, 1);
}

/* Stands in for an operator until its first use. The upvalues are the metatable, the module's name and the key. */
static int load_operator(lua_State *L) {
  luacuda_load_member(L, lua_upvalueindex(1), lua_upvalueindex(2), lua_upvalueindex(3));
  lua_insert(L, 1);
  lua_call(L, lua_gettop(L) - 1, 1);
  return 1;
}

void luacuda_add_lua_methods(lua_State *L, const Kind *kind, const char *module, const char *names) {
  luacuda_add_methods(L, kind, NULL);
  lua_rawgetp(L, LUA_REGISTRYINDEX, kind);
  lua_rawgeti(L, -1, MEMBERS);
  int members = lua_gettop(L), metatable = members - 1;
  for (size_t length; *names; names += length + (names[length] == ' ')) {
    length = strcspn(names, " ");
    lua_pushlstring(L, names, length);
    bool is_operator = names[0] == '_';
    if (is_operator) lua_pushvalue(L, metatable);
    lua_pushstring(L, module);
    if (is_operator) {
      lua_pushvalue(L, members + 1);
      lua_pushcclosure(L, load_operator, 3);
    }
    lua_rawset(L, is_operator ? metatable : members);
  }
  lua_pop(L, 2);
}

/* cuda.type(value) -> "buffer", "closed buffer", ..., "error" or nil */
static int type_of(lua_State *L) {
  luaL_checkany(L, 1);
  const Object *object = luacuda_to_object(L, 1);
  if (object)
    lua_pushfstring(L, object->liveness == OBJECT_OPEN ? "%s" : "closed %s", object->kind->name);
  else if (luacuda_is_error_object(L, 1))
    lua_pushliteral(L, "error");
  else
    luaL_pushfail(L);
  return 1;
}

void luacuda_register_metatables(lua_State *L) { luacuda_set_function(L, "type", type_of); }
