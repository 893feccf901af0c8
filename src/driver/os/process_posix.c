/* process.h for POSIX. The channel is a socket, since a write to a broken pipe would raise SIGPIPE in the host. */
#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: environ and syscall */
#endif
#include "driver/os/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* If the host has closed a standard stream, a socket would take its number and get what the host prints. So those
 * numbers are held for the moment by descriptors that cannot be written. Returns an error number. */
static int open_sockets(int ends[2]) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  int held[STDERR_FILENO + 1], count = 0;
  pthread_mutex_lock(&lock);
  for (int number = 0; number <= STDERR_FILENO; number++)
    if (fcntl(number, F_GETFD) < 0) held[count++] = open("/", O_RDONLY | O_CLOEXEC);
  int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
  while (count > 0)
    if (held[--count] >= 0) close(held[count]);
  pthread_mutex_unlock(&lock);
  return error;
}

/* Returns an error number. The child starts with every signal blocked, so that one sent to the host's whole process
 * group, as Ctrl-C is, does not end it. */
static int spawn(pid_t *id, const char *program, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  sigset_t all;
  sigfillset(&all);
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  int error = posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  if (!error) error = posix_spawn(id, program, &actions, &attributes, (char *[]){(char *)program, NULL}, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

bool luacuda_process_start(Process *process, const char *program) {
  int ends[2] = {-1, -1}, error = open_sockets(ends);
  pid_t id = 0;
  if (!error) {
    error = spawn(&id, program, ends[1]);
    close(ends[1]);
    if (error) close(ends[0]);
  }
  *process = (Process){{ends[0], ends[0]}, id};
  errno = error;
  return !error;
}

/* A fork on another thread may hold a copy of the socket, so closing it is not enough. waitpid fails if the host
 * ignores SIGCHLD or has reaped the child itself, and the child is gone then too. */
void luacuda_process_finish(const Process *process) {
  shutdown((int)process->channel.in, SHUT_RDWR);
  close((int)process->channel.in);
  while (waitpid((pid_t)process->id, NULL, 0) < 0 && errno == EINTR) continue;
}

Channel luacuda_process_begin_child(void) {
#ifdef SYS_close_range
  syscall(SYS_close_range, STDERR_FILENO + 1, ~0U, 0);
#endif
  dup2(open(LUACUDA_NULL_DEVICE, O_WRONLY), STDERR_FILENO);
  setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
  return (Channel){STDIN_FILENO, STDIN_FILENO};
}

bool luacuda_channel_write(Channel channel, const void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = send((int)channel.out, (const char *)bytes + done, size - done, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) done += (size_t)count;
  }
  return true;
}

bool luacuda_channel_read(Channel channel, void *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = recv((int)channel.in, (char *)bytes + done, size - done, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return false;
    if (count > 0) done += (size_t)count;
  }
  return true;
}

bool luacuda_channel_wait(Channel channel, int milliseconds) {
  return poll(&(struct pollfd){.fd = (int)channel.in, .events = POLLIN}, 1, milliseconds) > 0;
}
#endif
