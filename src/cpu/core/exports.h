/* The functions that the CPU driver exports: those that the binding calls (driver/abi/functions.h), and the foreign
 * functions listed here, which only other clients such as FFmpeg call.
 *
 * To add a function:
 * 1. Add a line to one of the two lists. New types and constants go in driver/abi/abi.h.
 * 2. Define it beside its relatives: in stream/ (streams, events, graphs), memory/, texture/, module/ (modules,
 *    launches), core/device.c, or api/ (contexts, device attributes). lock.h explains how it starts and fails, and
 *    stream/operation.h how it queues work. cuStreamGetPriority is a short example.
 * 3. In api/proc_address.c, delete its REFUSE stub if it has one. If its symbol has a version suffix other than the _v2
 *    of CUDA 3.2, add that to the table of generations there.
 *    If it uses the default stream, add its per-thread variant to api/per_thread.c.
 * 4. Add a case to spec/cpu/conformance/. */
#ifndef LUACUDA_CPU_CORE_EXPORTS_H
#define LUACUDA_CPU_CORE_EXPORTS_H

#include "driver/abi/abi.h"
#include "driver/abi/functions.h"

/* clang-format off */
#define LUACUDA_FOREIGN_FUNCTIONS(X) \
  X(cuGetProcAddress, cuGetProcAddress, OPTIONAL, (const char *name, void **function, int version, uint64_t \
    flags)) \
  X(cuGetProcAddress, cuGetProcAddress_v2, OPTIONAL, (const char *name, void **function, int version, uint64_t \
    flags, CUdriverProcAddressQueryResult *status)) \
  X(cuDeviceGetUuid, cuDeviceGetUuid, OPTIONAL, (CUuuid *uuid, CUdevice device)) \
  X(cuDeviceGetUuid, cuDeviceGetUuid_v2, OPTIONAL, (CUuuid *uuid, CUdevice device)) \
  X(cuCtxCreate, cuCtxCreate_v3, OPTIONAL, (CUcontext *context, struct CUexecAffinityParam_st *affinities, \
    int count, unsigned flags, CUdevice device)) \
  X(cuCtxCreate, cuCtxCreate_v4, OPTIONAL, (CUcontext *context, CUctxCreateParams *parameters, unsigned flags, \
    CUdevice device)) \
  X(cuCtxSetCurrent, cuCtxSetCurrent, OPTIONAL, (CUcontext context)) \
  X(cuCtxGetDevice, cuCtxGetDevice_v2, OPTIONAL, (CUdevice *device, CUcontext context)) \
  X(cuCtxGetFlags, cuCtxGetFlags, OPTIONAL, (unsigned *flags)) \
  X(cuCtxGetApiVersion, cuCtxGetApiVersion, OPTIONAL, (CUcontext context, unsigned *version)) \
  X(cuCtxSynchronize, cuCtxSynchronize_v2, OPTIONAL, (CUcontext context)) \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease, OPTIONAL, (CUdevice device)) \
  X(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset, OPTIONAL, (CUdevice device)) \
  X(cuDevicePrimaryCtxReset, cuDevicePrimaryCtxReset_v2, OPTIONAL, (CUdevice device)) \
  X(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags, OPTIONAL, (CUdevice device, unsigned flags)) \
  X(cuDevicePrimaryCtxSetFlags, cuDevicePrimaryCtxSetFlags_v2, OPTIONAL, (CUdevice device, unsigned flags)) \
  X(cuMemAllocAsync, cuMemAllocAsync, OPTIONAL, (CUdeviceptr *address, size_t size, CUstream stream)) \
  X(cuStreamIsCapturing, cuStreamIsCapturing, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status)) \
  X(cuLaunchHostFunc, cuLaunchHostFunc, OPTIONAL, (CUstream stream, CUhostFn function, void *data)) \
  X(cuEventElapsedTime, cuEventElapsedTime_v2, OPTIONAL, (float *milliseconds, CUevent start, CUevent end)) \
  X(cuGraphInstantiateWithFlags, cuGraphInstantiateWithFlags, OPTIONAL, (CUgraphExec *exec, CUgraph graph, \
    unsigned long long flags)) \
  X(cuIpcOpenMemHandle, cuIpcOpenMemHandle, OPTIONAL, (CUdeviceptr *address, CUipcMemHandle handle, unsigned \
    flags)) \
  X(cuCtxGetCacheConfig, cuCtxGetCacheConfig, OPTIONAL, (CUfunc_cache *config)) \
  X(cuCtxSetCacheConfig, cuCtxSetCacheConfig, OPTIONAL, (CUfunc_cache config)) \
  X(cuCtxGetSharedMemConfig, cuCtxGetSharedMemConfig, OPTIONAL, (CUsharedconfig *config)) \
  X(cuCtxSetSharedMemConfig, cuCtxSetSharedMemConfig, OPTIONAL, (CUsharedconfig config)) \
  X(cuMemHostRegister, cuMemHostRegister_v2, OPTIONAL, (void *host, size_t size, unsigned flags)) \
  X(cuMemHostUnregister, cuMemHostUnregister, OPTIONAL, (void *host)) \
  X(cuMemHostGetFlags, cuMemHostGetFlags, OPTIONAL, (unsigned *flags, void *host)) \
  X(cuStreamAttachMemAsync, cuStreamAttachMemAsync, OPTIONAL, (CUstream stream, CUdeviceptr address, size_t size, \
    unsigned flags)) \
  X(cuPointerGetAttributes, cuPointerGetAttributes, OPTIONAL, (unsigned count, CUpointer_attribute *attributes, void \
    **values, CUdeviceptr address)) \
  X(cuPointerSetAttribute, cuPointerSetAttribute, OPTIONAL, (const void *value, CUpointer_attribute attribute, \
    CUdeviceptr address)) \
  X(cuDeviceGetDefaultMemPool, cuDeviceGetDefaultMemPool, OPTIONAL, (CUmemoryPool *pool, CUdevice device)) \
  X(cuDeviceGetMemPool, cuDeviceGetMemPool, OPTIONAL, (CUmemoryPool *pool, CUdevice device)) \
  X(cuDeviceSetMemPool, cuDeviceSetMemPool, OPTIONAL, (CUdevice device, CUmemoryPool pool)) \
  X(cuMemPoolGetAccess, cuMemPoolGetAccess, OPTIONAL, (CUmemAccess_flags *flags, CUmemoryPool pool, CUmemLocation \
    *location)) \
  X(cuStreamGetCaptureInfo, cuStreamGetCaptureInfo, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status, \
    uint64_t *id)) \
  X(cuStreamGetCaptureInfo, cuStreamGetCaptureInfo_v2, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status, \
    uint64_t *id, CUgraph *graph, const CUgraphNode **dependencies, size_t *dependency_count)) \
  X(cuStreamGetCaptureInfo, cuStreamGetCaptureInfo_v3, OPTIONAL, (CUstream stream, CUstreamCaptureStatus *status, \
    uint64_t *id, CUgraph *graph, const CUgraphNode **dependencies, const CUgraphEdgeData **edges, size_t \
    *dependency_count)) \
  X(cuFuncSetCacheConfig, cuFuncSetCacheConfig, OPTIONAL, (CUfunction function, CUfunc_cache config)) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, \
    OPTIONAL, (int *blocks, CUfunction function, int block, size_t shared_size, unsigned flags)) \
  X(cuOccupancyMaxPotentialBlockSizeWithFlags, cuOccupancyMaxPotentialBlockSizeWithFlags, OPTIONAL, (int *min_grid, \
    int *block, CUfunction function, CUoccupancyB2DSize shared_for_block, size_t shared_size, int block_limit, \
    unsigned flags)) \
  X(cuLaunchKernelEx, cuLaunchKernelEx, OPTIONAL, (const CUlaunchConfig *config, CUfunction function, void **params, \
    void **extra)) \
  X(cuLibraryLoadData, cuLibraryLoadData, OPTIONAL, (CUlibrary *library, const void *image, CUjit_option *options, \
    void **values, unsigned option_count, CUlibraryOption *library_options, void **library_values, unsigned \
    library_option_count)) \
  X(cuLibraryLoadFromFile, cuLibraryLoadFromFile, OPTIONAL, (CUlibrary *library, const char *path, CUjit_option \
    *options, void **values, unsigned option_count, CUlibraryOption *library_options, void **library_values, \
    unsigned library_option_count)) \
  X(cuLibraryUnload, cuLibraryUnload, OPTIONAL, (CUlibrary library)) \
  X(cuLibraryGetKernel, cuLibraryGetKernel, OPTIONAL, (CUkernel *kernel, CUlibrary library, const char *name)) \
  X(cuLibraryGetModule, cuLibraryGetModule, OPTIONAL, (CUmodule *module, CUlibrary library)) \
  X(cuLibraryGetGlobal, cuLibraryGetGlobal, OPTIONAL, (CUdeviceptr *address, size_t *size, CUlibrary library, const \
    char *name)) \
  X(cuKernelGetFunction, cuKernelGetFunction, OPTIONAL, (CUfunction *function, CUkernel kernel)) \
  X(cuKernelGetAttribute, cuKernelGetAttribute, OPTIONAL, (int *value, CUfunction_attribute attribute, CUkernel \
    kernel, CUdevice device)) \
  X(cuKernelSetAttribute, cuKernelSetAttribute, OPTIONAL, (CUfunction_attribute attribute, int value, CUkernel \
    kernel, CUdevice device)) \
  X(cuKernelGetParamInfo, cuKernelGetParamInfo, OPTIONAL, (CUkernel kernel, size_t index, size_t *offset, size_t \
    *size)) \
  X(cuLinkAddFile, cuLinkAddFile, OPTIONAL, (CUlinkState state, CUjitInputType type, const char *path, unsigned \
    option_count, CUjit_option *options, void **values)) \
  X(cuLinkAddFile, cuLinkAddFile_v2, OPTIONAL, (CUlinkState state, CUjitInputType type, const char *path, unsigned \
    option_count, CUjit_option *options, void **values)) \
  X(cuLinkCreate, cuLinkCreate, OPTIONAL, (unsigned option_count, CUjit_option *options, void **values, \
    CUlinkState *state)) \
  X(cuLinkAddData, cuLinkAddData, OPTIONAL, (CUlinkState state, CUjitInputType type, void *data, size_t size, \
    const char *name, unsigned option_count, CUjit_option *options, void **values))
/* clang-format on */

/* Protected visibility binds the driver's calls of its own functions to its own definitions, even in a process that has
 * also loaded NVIDIA's driver. A program that only calls these functions defines LUACUDA_CPU_CLIENT. */
#if defined(LUACUDA_CPU_CLIENT)
#define LUACUDA_EXPORT
#elif defined(_WIN32)
#define LUACUDA_EXPORT __declspec(dllexport)
#else
#define LUACUDA_EXPORT __attribute__((visibility("protected")))
#endif

#define LUACUDA_DECLARE(name, symbol, need, parameters) LUACUDA_EXPORT CUresult CUDAAPI symbol parameters;
LUACUDA_FUNCTIONS(LUACUDA_DECLARE)
LUACUDA_FOREIGN_FUNCTIONS(LUACUDA_DECLARE)
#undef LUACUDA_DECLARE

LUACUDA_EXPORT const char *luacuda_error_detail(void);

#endif
