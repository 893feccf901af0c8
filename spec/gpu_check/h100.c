/* A libcuda.so.1 for rehearsals: it describes an H100, and the CPU driver does the work.
 * It is linked against the CPU driver, so the dynamic loader finds there every function that is not defined here.
 * Sizes and limits are the card's. Memory, shared memory, a multiprocessor's occupancy and optional features stay the
 * CPU driver's, and so does the refusal of a cubin. */
#define _GNU_SOURCE
#define LUACUDA_CPU_CLIENT
#include "cpu/core/exports.h"
#include "driver/abi/attributes.h"

#include <dlfcn.h>
#include <stdio.h>

#define CPU_DRIVER(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_NEXT, #symbol))
#define ATTRIBUTE(name) [CU_DEVICE_ATTRIBUTE_##name]

/* The H100 80GB HBM3. For an attribute that is not listed, the CPU driver answers. */
static const int h100[] = {
    ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR) = 9,
    ATTRIBUTE(MULTIPROCESSOR_COUNT) = 132,
    ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR) = 2048,
    ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR) = 32,
    ATTRIBUTE(L2_CACHE_SIZE) = 50 << 20,
    ATTRIBUTE(CLOCK_RATE) = 1980000,
    ATTRIBUTE(MEMORY_CLOCK_RATE) = 2619000,
    ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH) = 5120,
    ATTRIBUTE(ASYNC_ENGINE_COUNT) = 3,
    ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) = 2,
    ATTRIBUTE(ECC_ENABLED) = 1,
};

/* The binding knows the CPU driver by this symbol. An absolute 0 hides it, so that programs take their GPU paths. */
__asm__(".globl luacuda_error_detail\n.set luacuda_error_detail, 0");

/* The binding names a driver after the file that holds its cuInit. */
CUresult cuInit(unsigned flags) { return CPU_DRIVER(cuInit)(flags); }

/* Reports tell a rehearsal by that word in the name. */
CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
  CUresult result = CPU_DRIVER(cuDeviceGetName)(name, size, device);
  if (!result) snprintf(name, (size_t)size, "NVIDIA H100 80GB HBM3 (rehearsal on the CPU driver)");
  return result;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  CUresult result = CPU_DRIVER(cuDeviceGetAttribute)(value, attribute, device);
  if (result) return result;
  if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR) *value = 0;
  if ((size_t)attribute < sizeof h100 / sizeof *h100 && h100[attribute]) *value = h100[attribute];
  return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device) {
  CUresult result = cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  return result ? result : cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
}

CUresult cuDeviceGetProperties(CUdevprop *properties, CUdevice device) {
  CUresult result = CPU_DRIVER(cuDeviceGetProperties)(properties, device);
  return result ? result : cuDeviceGetAttribute(&properties->clockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE, device);
}

/* The grid that fills the device grows with its multiprocessors. */
CUresult cuOccupancyMaxPotentialBlockSize(int *min_grid, int *block, CUfunction function,
                                          CUoccupancyB2DSize shared_for_block, size_t shared_size, int block_limit) {
  int count;
  CUresult result = CPU_DRIVER(cuDeviceGetAttribute)(&count, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0);
  if (result) return result;
  result = CPU_DRIVER(cuOccupancyMaxPotentialBlockSize)(min_grid, block, function, shared_for_block, shared_size,
                                                        block_limit);
  if (!result) *min_grid = *min_grid / count * h100[CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT];
  return result;
}

/* Clients that look functions up through the driver, as cuda.bindings does, must get ours too. */
static CUresult substitute(CUresult result, void **function) {
  if (result) return result;
#define SUBSTITUTE(symbol)                                                                                             \
  if (*function == (void *)CPU_DRIVER(symbol)) *function = (void *)(symbol)
  SUBSTITUTE(cuDeviceGetName);
  SUBSTITUTE(cuDeviceGetAttribute);
  SUBSTITUTE(cuDeviceComputeCapability);
  SUBSTITUTE(cuDeviceGetProperties);
  SUBSTITUTE(cuOccupancyMaxPotentialBlockSize);
  SUBSTITUTE(cuGetProcAddress);
  SUBSTITUTE(cuGetProcAddress_v2);
#undef SUBSTITUTE
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
  return substitute(CPU_DRIVER(cuGetProcAddress)(name, function, version, flags), function);
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
  return substitute(CPU_DRIVER(cuGetProcAddress_v2)(name, function, version, flags, status), function);
}
