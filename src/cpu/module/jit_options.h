/* The options of a load or a link, and the logs that they ask for. No lock is needed. */
#ifndef LUACUDA_CPU_MODULE_JIT_OPTIONS_H
#define LUACUDA_CPU_MODULE_JIT_OPTIONS_H

#include "cpu/core/lock.h"
#include "cpu/ptx/ptx.h"

typedef struct {
  char *text;
  size_t capacity;
  void **size; /* the caller's slot, which gets the number of bytes used */
} JitLog;

typedef struct {
  JitLog info, error;
  void **wall_time;
  uint64_t started_at;
  bool wants_lines;
} Jit;

/* Options that only tune a GPU's code are accepted and mean nothing. */
CUresult luacuda_jit_begin(Jit *jit, unsigned count, const CUjit_option *options, void **values);
/* Fills in the logs and the time. `failure` is NULL after a success; returns its result, explained. */
CUresult luacuda_jit_end(const Jit *jit, const PtxReport *failure);

#endif
