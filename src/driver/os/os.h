/* What the binding needs from the operating system beyond C11 and pthreads. */
#ifndef LUACUDA_DRIVER_OS_OS_H
#define LUACUDA_DRIVER_OS_OS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define LUACUDA_VISIBLE __declspec(dllexport)
#define LUACUDA_SEPARATOR '\\'
#define LUACUDA_NULL_DEVICE "NUL"
#define LUACUDA_NVIDIA_LIBRARY "nvcuda.dll"
#define LUACUDA_CPU_LIBRARY "libluacuda_cpu.dll"
#define LUACUDA_NVRTC_PROGRAM "luacuda_nvrtc.exe"
#else
#define LUACUDA_VISIBLE __attribute__((visibility("default")))
#define LUACUDA_SEPARATOR '/'
#define LUACUDA_NULL_DEVICE "/dev/null"
#define LUACUDA_NVIDIA_LIBRARY "libcuda.so.1"
#define LUACUDA_CPU_LIBRARY "libluacuda_cpu.so"
#define LUACUDA_NVRTC_PROGRAM "luacuda_nvrtc"
#endif

enum { LUACUDA_PATH_SIZE = 4096 };

/* getenv, for a variable that may hold a path. The result may point into `storage`. On Windows it is UTF-8. */
const char *luacuda_path_variable(const char *name, char storage[LUACUDA_PATH_SIZE]);

/* A pointer to any function. Cast it to its real type before calling it. */
typedef void (*LibraryFunction)(void);

/* Why a library did not open. */
typedef struct LibraryFailure {
  bool absent; /* true if there is no such file, and false if the file exists but is broken */
  char reason[1024];
} LibraryFailure;

/* Opens a shared library, which is never closed. On failure, returns NULL and fills `failure`. */
void *luacuda_library_open(const char *name, LibraryFailure *failure);

/* The library of that name if the process has loaded it already, else NULL. */
void *luacuda_library_loaded(const char *name);

/* With NULL for `library`, it looks among the functions that the program exports. */
LibraryFunction luacuda_library_function(void *library, const char *symbol);

/* Writes the absolute path of the library that holds `function`. */
bool luacuda_library_path(LibraryFunction function, char path[LUACUDA_PATH_SIZE]);

/* Keeps our own code mapped for the life of the process, since lua_close unloads C modules while the driver may still
 * call us. Writes the absolute path of our folder, with its last separator, or "". */
void luacuda_pin_self(char folder[LUACUDA_PATH_SIZE]);

/* Calls pthread_atfork. On Windows, which has no fork, it does nothing. */
void luacuda_on_fork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void));

/* Nanoseconds on a clock that never goes back. */
uint64_t luacuda_now(void);

/* A signal may end it early. */
void luacuda_sleep(uint64_t nanoseconds);

/* Whether the program has a handler for Ctrl-C at the moment. Changes nothing. */
bool luacuda_handles_ctrl_c(void);

/* A descriptor that an event loop can wait on. It is readable from a call of `raise` until the next call of `clear`,
 * and the two calls must alternate. It is a pipe on POSIX and a socket on Windows. */
typedef struct Wakeup {
  int reader, writer;
} Wakeup;

bool luacuda_wakeup_open(Wakeup *wakeup);
void luacuda_wakeup_raise(const Wakeup *wakeup);
void luacuda_wakeup_clear(const Wakeup *wakeup);
void luacuda_wakeup_close(const Wakeup *wakeup);

#endif
