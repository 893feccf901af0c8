/* A variant is a Lua kernel compiled for one list of argument types and one set of upvalue values. Its PTX belongs to
 * no context. It is loaded into each context in which it is launched, and a Loaded is one such copy. */
#ifndef LUACUDA_BINDING_LUA_KERNEL_VARIANT_H
#define LUACUDA_BINDING_LUA_KERNEL_VARIANT_H

#include "binding/launch/plan.h"
#include "binding/lua_kernel/classify.h"
#include "binding/lua_kernel/upvalues.h"

/* A userdata. Its references to contexts are weak, so a kernel keeps no context alive. */
typedef struct Variant {
  ArgumentTypes types;
  const UpvalueGuard *guard;
  const Layout *layout;
  struct Loaded *loaded; /* the copy last used; valid only while the context `loaded_in` is open */
  uint64_t loaded_in;    /* the id of that context */
  uint64_t used;         /* the kernel's clock when it was last chosen, for eviction */
} Variant;

/* A userdata that keeps its variant's module and layout. It lives while both the variant and the context do. */
typedef struct Loaded {
  Function function;
  const Layout *layout;
  FaultTable *faults;
  uint64_t serial; /* unique within its kernel, unlike an address, which can be reused */
} Loaded;

/* Compiles the function at `subject` with the compiler at `compiler`, and pushes the variant. Runs Lua code. */
Variant *luacuda_new_variant(lua_State *L, int compiler, int subject, const Arguments *arguments);

/* Pushes the guard's anchors of the variant at `index`, which keep the variant alive. */
void luacuda_push_variant_anchors(lua_State *L, int index);

/* Pushes the variant's PTX for a context's device or, given NULL, for any recent one. */
void luacuda_push_variant_ptx(lua_State *L, int index, const Context *ctx);

/* Pushes the variant at `index` as loaded into the context at `context`. */
Loaded *luacuda_load_variant(lua_State *L, int index, int context);

/* Pushes the variant at `index` as it was last loaded. Gives NULL if it never was, or if that context is closed. */
Loaded *luacuda_push_latest_loaded(lua_State *L, int index);

/* Pushes the name of the variant's entry. */
void luacuda_push_variant_name(lua_State *L, int index);

#endif
