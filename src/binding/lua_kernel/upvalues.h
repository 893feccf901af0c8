/* An upvalue guard records what the compiler read from outside a Lua kernel, so that a launch can check that those
 * values have not changed. upvalues.c defines the terms. */
#ifndef LUACUDA_BINDING_LUA_KERNEL_UPVALUES_H
#define LUACUDA_BINDING_LUA_KERNEL_UPVALUES_H

#include "binding/base/state.h"

/* Numbers up to this are handled in 32 bits. It is `narrow` in lua/cuda/gpu/ir/limits.lua. */
#define LUACUDA_NARROW ((lua_Integer)1 << 30)

/* A hidden argument is a number that the guard reads for each launch and passes on, instead of comparing it. */
enum { LUACUDA_MAX_ARGUMENTS = 64, LUACUDA_MAX_HIDDEN = 96 };

typedef struct UpvalueGuard UpvalueGuard;

int luacuda_hidden_count(const UpvalueGuard *guard);
bool luacuda_hidden_is_integer(const UpvalueGuard *guard, int hidden);

/* The integer, or the bits of the float, that the guard last read. */
lua_Integer luacuda_hidden_bits(const UpvalueGuard *guard, int hidden);

/* cuda.core.upvalue_guard(fn) */
int luacuda_new_guard(lua_State *L);

/* Seals the guard at `index`: it records no more reads, and drops its references to what it need not keep alive.
 * Returns NULL if the value is not an unsealed guard. */
const UpvalueGuard *luacuda_seal_guard(lua_State *L, int index);

/* Pushes the guard's anchors, the table that luacuda_upvalues_unchanged needs. Its values are weak; its keys are
 * not. */
void luacuda_push_guard_anchors(lua_State *L, int index);

/* Repeats the recorded reads from the function at `subject`, and returns whether they give the same values. The anchors
 * must be on top of the stack. On success the values read stay on the stack; on failure they and the anchors are
 * popped. An _ENV's __index function may run. */
bool luacuda_upvalues_unchanged(lua_State *L, const UpvalueGuard *guard, int subject);

#endif
