/* Chooses a driver, loads it once per process and holds its function table. */
#ifndef LUACUDA_DRIVER_LOADER_H
#define LUACUDA_DRIVER_LOADER_H

#include "driver/abi/abi.h"
#include "driver/abi/functions.h"
#include "driver/os/os.h"

typedef struct Driver {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define LUACUDA_POINTER(name, symbol, need, parameters) CUresult(CUDAAPI *name) parameters;
  LUACUDA_FUNCTIONS(LUACUDA_POINTER) /* NULL where an older driver lacks the symbol */
#undef LUACUDA_POINTER
  luacuda_ErrorDetail error_detail; /* only the CPU driver has this function */
  void *library;
  const char *kind; /* "nvidia", "cpu" or "custom" */
  int version;      /* 12040 for CUDA 12.4 */
  char path[LUACUDA_PATH_SIZE];
} Driver;

typedef struct LoadFailure {
  CUresult result;
  const char *call;
  char message[LUACUDA_PATH_SIZE + 2048];
} LoadFailure;

/* Do not read this until luacuda_load_driver has succeeded. After that it never changes. */
extern Driver luacuda_driver;

/* True in a child that was forked after the driver was loaded. The driver must not be called there. */
extern bool luacuda_forked;
extern const char luacuda_fork_advice[];

/* Records the module's folder and installs the fork handlers, without loading a driver. Call it before the program can
 * change its working directory, because the module may have been loaded by a relative path. */
void luacuda_prepare_loader(void);

/* Loads the driver that `which` names, or LUACUDA_DRIVER if it is NULL. Safe from any thread. */
bool luacuda_load_driver(const char *which, LoadFailure *failure);

/* Whether a real GPU is usable. This does not choose the driver, so the CPU driver can still be loaded afterwards. */
bool luacuda_gpu_available(LoadFailure *failure);

/* Writes the path of the program in which NVRTC runs. It is sought where the CPU driver is. */
void luacuda_find_nvrtc_program(char path[LUACUDA_PATH_SIZE]);

#endif
