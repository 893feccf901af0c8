/* The CPU driver's platform layer on Linux. */
#ifndef _WIN32
#define _GNU_SOURCE
#include "cpu/os/os.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { LARGE_BLOCK = 1 << 20, TILE_SIZE = 4 << 20, NAME_SIZE = 64, NANOSECONDS = 1000000000 };

uint64_t luacuda_os_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (uint64_t)now.tv_sec * NANOSECONDS + (uint64_t)now.tv_nsec;
}

void luacuda_os_sleep(uint64_t nanoseconds) {
  struct timespec left = {(time_t)(nanoseconds / NANOSECONDS), (long)(nanoseconds % NANOSECONDS)};
  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

unsigned luacuda_os_processors(void) {
  cpu_set_t allowed;
  long count =
      sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  return count > 0 ? (unsigned)count : 1;
}

Arithmetic luacuda_os_default_arithmetic(void) {
  Arithmetic before = {.sse_control = 0};
  fegetenv(&before.environment);
  fesetenv(FE_DFL_ENV);
  return before;
}

void luacuda_os_restore_arithmetic(const Arithmetic *before) { fesetenv(&before->environment); }

uint64_t luacuda_os_physical_memory(void) {
  return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

bool luacuda_os_start_thread(void *(*run)(void *), void *argument) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, run, argument) == 0;
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  if (started) pthread_detach(thread);
  return started;
}

void luacuda_os_on_fork(void (*handler)(void)) { pthread_atfork(NULL, NULL, handler); }

void *luacuda_os_own_symbol(const char *name) {
  static const char anchor = 0;
  Dl_info info;
  void *self = dladdr(&anchor, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
  if (!self) return NULL;
  void *symbol = dlsym(self, name);
  dlclose(self);
  return symbol;
}

static void close_keeping_errno(int descriptor) {
  int reason = errno;
  close(descriptor);
  errno = reason;
}

/* A file filled with DIRTY_BYTE. A large block is a series of private mappings of it, so the operating system fills
 * each page only when it is touched. */
static struct {
  pthread_mutex_t lock;
  int descriptor;
  struct stat identity;
} tile = {.lock = PTHREAD_MUTEX_INITIALIZER, .descriptor = -1};

static int create_tile(void) {
  int descriptor = memfd_create("luacuda-dirty", MFD_CLOEXEC);
  if (descriptor < 0) return -1;
  char page[16384];
  memset(page, DIRTY_BYTE, sizeof page);
  size_t size = 0;
  while (size < TILE_SIZE && write(descriptor, page, sizeof page) == (ssize_t)sizeof page) size += sizeof page;
  if (size == TILE_SIZE && fstat(descriptor, &tile.identity) == 0) return descriptor;
  close(descriptor);
  return -1;
}

/* A host that closes every descriptor may have given this number to a file of its own. */
static int open_tile(void) {
  pthread_mutex_lock(&tile.lock);
  struct stat now;
  if (fstat(tile.descriptor, &now) != 0 || now.st_ino != tile.identity.st_ino || now.st_dev != tile.identity.st_dev)
    tile.descriptor = create_tile();
  int descriptor = tile.descriptor;
  pthread_mutex_unlock(&tile.lock);
  return descriptor;
}

static void *map_dirty(size_t size) {
  const int access = PROT_READ | PROT_WRITE;
  const int flags = MAP_PRIVATE | MAP_NORESERVE;
  char *block = mmap(NULL, size, access, flags | MAP_ANONYMOUS, -1, 0);
  if (block == MAP_FAILED) return NULL;
  int descriptor = open_tile();
  if (descriptor < 0) return memset(block, DIRTY_BYTE, size);
  for (size_t at = 0; at < size; at += TILE_SIZE) {
    size_t length = size - at < TILE_SIZE ? size - at : TILE_SIZE;
    if (mmap(block + at, length, access, flags | MAP_FIXED, descriptor, 0) == MAP_FAILED) {
      munmap(block, size);
      return NULL;
    }
  }
  return block;
}

void *luacuda_os_allocate(size_t size, size_t alignment) {
  if (size >= LARGE_BLOCK) return map_dirty(size);
  void *block = NULL;
  return posix_memalign(&block, alignment, size) == 0 ? memset(block, DIRTY_BYTE, size) : NULL;
}

void luacuda_os_free(void *block, size_t size) {
  if (size < LARGE_BLOCK)
    free(block);
  else if (block)
    munmap(block, size);
}

/* Shared memory is a nameless file that others open through /proc, so nothing is left behind by a crash. */

static void format_label(char *label, const char *prefix, uint64_t token) {
  snprintf(label, NAME_SIZE, "%sluacuda-%016" PRIx64, prefix, token);
}

static bool map_shared(int descriptor, SharedMemory *memory) {
  void *bytes = mmap(NULL, memory->name.size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  memory->bytes = bytes == MAP_FAILED ? NULL : bytes;
  return memory->bytes != NULL;
}

bool luacuda_os_shared_create(uint64_t token, size_t size, SharedMemory *memory) {
  char label[NAME_SIZE];
  format_label(label, "", token);
  int descriptor = memfd_create(label, MFD_CLOEXEC);
  if (descriptor < 0) return false;
  *memory = (SharedMemory){.name = {getpid(), descriptor, token, size}, .owned = true};
  if (ftruncate(descriptor, (off_t)size) == 0 && map_shared(descriptor, memory)) return true;
  close_keeping_errno(descriptor);
  return false;
}

static void format_path(char *path, const SharedName *name) {
  snprintf(path, NAME_SIZE, "/proc/%d/fd/%d", (int)name->process, (int)name->descriptor);
}

/* The owner may have closed the descriptor and reused its number, so the file's label is checked. */
bool luacuda_os_shared_exists(const SharedName *name) {
  char path[NAME_SIZE];
  char label[NAME_SIZE];
  char target[NAME_SIZE] = {0};
  format_path(path, name);
  format_label(label, "/memfd:", name->token);
  if (readlink(path, target, sizeof target - 1) < 0) return false;
  errno = ENOENT;
  return strncmp(target, label, strlen(label)) == 0;
}

static bool has_size(int descriptor, uint64_t size) {
  struct stat status;
  errno = EINVAL;
  return fstat(descriptor, &status) == 0 && (uint64_t)status.st_size == size;
}

bool luacuda_os_shared_open(const SharedName *name, SharedMemory *memory) {
  char path[NAME_SIZE];
  format_path(path, name);
  int descriptor = luacuda_os_shared_exists(name) ? open(path, O_RDWR | O_CLOEXEC | O_NONBLOCK) : -1;
  if (descriptor < 0) return false;
  *memory = (SharedMemory){.name = *name};
  bool mapped = luacuda_os_shared_exists(name) && has_size(descriptor, name->size) && map_shared(descriptor, memory);
  close_keeping_errno(descriptor);
  return mapped;
}

void luacuda_os_shared_close(SharedMemory *memory) {
  if (!memory->bytes) return;
  munmap(memory->bytes, memory->name.size);
  if (memory->owned) close(memory->name.descriptor);
  memory->bytes = NULL;
}

int32_t luacuda_os_process(void) { return getpid(); }

/* Unlike kill(pid, 0), this treats a zombie process as ended. */
bool luacuda_os_process_runs(int32_t process) {
  char path[NAME_SIZE];
  char target[1];
  snprintf(path, sizeof path, "/proc/%d/exe", (int)process);
  return readlink(path, target, sizeof target) >= 0 || (errno != ENOENT && errno != ESRCH);
}

#else
typedef int luacuda_NotThisPlatform; /* ISO C forbids an empty file. */
#endif
