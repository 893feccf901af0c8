/* Describes NVTX to the library loader, and starts and ends its ranges. */
#include "driver/nvtx.h"

/* clang-format off */
Nvtx luacuda_nvtx = LUACUDA_LIBRARY(luacuda_nvtx, LUACUDA_NVTX_FUNCTIONS,
    .name = "NVTX",
    .purpose = "showing cuda.range in a profiler",
    .package = "the CUDA toolkit, conda's cuda-nvtx or pip's nvidia-nvtx",
    .variable = "LUACUDA_NVTX",
    .posix.names = {"libnvToolsExt.so.1", "libnvtx3interop.so.1"},
    .windows.names = {"nvToolsExt64_1.dll", "nvtx3interop.dll"},
    .is_from_nvidia = true);
/* clang-format on */

static bool is_available;

static void load(void) {
  LibraryError ignored;
  is_available = luacuda_library_load(&luacuda_nvtx.library, &ignored);
}

/* Ranges are started in loops, so a search that has failed is not repeated. */
bool luacuda_nvtx_start(const char *name, uint64_t *id) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, load);
  if (is_available) *id = luacuda_nvtx.nvtxRangeStartA(name);
  return is_available;
}

void luacuda_nvtx_end(uint64_t id) { luacuda_nvtx.nvtxRangeEnd(id); }
