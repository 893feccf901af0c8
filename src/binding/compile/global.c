/* Hands out a module's __device__ and __constant__ variables as buffers. */
#include "binding/buffer/buffer.h"
#include "binding/buffer/gc_pressure.h"
#include "binding/compile/compile.h"
#include "binding/lifetime/metatable.h"
#include "binding/module/module.h"
#include "binding/module/symbols.h"
#include "binding/register.h"

#include <string.h>

/* Pushes the symbol that a variable usually has, for a module whose variables cannot be listed: "_ZN2ns1vE" for
 * "ns::v", and any other name as it is. */
static const char *push_mangled(lua_State *L, const char *name) {
  if (!strstr(name, "::")) return name;
  lua_pushliteral(L, "_ZN");
  for (size_t length; *name; name += length) {
    name += strspn(name, ":");
    length = strcspn(name, ":");
    lua_pushfstring(L, "%I", (lua_Integer)length);
    lua_pushlstring(L, name, length);
    lua_concat(L, 3);
  }
  return lua_pushfstring(L, "%sE", lua_tostring(L, -1));
}

/* Gives the symbol of a variable, and the index of the module that has it. Only the compiler can resolve a name with
 * template arguments, or one that leaves out an inline namespace. */
static const char *find_symbol(lua_State *L, const char *name, int *owner) {
  *owner = luacuda_catalog_push_current(L, 1);
  const char *address = lua_pushfstring(L, "&%s", name);
  int expression = lua_gettop(L);
  const char *symbol = luacuda_catalog_find(L, *owner, CATALOG_ALIASES, address);
  if (symbol) return symbol;
  symbol = luacuda_catalog_variable(L, *owner, name);
  if (symbol) {
    luacuda_catalog_get(L, *owner, CATALOG_ALIASES);
    lua_pushstring(L, symbol);
    lua_setfield(L, -2, address);
  } else if (strpbrk(name, "<:") && luacuda_instantiate(L, 1, expression)) {
    *owner = lua_gettop(L);
    symbol = luacuda_catalog_find(L, *owner, CATALOG_ALIASES, address);
  }
  return symbol ? symbol : push_mangled(L, name);
}

static Status already_allocated(Object *object, void *data) {
  (void)object, (void)data;
  return LUACUDA_OK;
}

/* Opens a variable's buffer. The first buffer of each variable adds its size to the memory counted for the garbage
 * collector and the host's quota. It is charged to the module at `owner`, since closing that frees it. */
static int open_variable(lua_State *L, int owner, const char *symbol, Object *buffer, size_t size) {
  int top = lua_gettop(L);
  bool charged = luacuda_catalog_find(L, owner, CATALOG_CHARGED, symbol) != NULL;
  luacuda_allocate(L, buffer, charged ? 0 : size, already_allocated, NULL);
  buffer->parent->bytes += buffer->bytes;
  buffer->bytes = 0;
  luacuda_catalog_get(L, owner, CATALOG_CHARGED);
  lua_pushstring(L, symbol);
  lua_setfield(L, -2, symbol);
  lua_settop(L, top);
  return 1;
}

/* mod:global(name [, type]) -> buffer */
static int module_global(lua_State *L) {
  Module *asked = luacuda_arg_module(L, 1);
  const char *name = luacuda_text(L, luacuda_argument(2, "the name"));
  Value type = luacuda_argument(3, "the type");
  const Element *element = luacuda_given(L, type) ? luacuda_check_element(L, type) : luacuda_element(SCALAR_U8, 1);
  int current;
  const char *symbol = find_symbol(L, name, &current);
  asked->in_use = true;
  Module *module = luacuda_arg_module(L, current);
  CUdeviceptr address = 0;
  size_t size = 0;
  Status status =
      LUACUDA_TRY(module->object.context->handle, cuModuleGetGlobal, &address, &size, module->handle, symbol);
  if (status.result == CUDA_ERROR_NOT_FOUND)
    luacuda_raise(L, status.result, status.call, "the module has no __device__ or __constant__ variable '%s'", name);
  luacuda_check(L, status);
  if (size == 0 || size % element->size != 0)
    luacuda_argument_error(L, 3, "'%s' has %I bytes, which is not a whole number of %s", name, (lua_Integer)size,
                           element->name);
  Buffer *buffer = luacuda_new_buffer(L, current, (Shape){element, size / element->size, 1, 1, 1});
  buffer->location.address = address;
  buffer->object.resource = &module->object;
  return open_variable(L, current, symbol, &buffer->object, size);
}

void luacuda_register_globals(lua_State *L) {
  static const luaL_Reg methods[] = {{"global", module_global}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_module_kind, methods);
}
