/* Chooses a CUDA driver, loads it once per process and holds its function table.
 *
 * A driver's kind is "nvidia" (libcuda), "cpu" (the CPU driver that is installed beside this module) or "custom" (any
 * other library with libcuda's ABI). The choice comes from cuda.load or LUACUDA_DRIVER. The default, "auto", falls back
 * to the CPU driver only if NVIDIA's is not installed, so that a broken install is reported. Loading a driver means
 * opening the file, resolving its functions and calling cuInit. A driver does not survive fork(), so a handler marks
 * the child, in which every call is then refused. */
#include "driver/loader.h"

#include "driver/call.h"
#include "driver/log.h"
#include "driver/os/files.h"
#include "driver/result_info.h"
#include "driver/text/setting.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The variables of call.h. */
_Thread_local CUresult luacuda_entry_result;
_Thread_local CUcontext luacuda_failed_context;

Driver luacuda_driver;
bool luacuda_forked;
const char luacuda_fork_advice[] = "the driver cannot be used in a child of fork(), because the parent had started it; "
                                   "fork before the first CUDA call, or exec a new program";

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char own_folder[LUACUDA_PATH_SIZE], requested_name[LUACUDA_PATH_SIZE];
/* NVIDIA's cuInit crashes in a forked child even when the parent's call had failed. */
static bool init_was_tried, init_is_unsafe;

/* NVIDIA's cuInit may itself fork, to run nvidia-modprobe, on the thread that holds the lock. Our fork handler then
 * takes the lock again, so the lock must be recursive. */
static _Thread_local int lock_depth;

static void take_lock(void) {
  if (lock_depth++ == 0) pthread_mutex_lock(&lock);
}

static void release_lock(void) {
  if (--lock_depth == 0) pthread_mutex_unlock(&lock);
}

static void in_child(void) {
  luacuda_forked = luacuda_driver.library != NULL;
  init_is_unsafe = init_was_tried;
  release_lock();
}

static void prepare(void) {
  luacuda_pin_self(own_folder);
  luacuda_on_fork(take_lock, release_lock, in_child);
}

void luacuda_prepare_loader(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, prepare);
}

__attribute__((format(printf, 4, 5))) static bool fail(LoadFailure *failure, CUresult result, const char *call,
                                                       const char *format, ...) {
  failure->result = result;
  failure->call = call;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(failure->message, sizeof failure->message, format, arguments);
  va_end(arguments);
  return false;
}

static bool resolve(Driver *driver, LoadFailure *failure) {
  enum { NEED_OPTIONAL, NEED_CORE };
#define SYMBOL(name, symbol, need, parameters) {#symbol, offsetof(Driver, name), NEED_##need},
  static const struct {
    const char *symbol;
    size_t offset;
    int need;
  } symbols[] = {LUACUDA_FUNCTIONS(SYMBOL)};
#undef SYMBOL
  for (size_t i = 0; i < sizeof symbols / sizeof *symbols; i++) {
    LibraryFunction function = luacuda_library_function(driver->library, symbols[i].symbol);
    /* CUDA 11.0 has only the older version of this function, which has the same signature. */
    if (!function && symbols[i].offset == offsetof(Driver, cuIpcOpenMemHandle))
      function = luacuda_library_function(driver->library, "cuIpcOpenMemHandle");
    if (!function && symbols[i].need == NEED_CORE)
      return fail(failure, CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND, "cuda.load",
                  "%s has no symbol %s, so it is not a usable CUDA driver", driver->path, symbols[i].symbol);
    memcpy((char *)driver + symbols[i].offset, &function, sizeof function);
  }
  driver->error_detail = (luacuda_ErrorDetail)luacuda_library_function(driver->library, "luacuda_error_detail");
  return true;
}

static bool fail_in_driver(const Driver *driver, CUresult result, const char *call, LoadFailure *failure) {
  const char *detail = driver->error_detail ? driver->error_detail() : NULL;
  if (detail) return fail(failure, result, call, "%s: %s", driver->path, detail);
  return fail(failure, result, call, "%s: %s (to run without a GPU, set LUACUDA_DRIVER=cpu)", driver->path,
              luacuda_result_info(result)->advice);
}

static bool start(Driver *driver, LoadFailure *failure) {
  bool is_cpu_driver = driver->error_detail != NULL;
  if (init_is_unsafe && !is_cpu_driver)
    return fail(failure, CUDA_ERROR_NOT_INITIALIZED, "cuInit", "%s", luacuda_fork_advice);
  init_was_tried = true;
  CUresult result = driver->cuInit(0);
  if (result) return fail_in_driver(driver, result, "cuInit", failure);
  result = driver->cuDriverGetVersion(&driver->version);
  return result ? fail_in_driver(driver, result, "cuDriverGetVersion", failure) : true;
}

/* Fails with file_not_found only when there is no such library at all. */
static bool open_driver(Driver *driver, const char *kind, const char *name, const char *remedy, LoadFailure *failure) {
  LibraryFailure why;
  *driver = (Driver){.kind = kind, .library = luacuda_library_open(name, &why)};
  if (!driver->library) {
    fail(failure, why.absent ? CUDA_ERROR_FILE_NOT_FOUND : CUDA_ERROR_SHARED_OBJECT_INIT_FAILED, "cuda.load",
         "cannot load %s (%s); %s", name, why.reason, remedy);
    return false; /* not `return fail()`, because the static analyzer does not follow a variadic call */
  }
  LibraryFunction init = luacuda_library_function(driver->library, "cuInit");
  if (!init || !luacuda_library_path(init, driver->path)) snprintf(driver->path, sizeof driver->path, "%s", name);
  return resolve(driver, failure) && start(driver, failure);
}

