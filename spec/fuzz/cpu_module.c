/* Fuzzes the CPU driver's loading of modules: its fatbin reader, and the parsing, linking and decoding of PTX. */
#include "binding/image/cubin.h"
#include "cpu/core/exports.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum { LOG_SIZE = 256 };

static void make_context_once(void) {
  static CUcontext context;
  if (context) return;
  CUresult result = cuInit(0);
  if (result == CUDA_SUCCESS) result = cuCtxCreate_v2(&context, 0, 0);
  assert(result == CUDA_SUCCESS);
}

/* The driver is given no length, so it is the caller that must refuse a binary that is cut off. */
static bool is_whole(Span image) {
  Span ptx;
  Problem problem;
  switch (luacuda_image_kind(image)) {
  case IMAGE_CUBIN: return luacuda_cubin_check(image, &problem);
  case IMAGE_FATBIN: return luacuda_fatbin_check(image, &ptx, &problem);
  default: return true;
  }
}

static void load(const char *image) {
  char log[LOG_SIZE] = "";
  CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  void *values[] = {log, (void *)LOG_SIZE}; /* NOLINT(performance-no-int-to-ptr): the ABI puts numbers in pointers */
  CUmodule module;
  CUresult result = cuModuleLoadDataEx(&module, image, 2, options, values);
  assert(memchr(log, '\0', sizeof log));
  assert(result != CUDA_ERROR_INVALID_PTX || log[0] != '\0');
  if (result != CUDA_SUCCESS) return;
  result = cuModuleUnload(module);
  assert(result == CUDA_SUCCESS);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  make_context_once();
  char *image = calloc(size + 1, 1);
  assert(image);
  memcpy(image, data, size);
  if (is_whole((Span){image, size})) load(image);
  free(image);
  return 0;
}
