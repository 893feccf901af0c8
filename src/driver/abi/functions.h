/* Every driver function that the binding calls, listed once, as X(name, symbol, need, (parameters)).
 * `symbol` is the exact version that has these parameters. Without a CORE function the driver is unusable; an
 * OPTIONAL one fails only the call that needs it. Use `need` only with # or ##: Windows defines OPTIONAL as a macro.
 * All return CUresult, with the calling convention CUDAAPI. The types are in abi.h. */
#ifndef LUACUDA_DRIVER_ABI_FUNCTIONS_H
#define LUACUDA_DRIVER_ABI_FUNCTIONS_H

/* The formatter takes these parameter lists for multiplications. */
/* clang-format off */
#define LUACUDA_DRIVER_FUNCTIONS(X) \
  X(cuInit, cuInit, CORE, (unsigned flags)) \
  X(cuDriverGetVersion, cuDriverGetVersion, CORE, (int *version)) \
  X(cuGetErrorName, cuGetErrorName, OPTIONAL, (CUresult result, const char **name)) \
  X(cuGetErrorString, cuGetErrorString, OPTIONAL, (CUresult result, const char **text))

#define LUACUDA_DEVICE_FUNCTIONS(X) \
  X(cuDeviceGetCount, cuDeviceGetCount, CORE, (int *count)) \
  X(cuDeviceGet, cuDeviceGet, CORE, (CUdevice *device, int ordinal)) \
  X(cuDeviceGetName, cuDeviceGetName, CORE, (char *name, int size, CUdevice device)) \
  X(cuDeviceGetAttribute, cuDeviceGetAttribute, CORE, (int *value, CUdevice_attribute attribute, CUdevice device)) \
  X(cuDeviceTotalMem, cuDeviceTotalMem_v2, OPTIONAL, (size_t *size, CUdevice device)) \
  X(cuDeviceComputeCapability, cuDeviceComputeCapability, OPTIONAL, (int *major, int *minor, CUdevice device)) \
  X(cuDeviceGetProperties, cuDeviceGetProperties, OPTIONAL, (CUdevprop *properties, CUdevice device)) \
  X(cuDeviceGetPCIBusId, cuDeviceGetPCIBusId, OPTIONAL, (char *id, int size, CUdevice device)) \
  X(cuDeviceGetByPCIBusId, cuDeviceGetByPCIBusId, OPTIONAL, (CUdevice *device, const char *id)) \
  X(cuDeviceCanAccessPeer, cuDeviceCanAccessPeer, OPTIONAL, (int *can, CUdevice device, CUdevice peer))

#define LUACUDA_CONTEXT_FUNCTIONS(X) \
  X(cuCtxCreate, cuCtxCreate_v2, CORE, (CUcontext *context, unsigned flags, CUdevice device)) \
  X(cuCtxDestroy, cuCtxDestroy_v2, CORE, (CUcontext context)) \
  X(cuCtxPushCurrent, cuCtxPushCurrent_v2, CORE, (CUcontext context)) \
  X(cuCtxPopCurrent, cuCtxPopCurrent_v2, CORE, (CUcontext *context)) \
  X(cuCtxGetCurrent, cuCtxGetCurrent, CORE, (CUcontext *context)) \
  X(cuCtxGetDevice, cuCtxGetDevice, OPTIONAL, (CUdevice *device)) \
  X(cuCtxSynchronize, cuCtxSynchronize, OPTIONAL, (void)) \
  X(cuCtxAttach, cuCtxAttach, OPTIONAL, (CUcontext *context, unsigned flags)) \
  X(cuCtxDetach, cuCtxDetach, OPTIONAL, (CUcontext context)) \
  X(cuCtxSetLimit, cuCtxSetLimit, OPTIONAL, (CUlimit limit, size_t value)) \
  X(cuCtxGetLimit, cuCtxGetLimit, OPTIONAL, (size_t *value, CUlimit limit)) \
  X(cuCtxGetStreamPriorityRange, cuCtxGetStreamPriorityRange, OPTIONAL, (int *least, int *greatest)) \
  X(cuCtxEnablePeerAccess, cuCtxEnablePeerAccess, OPTIONAL, (CUcontext peer, unsigned flags)) \
  X(cuCtxDisablePeerAccess, cuCtxDisablePeerAccess, OPTIONAL, (CUcontext peer)) \
  X(cuDevicePrimaryCtxGetState, cuDevicePrimaryCtxGetState, OPTIONAL, (CUdevice device, unsigned *flags, int \
    *active)) \
  X(cuDevicePrimaryCtxRetain, cuDevicePrimaryCtxRetain, OPTIONAL, (CUcontext *context, CUdevice device)) \
  X(cuDevicePrimaryCtxRelease, cuDevicePrimaryCtxRelease_v2, OPTIONAL, (CUdevice device))

