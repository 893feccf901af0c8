/* The functions that we use of NVRTC, NVIDIA's run-time compiler, and what we know of the version that is loaded. */
#ifndef LUACUDA_DRIVER_NVRTC_H
#define LUACUDA_DRIVER_NVRTC_H

#include "driver/library.h"

typedef struct NvrtcProgram *nvrtcProgram;
typedef enum {
  NVRTC_SUCCESS = 0,
  NVRTC_ERROR_OUT_OF_MEMORY = 1,
  NVRTC_ERROR_INVALID_OPTION = 5,
  NVRTC_ERROR_COMPILATION = 6
} nvrtcResult;

/* The optional functions came with CUDA 11.1 and 11.2. */
#define LUACUDA_NVRTC_FUNCTIONS(X)                                                                                     \
  X(nvrtcVersion, true, nvrtcResult, (int *major, int *minor))                                                         \
  X(nvrtcGetErrorString, true, const char *, (nvrtcResult result))                                                     \
  X(nvrtcCreateProgram, true, nvrtcResult,                                                                             \
    (nvrtcProgram * program, const char *source, const char *name, int header_count, const char *const *headers,       \
     const char *const *header_names))                                                                                 \
  X(nvrtcAddNameExpression, true, nvrtcResult, (nvrtcProgram program, const char *expression))                         \
  X(nvrtcCompileProgram, true, nvrtcResult, (nvrtcProgram program, int option_count, const char *const *options))      \
  X(nvrtcGetLoweredName, true, nvrtcResult, (nvrtcProgram program, const char *expression, const char **name))         \
  X(nvrtcGetProgramLogSize, true, nvrtcResult, (nvrtcProgram program, size_t * size))                                  \
  X(nvrtcGetProgramLog, true, nvrtcResult, (nvrtcProgram program, char *log))                                          \
  X(nvrtcGetPTXSize, true, nvrtcResult, (nvrtcProgram program, size_t * size))                                         \
  X(nvrtcGetPTX, true, nvrtcResult, (nvrtcProgram program, char *ptx))                                                 \
  X(nvrtcGetCUBINSize, false, nvrtcResult, (nvrtcProgram program, size_t * size))                                      \
  X(nvrtcGetCUBIN, false, nvrtcResult, (nvrtcProgram program, char *cubin))                                            \
  X(nvrtcGetNumSupportedArchs, false, nvrtcResult, (int *count))                                                       \
  X(nvrtcGetSupportedArchs, false, nvrtcResult, (int *architectures))

enum { MAX_NVRTC_ARCHITECTURES = 128, MAX_NVRTC_INCLUDE_FOLDERS = 4 };

typedef struct Nvrtc {
  LUACUDA_LIBRARY_FIELDS(LUACUDA_NVRTC_FUNCTIONS);
  int version; /* in the driver's format: 13000 for CUDA 13.0 */
  int architectures[MAX_NVRTC_ARCHITECTURES], architecture_count;
  char include_folders[MAX_NVRTC_INCLUDE_FOLDERS]
                      [LUACUDA_PATH_SIZE]; /* of the toolkit's headers, such as cuda_fp16.h */
  int include_folder_count;
} Nvrtc;

extern Nvrtc luacuda_nvrtc;

#endif
