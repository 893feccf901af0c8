/* stream:on_done, cuda.poll and cuda.pollfd. */
#include "binding/stream/on_done.h"

#include "binding/lifetime/metatable.h"
#include "binding/order/polling.h"
#include "binding/stream/current_stream.h"
#include "driver/log.h"
#include "driver/result_info.h"

Mailbox *luacuda_mailbox(lua_State *L, State *state) {
  if (luacuda_forked) luacuda_raise(L, CUDA_ERROR_NOT_INITIALIZED, NULL, "%s", luacuda_fork_advice);
  if (state->closed) luacuda_raise(L, CUDA_ERROR_DEINITIALIZED, NULL, "the Lua state is being closed");
  if (!state->mailbox) state->mailbox = luacuda_mailbox_new();
  if (!state->mailbox) luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, NULL, "the host has no memory left for handlers");
  return state->mailbox;
}

static void push_outcome(lua_State *L, Schedule *schedule, const Message *message) {
  char text[FAULT_TEXT_SIZE];
  bool failed_check = luacuda_failures_tell_handler(schedule, message->point, text);
  if (message->result) {
    luacuda_schedule_note_fault_reported(schedule, message->context);
    luacuda_push_error(L, message->result, "on_done", luacuda_result_info(message->result)->advice);
  } else if (failed_check) {
    luacuda_push_error(L, LUACUDA_FAILED_CHECK, "kernel", text);
  } else {
    lua_pushnil(L);
  }
}

/* Runs handlers until the mailbox is empty, counting them in the integer that argument 2 points to. */
static int run_all(lua_State *L) {
  State *state = lua_touserdata(L, 1);
  int *count = lua_touserdata(L, 2);
  for (Message message; luacuda_mailbox_take(state->mailbox, &message);) {
    lua_rawgeti(L, LUA_REGISTRYINDEX, message.handler);
    luaL_unref(L, LUA_REGISTRYINDEX, message.handler);
    push_outcome(L, &state->schedule, &message);
    ++*count;
    lua_call(L, 1, 0);
  }
  return 0;
}

/* If a handler synchronizes, that call must not run the next handler, or the two would finish out of order. */
static int run_protected(lua_State *L, State *state, int *count) {
  if (!state->mailbox || state->in_handler || luacuda_forked) return LUA_OK;
  lua_pushcfunction(L, run_all);
  lua_pushlightuserdata(L, state);
  lua_pushlightuserdata(L, count);
  state->in_handler = true;
  int outcome = lua_pcall(L, 2, 0, 0);
  state->in_handler = false;
  return outcome;
}

int luacuda_run_handlers(lua_State *L, State *state) {
  int count = 0;
  if (run_protected(L, state, &count) != LUA_OK) lua_error(L);
  return count;
}

static int log_error(lua_State *L) {
  luacuda_log("an on_done handler failed while the Lua state was closing: %s", luaL_tolstring(L, 1, NULL));
  return 0;
}

void luacuda_finish_handlers(lua_State *L, State *state) {
  if (!state->mailbox || luacuda_forked) return;
  for (int count = 0; run_protected(L, state, &count) != LUA_OK && count > 0; count = 0) {
    lua_pushcfunction(L, log_error);
    lua_insert(L, -2);
    if (lua_pcall(L, 1, 0, 0) == LUA_OK) continue;
    luacuda_log("an on_done handler failed while the Lua state was closing");
    lua_pop(L, 1);
  }
  luacuda_mailbox_close(state->mailbox);
  state->mailbox = NULL;
}

/* stream:on_done(handler) -> stream */
static int stream_on_done(lua_State *L) {
  Stream *stream = luacuda_arg_stream(L, 1);
  luaL_checktype(L, 2, LUA_TFUNCTION);
  lua_settop(L, 2);
  State *state = stream->object.state;
  Timeline *timeline = luacuda_uncaptured_timeline(L, stream, "on_done");
  Mailbox *mailbox = luacuda_mailbox(L, state);
  luacuda_check(L, luacuda_limit_backlog(timeline));
  int handler = luaL_ref(L, LUA_REGISTRYINDEX);
  Status status = luacuda_mailbox_expect(mailbox, timeline->context, timeline->stream, timeline, handler);
  /* If the work has already failed, that error goes to the handler and is not raised here. */
  Message failure = {handler, status.result, timeline->context, {timeline->id, timeline->last_used}};
  if (luacuda_result_info(status.result)->fatal && luacuda_mailbox_post(mailbox, failure)) status = LUACUDA_OK;
  if (status.result) luaL_unref(L, LUA_REGISTRYINDEX, handler);
  luacuda_check(L, status);
  state->schedule.waiting_handlers++;
  return 1;
}

int luacuda_poll_handlers(lua_State *L, State *state) {
  if (state->mailbox && !state->in_handler && !luacuda_forked) luacuda_mailbox_acknowledge(state->mailbox);
  int count = luacuda_run_handlers(L, state);
  luacuda_release_completed(L, state, RELEASE_NEVER_BLOCKING);
  return count;
}

int luacuda_poll_descriptor(lua_State *L, State *state) {
  int descriptor = luacuda_mailbox_descriptor(luacuda_mailbox(L, state));
  if (descriptor < 0 && luacuda_collect(L, state)) descriptor = luacuda_mailbox_descriptor(luacuda_mailbox(L, state));
  if (descriptor < 0)
    luacuda_raise(L, CUDA_ERROR_OPERATING_SYSTEM, NULL,
                  "cannot open a file descriptor to poll; close some files, or raise the process's limit");
  return descriptor;
}

/* cuda.poll() -> how many handlers ran */
static int poll_handlers(lua_State *L) {
  lua_pushinteger(L, luacuda_poll_handlers(L, luacuda_state(L)));
  return 1;
}

/* cuda.pollfd() -> descriptor */
static int poll_descriptor(lua_State *L) {
  lua_pushinteger(L, luacuda_poll_descriptor(L, luacuda_state(L)));
  return 1;
}

void luacuda_register_handlers(lua_State *L) {
  static const luaL_Reg methods[] = {{"on_done", stream_on_done}, {NULL, NULL}};
  static const luaL_Reg functions[] = {{"poll", poll_handlers}, {"pollfd", poll_descriptor}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_stream_kind, methods);
  luaL_setfuncs(L, functions, 0);
}
