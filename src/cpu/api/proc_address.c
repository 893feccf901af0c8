/* What only other clients of the driver need: the names of result codes, stubs for functions that it lacks, other
 * generations of those that it has, and cuGetProcAddress. */
#include "cpu/core/device.h"
#include "cpu/core/lock.h"
#include "cpu/os/os.h"
#include "driver/text/ascii.h"

#include <stdio.h>
#include <string.h>

/* The names and descriptions of result codes. */

typedef struct {
  CUresult code;
  const char *name, *text;
} Result;

#define ROW(code, name, constant, fatal, text) {constant, #constant, text},
static const Result results[] = {LUACUDA_RESULTS(ROW)};

static CUresult describe(CUresult code, bool by_name, const char **words) {
  REQUIRE(words);
  *words = NULL;
  for (size_t i = 0; i < sizeof results / sizeof *results && !*words; i++)
    if (results[i].code == code) *words = by_name ? results[i].name : results[i].text;
  return *words ? CUDA_SUCCESS : FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a result code", (int)code);
}

CUresult CUDAAPI cuGetErrorName(CUresult result, const char **name) { return describe(result, true, name); }

CUresult CUDAAPI cuGetErrorString(CUresult result, const char **text) { return describe(result, false, text); }

/* Functions that the CPU driver lacks, but without whose symbols clients such as FFmpeg will not load a driver. */