#define LUACUDA_MEMORY_FUNCTIONS(X) \
  X(cuMemAlloc, cuMemAlloc_v2, CORE, (CUdeviceptr *address, size_t size)) \
  X(cuMemFree, cuMemFree_v2, CORE, (CUdeviceptr address)) \
  X(cuMemAllocPitch, cuMemAllocPitch_v2, OPTIONAL, (CUdeviceptr *address, size_t *pitch, size_t width, size_t \
    height, unsigned element_size)) \
  X(cuMemAllocManaged, cuMemAllocManaged, OPTIONAL, (CUdeviceptr *address, size_t size, unsigned flags)) \
  X(cuMemPoolCreate, cuMemPoolCreate, OPTIONAL, (CUmemoryPool *pool, const CUmemPoolProps *properties)) \
  X(cuMemPoolDestroy, cuMemPoolDestroy, OPTIONAL, (CUmemoryPool pool)) \
  X(cuMemPoolSetAttribute, cuMemPoolSetAttribute, OPTIONAL, (CUmemoryPool pool, CUmemPool_attribute attribute, \
    void *value)) \
  X(cuMemPoolGetAttribute, cuMemPoolGetAttribute, OPTIONAL, (CUmemoryPool pool, CUmemPool_attribute attribute, \
    void *value)) \
  X(cuMemPoolTrimTo, cuMemPoolTrimTo, OPTIONAL, (CUmemoryPool pool, size_t keep)) \
  X(cuMemAllocFromPoolAsync, cuMemAllocFromPoolAsync, OPTIONAL, (CUdeviceptr *address, size_t size, CUmemoryPool \
    pool, CUstream stream)) \
  X(cuMemFreeAsync, cuMemFreeAsync, OPTIONAL, (CUdeviceptr address, CUstream stream)) \
  X(cuMemAllocHost, cuMemAllocHost_v2, OPTIONAL, (void **host, size_t size)) \
  X(cuMemHostAlloc, cuMemHostAlloc, OPTIONAL, (void **host, size_t size, unsigned flags)) \
  X(cuMemFreeHost, cuMemFreeHost, OPTIONAL, (void *host)) \
  X(cuMemHostGetDevicePointer, cuMemHostGetDevicePointer_v2, OPTIONAL, (CUdeviceptr *address, void *host, unsigned \
    flags)) \
  X(cuMemGetAddressRange, cuMemGetAddressRange_v2, OPTIONAL, (CUdeviceptr *base, size_t *size, CUdeviceptr \
    address)) \
  X(cuMemGetInfo, cuMemGetInfo_v2, OPTIONAL, (size_t *free_size, size_t *total_size)) \
  X(cuPointerGetAttribute, cuPointerGetAttribute, OPTIONAL, (void *value, CUpointer_attribute attribute, \
    CUdeviceptr address)) \
  X(cuArrayCreate, cuArrayCreate_v2, OPTIONAL, (CUarray *array, const CUDA_ARRAY_DESCRIPTOR *descriptor)) \
  X(cuArray3DCreate, cuArray3DCreate_v2, OPTIONAL, (CUarray *array, const CUDA_ARRAY3D_DESCRIPTOR *descriptor)) \
  X(cuArrayGetDescriptor, cuArrayGetDescriptor_v2, OPTIONAL, (CUDA_ARRAY_DESCRIPTOR *descriptor, CUarray array)) \
  X(cuArray3DGetDescriptor, cuArray3DGetDescriptor_v2, OPTIONAL, (CUDA_ARRAY3D_DESCRIPTOR *descriptor, CUarray \
    array)) \
  X(cuArrayDestroy, cuArrayDestroy, OPTIONAL, (CUarray array))

