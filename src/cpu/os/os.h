/* All that the CPU driver asks of the operating system, apart from pthreads. None of it needs the driver's lock. */
#ifndef LUACUDA_CPU_OS_OS_H
#define LUACUDA_CPU_OS_OS_H

#include <fenv.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The value of every byte of new memory. It is not zero, and makes an implausible integer, float or address. */
enum { DIRTY_BYTE = 0xCD };

/* Nanoseconds on a clock that never goes back. */
uint64_t luacuda_os_now(void);
void luacuda_os_sleep(uint64_t nanoseconds);

unsigned luacuda_os_processors(void);
uint64_t luacuda_os_physical_memory(void);

typedef struct {
  fenv_t environment;
  unsigned sse_control; /* on Windows only */
} Arithmetic;

/* Makes this thread round to nearest, keep subnormal numbers and trap on nothing. Returns what it did before. */
Arithmetic luacuda_os_default_arithmetic(void);
void luacuda_os_restore_arithmetic(const Arithmetic *before);

/* Starts a detached thread that takes none of the process's signals. */
bool luacuda_os_start_thread(void *(*run)(void *), void *argument);

/* Has `handler` called in the child of every later fork. */
void luacuda_os_on_fork(void (*handler)(void));

/* A symbol that this very library exports, or NULL. */
void *luacuda_os_own_symbol(const char *name);

/* Memory that reads as DIRTY_BYTE, or NULL. A large block costs nothing until it is touched. */
void *luacuda_os_allocate(size_t size, size_t alignment);
void luacuda_os_free(void *block, size_t size);

/* What another process needs to find a block of shared memory. */
typedef struct {
  int32_t process, descriptor;
  uint64_t token, size;
} SharedName;

typedef struct {
  SharedName name;
  bool owned; /* this process created it, and others can open it for as long as it stays open here */
  void *bytes;
} SharedMemory;

/* New shared memory is zeroed, and its token tells it from all other of this process. Both functions give false and
 * leave the reason in errno on failure. */
bool luacuda_os_shared_create(uint64_t token, size_t size, SharedMemory *memory);
bool luacuda_os_shared_open(const SharedName *name, SharedMemory *memory);
void luacuda_os_shared_close(SharedMemory *memory);

/* Whether its creator still has it open. */
bool luacuda_os_shared_exists(const SharedName *name);

int32_t luacuda_os_process(void);
bool luacuda_os_process_runs(int32_t process);

#endif
