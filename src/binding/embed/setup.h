/* Prepares a state for a host. */
#ifndef LUACUDA_BINDING_EMBED_SETUP_H
#define LUACUDA_BINDING_EMBED_SETUP_H

#include "binding/embed/protect.h"

/* The binding's state. A host may need it before any script has required the module. */
State *luacuda_need_state(lua_State *L);

#endif
