/* This copy's own body of each function of luacuda.h. The public luacuda_X forwards to the luacuda_own_X of the copy
 * that the state uses, so the binding itself calls only these. */
#ifndef LUACUDA_BINDING_EMBED_OWN_H
#define LUACUDA_BINDING_EMBED_OWN_H

#include "luacuda.h"

#define LUACUDA_DECLARE(result, name, parameters, arguments, how, otherwise) result luacuda_own_##name parameters;
LUACUDA_CALLS(LUACUDA_DECLARE)
#undef LUACUDA_DECLARE

#endif
