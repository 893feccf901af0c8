/* Loans of contexts and streams. */
#ifndef LUACUDA_BINDING_EMBED_LEND_CONTEXT_H
#define LUACUDA_BINDING_EMBED_LEND_CONTEXT_H

#include "binding/stream/stream.h"

/* Pushes the state's open context for a host's handle, lending it if there is none. Errors name `call`. */
Context *luacuda_lend_context(lua_State *L, const char *call, CUcontext handle);

/* These return the same codes as luacuda_revoke. They neither raise nor allocate. */
CUresult luacuda_revoke_context(lua_State *L, Context *ctx);
CUresult luacuda_revoke_stream(lua_State *L, int index, Stream *stream);

/* These wait for the work that those would wait for, and fail only if the wait gives up. */
Status luacuda_wait_for_borrowers(const Context *ctx);
Status luacuda_wait_for_lent_stream(lua_State *L, int index, const Stream *stream);

/* The result of a revoke after a failed check. Scripts get invalid_value for that, but to a host invalid_value means
 * that nothing was revoked. */
#define LUACUDA_REVOKED_FAILED_CHECK CUDA_ERROR_ILLEGAL_STATE

#endif