#define LUACUDA_COPY_FUNCTIONS(X) \
  X(cuMemcpyHtoD, cuMemcpyHtoD_v2, CORE, (CUdeviceptr dst, const void *src, size_t size)) \
  X(cuMemcpyDtoH, cuMemcpyDtoH_v2, CORE, (void *dst, CUdeviceptr src, size_t size)) \
  X(cuMemcpyDtoD, cuMemcpyDtoD_v2, CORE, (CUdeviceptr dst, CUdeviceptr src, size_t size)) \
  X(cuMemcpy, cuMemcpy, OPTIONAL, (CUdeviceptr dst, CUdeviceptr src, size_t size)) \
  X(cuMemcpyHtoDAsync, cuMemcpyHtoDAsync_v2, OPTIONAL, (CUdeviceptr dst, const void *src, size_t size, CUstream \
    stream)) \
  X(cuMemcpyDtoHAsync, cuMemcpyDtoHAsync_v2, OPTIONAL, (void *dst, CUdeviceptr src, size_t size, CUstream stream)) \
  X(cuMemcpyDtoDAsync, cuMemcpyDtoDAsync_v2, OPTIONAL, (CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream \
    stream)) \
  X(cuMemcpyAsync, cuMemcpyAsync, OPTIONAL, (CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream stream)) \
  X(cuMemcpyPeer, cuMemcpyPeer, OPTIONAL, (CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, CUcontext \
    src_context, size_t size)) \
  X(cuMemcpyPeerAsync, cuMemcpyPeerAsync, OPTIONAL, (CUdeviceptr dst, CUcontext dst_context, CUdeviceptr src, \
    CUcontext src_context, size_t size, CUstream stream)) \
  X(cuMemcpyAtoA, cuMemcpyAtoA_v2, OPTIONAL, (CUarray dst, size_t dst_offset, CUarray src, size_t src_offset, \
    size_t size)) \
  X(cuMemcpyAtoD, cuMemcpyAtoD_v2, OPTIONAL, (CUdeviceptr dst, CUarray src, size_t src_offset, size_t size)) \
  X(cuMemcpyAtoH, cuMemcpyAtoH_v2, OPTIONAL, (void *dst, CUarray src, size_t src_offset, size_t size)) \
  X(cuMemcpyAtoHAsync, cuMemcpyAtoHAsync_v2, OPTIONAL, (void *dst, CUarray src, size_t src_offset, size_t size, \
    CUstream stream)) \
  X(cuMemcpyDtoA, cuMemcpyDtoA_v2, OPTIONAL, (CUarray dst, size_t dst_offset, CUdeviceptr src, size_t size)) \
  X(cuMemcpyHtoA, cuMemcpyHtoA_v2, OPTIONAL, (CUarray dst, size_t dst_offset, const void *src, size_t size)) \
  X(cuMemcpyHtoAAsync, cuMemcpyHtoAAsync_v2, OPTIONAL, (CUarray dst, size_t dst_offset, const void *src, size_t \
    size, CUstream stream)) \
  X(cuMemcpy2D, cuMemcpy2D_v2, OPTIONAL, (const CUDA_MEMCPY2D *copy)) \
  X(cuMemcpy2DUnaligned, cuMemcpy2DUnaligned_v2, OPTIONAL, (const CUDA_MEMCPY2D *copy)) \
  X(cuMemcpy2DAsync, cuMemcpy2DAsync_v2, OPTIONAL, (const CUDA_MEMCPY2D *copy, CUstream stream)) \
  X(cuMemcpy3D, cuMemcpy3D_v2, OPTIONAL, (const CUDA_MEMCPY3D *copy)) \
  X(cuMemcpy3DAsync, cuMemcpy3DAsync_v2, OPTIONAL, (const CUDA_MEMCPY3D *copy, CUstream stream)) \
  X(cuMemcpy3DPeer, cuMemcpy3DPeer, OPTIONAL, (const CUDA_MEMCPY3D_PEER *copy)) \
  X(cuMemcpy3DPeerAsync, cuMemcpy3DPeerAsync, OPTIONAL, (const CUDA_MEMCPY3D_PEER *copy, CUstream stream))

