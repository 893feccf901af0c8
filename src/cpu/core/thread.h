/* What the driver remembers about each thread that calls it. */
#ifndef LUACUDA_CPU_CORE_THREAD_H
#define LUACUDA_CPU_CORE_THREAD_H

#include "cpu/core/exports.h"

#include <stdbool.h>

/* With mingw-w64, plain `printf` would mean Microsoft's dialect, which has no %zu. */
#if defined(__MINGW32__) && !defined(__clang__)
#define LUACUDA_PRINTF(format_index) __attribute__((format(gnu_printf, format_index, (format_index) + 1)))
#else
#define LUACUDA_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#endif

enum { DETAIL_SIZE = 2048 };

/* Handles rather than pointers, since another thread may destroy what they name. */
typedef struct {
  uint64_t *items;
  size_t count, capacity;
} Handles;

typedef struct Thread {
  Handles contexts; /* the stack; the last is current */
  Handles streams;  /* what CU_STREAM_PER_THREAD means in each context that it was used in */
  void (*on_exit)(struct Thread *thread);
  bool is_worker, in_callback;
  bool in_per_thread_call; /* the NULL stream means CU_STREAM_PER_THREAD */
  char detail[DETAIL_SIZE];
} Thread;

/* The calling thread's record. Never NULL after ENTER; before it, NULL if the host has no memory. Needs no lock. */
Thread *luacuda_thread(void);

/* Sets the text of luacuda_error_detail for this thread. Needs no lock. */
void luacuda_explain(const char *format, ...) LUACUDA_PRINTF(1);

/* Other programs never ask for that text, so LUACUDA_CPU_LOG=1 prints what they could not tell from a result code: the
 * report of a fault, and the reason why code or a feature was refused. Neither function needs the lock. */
void luacuda_log(const char *text);
void luacuda_log_refusal(CUresult result);

#endif
