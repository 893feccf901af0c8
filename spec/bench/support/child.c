/* A Lua module for talking to a child process with a time limit, which io.popen cannot do. */
#define _GNU_SOURCE
#include <errno.h>
#include <lauxlib.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_STEP_MS = 5 };

static int int_at(lua_State *L, int index) { return (int)luaL_checkinteger(L, index); }

static int milliseconds_at(lua_State *L, int index) { return (int)(luaL_checknumber(L, index) * 1000); }

/* start(shell text) -> a process id, and a socket that is its stdin and stdout. It is killed if this process dies. */
static int start(lua_State *L) {
  const char *command = luaL_checkstring(L, 1);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) return luaL_error(L, "socketpair: %s", strerror(errno));
  pid_t child = fork();
  if (child < 0) return luaL_error(L, "fork: %s", strerror(errno));
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDIN_FILENO);
    dup2(ends[1], STDOUT_FILENO);
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
  }
  close(ends[1]);
  lua_pushinteger(L, child);
  lua_pushinteger(L, ends[0]);
  return 2;
}

/* send(socket, text). It never waits, and raises no SIGPIPE: if the child is gone, `receive` says so. */
static int send_text(lua_State *L) {
  size_t size = 0;
  const char *text = luaL_checklstring(L, 2, &size);
  send(int_at(L, 1), text, size, MSG_NOSIGNAL | MSG_DONTWAIT);
  return 0;
}

/* receive(socket, seconds) -> some bytes, "" if none came in that time, or nil if the child has closed its end */
static int receive(lua_State *L) {
  struct pollfd wanted = {.fd = int_at(L, 1), .events = POLLIN};
  char bytes[4096];
  bool ready = poll(&wanted, 1, milliseconds_at(L, 2)) > 0;
  ssize_t size = ready ? read(wanted.fd, bytes, sizeof bytes) : 0;
  if (ready && size <= 0) return 0;
  lua_pushlstring(L, bytes, (size_t)size);
  return 1;
}

static bool ends_within(pid_t child, int milliseconds, int *status) {
  for (int waited = 0; waitpid(child, status, WNOHANG) != child; waited += WAIT_STEP_MS) {
    if (waited >= milliseconds) return false;
    poll(NULL, 0, WAIT_STEP_MS);
  }
  return true;
}

/* stop(process id, socket, seconds) -> the exit status, or nil if it took longer to end and was killed. Even then the
 * wait has a limit, since a process inside a GPU's driver may not die. */
static int stop(lua_State *L) {
  int child = int_at(L, 1), status = 0;
  close(int_at(L, 2));
  if (!ends_within(child, milliseconds_at(L, 3), &status)) {
    kill(child, SIGKILL);
    ends_within(child, 2000, &status);
    return 0;
  }
  lua_pushinteger(L, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
  return 1;
}

int luaopen_child(lua_State *L) {
  static const luaL_Reg functions[] = {
      {"start", start}, {"send", send_text}, {"receive", receive}, {"stop", stop}, {NULL, NULL}};
  luaL_newlib(L, functions);
  return 1;
}