#define LUACUDA_MEMSET_FUNCTIONS(X) \
  X(cuMemsetD8, cuMemsetD8_v2, OPTIONAL, (CUdeviceptr dst, unsigned char value, size_t count)) \
  X(cuMemsetD16, cuMemsetD16_v2, OPTIONAL, (CUdeviceptr dst, unsigned short value, size_t count)) \
  X(cuMemsetD32, cuMemsetD32_v2, OPTIONAL, (CUdeviceptr dst, unsigned value, size_t count)) \
  X(cuMemsetD2D8, cuMemsetD2D8_v2, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned char value, size_t width, \
    size_t height)) \
  X(cuMemsetD2D16, cuMemsetD2D16_v2, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned short value, size_t width, \
    size_t height)) \
  X(cuMemsetD2D32, cuMemsetD2D32_v2, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned value, size_t width, \
    size_t height)) \
  X(cuMemsetD8Async, cuMemsetD8Async, OPTIONAL, (CUdeviceptr dst, unsigned char value, size_t count, CUstream \
    stream)) \
  X(cuMemsetD16Async, cuMemsetD16Async, OPTIONAL, (CUdeviceptr dst, unsigned short value, size_t count, CUstream \
    stream)) \
  X(cuMemsetD32Async, cuMemsetD32Async, OPTIONAL, (CUdeviceptr dst, unsigned value, size_t count, CUstream \
    stream)) \
  X(cuMemsetD2D8Async, cuMemsetD2D8Async, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned char value, size_t \
    width, size_t height, CUstream stream)) \
  X(cuMemsetD2D16Async, cuMemsetD2D16Async, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned short value, size_t \
    width, size_t height, CUstream stream)) \
  X(cuMemsetD2D32Async, cuMemsetD2D32Async, OPTIONAL, (CUdeviceptr dst, size_t pitch, unsigned value, size_t \
    width, size_t height, CUstream stream))

