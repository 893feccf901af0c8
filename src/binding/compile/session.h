/* A session is the child process in which NVRTC runs (src/nvrtc/main.c), for the length of one ctx:compile. It is a
 * to-be-closed userdata, and its process starts with the first request. */
#ifndef LUACUDA_BINDING_COMPILE_SESSION_H
#define LUACUDA_BINDING_COMPILE_SESSION_H

#include "binding/base/state.h"
#include "driver/nvrtc_messages.h"

typedef struct Session Session;

typedef struct Strings {
  const char **items;
  int count;
} Strings;

/* The session at `arg` or, if that is nil, a new one that is pushed, and closed when the running function ends. */
Session *luacuda_opt_session(lua_State *L, int arg);

/* Sends a request and pushes the reply: {message, log, ptx, cubin, names}, where `names` is keyed by expression.
 * Returns false, with only `log` certain to be set, if NVRTC crashed. */
bool luacuda_session_ask(lua_State *L, Session *session, const Strings lists[NVRTC_LISTS], NvrtcOutcome *outcome);

/* Adds core.nvrtc_session. */
void luacuda_register_sessions(lua_State *L);

#endif
