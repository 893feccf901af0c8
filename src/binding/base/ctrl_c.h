/* Lets Ctrl-C end a wait in the standard interpreter, without touching any signal handler. */
#ifndef LUACUDA_BINDING_BASE_CTRL_C_H
#define LUACUDA_BINDING_BASE_CTRL_C_H

#include "binding/base/state.h"

/* Makes the state's waits look for Ctrl-C, if the program handles it. */
void luacuda_watch_ctrl_c(lua_State *L, State *state);

/* Pushes the error that the interpreter is about to raise, in its place. */
void luacuda_push_ctrl_c_error(lua_State *L);

#endif
