/* Libraries and their kernels, and the other calls on code and launches that only other clients make. */
#define _POSIX_C_SOURCE 200809L
#include "harness.h"

#include <unistd.h>

/* Each thread of `count` adds one to the variable, and the last to do so leaves the sum in the argument. */
static const char COUNTER[] = ".version 7.0\n.target sm_75\n.address_size 64\n.visible .global .u32 calls = 10;\n"
                              ".visible .entry count(.param .u64 out) {\n.reg .u64 %out; .reg .u32 %value;\n"
                              "ld.param.u64 %out, [out]; atom.global.add.u32 %value, [calls], 1;\n"
                              "add.u32 %value, %value, 1; red.global.max.u32 [%out], %value; ret; }\n";

static CUkernel load_counter(CUlibrary *library) {
  CUkernel kernel = NULL;
  OK(cuLibraryLoadData(library, COUNTER, NULL, NULL, 0, NULL, NULL, 0));
  OK(cuLibraryGetKernel(&kernel, *library, "count"));
  return kernel;
}

static unsigned count(CUfunction function) {
  CUdeviceptr word = new_word(0);
  OK(launch_one(function, NULL, word, 0));
  return read_word(word);
}

BARE_CASE(a_library_loads_and_answers_with_no_context) {
  OK(cuInit(0));
  CUlibrary library = NULL;
  CUkernel kernel = load_counter(&library);
  size_t offset = 1;
  size_t size = 0;
  int threads = 0;
  OK(cuKernelGetParamInfo(kernel, 0, &offset, &size));
  OK(cuKernelGetAttribute(&threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel, 0));
  CHECK(offset == 0 && size == 8 && threads == 1024);
  FAILS(INVALID_CONTEXT, "no context", cuKernelGetFunction(&(CUfunction){0}, kernel));
  FAILS(NOT_FOUND, "absent", cuLibraryGetKernel(&kernel, library, "absent"));
  FAILS(INVALID_PTX, "", cuLibraryLoadData(&library, "nonsense", NULL, NULL, 0, NULL, NULL, 0));
  FAILS(NOT_SUPPORTED, "option 0",
        cuLibraryLoadData(&library, COUNTER, NULL, NULL, 0, &(CUlibraryOption){0}, &(void *){0}, 1));
  OK(cuLibraryUnload(library));
}

CASE(a_library_has_its_own_variables_in_each_context) {
  size_t before = free_memory();
  CUlibrary library = NULL;
  CUkernel kernel = load_counter(&library);
  CUfunction function = NULL;
  OK(cuKernelGetFunction(&function, kernel));
  CHECK(count(function) == 11 && count((CUfunction)kernel) == 12);
  CUcontext other = new_context(1);
  CHECK(count((CUfunction)kernel) == 11);
  OK(cuCtxDestroy_v2(other));
  CUdeviceptr calls = 0;
  CUmodule module = NULL;
  OK(cuLibraryGetGlobal(&calls, NULL, library, "calls"));
  CHECK(read_word(calls) == 12);
  OK(cuLibraryGetModule(&module, library));
  FAILS(NOT_PERMITTED, "cuLibraryUnload", cuModuleUnload(module));
  OK(cuLibraryUnload(library));
  CHECK(free_memory() == before - 1024); /* the two results */
  FAILS(INVALID_HANDLE, "destroyed", launch_one(function, NULL, 0, 0));
  FAILS(INVALID_HANDLE, "destroyed", launch_one((CUfunction)kernel, NULL, 0, 0));
  FAILS(INVALID_HANDLE, "destroyed", cuLibraryUnload(library));
}

CASE(the_attribute_of_a_function_overrides_that_of_its_kernel) {
  const CUfunction_attribute shared = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  CUkernel kernel = load_counter(&(CUlibrary){0});
  CUfunction function = NULL;
  int value = 0;
  OK(cuKernelGetFunction(&function, kernel));
  OK(cuKernelSetAttribute(shared, 60000, kernel, 0));
  OK(cuKernelSetAttribute(shared, 100, kernel, 1));
  OK(cuFuncGetAttribute(&value, shared, function));
  CHECK(value == 60000);
  OK(cuFuncSetAttribute(function, shared, 200));
  OK(cuKernelSetAttribute(shared, 300, kernel, 0));
  OK(cuFuncGetAttribute(&value, shared, function));
  CHECK(value == 200);
  OK(cuKernelGetAttribute(&value, shared, kernel, 0));
  CHECK(value == 300);
}

