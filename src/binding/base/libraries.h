/* The Lua side of the optional libraries: their error messages, and core.libraries. */
#ifndef LUACUDA_BINDING_BASE_LIBRARIES_H
#define LUACUDA_BINDING_BASE_LIBRARIES_H

#include "driver/library.h"

#include <lua.h>

/* Pushes and returns the message. It lists the places that were tried, except in restricted mode, which hides paths. */
const char *luacuda_push_library_error(lua_State *L, const LibraryError *error);

#endif
