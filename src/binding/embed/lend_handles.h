/* Loans of kernels and events. */
#ifndef LUACUDA_BINDING_EMBED_LEND_HANDLES_H
#define LUACUDA_BINDING_EMBED_LEND_HANDLES_H

#include "binding/lifetime/object.h"

/* The object that a revoke of this kernel or event closes, or NULL if it is neither a lent kernel nor a lent event. */
Object *luacuda_handle_loan(Object *object);

/* Takes that object, and returns the same codes as luacuda_revoke. Neither raises nor allocates. */
CUresult luacuda_revoke_handle(lua_State *L, Object *loan);

#endif