CASE(a_library_or_a_link_reads_a_file) {
  char path[] = "/tmp/luacuda-conformance-XXXXXX";
  int file = mkstemp(path);
  CHECK(file >= 0 && write(file, COUNTER, strlen(COUNTER)) == (ssize_t)strlen(COUNTER));
  CUlibrary library = NULL;
  CUlinkState link = NULL;
  OK(cuLinkCreate(0, NULL, NULL, &link));
  CUresult loaded = cuLibraryLoadFromFile(&library, path, NULL, NULL, 0, NULL, NULL, 0);
  CUresult added = cuLinkAddFile(link, CU_JIT_INPUT_PTX, path, 0, NULL, NULL);
  CHECK(unlink(path) == 0 && loaded == CUDA_SUCCESS && added == CUDA_SUCCESS);
  FAILS(FILE_NOT_FOUND, path, cuLinkAddFile(link, CU_JIT_INPUT_PTX, path, 0, NULL, NULL));
  void *image = NULL;
  CUmodule module = NULL;
  CUfunction function = NULL;
  CUkernel kernel = NULL;
  OK(cuLinkComplete(link, &image, NULL));
  OK(cuModuleLoadData(&module, image));
  OK(cuModuleGetFunction(&function, module, "count"));
  OK(cuLibraryGetKernel(&kernel, library, "count"));
  CHECK(count(function) == 11 && count((CUfunction)kernel) == 11);
}

CASE(a_launch_takes_its_shape_and_attributes_from_a_struct) {
  CUfunction kernel = (CUfunction)load_counter(&(CUlibrary){0});
  CUdeviceptr word = new_word(0);
  void *params[] = {&word};
  CUlaunchAttribute attribute = {.id = CU_LAUNCH_ATTRIBUTE_PRIORITY};
  CUlaunchConfig config = {2, 3, 1, 5, 1, 7, 0, NULL, &attribute, 1};
  OK(cuLaunchKernelEx(&config, kernel, params, NULL));
  CHECK(read_word(word) == 10 + 6 * 35);
  attribute.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
  FAILS(NOT_SUPPORTED, "clusters", cuLaunchKernelEx(&config, kernel, params, NULL));
  attribute = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
  config.gridDimX = 1 << 20;
  FAILS(COOPERATIVE_LAUNCH_TOO_LARGE, "at most", cuLaunchKernelEx(&config, kernel, params, NULL));
}

CASE(preferences_are_checked_and_leave_occupancy_alone) {
  CUfunction kernel = new_kernel("");
  CUfunc_cache cache = 0;
  CUsharedconfig banks = 0;
  OK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
  FAILS(INVALID_VALUE, "cache", cuCtxSetCacheConfig(4));
  OK(cuCtxGetCacheConfig(&cache));
  OK(cuCtxSetSharedMemConfig(CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE));
  FAILS(INVALID_VALUE, "shared memory", cuCtxSetSharedMemConfig(3));
  OK(cuCtxGetSharedMemConfig(&banks));
  CHECK(cache == CU_FUNC_CACHE_PREFER_L1 && banks == CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
  OK(cuFuncSetCacheConfig(kernel, CU_FUNC_CACHE_PREFER_SHARED));
  FAILS(INVALID_VALUE, "cache", cuFuncSetCacheConfig(kernel, 4));
  int blocks = 0;
  int block = 0;
  OK(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, kernel, 256, 0, 1));
  OK(cuOccupancyMaxPotentialBlockSizeWithFlags(&(int){0}, &block, kernel, NULL, 0, 128, 0));
  CHECK(blocks == 4 && block == 128);
  FAILS(INVALID_VALUE, "flags", cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&blocks, kernel, 256, 0, 2));
}

CASE(a_per_thread_variant_takes_the_threads_stream_for_the_default) {
  __typeof__(cuMemsetD32Async) *fill = NULL;
  __typeof__(cuMemcpyDtoH_v2) *read = NULL;
  OK(cuGetProcAddress("cuMemsetD32Async", (void **)&fill, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
  OK(cuGetProcAddress("cuMemcpyDtoH", (void **)&read, 12000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM));
  CUdeviceptr word = new_word(1);
  CUstream blocking = new_stream(0);
  Pipe gate = new_pipe();
  hold_stream(blocking, &gate); /* the legacy stream would wait for this */
  unsigned value = 0;
  OK(fill(word, 2, 1, NULL));
  OK(read(&value, word, 4));
  CHECK(value == 2);
  OK(cuStreamQuery(CU_STREAM_PER_THREAD));
  PENDING(cuStreamQuery(NULL));
  send_signal(&gate);
  OK(cuCtxSynchronize());
}

CASE(a_capture_tells_its_status_and_id_but_not_its_graph) {
  CUstream streams[] = {new_stream(0), new_stream(0)};
  CUstreamCaptureStatus status = 9;
  uint64_t ids[2] = {0};
  CUgraph graph = NULL;
  OK(cuStreamGetCaptureInfo_v2(streams[0], &status, NULL, &graph, NULL, NULL));
  CHECK(status == CU_STREAM_CAPTURE_STATUS_NONE);
  for (size_t i = 0; i < 2; i++) {
    OK(cuStreamBeginCapture_v2(streams[i], CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuStreamGetCaptureInfo(streams[i], &status, &ids[i]));
  }
  CHECK(status == CU_STREAM_CAPTURE_STATUS_ACTIVE && ids[0] && ids[0] != ids[1]);
  FAILS(NOT_SUPPORTED, "graph", cuStreamGetCaptureInfo_v2(streams[0], &status, NULL, &graph, NULL, NULL));
}
