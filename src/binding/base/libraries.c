/* The Lua side of the optional libraries: their error messages, and core.libraries. */
#include "binding/base/libraries.h"

#include "binding/base/options.h"
#include "binding/base/table.h"
#include "binding/register.h"
#include "driver/libraries.h"

const char *luacuda_push_library_error(lua_State *L, const LibraryError *error) {
  if (luacuda_state(L)->restricted || !*error->tried) return lua_pushstring(L, error->message);
  return lua_pushfstring(L, "%s Tried:%s", error->message, error->tried);
}

static void push_library(lua_State *L, Library *library) {
  LibraryError error;
  lua_newtable(L);
  luacuda_set_string(L, "name", library->name);
  luacuda_set_string(L, "variable", library->variable);
  if (luacuda_library_load(library, &error)) {
    luacuda_set_string(L, "path", library->path);
  } else {
    luacuda_set_string(L, "message", error.message);
    luacuda_set_string(L, "tried", error.tried);
  }
}

/* core.libraries() -> a list of {name, variable, path} or, for an absent library, {name, variable, message, tried} */
static int list_libraries(lua_State *L) {
  luacuda_forbid_if_restricted(L, "listing the libraries");
  lua_newtable(L);
  for (int i = 0; luacuda_libraries[i]; i++) {
    push_library(L, luacuda_libraries[i]);
    lua_rawseti(L, -2, i + 1);
  }
  return 1;
}

void luacuda_register_libraries(lua_State *L) { luacuda_set_function(L, "libraries", list_libraries); }
