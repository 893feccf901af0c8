/* cuLaunchKernelEx, which takes a launch's shape in a struct, together with a list of attributes. */
#include "cpu/module/launch.h"

static CUresult read_attribute(const CUlaunchAttribute *attribute, bool *cooperative) {
  switch (attribute->id) {
  case CU_LAUNCH_ATTRIBUTE_COOPERATIVE: *cooperative = attribute->value.cooperative != 0; return CUDA_SUCCESS;
  case CU_LAUNCH_ATTRIBUTE_IGNORE:
  case CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW:
  case CU_LAUNCH_ATTRIBUTE_PRIORITY:
  case CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: return CUDA_SUCCESS; /* these change only a GPU's speed */
  case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION: return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no clusters");
  default: return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no launch attribute %d", (int)attribute->id);
  }
}

CUresult CUDAAPI cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **params, void **extra) {
  REQUIRE(config);
  if (config->numAttrs) REQUIRE(config->attrs);
  bool cooperative = false;
  for (unsigned i = 0; i < config->numAttrs; i++) TRY(read_attribute(&config->attrs[i], &cooperative));
  LaunchRequest request = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                           .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                           .shared_size = config->sharedMemBytes,
                           .stream = config->hStream,
                           .pointers = params,
                           .cooperative = cooperative};
  return luacuda_launch_kernel(function, request, extra);
}
