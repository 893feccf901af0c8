/* Sends a line to the host's function, or to stderr. */
#include "driver/log.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

typedef struct Sink {
  luacuda_Log function;
  void *data;
  LogSetter *set_theirs;
} Sink;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Sink sink;

void luacuda_log(const char *format, ...) {
  char line[4096];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line, sizeof line, format, arguments);
  va_end(arguments);
  for (char *end = line; (end = strpbrk(end, "\r\n"));) *end = ' ';
  pthread_mutex_lock(&lock);
  Sink current = sink;
  pthread_mutex_unlock(&lock);
  if (current.function)
    current.function(current.data, line);
  else
    fprintf(stderr, "luacuda: %s\n", line);
}

/* Only a change is passed on, since two copies may share with each other. */
int luacuda_log_to(luacuda_Log function, void *data) {
  pthread_mutex_lock(&lock);
  Sink old = sink;
  sink = (Sink){function, data, old.set_theirs};
  pthread_mutex_unlock(&lock);
  return old.set_theirs && (old.function != function || old.data != data) ? old.set_theirs(function, data) : 0;
}

void luacuda_share_log(LogSetter *set_theirs) {
  pthread_mutex_lock(&lock);
  Sink old = sink;
  sink.set_theirs = set_theirs;
  pthread_mutex_unlock(&lock);
  if (old.function && old.set_theirs != set_theirs) set_theirs(old.function, old.data);
}
