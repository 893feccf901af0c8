/* The deprecated launches, whose block shape and parameters are set in the function beforehand. A GPU would use what
 * an earlier launch left there; here, a launch fails unless all that it needs was set since the last cuLaunchKernel. */
#include "cpu/module/launch.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_PARAMETER_SPACE = 4096 };

struct LegacyLaunch {
  unsigned block[3], shared_size, parameter_size;
  unsigned char bytes[]; /* the parameter space, then as many flags that tell which of its bytes were set */
};

static size_t parameter_space(const Function *function) {
  size_t needed = function->kernel->parameter_bytes;
  return needed > USUAL_PARAMETER_SPACE ? needed : USUAL_PARAMETER_SPACE;
}

static unsigned char *set_flags(const Function *function) {
  return function->legacy->bytes + parameter_space(function);
}

/* ENTER, then declares `Function *variable`, which has its `legacy`. */
#define ENTER_LEGACY(variable, handle)                                                                                 \
  ENTER_FUNCTION(variable, handle);                                                                                    \
  if (!(variable)->legacy) (variable)->legacy = calloc(1, sizeof(LegacyLaunch) + 2 * parameter_space(variable));       \
  if (!(variable)->legacy) return FAIL_HOST_MEMORY()

CUresult CUDAAPI cuFuncSetBlockShape(CUfunction function, int x, int y, int z) {
  ENTER_LEGACY(found, function);
  if (x < 1 || y < 1 || z < 1) return FAIL(CUDA_ERROR_INVALID_VALUE, "a block cannot be %d x %d x %d", x, y, z);
  memcpy(found->legacy->block, (int[]){x, y, z}, sizeof found->legacy->block);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuFuncSetSharedSize(CUfunction function, unsigned size) {
  ENTER_LEGACY(found, function);
  found->legacy->shared_size = size;
  return CUDA_SUCCESS;
}

static CUresult check_range(const Function *function, long long offset, unsigned size) {
  if (offset >= 0 && (size_t)offset + size <= parameter_space(function)) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "%u bytes at offset %lld lie outside the %zu bytes for parameters", size,
              offset, parameter_space(function));
}

CUresult CUDAAPI cuParamSetSize(CUfunction function, unsigned size) {
  ENTER_LEGACY(found, function);
  TRY(check_range(found, 0, size));
  found->legacy->parameter_size = size;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuParamSetv(CUfunction function, int offset, void *data, unsigned size) {
  ENTER_LEGACY(found, function);
  REQUIRE(data);
  TRY(check_range(found, offset, size));
  memcpy(found->legacy->bytes + offset, data, size);
  memset(set_flags(found) + offset, 1, size);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuParamSeti(CUfunction function, int offset, unsigned value) {
  return cuParamSetv(function, offset, &value, sizeof value);
}

CUresult CUDAAPI cuParamSetf(CUfunction function, int offset, float value) {
  return cuParamSetv(function, offset, &value, sizeof value);
}

/* Every launch sees all of its module's references, so this has nothing to record. */
CUresult CUDAAPI cuParamSetTexRef(CUfunction function, int unit, CUtexref texref) {
  ENTER_FUNCTION(found, function);
  if (unit != CU_PARAM_TR_DEFAULT)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the unit must be CU_PARAM_TR_DEFAULT, not %d", unit);
  return luacuda_texrefs_check(&found->module->texrefs, texref);
}

/* Only a parameter's first byte counts, since a struct's padding need not be set. */
static CUresult check_state(const Function *function) {
  const PtxKernel *kernel = function->kernel;
  if (!function->legacy || function->legacy->block[0] == 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "call cuFuncSetBlockShape first, and again after each cuLaunchKernel");
  for (uint32_t i = 0; i < kernel->parameter_count; i++)
    if (kernel->parameters[i].size && !set_flags(function)[kernel->parameters[i].offset])
      return FAIL(CUDA_ERROR_INVALID_VALUE, "parameter %u, at offset %u, was not set", i + 1,
                  kernel->parameters[i].offset);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuLaunchGridAsync(CUfunction function, int width, int height, CUstream stream) {
  ENTER_FUNCTION(found, function);
  TRY(check_state(found));
  const LegacyLaunch *state = found->legacy;
  LaunchRequest request = {.grid = {(unsigned)width, (unsigned)height, 1},
                           .block = {state->block[0], state->block[1], state->block[2]},
                           .shared_size = state->shared_size,
                           .stream = stream,
                           .buffer = state->bytes,
                           .buffer_size = state->parameter_size};
  return luacuda_launch(context, found, &request);
}

CUresult CUDAAPI cuLaunchGrid(CUfunction function, int width, int height) {
  return cuLaunchGridAsync(function, width, height, NULL);
}

CUresult CUDAAPI cuLaunch(CUfunction function) { return cuLaunchGridAsync(function, 1, 1, NULL); }