#define LUACUDA_STREAM_FUNCTIONS(X) \
  X(cuStreamCreate, cuStreamCreate, OPTIONAL, (CUstream *stream, unsigned flags)) \
  X(cuStreamCreateWithPriority, cuStreamCreateWithPriority, OPTIONAL, (CUstream *stream, unsigned flags, int \
    priority)) \
  X(cuStreamDestroy, cuStreamDestroy_v2, OPTIONAL, (CUstream stream)) \
  X(cuStreamGetCtx, cuStreamGetCtx, OPTIONAL, (CUstream stream, CUcontext *context)) \
  X(cuStreamGetFlags, cuStreamGetFlags, OPTIONAL, (CUstream stream, unsigned *flags)) \
  X(cuStreamGetPriority, cuStreamGetPriority, OPTIONAL, (CUstream stream, int *priority)) \
  X(cuStreamQuery, cuStreamQuery, OPTIONAL, (CUstream stream)) \
  X(cuStreamSynchronize, cuStreamSynchronize, OPTIONAL, (CUstream stream)) \
  X(cuStreamWaitEvent, cuStreamWaitEvent, OPTIONAL, (CUstream stream, CUevent event, unsigned flags)) \
  X(cuStreamAddCallback, cuStreamAddCallback, OPTIONAL, (CUstream stream, CUstreamCallback callback, void *data, \
    unsigned flags)) \
  X(cuEventCreate, cuEventCreate, OPTIONAL, (CUevent *event, unsigned flags)) \
  X(cuEventDestroy, cuEventDestroy_v2, OPTIONAL, (CUevent event)) \
  X(cuEventRecord, cuEventRecord, OPTIONAL, (CUevent event, CUstream stream)) \
  X(cuEventQuery, cuEventQuery, OPTIONAL, (CUevent event)) \
  X(cuEventSynchronize, cuEventSynchronize, OPTIONAL, (CUevent event)) \
  X(cuEventElapsedTime, cuEventElapsedTime, OPTIONAL, (float *milliseconds, CUevent start, CUevent end))

#define LUACUDA_GRAPH_FUNCTIONS(X) \
  X(cuStreamBeginCapture, cuStreamBeginCapture_v2, OPTIONAL, (CUstream stream, CUstreamCaptureMode mode)) \
  X(cuStreamEndCapture, cuStreamEndCapture, OPTIONAL, (CUstream stream, CUgraph *graph)) \
  X(cuGraphInstantiate, cuGraphInstantiate_v2, OPTIONAL, (CUgraphExec *exec, CUgraph graph, CUgraphNode \
    *error_node, char *log, size_t log_size)) \
  X(cuGraphExecUpdate, cuGraphExecUpdate, OPTIONAL, (CUgraphExec exec, CUgraph graph, CUgraphNode *error_node, \
    CUgraphExecUpdateResult *reason)) \
  X(cuGraphLaunch, cuGraphLaunch, OPTIONAL, (CUgraphExec exec, CUstream stream)) \
  X(cuGraphDestroy, cuGraphDestroy, OPTIONAL, (CUgraph graph)) \
  X(cuGraphExecDestroy, cuGraphExecDestroy, OPTIONAL, (CUgraphExec exec))

#define LUACUDA_IPC_FUNCTIONS(X) \
  X(cuIpcGetMemHandle, cuIpcGetMemHandle, OPTIONAL, (CUipcMemHandle *handle, CUdeviceptr address)) \
  X(cuIpcOpenMemHandle, cuIpcOpenMemHandle_v2, OPTIONAL, (CUdeviceptr *address, CUipcMemHandle handle, unsigned \
    flags)) \
  X(cuIpcCloseMemHandle, cuIpcCloseMemHandle, OPTIONAL, (CUdeviceptr address)) \
  X(cuIpcGetEventHandle, cuIpcGetEventHandle, OPTIONAL, (CUipcEventHandle *handle, CUevent event)) \
  X(cuIpcOpenEventHandle, cuIpcOpenEventHandle, OPTIONAL, (CUevent *event, CUipcEventHandle handle))

