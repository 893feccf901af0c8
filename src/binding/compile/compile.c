/* The C side of ctx:compile. lua/cuda/compile/init.lua defines the terms program, build and form, and module/symbols.h
 * defines instance and successor. All that the Lua side returns is checked, since a script can replace that code. */
#include "binding/compile/compile.h"

#include "binding/base/lua_modules.h"
#include "binding/base/options.h"
#include "binding/lifetime/metatable.h"
#include "binding/lifetime/overhead.h"
#include "binding/module/module.h"
#include "binding/module/symbols.h"
#include "binding/register.h"
#include "driver/result_info.h"

#include <string.h>

/* Pushes a field, and returns it as text or "". */
static const char *text_field(lua_State *L, int table, const char *field) {
  luaL_checkstack(L, LUA_MINSTACK, "compiling");
  if (lua_getfield(L, table, field) != LUA_TSTRING) {
    lua_pop(L, 1);
    lua_pushliteral(L, "");
  }
  return lua_tostring(L, -1);
}

/* Raises the cuda.compile.Failure on top of the stack. `shift` is added to the number of a bad argument. */
static int raise_failure(lua_State *L, int shift) {
  int failure = lua_gettop(L);
  const char *message = text_field(L, failure, "message"), *name = text_field(L, failure, "name");
  if (*name == '\0') {
    lua_getfield(L, failure, "argument");
    luacuda_argument_error(L, (lua_tointeger(L, -1) == 2 ? 2 : 3) + shift, "%s", message);
  }
  const ResultInfo *info = luacuda_result_named(name);
  const char *call = text_field(L, failure, "call");
  luacuda_push_error(L, info ? (CUresult)info->code : CUDA_ERROR_UNKNOWN, *call ? call : "compile", message);
  lua_getfield(L, failure, "log");
  lua_setfield(L, -2, "log");
  return lua_error(L);
}

/* Calls the function below `count` arguments. Pushes its result and returns true, or pushes its failure or nil. */
static bool attempt(lua_State *L, int count) {
  lua_call(L, count, 2);
  bool made = lua_toboolean(L, -2);
  lua_remove(L, made ? -1 : -2);
  return made;
}

int luacuda_call_compiler(lua_State *L, const char *function, int count, int shift) {
  luaL_checkstack(L, LUA_MINSTACK, "compiling");
  luacuda_spare_descriptor(L);
  luacuda_push_lua_module(L, "cuda.compile");
  lua_getfield(L, -1, function);
  lua_remove(L, -2);
  lua_insert(L, -1 - count);
  return attempt(L, count) ? 1 : raise_failure(L, shift);
}

int luacuda_answer_resources(lua_State *L, const Context *ctx) {
  static const char *const names[] = {"arch", NULL};
  int subject = lua_gettop(L), major = 0, minor = 0;
  Value arch = luacuda_option(luacuda_read_options(L, 2, names), 0);
  lua_pushvalue(L, subject);
  if (luacuda_given(L, arch)) {
    lua_pushstring(L, luacuda_text(L, arch));
  } else {
    if (!ctx) luacuda_argument_error(L, 2, "this kernel belongs to no device, so give an `arch`, such as \"sm_90\"");
    LUACUDA_CALL_BARE(L, cuDeviceComputeCapability, &major, &minor, ctx->device);
    lua_pushfstring(L, "sm_%d%d", major, minor);
  }
  return luacuda_call_compiler(L, "resources", 2, 0);
}

void luacuda_check_compile_arguments(lua_State *L, int first) {
  static const char *const names[] = {"name",    "defines", "include_dirs", "headers",
                                      "options", "kernels", "checked",      NULL};
  luaL_checktype(L, first, LUA_TSTRING);
  luacuda_read_options(L, first + 1, names);
  lua_settop(L, first + 1);
}

enum { PROGRAM = 4, BUILD };

static bool build_next(lua_State *L, bool after_refusal) {
  lua_getfield(L, PROGRAM, "next");
  lua_pushvalue(L, PROGRAM);
  if (after_refusal) lua_pushvalue(L, BUILD);
  return attempt(L, 1 + after_refusal);
}

/* From the arguments (ctx, source [, options]), pushes the program and its first build. */
static void start(lua_State *L, bool ptx_only) {
  luacuda_arg_context(L, 1);
  luacuda_check_compile_arguments(L, 2);
  for (int arg = 1; arg <= 3; arg++) lua_pushvalue(L, arg);
  lua_pushinteger(L, luacuda_driver.version);
  lua_pushboolean(L, ptx_only);
  luacuda_call_compiler(L, "program", 5, 0);
  if (!build_next(L, false)) raise_failure(L, 0);
}

static void record_names(lua_State *L, int module, int build) {
  lua_getfield(L, build, "names");
  luacuda_catalog_extend(L, module, CATALOG_ALIASES, lua_gettop(L));
  lua_getfield(L, build, "probes");
  luacuda_catalog_extend(L, module, CATALOG_PROBES, lua_gettop(L));
  lua_pop(L, 2);
}