/* On every 64-bit target the caller removes the arguments, so a function that ignores them need not declare them. */
#define REFUSE(symbol, lacking) REFUSE_WITH(CUDA_ERROR_NOT_SUPPORTED, symbol, lacking)
#define REFUSE_WITH(result, symbol, lacking)                                                                           \
  LUACUDA_EXPORT CUresult CUDAAPI symbol(void);                                                                        \
  CUresult CUDAAPI symbol(void) { return FAIL(result, "%s: the CPU driver has no %s", #symbol, lacking); }

REFUSE(cuGLGetDevices_v2, "graphics interoperability")
REFUSE(cuGraphicsGLRegisterImage, "graphics interoperability")
REFUSE(cuGraphicsMapResources, "graphics interoperability")
REFUSE(cuGraphicsResourceGetMappedPointer_v2, "graphics interoperability")
REFUSE(cuGraphicsSubResourceGetMappedArray, "graphics interoperability")
REFUSE(cuGraphicsUnmapResources, "graphics interoperability")
REFUSE(cuGraphicsUnregisterResource, "graphics interoperability")
REFUSE(cuImportExternalMemory, "external memory")
REFUSE(cuDestroyExternalMemory, "external memory")
REFUSE(cuExternalMemoryGetMappedBuffer, "external memory")
REFUSE(cuExternalMemoryGetMappedMipmappedArray, "external memory")
REFUSE(cuImportExternalSemaphore, "external semaphores")
REFUSE(cuDestroyExternalSemaphore, "external semaphores")
REFUSE(cuSignalExternalSemaphoresAsync, "external semaphores")
REFUSE(cuWaitExternalSemaphoresAsync, "external semaphores")
REFUSE(cuMipmappedArrayDestroy, "mipmapped arrays")
REFUSE(cuMipmappedArrayGetLevel, "mipmapped arrays")
REFUSE(cuModuleGetSurfRef, "surface references; use a surface object")
REFUSE(cuSurfRefGetArray, "surface references; use a surface object")
REFUSE(cuSurfRefSetArray, "surface references; use a surface object")
REFUSE(cuProfilerInitialize, "profiler")
/* Open MPI asks these about each buffer. Their answer is that of a GPU for memory that cuMemMap did not map. */
REFUSE_WITH(CUDA_ERROR_INVALID_VALUE, cuMemRetainAllocationHandle, "virtual memory management")
REFUSE_WITH(CUDA_ERROR_INVALID_VALUE, cuMemRelease, "virtual memory management")
REFUSE_WITH(CUDA_ERROR_INVALID_VALUE, cuMemGetAccess, "virtual memory management")
REFUSE_WITH(CUDA_ERROR_INVALID_VALUE, cuMemGetAllocationPropertiesFromHandle, "virtual memory management")
REFUSE(cuModuleGetGlobal, "32-bit addresses; use cuModuleGetGlobal_v2")

/* NVRTC calls this in any libcuda.so.1 that it finds, without checking that the symbol is there. It does well without
 * an answer, so the refusal is not logged. */
LUACUDA_EXPORT CUresult CUDAAPI cuGetExportTable(void) {
  luacuda_explain("cuGetExportTable: the CPU driver has no undocumented entry points");
  return CUDA_ERROR_NOT_SUPPORTED;
}

/* Older and newer generations of the driver's functions, which other clients ask for, in terms of the ones we have. */

CUresult CUDAAPI cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { return cuDeviceGetUuid(uuid, device); }

CUresult CUDAAPI cuCtxCreate_v4(CUcontext *context, CUctxCreateParams *parameters, unsigned flags, CUdevice device) {
  if (parameters && parameters->execAffinityParams && parameters->numExecAffinityParams != 0)
    return FAIL(CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY, "the CPU driver has no execution affinity");
  if (parameters && parameters->cigParams)
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver has no CUDA in Graphics mode");
  return cuCtxCreate_v2(context, flags, device);
}

CUresult CUDAAPI cuCtxCreate_v3(CUcontext *context, struct CUexecAffinityParam_st *affinities, int count,
                                unsigned flags, CUdevice device) {
  CUctxCreateParams parameters = {affinities, count, NULL};
  return cuCtxCreate_v4(context, &parameters, flags, device);
}

CUresult CUDAAPI cuCtxSynchronize_v2(CUcontext context) {
  if (!context) return cuCtxSynchronize();
  TRY(cuCtxPushCurrent_v2(context));
  CUresult result = cuCtxSynchronize();
  TRY(cuCtxPopCurrent_v2(NULL));
  return result;
}

CUresult CUDAAPI cuDevicePrimaryCtxRelease(CUdevice device) { return cuDevicePrimaryCtxRelease_v2(device); }

CUresult CUDAAPI cuDevicePrimaryCtxReset(CUdevice device) { return cuDevicePrimaryCtxReset_v2(device); }

CUresult CUDAAPI cuDevicePrimaryCtxSetFlags(CUdevice device, unsigned flags) {
  unsigned current = 0;
  int active = 0;
  TRY(cuDevicePrimaryCtxGetState(device, &current, &active));
  if (active) return FAIL(CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE, "the primary context of device %d is in use", device);
  return cuDevicePrimaryCtxSetFlags_v2(device, flags);
}

CUresult CUDAAPI cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
  return cuEventElapsedTime(milliseconds, start, end);
}

CUresult CUDAAPI cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
  if (flags != 0)
    return FAIL(CUDA_ERROR_NOT_SUPPORTED, "the CPU driver takes no instantiation flags, but got 0x%llx", flags);
  return cuGraphInstantiate_v2(exec, graph, NULL, NULL, 0);
}

CUresult CUDAAPI cuIpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags) {
  return cuIpcOpenMemHandle_v2(address, handle, flags);
}

CUresult CUDAAPI cuLinkCreate(unsigned option_count, CUjit_option *options, void **values, CUlinkState *state) {
  return cuLinkCreate_v2(option_count, options, values, state);
}

CUresult CUDAAPI cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size, const char *name,
                               unsigned option_count, CUjit_option *options, void **values) {
  return cuLinkAddData_v2(state, type, data, size, name, option_count, options, values);
}

CUresult CUDAAPI cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path, unsigned option_count,
                               CUjit_option *options, void **values) {
  return cuLinkAddFile_v2(state, type, path, option_count, options, values);
}

CUresult CUDAAPI cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id, CUgraph *graph,
                                           const CUgraphNode **dependencies, size_t *dependency_count) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, graph, dependencies, NULL, dependency_count);
}

CUresult CUDAAPI cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus *status, uint64_t *id) {
  return cuStreamGetCaptureInfo_v3(stream, status, id, NULL, NULL, NULL, NULL);
}

/* cuGetProcAddress: from a function's base name and a client's CUDA version to the generation that the client expects.
 */

typedef struct {
  const char *name;
  int since;
  const char *suffix;
} Generation;

