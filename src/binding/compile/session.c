/* Starts the program in which NVRTC runs, sends it requests, and reads its replies into Lua values. */
#include "binding/compile/session.h"

#include "binding/base/error.h"
#include "binding/base/table.h"
#include "binding/lifetime/overhead.h"
#include "binding/order/polling.h"
#include "driver/loader.h"

#include <errno.h>
#include <string.h>

#define SESSION_TYPE "cuda.nvrtc_session"

enum { CTRL_C_MILLISECONDS = 50 };

struct Session {
  Process process;
  bool is_running;
  bool is_replying; /* an error has left part of a reply unread */
};

static void finish(Session *session) {
  if (session->is_running) luacuda_process_finish(&session->process);
  *session = (Session){0};
}

static int close_session(lua_State *L) {
  finish(luaL_checkudata(L, 1, SESSION_TYPE));
  return 0;
}

/* core.nvrtc_session() -> session */
static int new_session(lua_State *L) {
  *(Session *)lua_newuserdatauv(L, sizeof(Session), 0) = (Session){0};
  luaL_setmetatable(L, SESSION_TYPE);
  return 1;
}

Session *luacuda_opt_session(lua_State *L, int arg) {
  if (!lua_isnil(L, arg)) return luaL_checkudata(L, arg, SESSION_TYPE);
  new_session(L);
  lua_toclose(L, -1);
  return lua_touserdata(L, -1);
}

_Noreturn static void refuse(lua_State *L, const char *reason) {
  char path[LUACUDA_PATH_SIZE] = LUACUDA_NVRTC_PROGRAM;
  if (!luacuda_state(L)->restricted) luacuda_find_nvrtc_program(path);
  luacuda_raise(L, CUDA_ERROR_JIT_COMPILER_NOT_FOUND, "compile",
                "NVRTC runs in the program %s, which is installed with luacuda and cannot be used: %s", path, reason);
}

static void start(lua_State *L, Session *session) {
  char path[LUACUDA_PATH_SIZE];
  luacuda_find_nvrtc_program(path);
  bool started = luacuda_process_start(&session->process, path);
  int error = errno;
  if (!started && luacuda_reclaim_descriptors(L, error)) started = luacuda_process_start(&session->process, path);
  if (!started) refuse(L, strerror(error));
  session->is_running = true;
}

static bool send_request(Channel channel, const Strings lists[NVRTC_LISTS]) {
  bool sent = luacuda_send_number(channel, NVRTC_PROTOCOL);
  for (const Strings *list = lists; list < lists + NVRTC_LISTS; list++) {
    sent = sent && luacuda_send_number(channel, (uint64_t)list->count);
    for (int i = 0; i < list->count; i++)
      sent = sent && luacuda_send_string(channel, list->items[i], strlen(list->items[i]));
  }
  return sent;
}

/* A compile can take minutes, so Ctrl-C ends it as it ends a wait for the device. */
static void await_reply(lua_State *L, Session *session) {
  const WaitLimits *waits = &luacuda_state(L)->schedule.waits;
  while (!luacuda_channel_wait(session->process.channel, CTRL_C_MILLISECONDS)) {
    if (!waits->is_cancelled || !waits->is_cancelled(waits->data)) continue;
    finish(session);
    luacuda_raise_status(L, (Status){LUACUDA_CANCELLED, NULL});
  }
}

/* Reads a string into a field of the table on top of the stack. */
static bool receive_field(lua_State *L, const Session *session, const char *field) {
  uint64_t size = 0;
  if (!luacuda_receive_number(session->process.channel, &size)) return false;
  luaL_Buffer buffer;
  char *bytes = luaL_buffinitsize(L, &buffer, size);
  bool whole = luacuda_channel_read(session->process.channel, bytes, size);
  luaL_pushresultsize(&buffer, whole ? size : 0);
  lua_setfield(L, -2, field);
  return whole;
}

static bool receive_reply(lua_State *L, const Session *session, Strings expressions, NvrtcOutcome *outcome) {
  if (!luacuda_receive_number(session->process.channel, outcome) || !receive_field(L, session, "message")) return false;
  if (*outcome == NVRTC_UNAVAILABLE) {
    lua_getfield(L, -1, "message");
    refuse(L, lua_tostring(L, -1));
  }
  uint64_t count = 0;
  bool whole = receive_field(L, session, "log") && receive_field(L, session, "ptx") &&
               receive_field(L, session, "cubin") && luacuda_receive_number(session->process.channel, &count);
  lua_newtable(L);
  for (int i = 0; whole && count > 0 && i < expressions.count; i++)
    whole = receive_field(L, session, expressions.items[i]);
  lua_setfield(L, -2, "names");
  return whole;
}

bool luacuda_session_ask(lua_State *L, Session *session, const Strings lists[NVRTC_LISTS], NvrtcOutcome *outcome) {
  lua_newtable(L);
  luacuda_set_string(L, "log", "");
  if (session->is_replying) finish(session);
  if (!session->is_running) start(L, session);
  session->is_replying = true;
  /* A program that refuses a request may stop reading it, and its reply says why. */
  if (send_request(session->process.channel, lists)) await_reply(L, session);
  session->is_replying = !receive_reply(L, session, lists[LIST_EXPRESSIONS], outcome);
  return !session->is_replying;
}

void luacuda_register_sessions(lua_State *L) {
  static const luaL_Reg metamethods[] = {{"__close", close_session}, {"__gc", close_session}, {NULL, NULL}};
  luaL_newmetatable(L, SESSION_TYPE);
  luaL_setfuncs(L, metamethods, 0);
  lua_pop(L, 1);
  luacuda_set_function(L, "nvrtc_session", new_session);
}