static bool open_nvidia(Driver *driver, LoadFailure *failure) {
  const char *remedy = "install NVIDIA's driver, or set LUACUDA_DRIVER=cpu to run without a GPU";
  if (!open_driver(driver, "nvidia", LUACUDA_NVIDIA_LIBRARY, remedy, failure)) return false;
  if (driver->error_detail) driver->kind = "cpu"; /* the CPU driver was installed under NVIDIA's file name */
  return true;
}

static bool open_cpu(Driver *driver, LoadFailure *failure) {
  const char *remedy = "it is installed with luacuda, so install luacuda again";
  char path[LUACUDA_PATH_SIZE + sizeof LUACUDA_CPU_LIBRARY];
  snprintf(path, sizeof path, "%s%s", own_folder, LUACUDA_CPU_LIBRARY);
  if (open_driver(driver, "cpu", path, remedy, failure)) return true;
#ifdef LUACUDA_CPU_DRIVER_PATH /* where `make install` puts it; a statically linked host has no module folder */
  if (failure->result == CUDA_ERROR_FILE_NOT_FOUND)
    return open_driver(driver, "cpu", LUACUDA_CPU_DRIVER_PATH, remedy, failure);
#endif
  return false;
}

void luacuda_find_nvrtc_program(char path[LUACUDA_PATH_SIZE]) {
  snprintf(path, LUACUDA_PATH_SIZE, "%.*s%s", (int)(LUACUDA_PATH_SIZE - sizeof LUACUDA_NVRTC_PROGRAM), own_folder,
           LUACUDA_NVRTC_PROGRAM);
#ifdef LUACUDA_NVRTC_PROGRAM_PATH
  FileInfo info;
  if (!*own_folder || !luacuda_file_info(path, &info))
    snprintf(path, LUACUDA_PATH_SIZE, "%s", LUACUDA_NVRTC_PROGRAM_PATH);
#endif
}

static bool open_custom(Driver *driver, const char *path, LoadFailure *failure) {
  const char *remedy = "the driver must be auto, nvidia, cpu or the path of a library with libcuda's ABI";
  if (open_driver(driver, "custom", path, remedy, failure)) return true;
  if (failure->result != CUDA_ERROR_FILE_NOT_FOUND || strpbrk(path, (const char[]){'/', LUACUDA_SEPARATOR, '\0'}))
    return false;
  char local[LUACUDA_PATH_SIZE + 2]; /* the system's search skips the current directory */
  snprintf(local, sizeof local, "./%s", path);
  return open_driver(driver, "custom", local, remedy, failure);
}

static bool open_automatically(Driver *driver, LoadFailure *failure) {
  if (open_nvidia(driver, failure)) return true;
  if (driver->library || failure->result != CUDA_ERROR_FILE_NOT_FOUND || !open_cpu(driver, failure)) return false;
  luacuda_log("NVIDIA's driver is not installed, so using the CPU driver (LUACUDA_DRIVER=cpu silences this)");
  return true;
}

static bool is_automatic(const char *which) { return !which || setting_is(which, "auto"); }

static bool load_first_driver(const char *which, LoadFailure *failure) {
  Driver driver;
  bool opened = is_automatic(which)           ? open_automatically(&driver, failure)
                : setting_is(which, "nvidia") ? open_nvidia(&driver, failure)
                : setting_is(which, "cpu")    ? open_cpu(&driver, failure)
                                              : open_custom(&driver, which, failure);
  if (!opened) return false;
  luacuda_driver = driver;
  snprintf(requested_name, sizeof requested_name, "%s", which ? which : "");
  return true;
}

/* Once a driver is loaded, a request succeeds only if it names that same driver. */
static bool check_same_driver(const char *which, LoadFailure *failure) {
  if (is_automatic(which) || setting_is(which, luacuda_driver.kind) || strcmp(which, requested_name) == 0) return true;
  const char *name = setting_is(which, "nvidia") ? LUACUDA_NVIDIA_LIBRARY : which;
  if (luacuda_library_loaded(name) == luacuda_driver.library) return true;
  return fail(failure, CUDA_ERROR_ILLEGAL_STATE, "cuda.load",
              "cannot load '%s': the %s driver (%s) is already in use, and a process has one driver; "
              "call cuda.load before anything else",
              which, luacuda_driver.kind, luacuda_driver.path);
}

bool luacuda_load_driver(const char *which, LoadFailure *failure) {
  if (luacuda_forked) return fail(failure, CUDA_ERROR_NOT_INITIALIZED, "cuda.load", "%s", luacuda_fork_advice);
  char storage[LUACUDA_PATH_SIZE];
  take_lock();
  if (!which && !luacuda_driver.library) which = luacuda_path_variable("LUACUDA_DRIVER", storage);
  which = setting_path(which, storage, sizeof storage);
  bool loaded = luacuda_driver.library ? check_same_driver(which, failure) : load_first_driver(which, failure);
  release_lock();
  return loaded;
}

static bool has_gpu(const Driver *driver, LoadFailure *failure) {
  if (driver->error_detail)
    return fail(failure, CUDA_ERROR_NO_DEVICE, "cuda.available", "%s is the CPU driver", driver->path);
  int count = 0;
  CUresult result = driver->cuDeviceGetCount(&count);
  if (!result && count == 0) result = CUDA_ERROR_NO_DEVICE;
  return result ? fail_in_driver(driver, result, "cuDeviceGetCount", failure) : true;
}

bool luacuda_gpu_available(LoadFailure *failure) {
  if (luacuda_forked) return fail(failure, CUDA_ERROR_NOT_INITIALIZED, "cuda.available", "%s", luacuda_fork_advice);
  take_lock();
  Driver driver = luacuda_driver;
  bool available = (driver.library || open_nvidia(&driver, failure)) && has_gpu(&driver, failure);
  release_lock();
  return available;
}
