/* A *reporter* is the hidden object that owns a context's fault records (order/fault_record.h). */
#ifndef LUACUDA_BINDING_CONTEXT_KERNEL_FAULT_H
#define LUACUDA_BINDING_CONTEXT_KERNEL_FAULT_H

#include "binding/context/context.h"

/* Pushes the reporter of the context at index `context`. It lives as long as the context. The modules of Lua kernels
 * are its children, so the records outlive their work. Its LUACUDA_PAYLOAD slot is nil until the caller sets it. */
void luacuda_push_fault_reporter(lua_State *L, int context);

/* The records of the reporter at `index`, which last as long as it does. Allocates no Lua memory. */
FaultTable *luacuda_fault_table(lua_State *L, int index);

void luacuda_register_fault_reporters(lua_State *L);

#endif