#define LUACUDA_MODULE_FUNCTIONS(X) \
  X(cuModuleLoad, cuModuleLoad, OPTIONAL, (CUmodule *module, const char *path)) \
  X(cuModuleLoadData, cuModuleLoadData, OPTIONAL, (CUmodule *module, const void *image)) \
  X(cuModuleLoadDataEx, cuModuleLoadDataEx, OPTIONAL, (CUmodule *module, const void *image, unsigned option_count, \
    CUjit_option *options, void **values)) \
  X(cuModuleLoadFatBinary, cuModuleLoadFatBinary, OPTIONAL, (CUmodule *module, const void *image)) \
  X(cuModuleUnload, cuModuleUnload, OPTIONAL, (CUmodule module)) \
  X(cuModuleGetFunction, cuModuleGetFunction, OPTIONAL, (CUfunction *function, CUmodule module, const char *name)) \
  X(cuModuleGetGlobal, cuModuleGetGlobal_v2, OPTIONAL, (CUdeviceptr *address, size_t *size, CUmodule module, const \
    char *name)) \
  X(cuLinkCreate, cuLinkCreate_v2, OPTIONAL, (unsigned option_count, CUjit_option *options, void **values, \
    CUlinkState *state)) \
  X(cuLinkAddData, cuLinkAddData_v2, OPTIONAL, (CUlinkState state, CUjitInputType type, void *data, size_t size, \
    const char *name, unsigned option_count, CUjit_option *options, void **values)) \
  X(cuLinkComplete, cuLinkComplete, OPTIONAL, (CUlinkState state, void **image, size_t *size)) \
  X(cuLinkDestroy, cuLinkDestroy, OPTIONAL, (CUlinkState state))

#define LUACUDA_LAUNCH_FUNCTIONS(X) \
  X(cuFuncGetAttribute, cuFuncGetAttribute, OPTIONAL, (int *value, CUfunction_attribute attribute, CUfunction \
    function)) \
  X(cuFuncSetAttribute, cuFuncSetAttribute, OPTIONAL, (CUfunction function, CUfunction_attribute attribute, int \
    value)) \
  X(cuFuncGetParamInfo, cuFuncGetParamInfo, OPTIONAL, (CUfunction function, size_t index, size_t *offset, size_t \
    *size)) \
  X(cuLaunchKernel, cuLaunchKernel, OPTIONAL, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned \
    grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size, CUstream stream, void \
    **params, void **extra)) \
  X(cuLaunchCooperativeKernel, cuLaunchCooperativeKernel, OPTIONAL, (CUfunction function, unsigned grid_x, unsigned \
    grid_y, unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size, CUstream \
    stream, void **params)) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, cuOccupancyMaxActiveBlocksPerMultiprocessor, OPTIONAL, (int \
    *blocks, CUfunction function, int block, size_t shared_size)) \
  X(cuOccupancyMaxPotentialBlockSize, cuOccupancyMaxPotentialBlockSize, OPTIONAL, (int *min_grid, int *block, \
    CUfunction function, CUoccupancyB2DSize shared_for_block, size_t shared_size, int block_limit)) \
  X(cuFuncSetBlockShape, cuFuncSetBlockShape, OPTIONAL, (CUfunction function, int x, int y, int z)) \
  X(cuFuncSetSharedSize, cuFuncSetSharedSize, OPTIONAL, (CUfunction function, unsigned size)) \
  X(cuParamSetSize, cuParamSetSize, OPTIONAL, (CUfunction function, unsigned size)) \
  X(cuParamSeti, cuParamSeti, OPTIONAL, (CUfunction function, int offset, unsigned value)) \
  X(cuParamSetf, cuParamSetf, OPTIONAL, (CUfunction function, int offset, float value)) \
  X(cuParamSetv, cuParamSetv, OPTIONAL, (CUfunction function, int offset, void *data, unsigned size)) \
  X(cuParamSetTexRef, cuParamSetTexRef, OPTIONAL, (CUfunction function, int unit, CUtexref texref)) \
  X(cuLaunch, cuLaunch, OPTIONAL, (CUfunction function)) \
  X(cuLaunchGrid, cuLaunchGrid, OPTIONAL, (CUfunction function, int width, int height)) \
  X(cuLaunchGridAsync, cuLaunchGridAsync, OPTIONAL, (CUfunction function, int width, int height, CUstream stream))

