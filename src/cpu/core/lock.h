/* The driver's lock, and the macros with which an exported function starts and fails.
 *
 * One lock guards all of the driver's state. An exported function holds it from ENTER until it returns, and every
 * internal function expects it to be held unless its comment says otherwise. Queued work runs without it.
 *
 * A function whose comment says "May block" can release the lock while it waits. Another thread may destroy any object
 * meanwhile, so the caller must retain the objects that it uses afterwards. */
#ifndef LUACUDA_CPU_CORE_LOCK_H
#define LUACUDA_CPU_CORE_LOCK_H

#include "cpu/core/exports.h"
#include "cpu/core/thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Sets the thread's error text and gives `code`. Every failure uses it, so that the text is never an older
 * failure's. */
#define FAIL(code, ...) (luacuda_explain(__VA_ARGS__), luacuda_log_refusal(code), (code))
#define FAIL_HOST_MEMORY() FAIL(CUDA_ERROR_OUT_OF_MEMORY, "the host has no memory left")

/* Returns the result of `call` unless it is success. */
#define TRY(call)                                                                                                      \
  do {                                                                                                                 \
    CUresult tried_ = (call);                                                                                          \
    if (tried_ != CUDA_SUCCESS) return tried_;                                                                         \
  } while (0)

/* Returns invalid_value if the argument is NULL. */
#define REQUIRE(pointer)                                                                                               \
  do {                                                                                                                 \
    if (!(pointer)) return FAIL(CUDA_ERROR_INVALID_VALUE, "the argument '%s' is NULL", #pointer);                      \
  } while (0)

/* Returns an error before cuInit, after a fork or inside a callback; else holds the lock until the scope ends. */
#define ENTER()                                                                                                        \
  __attribute__((cleanup(luacuda_leave))) const CUresult entered_ = luacuda_enter();                                   \
  if (entered_ != CUDA_SUCCESS) return entered_

/* Calls `start` unless an earlier one succeeded; from its success on, ENTER lets callers in. Takes the lock itself. */
CUresult luacuda_initialize(CUresult (*start)(void));

/* True in the child of a fork, where the lock may be held by a thread that is gone. Needs no lock. */
bool luacuda_forked(void);

CUresult luacuda_enter(void);
void luacuda_leave(const CUresult *entered);

/* For long work inside an exported function, and for queued work that needs the driver's state. */
void luacuda_lock(void);
void luacuda_unlock(void);

/* Waits for `condition` to be signalled. */
void luacuda_wait(pthread_cond_t *condition);

/* The same for at most this long, which is under a second. */
void luacuda_wait_briefly(pthread_cond_t *condition, uint64_t nanoseconds);

/* Waking a thread takes longer than a small kernel, so a thread that expects news soon spins before it sleeps. */
typedef struct {
  atomic_uint news; /* whoever has news increments this */
  unsigned misses, turns_to_skip;
} Spinner;

/* Spins without the lock until there is news, for some microseconds at most. After spins in vain, as on a busy machine,
 * it mostly returns at once. May block. */
void luacuda_spin(Spinner *spinner);

#endif
