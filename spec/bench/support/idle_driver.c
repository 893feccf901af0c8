/* A driver whose calls succeed and do nothing, so that only the caller is timed. What is here gives callers the few
 * answers that they need; idle_driver.lua makes every other function an alias of luacuda_idle. */
#define _GNU_SOURCE
#include "driver/abi/abi.h"
#include "driver/abi/attributes.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { VERSION = 13020, PITCH_ALIGNMENT = 512 };

static char thing; /* every handle points here */
static bool capturing;
static CUdeviceptr next_address = (CUdeviceptr)1 << 40;

/* On every 64-bit target the caller removes the arguments, so a function need not declare those it ignores. */
CUresult luacuda_idle(void) { return CUDA_SUCCESS; }

#define ANSWERS(name, type, value)                                                                                     \
  CUresult name(type *answer) { /* NOLINT(bugprone-macro-parentheses) */                                               \
    if (answer) *answer = (value);                                                                                     \
    return CUDA_SUCCESS;                                                                                               \
  }
#define ANSWERS_SECOND(name, type, value)                                                                              \
  CUresult name(void *subject, type *answer) { /* NOLINT(bugprone-macro-parentheses) */                                \
    (void)subject;                                                                                                     \
    *answer = (value);                                                                                                 \
    return CUDA_SUCCESS;                                                                                               \
  }
#define GIVES_HANDLE(name) ANSWERS(name, void *, &thing)

ANSWERS(cuDriverGetVersion, int, VERSION)
ANSWERS(cuDeviceGetCount, int, 1)
ANSWERS(cuDeviceGet, int, 0)
ANSWERS(cuCtxGetDevice, int, 0)
ANSWERS(cuDeviceGetName, char, '\0')
ANSWERS(cuDeviceGetPCIBusId, char, '\0')
ANSWERS(cuDeviceTotalMem_v2, size_t, SIZE_MAX / 2)
ANSWERS(cuFuncGetAttribute, int, 1024)
ANSWERS_SECOND(cuStreamGetFlags, unsigned, 0)
ANSWERS_SECOND(cuStreamGetPriority, int, 0)
ANSWERS_SECOND(cuStreamGetCtx, void *, &thing)
ANSWERS_SECOND(cuStreamGetCaptureInfo, int, capturing)
GIVES_HANDLE(cuCtxCreate_v2)
GIVES_HANDLE(cuCtxGetCurrent)
GIVES_HANDLE(cuCtxPopCurrent_v2)
GIVES_HANDLE(cuDevicePrimaryCtxRetain)
GIVES_HANDLE(cuMemPoolCreate)
GIVES_HANDLE(cuStreamCreate)
GIVES_HANDLE(cuStreamCreateWithPriority)
GIVES_HANDLE(cuModuleLoadData)
GIVES_HANDLE(cuModuleLoadDataEx)
GIVES_HANDLE(cuModuleGetFunction)
GIVES_HANDLE(cuLibraryLoadData)
GIVES_HANDLE(cuLibraryGetKernel)
GIVES_HANDLE(cuGraphInstantiate_v2)
GIVES_HANDLE(cuGraphInstantiateWithFlags)

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR   ? 7
           : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 5
                                                                       : 65535;
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor) {
  cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size) {
  *address = next_address;
  next_address += (size + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t size) { return cuMemAlloc_v2(address, size); }
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t size) { return cuMemAlloc_v2(address, size); }

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width, size_t height) {
  *pitch = (width + PITCH_ALIGNMENT - 1) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
  return cuMemAlloc_v2(address, *pitch * height);
}

/* Callers touch pinned memory themselves, so it must be real. */
CUresult cuMemHostAlloc(void **host, size_t size) {
  *host = calloc(1, size);
  return *host ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAllocHost_v2(void **host, size_t size) { return cuMemHostAlloc(host, size); }

CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr *address, void *host) {
  *address = (uintptr_t)host;
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *host) {
  free(host);
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(void) {
  capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(void *stream, void **graph) {
  (void)stream;
  *graph = &thing;
  capturing = false;
  return CUDA_SUCCESS;
}

/* NVRTC asks any loaded driver for its private tables, and would trust a success. */
CUresult cuGetExportTable(void) { return CUDA_ERROR_NOT_SUPPORTED; }

/* This library has one generation of each function. */
CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *status) {
  (void)version, (void)flags;
  char second[128];
  snprintf(second, sizeof second, "%s_v2", name);
  *function = dlsym(RTLD_DEFAULT, second);
  if (!*function) *function = dlsym(RTLD_DEFAULT, name);
  if (!*function) *function = (void *)luacuda_idle;
  if (status) *status = 0;
  return CUDA_SUCCESS;
}
