/* The per-thread variants of functions, which a program gets when it is built with --default-stream per-thread. Each is
 * the ordinary function, except that the default stream is the calling thread's own. The suffix is _ptsz for a function
 * that takes a stream, and _ptds for one that does not. */
#include "cpu/core/lock.h"

/* PARAMETERS_N gives names to a list of N types, and ARGUMENTS_N lists those names. */
#define PARAMETERS_1(T) T p1
#define PARAMETERS_2(T, ...) T p2, PARAMETERS_1(__VA_ARGS__)
#define PARAMETERS_3(T, ...) T p3, PARAMETERS_2(__VA_ARGS__)
#define PARAMETERS_4(T, ...) T p4, PARAMETERS_3(__VA_ARGS__)
#define PARAMETERS_5(T, ...) T p5, PARAMETERS_4(__VA_ARGS__)
#define PARAMETERS_6(T, ...) T p6, PARAMETERS_5(__VA_ARGS__)
#define PARAMETERS_7(T, ...) T p7, PARAMETERS_6(__VA_ARGS__)
#define PARAMETERS_8(T, ...) T p8, PARAMETERS_7(__VA_ARGS__)
#define PARAMETERS_9(T, ...) T p9, PARAMETERS_8(__VA_ARGS__)
#define PARAMETERS_10(T, ...) T p10, PARAMETERS_9(__VA_ARGS__)
#define PARAMETERS_11(T, ...) T p11, PARAMETERS_10(__VA_ARGS__)
#define ARGUMENTS_1 p1
#define ARGUMENTS_2 p2, ARGUMENTS_1
#define ARGUMENTS_3 p3, ARGUMENTS_2
#define ARGUMENTS_4 p4, ARGUMENTS_3
#define ARGUMENTS_5 p5, ARGUMENTS_4
#define ARGUMENTS_6 p6, ARGUMENTS_5
#define ARGUMENTS_7 p7, ARGUMENTS_6
#define ARGUMENTS_8 p8, ARGUMENTS_7
#define ARGUMENTS_9 p9, ARGUMENTS_8
#define ARGUMENTS_10 p10, ARGUMENTS_9
#define ARGUMENTS_11 p11, ARGUMENTS_10

