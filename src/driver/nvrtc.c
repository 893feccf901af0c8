/* Describes NVRTC to the library loader, and finds the builtins library and the headers that belong with it. */
#include "driver/nvrtc.h"

#include "driver/os/files.h"

#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#define BUILTINS_PATTERN "nvrtc-builtins64_%d%d.dll"
#else
#define BUILTINS_PATTERN "libnvrtc-builtins.so.%d.%d*"
#endif

/* NVRTC can list its architectures only since CUDA 11.2. An older one is given those of CUDA 11.0. */
static void list_architectures(Nvrtc *nvrtc) {
  static const int OF_CUDA_11_0[] = {35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80};
  int *count = &nvrtc->architecture_count;
  if (nvrtc->nvrtcGetNumSupportedArchs && nvrtc->nvrtcGetSupportedArchs && !nvrtc->nvrtcGetNumSupportedArchs(count) &&
      *count <= MAX_NVRTC_ARCHITECTURES && !nvrtc->nvrtcGetSupportedArchs(nvrtc->architectures))
    return;
  memcpy(nvrtc->architectures, OF_CUDA_11_0, sizeof OF_CUDA_11_0);
  *count = sizeof OF_CUDA_11_0 / sizeof *OF_CUDA_11_0;
}

static bool open_builtins(const char *path, void *unused) {
  (void)unused;
  LibraryFailure failure;
  return luacuda_library_open(path, &failure) != NULL;
}

/* NVRTC opens its builtins library by bare name. In a folder that the system does not search, that works only if the
 * library is loaded already. */
static void preload_builtins(const char *folder, int major, int minor) {
  char pattern[64];
  (void)snprintf(pattern, sizeof pattern, BUILTINS_PATTERN, major, minor);
  luacuda_files_visit(folder, pattern, open_builtins, NULL);
}

/* Adds the folder that contains `path`. */
static bool add_include_folder(const char *path, void *data) {
  Nvrtc *nvrtc = data;
  char *folder = nvrtc->include_folders[nvrtc->include_folder_count++];
  (void)snprintf(folder, LUACUDA_PATH_SIZE, "%s", path);
  return luacuda_path_parent(folder);
}

static void find_headers(Nvrtc *nvrtc, const char *folder) {
  static const char *const RUNTIME[] = {"../include/cuda_fp16.h", "../targets/*/include/cuda_fp16.h",
                                        "../../cuda_runtime/include/cuda_fp16.h", "../../include/cuda_fp16.h"};
  /* CUDA 13 keeps libcu++ below the runtime's headers. Each of pip's CUDA 12 packages has its own include folder. */
  static const char *const OTHERS[MAX_NVRTC_INCLUDE_FOLDERS - 1] = {"cccl/cuda", "../../cuda_cccl/include/cuda",
                                                                    "../../cuda_nvcc/include/crt"};
  for (size_t i = 0; i < sizeof RUNTIME / sizeof *RUNTIME && nvrtc->include_folder_count == 0; i++)
    luacuda_files_visit(folder, RUNTIME[i], add_include_folder, nvrtc);
  for (size_t i = 0; i < sizeof OTHERS / sizeof *OTHERS && nvrtc->include_folder_count > 0; i++)
    luacuda_files_visit(nvrtc->include_folders[0], OTHERS[i], add_include_folder, nvrtc);
}

static const char *prepare(void) {
  Nvrtc *nvrtc = &luacuda_nvrtc;
  int major = 0, minor = 0;
  if (nvrtc->nvrtcVersion(&major, &minor) || major == 0) return "it is a stub, for linking only";
  nvrtc->version = major * 1000 + minor * 10;
  list_architectures(nvrtc);
  char folder[LUACUDA_PATH_SIZE];
  memcpy(folder, nvrtc->library.path, sizeof folder);
  if (luacuda_path_parent(folder)) {
    preload_builtins(folder, major, minor);
    find_headers(nvrtc, folder);
  }
  return NULL;
}

/* clang-format off */
Nvrtc luacuda_nvrtc = LUACUDA_LIBRARY(luacuda_nvrtc, LUACUDA_NVRTC_FUNCTIONS,
    .name = "NVRTC",
    .purpose = "compiling CUDA C",
    .package = "the CUDA toolkit, conda's cuda-nvrtc or pip's nvidia-cuda-nvrtc",
    .note = "PTX and kernels in Lua work without it.",
    .variable = "LUACUDA_NVRTC",
    .posix.names = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2", "libnvrtc.so.11.1", "libnvrtc.so.11.0",
                    "libnvrtc.so"},
    .posix.pattern = "libnvrtc.so*",
    .windows.names = {"nvrtc64_130_0.dll", "nvrtc64_120_0.dll", "nvrtc64_112_0.dll"},
    .windows.pattern = "nvrtc64_*_0.dll",
    .is_from_nvidia = true,
    .prepare = prepare);
/* clang-format on */
