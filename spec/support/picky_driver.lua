-- The CPU driver behind a front that plays other drivers' parts in loading modules. It prints a line for each load.
-- Its environment: PICKY_VERSION and PICKY_DEVICE (86 for sm_86) are what it reports; PICKY_REFUSES_PTX makes it refuse
-- PTX; PICKY_CUBIN holds the PTX that it loads in place of any cubin; PICKY_OLD hides the sizes of parameters.
local build = require "spec.support.build"
local cc = require "spec.support.cc"
local needs = require "spec.support.needs"
local process = require "spec.support.process"

local SOURCE = [[
#include "driver/abi/abi.h"
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(name) *)dlsym(dlopen(getenv("PICKY_REAL"), RTLD_NOW), #name))

CUresult cuDriverGetVersion(int *version) {
  if (!getenv("PICKY_VERSION")) return REAL(cuDriverGetVersion)(version);
  *version = atoi(getenv("PICKY_VERSION"));
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
  if (!getenv("PICKY_DEVICE")) return REAL(cuDeviceComputeCapability)(major, minor, device);
  *major = atoi(getenv("PICKY_DEVICE")) / 10;
  *minor = atoi(getenv("PICKY_DEVICE")) % 10;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  return getenv("PICKY_OLD") ? CUDA_ERROR_NOT_SUPPORTED : REAL(cuFuncGetParamInfo)(function, index, offset, size);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values);

static CUresult load(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  int cubin = memcmp(image, "\177ELF", 4) == 0;
  if (cubin && getenv("PICKY_CUBIN")) image = getenv("PICKY_CUBIN");
  if (cubin || !getenv("PICKY_REFUSES_PTX")) return REAL(cuModuleLoadDataEx)(module, image, count, options, values);
  for (unsigned i = 0; i < count; i++)
    if (options[i] == CU_JIT_ERROR_LOG_BUFFER) strcpy(values[i], "this PTX is too new");
  return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
}

/* A load with just the two options of a log repeats one that failed, and is not printed. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  if (count == 2) return load(module, image, count, options, values);
  const char *target = memcmp(image, "\177ELF", 4) == 0 ? NULL : strstr(image, ".target ") + 8;
  if (target) printf("ptx %.*s\n", (int)strcspn(target, "\n"), target);
  else printf("cubin\n");
  return load(module, image, count, options, values);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  return cuModuleLoadDataEx(module, image, 0, NULL, NULL);
}
]]

local library

--- Runs Lua source with `cuda` and `ctx` on this driver, and returns what both printed.
return function(env, source)
  needs.cpu_driver("it stands behind a pretended driver")
  library = library
    or cc.library { source = SOURCE, flags = { "-Wl,-Bsymbolic" }, libs = { "-Wl,--no-as-needed", build.cpu_driver } }
  env.LUACUDA_DRIVER, env.PICKY_REAL = library, build.cpu_driver
  return process.lua_output('local cuda = require "cuda"; local ctx = cuda.context(); ' .. source, { env = env })
end