#define VARIANT(symbol, suffix, count, ...)                                                                            \
  LUACUDA_EXPORT CUresult CUDAAPI symbol##suffix(PARAMETERS_##count(__VA_ARGS__)) {                                    \
    _Static_assert(__builtin_types_compatible_p(__typeof__(symbol), __typeof__(symbol##suffix)), "the types differ");  \
    Thread *thread = luacuda_thread();                                                                                 \
    if (!thread) return FAIL_HOST_MEMORY();                                                                            \
    thread->in_per_thread_call = true;                                                                                 \
    CUresult result = symbol(ARGUMENTS_##count);                                                                       \
    thread->in_per_thread_call = false;                                                                                \
    return result;                                                                                                     \
  }

VARIANT(cuMemcpyHtoD_v2, _ptds, 3, CUdeviceptr, const void *, size_t)
VARIANT(cuMemcpyDtoH_v2, _ptds, 3, void *, CUdeviceptr, size_t)
VARIANT(cuMemcpyDtoD_v2, _ptds, 3, CUdeviceptr, CUdeviceptr, size_t)
VARIANT(cuMemcpy, _ptds, 3, CUdeviceptr, CUdeviceptr, size_t)
VARIANT(cuMemcpyPeer, _ptds, 5, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t)
VARIANT(cuMemcpyAtoA_v2, _ptds, 5, CUarray, size_t, CUarray, size_t, size_t)
VARIANT(cuMemcpyAtoD_v2, _ptds, 4, CUdeviceptr, CUarray, size_t, size_t)
VARIANT(cuMemcpyAtoH_v2, _ptds, 4, void *, CUarray, size_t, size_t)
VARIANT(cuMemcpyDtoA_v2, _ptds, 4, CUarray, size_t, CUdeviceptr, size_t)
VARIANT(cuMemcpyHtoA_v2, _ptds, 4, CUarray, size_t, const void *, size_t)
VARIANT(cuMemcpy2D_v2, _ptds, 1, const CUDA_MEMCPY2D *)
VARIANT(cuMemcpy2DUnaligned_v2, _ptds, 1, const CUDA_MEMCPY2D *)
VARIANT(cuMemcpy3D_v2, _ptds, 1, const CUDA_MEMCPY3D *)
VARIANT(cuMemcpy3DPeer, _ptds, 1, const CUDA_MEMCPY3D_PEER *)
VARIANT(cuMemsetD8_v2, _ptds, 3, CUdeviceptr, unsigned char, size_t)
VARIANT(cuMemsetD16_v2, _ptds, 3, CUdeviceptr, unsigned short, size_t)
VARIANT(cuMemsetD32_v2, _ptds, 3, CUdeviceptr, unsigned, size_t)
VARIANT(cuMemsetD2D8_v2, _ptds, 5, CUdeviceptr, size_t, unsigned char, size_t, size_t)
VARIANT(cuMemsetD2D16_v2, _ptds, 5, CUdeviceptr, size_t, unsigned short, size_t, size_t)
VARIANT(cuMemsetD2D32_v2, _ptds, 5, CUdeviceptr, size_t, unsigned, size_t, size_t)

VARIANT(cuMemAllocFromPoolAsync, _ptsz, 4, CUdeviceptr *, size_t, CUmemoryPool, CUstream)
VARIANT(cuMemFreeAsync, _ptsz, 2, CUdeviceptr, CUstream)
VARIANT(cuMemcpyHtoDAsync_v2, _ptsz, 4, CUdeviceptr, const void *, size_t, CUstream)
VARIANT(cuMemcpyDtoHAsync_v2, _ptsz, 4, void *, CUdeviceptr, size_t, CUstream)
VARIANT(cuMemcpyDtoDAsync_v2, _ptsz, 4, CUdeviceptr, CUdeviceptr, size_t, CUstream)
VARIANT(cuMemcpyAsync, _ptsz, 4, CUdeviceptr, CUdeviceptr, size_t, CUstream)
VARIANT(cuMemcpyPeerAsync, _ptsz, 6, CUdeviceptr, CUcontext, CUdeviceptr, CUcontext, size_t, CUstream)
VARIANT(cuMemcpyAtoHAsync_v2, _ptsz, 5, void *, CUarray, size_t, size_t, CUstream)
VARIANT(cuMemcpyHtoAAsync_v2, _ptsz, 5, CUarray, size_t, const void *, size_t, CUstream)
VARIANT(cuMemcpy2DAsync_v2, _ptsz, 2, const CUDA_MEMCPY2D *, CUstream)
VARIANT(cuMemcpy3DAsync_v2, _ptsz, 2, const CUDA_MEMCPY3D *, CUstream)
VARIANT(cuMemcpy3DPeerAsync, _ptsz, 2, const CUDA_MEMCPY3D_PEER *, CUstream)
VARIANT(cuMemsetD8Async, _ptsz, 4, CUdeviceptr, unsigned char, size_t, CUstream)
VARIANT(cuMemsetD16Async, _ptsz, 4, CUdeviceptr, unsigned short, size_t, CUstream)
VARIANT(cuMemsetD32Async, _ptsz, 4, CUdeviceptr, unsigned, size_t, CUstream)
VARIANT(cuMemsetD2D8Async, _ptsz, 6, CUdeviceptr, size_t, unsigned char, size_t, size_t, CUstream)
VARIANT(cuMemsetD2D16Async, _ptsz, 6, CUdeviceptr, size_t, unsigned short, size_t, size_t, CUstream)
VARIANT(cuMemsetD2D32Async, _ptsz, 6, CUdeviceptr, size_t, unsigned, size_t, size_t, CUstream)
VARIANT(cuStreamGetCtx, _ptsz, 2, CUstream, CUcontext *)
VARIANT(cuStreamGetFlags, _ptsz, 2, CUstream, unsigned *)
VARIANT(cuStreamGetPriority, _ptsz, 2, CUstream, int *)
VARIANT(cuStreamQuery, _ptsz, 1, CUstream)
VARIANT(cuStreamSynchronize, _ptsz, 1, CUstream)
VARIANT(cuStreamWaitEvent, _ptsz, 3, CUstream, CUevent, unsigned)
VARIANT(cuStreamAddCallback, _ptsz, 4, CUstream, CUstreamCallback, void *, unsigned)
VARIANT(cuEventRecord, _ptsz, 2, CUevent, CUstream)
VARIANT(cuStreamBeginCapture_v2, _ptsz, 2, CUstream, CUstreamCaptureMode)
VARIANT(cuStreamEndCapture, _ptsz, 2, CUstream, CUgraph *)
VARIANT(cuGraphLaunch, _ptsz, 2, CUgraphExec, CUstream)
VARIANT(cuLaunchKernel, _ptsz, 11, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        CUstream, void **, void **)
VARIANT(cuMemAllocAsync, _ptsz, 3, CUdeviceptr *, size_t, CUstream)
VARIANT(cuStreamIsCapturing, _ptsz, 2, CUstream, CUstreamCaptureStatus *)
VARIANT(cuLaunchHostFunc, _ptsz, 3, CUstream, CUhostFn, void *)
VARIANT(cuStreamAttachMemAsync, _ptsz, 4, CUstream, CUdeviceptr, size_t, unsigned)
VARIANT(cuStreamGetCaptureInfo, _ptsz, 3, CUstream, CUstreamCaptureStatus *, uint64_t *)
VARIANT(cuStreamGetCaptureInfo_v2, _ptsz, 6, CUstream, CUstreamCaptureStatus *, uint64_t *, CUgraph *,
        const CUgraphNode **, size_t *)
VARIANT(cuStreamGetCaptureInfo_v3, _ptsz, 7, CUstream, CUstreamCaptureStatus *, uint64_t *, CUgraph *,
        const CUgraphNode **, const CUgraphEdgeData **, size_t *)
VARIANT(cuLaunchCooperativeKernel, _ptsz, 10, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
        unsigned, CUstream, void **)
VARIANT(cuLaunchKernelEx, _ptsz, 4, const CUlaunchConfig *, CUfunction, void **, void **)