/* Most functions that have a second generation got it with 64-bit sizes, in CUDA 3.2. These are the others, oldest
 * first. A generation that we lack is listed too, so that its callers get nothing rather than the wrong one. */
enum { WIDE_SIZES_VERSION = 3020, MAX_NAME = 96 };
static const Generation generations[] = {
    {"cuCtxCreate", 3020, "_v2"},
    {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxCreate", 12050, "_v4"},
    {"cuCtxDestroy", 4000, "_v2"},
    {"cuCtxGetDevice", 13000, "_v2"},
    {"cuCtxPopCurrent", 4000, "_v2"},
    {"cuCtxPushCurrent", 4000, "_v2"},
    {"cuCtxSynchronize", 13000, "_v2"},
    {"cuDeviceGetUuid", 11040, "_v2"},
    {"cuDevicePrimaryCtxRelease", 11000, "_v2"},
    {"cuDevicePrimaryCtxReset", 11000, "_v2"},
    {"cuDevicePrimaryCtxSetFlags", 11000, "_v2"},
    {"cuEventDestroy", 4000, "_v2"},
    {"cuEventElapsedTime", 12080, "_v2"},
    {"cuGetProcAddress", 12000, "_v2"},
    {"cuGraphExecUpdate", 12000, "_v2"},
    {"cuGraphInstantiate", 11000, "_v2"},
    {"cuIpcOpenMemHandle", 11000, "_v2"},
    {"cuLinkAddData", 6050, "_v2"},
    {"cuLinkAddFile", 6050, "_v2"},
    {"cuLinkCreate", 6050, "_v2"},
    {"cuMemHostRegister", 6050, "_v2"},
    {"cuStreamBeginCapture", 10010, "_v2"},
    {"cuStreamDestroy", 4000, "_v2"},
    {"cuStreamGetCaptureInfo", 11030, "_v2"},
    {"cuStreamGetCaptureInfo", 12030, "_v3"},
    {"cuStreamGetCtx", 12050, "_v2"},
    {"cuTexRefSetAddress2D", 3020, "_v2"},
    {"cuTexRefSetAddress2D", 4010, "_v3"},
};

static void *find_symbol(const char *name, const char *suffix, const char *variant) {
  char symbol[MAX_NAME + sizeof "_v2_ptds"];
  snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, variant);
  return luacuda_os_own_symbol(symbol);
}

static bool is_base_name(const char *name) {
  return strncmp(name, "cu", 2) == 0 && ascii_is_upper(name[2]) && !strchr(name, '_') && strlen(name) <= MAX_NAME;
}

static void *find_function(const char *name, int version, bool per_thread) {
  if (!is_base_name(name)) return NULL;
  const char *suffix = NULL;
  for (size_t i = 0; i < sizeof generations / sizeof *generations; i++) {
    if (strcmp(generations[i].name, name) != 0) continue;
    if (!suffix) suffix = "";
    if (generations[i].since <= version) suffix = generations[i].suffix;
  }
  if (!suffix) suffix = version >= WIDE_SIZES_VERSION && find_symbol(name, "_v2", "") ? "_v2" : "";
  void *function = per_thread ? find_symbol(name, suffix, "_ptds") : NULL;
  if (per_thread && !function) function = find_symbol(name, suffix, "_ptsz");
  return function ? function : find_symbol(name, suffix, "");
}

CUresult CUDAAPI cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags,
                                     CUdriverProcAddressQueryResult *status) {
  REQUIRE(name);
  REQUIRE(function);
  *function = NULL;
  if (version > DRIVER_VERSION)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "version %d is above the driver's, %d", version, DRIVER_VERSION);
  if (flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the flags are not a valid CUdriverProcAddress_flags value");
  *function = find_function(name, version, flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
  if (status && *function) *status = CU_GET_PROC_ADDRESS_SUCCESS;
  if (status && !*function)
    *status = find_function(name, DRIVER_VERSION, false) ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                                         : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuGetProcAddress(const char *name, void **function, int version, uint64_t flags) {
  TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
  return *function ? CUDA_SUCCESS
                   : FAIL(CUDA_ERROR_NOT_FOUND, "the CPU driver has no %.96s for version %d", name, version);
}
