/* Compiles the variants of a Lua kernel and loads them into contexts. variant.h defines the terms. */
#include "binding/lua_kernel/variant.h"

#include "binding/base/table.h"
#include "binding/context/kernel_fault.h"
#include "driver/invariant.h"

#include <string.h>

/* A variant's user values, of which the compiler returns the first four. BY_CONTEXT has weak keys. */
enum { GUARD = 1, NAME, BODY, LAYOUT, BY_CONTEXT, VARIANT_VALUES = BY_CONTEXT };

/* A loaded variant's user values. */
enum { MODULE = 1, LOADED_NAME, LOADED_LAYOUT, LOADED_VALUES = LOADED_LAYOUT };

/* The line that lua/cuda/gpu/ptx/grid_barrier.lua adds to a kernel that calls gpu.sync_grid. */
static const char GRID_BARRIER[] = "\n.global .align 8 .u64 grid_barrier;";

Variant *luacuda_new_variant(lua_State *L, int compiler, int subject, const Arguments *arguments) {
  const ArgumentTypes *types = &arguments->types;
  Variant *variant = lua_newuserdatauv(L, sizeof *variant, VARIANT_VALUES);
  int index = lua_gettop(L);
  *variant = (Variant){.types = *types};
  lua_pushvalue(L, compiler);
  lua_pushvalue(L, subject);
  luacuda_push_types(L, types);
  lua_pushboolean(L, types->wide_launch);
  lua_pushboolean(L, types->rules & KERNELS_INTERRUPTIBLE);
  lua_pushboolean(L, types->rules & KERNELS_RESTRICTED);
  lua_call(L, 5, LAYOUT);
  lua_Integer bad_argument = lua_isinteger(L, index + NAME) ? lua_tointeger(L, index + NAME) : 0;
  if (bad_argument >= 1 && bad_argument <= types->count + 1)
    luacuda_argument_error(L, arguments->first + (int)bad_argument - 1, "%s", lua_tostring(L, index + BODY));
  variant->guard = luacuda_seal_guard(L, index + GUARD);
  if (!variant->guard || lua_type(L, index + NAME) != LUA_TSTRING || lua_type(L, index + BODY) != LUA_TSTRING)
    luaL_error(L, "the compiler must give a guard, a name, PTX and parameters");
  variant->layout = luacuda_new_layout(L, index + LAYOUT, types, variant->guard);
  lua_replace(L, index + LAYOUT);
  luacuda_push_table(L, "k");
  LUACUDA_ASSERT(lua_gettop(L) == index + VARIANT_VALUES);
  for (int value = VARIANT_VALUES; value > 0; value--) lua_setiuservalue(L, index, value);
  luacuda_push_variant_anchors(L, index);
  lua_pushvalue(L, index);
  lua_pushboolean(L, 1);
  lua_rawset(L, -3);
  lua_pop(L, 1);
  return variant;
}

void luacuda_push_variant_anchors(lua_State *L, int index) {
  lua_getiuservalue(L, index, GUARD);
  luacuda_push_guard_anchors(L, -1);
  lua_remove(L, -2);
}

void luacuda_push_variant_name(lua_State *L, int index) { lua_getiuservalue(L, index, NAME); }

/* PTX 7.0 is what CUDA 11.0 reads. A target of sm_70 lets the threads of a warp wait for each other, and the driver
 * compiles it for any later device. */
void luacuda_push_variant_ptx(lua_State *L, int index, const Context *ctx) {
  int major = 7;
  if (ctx)
    LUACUDA_CALL_BARE(L, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, ctx->device);
  lua_pushfstring(L, ".version 7.0\n.target sm_%d\n.address_size 64\n\n",
                  major >= 7   ? 70
                  : major >= 5 ? 10 * major
                               : 35);
  lua_getiuservalue(L, index, BODY);
  lua_concat(L, 2);
  const char *ptx = lua_tostring(L, -1);
  if (major < 6 && (strstr(ptx, "atom.global.add.f64 ") || strstr(ptx, "atom.shared.add.f64 ")))
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, NULL,
                  "gpu.atomic_add and gpu.atomic_sub of f64 need a device of sm_60 or later, and this one is of the "
                  "sm_%d0 generation; add f32 or i64 elements instead",
                  major);
}

/* Pushes the module for the PTX at `ptx`. Variants that differ only in which closure they called share one, which
 * spares the driver's compiler. */
static Module *push_module(lua_State *L, int reporter, int ptx) {
  if (lua_getiuservalue(L, reporter, LUACUDA_PAYLOAD) == LUA_TNIL) {
    luacuda_push_table(L, "v");
    lua_copy(L, -1, -2);
    lua_setiuservalue(L, reporter, LUACUDA_PAYLOAD);
  }
  int modules = lua_gettop(L);
  lua_pushvalue(L, ptx);
  if (lua_rawget(L, modules) == LUA_TNIL) {
    luacuda_load_module(L, reporter, ptx);
    lua_pushvalue(L, ptx);
    lua_pushvalue(L, -2);
    lua_rawset(L, modules);
  }
  lua_replace(L, modules);
  lua_settop(L, modules);
  return luacuda_arg_module(L, modules);
}

static Loaded *new_loaded(lua_State *L, int index, int context) {
  Loaded *loaded = lua_newuserdatauv(L, sizeof *loaded, LOADED_VALUES);
  int self = lua_gettop(L), reporter = self + 1, ptx = self + 2;
  *loaded = (Loaded){.layout = ((const Variant *)lua_touserdata(L, index))->layout};
  luacuda_push_fault_reporter(L, context);
  luacuda_push_variant_ptx(L, index, luacuda_arg_context(L, context));
  Module *module = push_module(L, reporter, ptx);
  lua_setiuservalue(L, self, MODULE);
  lua_getiuservalue(L, index, LAYOUT);
  lua_setiuservalue(L, self, LOADED_LAYOUT);
  lua_getiuservalue(L, index, NAME);
  luacuda_find_function(L, module, lua_tostring(L, -1), lua_tostring(L, -1), &loaded->function);
  lua_setiuservalue(L, self, LOADED_NAME);
  const Layout *layout = loaded->layout;
  loaded->function.offsets = (ParameterOffsets){&layout->parameters[0].offset,
                                                layout->count + 2 * layout->reports_faults, sizeof(PackedParameter)};
  loaded->function.always_cooperative = strstr(lua_tostring(L, ptx), GRID_BARRIER) != NULL;
  if (layout->reports_faults) loaded->faults = luacuda_fault_table(L, reporter);
  lua_settop(L, self);
  return loaded;
}

Loaded *luacuda_load_variant(lua_State *L, int index, int context) {
  lua_getiuservalue(L, index, BY_CONTEXT);
  lua_pushvalue(L, context);
  if (lua_rawget(L, -2) == LUA_TNIL) {
    lua_pop(L, 1);
    new_loaded(L, index, context);
    lua_pushvalue(L, context);
    lua_pushvalue(L, -2);
    lua_rawset(L, -4);
  }
  lua_remove(L, -2);
  Variant *variant = lua_touserdata(L, index);
  variant->loaded_in = luacuda_arg_context(L, context)->id;
  return variant->loaded = lua_touserdata(L, -1);
}

Loaded *luacuda_push_latest_loaded(lua_State *L, int index) {
  const Variant *variant = lua_touserdata(L, index);
  lua_getiuservalue(L, index, BY_CONTEXT);
  for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
    if (lua_touserdata(L, -1) == variant->loaded && luacuda_to_object(L, -2)->liveness == OBJECT_OPEN)
      return variant->loaded;
  return NULL;
}
