/* The operating system's side of os.h, for POSIX. */
#ifndef _WIN32
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT: dladdr and pipe2 */
#endif
#include "driver/os/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows writes to it */
const char *luacuda_path_variable(const char *name, char storage[LUACUDA_PATH_SIZE]) {
  (void)storage;
  return getenv(name);
}

/* dlopen has no error code, so we read its message. That quotes the name as we gave it only if no file was found. A
 * file that was found appears with its full path, and a missing dependency appears under its own name. */
static bool means_not_found(const char *reason, const char *name) {
  const char *quoted = strstr(reason, name);
  bool as_given = quoted && (quoted == reason || quoted[-1] == ' ') && quoted[strlen(name)] == ':';
  return as_given && strstr(reason, strerror(ENOENT));
}

void *luacuda_library_open(const char *name, LibraryFailure *failure) {
  void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  if (library) return library;
  const char *reason = dlerror();
  if (!reason) reason = "no reason given";
  failure->absent = means_not_found(reason, name);
  snprintf(failure->reason, sizeof failure->reason, "%s", reason);
  return NULL;
}

void *luacuda_library_loaded(const char *name) { return dlopen(name, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD); }

LibraryFunction luacuda_library_function(void *library, const char *symbol) {
  void *address = dlsym(library, symbol);
  LibraryFunction function;
  memcpy(&function, &address, sizeof function);
  return function;
}

static const char *file_containing(LibraryFunction function) {
  void *address;
  memcpy(&address, &function, sizeof address);
  Dl_info info;
  return dladdr(address, &info) ? info.dli_fname : NULL;
}

bool luacuda_library_path(LibraryFunction function, char path[LUACUDA_PATH_SIZE]) {
  const char *file = file_containing(function);
  char folder[LUACUDA_PATH_SIZE] = "";
  if (!file || (*file != '/' && !getcwd(folder, sizeof folder))) return false;
  return snprintf(path, LUACUDA_PATH_SIZE, "%s%s%s", folder, *folder ? "/" : "", file) < LUACUDA_PATH_SIZE;
}

void luacuda_pin_self(char folder[LUACUDA_PATH_SIZE]) {
  folder[0] = '\0';
  const char *file = file_containing((LibraryFunction)means_not_found);
  if (!file) return;
  (void)dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NOLOAD | RTLD_NODELETE);
  char *absolute = realpath(file, NULL);
  if (!absolute) return;
  size_t length = (size_t)(strrchr(absolute, '/') + 1 - absolute);
  if (length < LUACUDA_PATH_SIZE) snprintf(folder, length + 1, "%s", absolute);
  free(absolute);
}

void luacuda_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
  pthread_atfork(before, in_parent, in_child);
}

enum { SECOND = 1000000000 };

uint64_t luacuda_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

void luacuda_sleep(uint64_t nanoseconds) {
  nanosleep(&(struct timespec){(time_t)(nanoseconds / SECOND), (long)(nanoseconds % SECOND)}, NULL);
}

bool luacuda_handles_ctrl_c(void) {
  struct sigaction action;
  return sigaction(SIGINT, NULL, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

bool luacuda_wakeup_open(Wakeup *wakeup) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0) return false;
  *wakeup = (Wakeup){.reader = ends[0], .writer = ends[1]};
  return true;
}

void luacuda_wakeup_raise(const Wakeup *wakeup) {
  while (write(wakeup->writer, "", 1) < 0 && errno == EINTR) {
  }
}

void luacuda_wakeup_clear(const Wakeup *wakeup) {
  char bytes[16];
  while (read(wakeup->reader, bytes, sizeof bytes) > 0) {
  }
}

void luacuda_wakeup_close(const Wakeup *wakeup) {
  close(wakeup->reader);
  close(wakeup->writer);
}
#endif
