/* Each thread's record, and the text that explains its last failure. */
#include "cpu/core/thread.h"

#include "driver/text/setting.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static pthread_once_t key_once = PTHREAD_ONCE_INIT;
static pthread_key_t key;
static bool key_exists;

static void forget_thread(void *record) {
  Thread *thread = record;
  if (thread->on_exit) thread->on_exit(thread);
  free(thread->contexts.items);
  free(thread->streams.items);
  free(thread);
}

static void create_key(void) { key_exists = pthread_key_create(&key, forget_thread) == 0; }

Thread *luacuda_thread(void) {
  pthread_once(&key_once, create_key);
  if (!key_exists) return NULL;
  Thread *thread = pthread_getspecific(key);
  if (thread) return thread;
  thread = calloc(1, sizeof *thread);
  if (!thread || pthread_setspecific(key, thread) == 0) return thread;
  free(thread);
  return NULL;
}

void luacuda_explain(const char *format, ...) {
  Thread *thread = luacuda_thread();
  if (!thread) return;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(thread->detail, sizeof thread->detail, format, arguments);
  va_end(arguments);
}

const char *luacuda_error_detail(void) {
  const Thread *thread = luacuda_thread();
  return thread && thread->detail[0] ? thread->detail : NULL;
}

void luacuda_log(const char *text) {
  if (setting_is(getenv("LUACUDA_CPU_LOG"), "1")) fprintf(stderr, "luacuda CPU driver: %s\n", text);
}

void luacuda_log_refusal(CUresult result) {
  bool is_refusal = result == CUDA_ERROR_NOT_SUPPORTED || result == CUDA_ERROR_NO_BINARY_FOR_GPU ||
                    result == CUDA_ERROR_INVALID_PTX || result == CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
  if (is_refusal && luacuda_thread()) luacuda_log(luacuda_thread()->detail);
}
