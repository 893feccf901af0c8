/* Peer access, by which one context's kernels use another's memory. */
#ifndef LUACUDA_BINDING_CONTEXT_PEER_H
#define LUACUDA_BINDING_CONTEXT_PEER_H

#include "binding/context/context.h"

/* Whether the kernels of `ctx` can use the device memory of `peer`. */
bool luacuda_context_reaches(const Context *ctx, const Context *peer);

void luacuda_register_peers(lua_State *L);

#endif
