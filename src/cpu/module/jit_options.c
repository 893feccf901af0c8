/* The options of a load or a link, and the logs that they ask for. */
#include "cpu/module/jit_options.h"

#include "cpu/os/os.h"

#include <stdio.h>
#include <string.h>

/* A numeric option is stored in the pointer itself, and only its low 32 bits count. */
static void size_log(JitLog *log, void **slot) {
  log->size = slot;
  log->capacity = (uint32_t)(uintptr_t)*slot;
}

CUresult luacuda_jit_begin(Jit *jit, unsigned count, const CUjit_option *options, void **values) {
  *jit = (Jit){.started_at = luacuda_os_now()};
  if (count && (!options || !values)) return FAIL(CUDA_ERROR_INVALID_VALUE, "the options or their values are NULL");
  for (unsigned i = 0; i < count; i++) {
    switch (options[i]) {
    case CU_JIT_WALL_TIME: jit->wall_time = &values[i]; break;
    case CU_JIT_INFO_LOG_BUFFER: jit->info.text = values[i]; break;
    case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: size_log(&jit->info, &values[i]); break;
    case CU_JIT_ERROR_LOG_BUFFER: jit->error.text = values[i]; break;
    case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: size_log(&jit->error, &values[i]); break;
    case CU_JIT_GENERATE_LINE_INFO: jit->wants_lines = (unsigned)(uintptr_t)values[i] != 0; break;
    case CU_JIT_GLOBAL_SYMBOL_COUNT:
      if (values[i]) return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver cannot bind symbols to host addresses");
      break;
    default:
      if ((unsigned)options[i] > CU_JIT_SPLIT_COMPILE)
        return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid JIT option", (int)options[i]);
    }
  }
  return CUDA_SUCCESS;
}

static void write_log(const JitLog *log, const char *text) {
  if (!log->size) return;
  bool has_room = log->text && log->capacity;
  if (has_room) snprintf(log->text, log->capacity, "%s", text);
  *log->size = (void *)(uintptr_t)(has_room ? strlen(log->text) : 0);
}

CUresult luacuda_jit_end(const Jit *jit, const PtxReport *failure) {
  float milliseconds = (float)(luacuda_os_now() - jit->started_at) / 1e6F;
  if (jit->wall_time) memcpy(jit->wall_time, &milliseconds, sizeof milliseconds);
  write_log(&jit->info, "");
  write_log(&jit->error, failure ? failure->text : "");
  return failure ? FAIL(failure->result, "%s", failure->text) : CUDA_SUCCESS;
}
