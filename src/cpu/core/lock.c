/* The driver's lock, and the checks that every call passes on its way in. */
#ifndef _POSIX_C_SOURCE
#define _POSIX_C_SOURCE 200809L /* NOLINT: clock_gettime */
#endif
#include "cpu/core/lock.h"

#include "cpu/os/os.h"

#include <time.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_watch = PTHREAD_ONCE_INIT;
static atomic_bool initialized, forked;

void luacuda_lock(void) { pthread_mutex_lock(&lock); }

void luacuda_unlock(void) { pthread_mutex_unlock(&lock); }

void luacuda_wait(pthread_cond_t *condition) { pthread_cond_wait(condition, &lock); }

void luacuda_wait_briefly(pthread_cond_t *condition, uint64_t nanoseconds) {
  enum { SECOND = 1000000000 };
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  nanoseconds += (uint64_t)until.tv_nsec;
  until.tv_sec += (time_t)(nanoseconds / SECOND);
  until.tv_nsec = (long)(nanoseconds % SECOND);
  pthread_cond_timedwait(condition, &lock, &until);
}

void luacuda_spin(Spinner *spinner) {
  enum { SPIN_NANOSECONDS = 50000, MAX_MISSES = 8 };
  if (spinner->turns_to_skip > 0) {
    spinner->turns_to_skip--;
    return;
  }
  unsigned seen = atomic_load_explicit(&spinner->news, memory_order_relaxed);
  bool is_locked = false;
  luacuda_unlock();
  for (uint64_t ends = luacuda_os_now() + SPIN_NANOSECONDS; !is_locked && luacuda_os_now() < ends;)
    is_locked = atomic_load_explicit(&spinner->news, memory_order_relaxed) != seen && !pthread_mutex_trylock(&lock);
  if (!is_locked) luacuda_lock();
  spinner->misses = is_locked ? 0 : spinner->misses + (spinner->misses < MAX_MISSES);
  spinner->turns_to_skip = (1U << spinner->misses) / 2 - (spinner->misses > 0);
}

bool luacuda_forked(void) { return forked; }

static void note_fork(void) { forked = true; }

static void watch_forks(void) { luacuda_os_on_fork(note_fork); }

static CUresult check_caller(void) {
  if (forked)
    return FAIL(CUDA_ERROR_NOT_INITIALIZED,
                "this process is a fork of one that had called cuInit; fork first, or exec");
  const Thread *thread = luacuda_thread();
  if (!thread) return FAIL_HOST_MEMORY();
  if (thread->in_callback) return FAIL(CUDA_ERROR_NOT_PERMITTED, "a stream callback must not call the driver");
  return CUDA_SUCCESS;
}

CUresult luacuda_initialize(CUresult (*start)(void)) {
  TRY(check_caller());
  pthread_once(&fork_watch, watch_forks);
  luacuda_lock();
  CUresult result = initialized ? CUDA_SUCCESS : start();
  initialized = result == CUDA_SUCCESS;
  luacuda_unlock();
  return result;
}

CUresult luacuda_enter(void) {
  TRY(check_caller());
  if (!initialized) return FAIL(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not succeeded yet");
  luacuda_lock();
  return CUDA_SUCCESS;
}

void luacuda_leave(const CUresult *entered) {
  if (*entered == CUDA_SUCCESS) luacuda_unlock();
}
