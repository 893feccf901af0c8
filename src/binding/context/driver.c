/* cuda.load and the other calls about the driver itself. */
#include "binding/context/driver.h"

#include "binding/base/options.h"
#include "binding/base/table.h"
#include "binding/lifetime/overhead.h"
#include "driver/result_info.h"

#include <limits.h>
#include <string.h>

/* A restricted script does not get the full explanation, because that contains paths. */
static const char *explain(lua_State *L, const LoadFailure *failure) {
  return luacuda_state(L)->restricted ? luacuda_result_info(failure->result)->advice : failure->message;
}

static void load_driver(lua_State *L, const char *which) {
  LoadFailure failure;
  if (!luacuda_state(L)->has_driver) luacuda_spare_descriptor(L);
  if (!luacuda_load_driver(which, &failure)) luacuda_raise(L, failure.result, failure.call, "%s", explain(L, &failure));
  luacuda_state(L)->has_driver = true;
}

void luacuda_need_driver(lua_State *L) {
  if (!luacuda_state(L)->has_driver) load_driver(L, NULL);
}

/* cuda.load([which]) -> {kind, path, version} */
static int load(lua_State *L) {
  const char *which = lua_isnoneornil(L, 1) ? NULL : luacuda_text(L, luacuda_argument(1, "the driver"));
  if (which && !*which) luacuda_argument_error(L, 1, "the driver must be auto, nvidia, cpu or a path, got ''");
  if (which) luacuda_forbid_if_restricted(L, "choosing the driver");
  load_driver(L, which);
  lua_createtable(L, 0, 3);
  luacuda_set_string(L, "kind", luacuda_driver.kind);
  luacuda_set_integer(L, "version", luacuda_driver.version);
  luacuda_set_string(L, "path", luacuda_state(L)->restricted ? NULL : luacuda_driver.path);
  return 1;
}

/* cuda.available() -> true | false, reason */
static int available(lua_State *L) {
  LoadFailure failure;
  bool usable = luacuda_gpu_available(&failure);
  lua_pushboolean(L, usable);
  if (usable) return 1;
  lua_pushfstring(L, "%s: %s", luacuda_result_info(failure.result)->name, explain(L, &failure));
  return 2;
}

/* cuda.describe_result(code) -> the driver's own name and text for it */
static int describe_result(lua_State *L) {
  CUresult code = (CUresult)luacuda_integer(L, luacuda_argument(1, "the code"), 0, INT_MAX);
  const char *name = NULL, *text = NULL;
  luacuda_need_driver(L);
  LUACUDA_CALL_BARE(L, cuGetErrorName, code, &name);
  LUACUDA_CALL_BARE(L, cuGetErrorString, code, &text);
  lua_pushstring(L, name);
  lua_pushstring(L, text);
  return 2;
}

void luacuda_register_driver(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"load", load}, {"available", available}, {"describe_result", describe_result}, {NULL, NULL}};
  luaL_setfuncs(L, functions, 0);
}