#define LUACUDA_TEXTURE_FUNCTIONS(X) \
  X(cuTexObjectCreate, cuTexObjectCreate, OPTIONAL, (CUtexObject *texture, const CUDA_RESOURCE_DESC *resource, \
    const CUDA_TEXTURE_DESC *sampling, const CUDA_RESOURCE_VIEW_DESC *view)) \
  X(cuTexObjectDestroy, cuTexObjectDestroy, OPTIONAL, (CUtexObject texture)) \
  X(cuSurfObjectCreate, cuSurfObjectCreate, OPTIONAL, (CUsurfObject *surface, const CUDA_RESOURCE_DESC *resource)) \
  X(cuSurfObjectDestroy, cuSurfObjectDestroy, OPTIONAL, (CUsurfObject surface)) \
  X(cuModuleGetTexRef, cuModuleGetTexRef, OPTIONAL, (CUtexref *texref, CUmodule module, const char *name)) \
  X(cuTexRefCreate, cuTexRefCreate, OPTIONAL, (CUtexref *texref)) \
  X(cuTexRefDestroy, cuTexRefDestroy, OPTIONAL, (CUtexref texref)) \
  X(cuTexRefSetAddress, cuTexRefSetAddress_v2, OPTIONAL, (size_t *offset, CUtexref texref, CUdeviceptr address, \
    size_t size)) \
  X(cuTexRefSetAddress2D, cuTexRefSetAddress2D_v3, OPTIONAL, (CUtexref texref, const CUDA_ARRAY_DESCRIPTOR \
    *descriptor, CUdeviceptr address, size_t pitch)) \
  X(cuTexRefSetArray, cuTexRefSetArray, OPTIONAL, (CUtexref texref, CUarray array, unsigned flags)) \
  X(cuTexRefSetAddressMode, cuTexRefSetAddressMode, OPTIONAL, (CUtexref texref, int dimension, CUaddress_mode \
    mode)) \
  X(cuTexRefSetFilterMode, cuTexRefSetFilterMode, OPTIONAL, (CUtexref texref, CUfilter_mode mode)) \
  X(cuTexRefSetFlags, cuTexRefSetFlags, OPTIONAL, (CUtexref texref, unsigned flags)) \
  X(cuTexRefSetFormat, cuTexRefSetFormat, OPTIONAL, (CUtexref texref, CUarray_format format, int channels)) \
  X(cuTexRefGetAddress, cuTexRefGetAddress_v2, OPTIONAL, (CUdeviceptr *address, CUtexref texref)) \
  X(cuTexRefGetArray, cuTexRefGetArray, OPTIONAL, (CUarray *array, CUtexref texref)) \
  X(cuTexRefGetAddressMode, cuTexRefGetAddressMode, OPTIONAL, (CUaddress_mode *mode, CUtexref texref, int \
    dimension)) \
  X(cuTexRefGetFilterMode, cuTexRefGetFilterMode, OPTIONAL, (CUfilter_mode *mode, CUtexref texref)) \
  X(cuTexRefGetFlags, cuTexRefGetFlags, OPTIONAL, (unsigned *flags, CUtexref texref)) \
  X(cuTexRefGetFormat, cuTexRefGetFormat, OPTIONAL, (CUarray_format *format, int *channels, CUtexref texref))

#define LUACUDA_FUNCTIONS(X) \
  LUACUDA_DRIVER_FUNCTIONS(X) \
  LUACUDA_DEVICE_FUNCTIONS(X) \
  LUACUDA_CONTEXT_FUNCTIONS(X) \
  LUACUDA_MEMORY_FUNCTIONS(X) \
  LUACUDA_COPY_FUNCTIONS(X) \
  LUACUDA_MEMSET_FUNCTIONS(X) \
  LUACUDA_STREAM_FUNCTIONS(X) \
  LUACUDA_GRAPH_FUNCTIONS(X) \
  LUACUDA_IPC_FUNCTIONS(X) \
  LUACUDA_MODULE_FUNCTIONS(X) \
  LUACUDA_LAUNCH_FUNCTIONS(X) \
  LUACUDA_TEXTURE_FUNCTIONS(X)
/* clang-format on */

#endif
