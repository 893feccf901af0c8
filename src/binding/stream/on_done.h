/* Completion handlers: Lua functions that run on Lua's thread after queued work has finished. */
#ifndef LUACUDA_BINDING_STREAM_ON_DONE_H
#define LUACUDA_BINDING_STREAM_ON_DONE_H

#include "binding/base/state.h"
#include "binding/stream/mailbox.h"

/* The state's mailbox, made on first use. */
Mailbox *luacuda_mailbox(lua_State *L, State *state);

/* Runs the handlers whose work is done, and returns how many. One that raises leaves the rest for the next call. */
int luacuda_run_handlers(lua_State *L, State *state);

/* For lua_close: runs the last handlers, logging their errors, and closes the mailbox. */
void luacuda_finish_handlers(lua_State *L, State *state);

/* The bodies of cuda.poll and cuda.pollfd. Both may raise. */
int luacuda_poll_handlers(lua_State *L, State *state);
int luacuda_poll_descriptor(lua_State *L, State *state);

void luacuda_register_handlers(lua_State *L);

#endif