/* Pushes the module, or the error with which the driver refused it. */
static CUresult load_build(lua_State *L, int parent, int program, int build) {
  lua_getfield(L, build, "has_lines");
  bool has_lines = lua_toboolean(L, -1);
  lua_pop(L, 1);
  text_field(L, build, "image");
  CUresult result = luacuda_try_load_module(L, parent, -1, has_lines);
  lua_remove(L, -2);
  if (result) return result;
  int index = lua_gettop(L);
  Module *module = (Module *)luacuda_to_object(L, index);
  const char *ptx = text_field(L, build, "ptx");
  if (module->has_unlisted) {
    luacuda_catalog_scan(L, index, (Span){ptx, strlen(ptx)}, (Span){"", 0});
    luacuda_catalog_set(L, index, CATALOG_PTX);
  }
  module->has_unlisted = false;
  record_names(L, index, build);
  text_field(L, build, "log");
  luacuda_catalog_set(L, index, CATALOG_LOG);
  lua_pushvalue(L, program);
  luacuda_catalog_set(L, index, CATALOG_PROGRAM);
  lua_settop(L, index);
  return CUDA_SUCCESS;
}

static int raise_refusal(lua_State *L, int error) {
  lua_pushfstring(L, "%s (with %s)", text_field(L, error, "message"), text_field(L, PROGRAM, "versions"));
  lua_setfield(L, error, "message");
  lua_settop(L, error);
  return lua_error(L);
}

int luacuda_context_compile(lua_State *L) {
  enum { FIRST_ERROR = BUILD + 1, OTHER_BUILD, OTHER_ERROR };
  start(L, false);
  CUresult first = load_build(L, 1, PROGRAM, BUILD);
  if (!first) return 1;
  if (!luacuda_is_refusal(first)) return lua_error(L);
  if (!build_next(L, true)) return raise_refusal(L, FIRST_ERROR);
  CUresult other = load_build(L, 1, PROGRAM, OTHER_BUILD);
  if (!other) return 1;
  /* The driver rejects a cubin for the wrong device without a log, so in that case the PTX's error is more useful. */
  return raise_refusal(L, first == CUDA_ERROR_NO_BINARY_FOR_GPU ? OTHER_ERROR : FIRST_ERROR);
}

/* ctx:compile_ptx(source [, options]) -> PTX, log */
static int context_compile_ptx(lua_State *L) {
  start(L, true);
  text_field(L, BUILD, "ptx");
  text_field(L, BUILD, "log");
  return 2;
}

/* Whether the module at `current` has the kernel or variable already, under another spelling. */
static bool is_present(lua_State *L, int current, int build, const char *expression) {
  lua_getfield(L, build, "names");
  const char *symbol = text_field(L, lua_gettop(L), expression);
  return luacuda_catalog_find(L, current, CATALOG_PARAMETERS, symbol) || luacuda_catalog_variable(L, current, symbol);
}

/* Loads a build as a copy of the module, and pushes it. A copy whose code uses variables becomes the successor. */
static void add_copy(lua_State *L, int module, int program, int build, const char *expression) {
  const char *variable = text_field(L, build, "variable");
  if (*variable && luacuda_arg_module(L, module)->in_use)
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL,
                  "'%s' would be compiled into a second copy of the module, which could not share the variable '%s' "
                  "with the kernels and globals already in use; list it in the `kernels` option of ctx:compile",
                  expression, variable);
  if (load_build(L, module, program, build)) lua_error(L);
  int copy = lua_gettop(L);
  luacuda_catalog_get(L, module, CATALOG_INSTANCES);
  lua_pushvalue(L, copy);
  if (*variable)
    luacuda_catalog_set(L, module, CATALOG_SUCCESSOR);
  else
    lua_setfield(L, -2, expression);
  lua_settop(L, copy);
}

/* Pushes the module that has the new instance. */
static void compile_instance(lua_State *L, int module, int program, int expression) {
  const char *name = lua_tostring(L, expression);
  lua_getfield(L, program, "instantiate");
  lua_pushvalue(L, program);
  lua_pushvalue(L, expression);
  if (!attempt(L, 2)) raise_failure(L, 0);
  int build = lua_gettop(L), current = luacuda_catalog_push_current(L, module);
  if (is_present(L, current, build, name)) {
    record_names(L, current, build);
    lua_settop(L, current);
  } else {
    add_copy(L, module, program, build, name);
  }
}

bool luacuda_instantiate(lua_State *L, int module, int expression) {
  if (luacuda_catalog_get(L, module, CATALOG_PROGRAM) == LUA_TNIL) return false;
  int program = lua_gettop(L);
  luacuda_catalog_find(L, module, CATALOG_INSTANCES, lua_tostring(L, expression));
  if (lua_isnil(L, -1)) compile_instance(L, module, program, expression);
  return true;
}

void luacuda_register_compiler(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"compile", luacuda_context_compile}, {"compile_ptx", context_compile_ptx}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
  luacuda_register_nvrtc(L);
  luacuda_register_cache(L);
}
