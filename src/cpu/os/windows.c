/* The CPU driver's platform layer on Windows. */
#ifdef _WIN32
#include "cpu/os/os.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <windows.h>
#include <xmmintrin.h>

enum { LARGE_BLOCK = 1 << 20, TILE_SIZE = 4 << 20, MAP_ATTEMPTS = 16, NAME_SIZE = 64, NANOSECONDS = 1000000000 };

uint64_t luacuda_os_now(void) {
  LARGE_INTEGER count;
  LARGE_INTEGER rate;
  QueryPerformanceCounter(&count);
  QueryPerformanceFrequency(&rate);
  return (uint64_t)(count.QuadPart / rate.QuadPart * NANOSECONDS +
                    count.QuadPart % rate.QuadPart * NANOSECONDS / rate.QuadPart);
}

void luacuda_os_sleep(uint64_t nanoseconds) { Sleep((DWORD)((nanoseconds + 999999) / 1000000)); }

unsigned luacuda_os_processors(void) {
  SYSTEM_INFO system;
  GetSystemInfo(&system);
  return system.dwNumberOfProcessors;
}

/* mingw-w64's fesetenv sets only the x87 unit, and SSE does the arithmetic. */
Arithmetic luacuda_os_default_arithmetic(void) {
  Arithmetic before = {.sse_control = _mm_getcsr()};
  fegetenv(&before.environment);
  fesetenv(FE_DFL_ENV);
  _mm_setcsr(_MM_MASK_MASK);
  return before;
}

void luacuda_os_restore_arithmetic(const Arithmetic *before) {
  fesetenv(&before->environment);
  _mm_setcsr(before->sse_control);
}

uint64_t luacuda_os_physical_memory(void) {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return status.ullTotalPhys;
}

bool luacuda_os_start_thread(void *(*run)(void *), void *argument) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, run, argument) != 0) return false;
  pthread_detach(thread);
  return true;
}

/* Windows has no fork. */
void luacuda_os_on_fork(void (*handler)(void)) { (void)handler; }

void *luacuda_os_own_symbol(const char *name) {
  static const char anchor = 0;
  const DWORD flags = GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT;
  HMODULE self = NULL;
  return GetModuleHandleExA(flags, &anchor, &self) ? (void *)(uintptr_t)GetProcAddress(self, name) : NULL;
}

/* A section of dirty bytes. Large blocks are copy-on-write views of it, end to end. */
static HANDLE tile;

static void create_tile(void) {
  HANDLE section = CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, 0, TILE_SIZE, NULL);
  void *bytes = section ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, TILE_SIZE) : NULL;
  if (!bytes) return;
  memset(bytes, DIRTY_BYTE, TILE_SIZE);
  UnmapViewOfFile(bytes);
  tile = section;
}

static void unmap_tiles(char *block, size_t size) {
  for (size_t at = 0; at < size; at += TILE_SIZE) UnmapViewOfFile(block + at);
}

static bool map_tiles(char *block, size_t size) {
  for (size_t at = 0; at < size; at += TILE_SIZE) {
    if (MapViewOfFileEx(tile, FILE_MAP_COPY, 0, 0, size - at < TILE_SIZE ? size - at : TILE_SIZE, block + at)) continue;
    unmap_tiles(block, at);
    return false;
  }
  return true;
}

/* A view cannot replace a reservation, so another thread may take the range between the two; then we look again. */
static void *map_dirty(size_t size) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, create_tile);
  for (int attempt = 0; tile && attempt < MAP_ATTEMPTS; attempt++) {
    char *block = VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS);
    if (!block) return NULL;
    VirtualFree(block, 0, MEM_RELEASE);
    if (map_tiles(block, size)) return block;
  }
  return NULL;
}

void *luacuda_os_allocate(size_t size, size_t alignment) {
  if (size >= LARGE_BLOCK) return map_dirty(size);
  void *block = _aligned_malloc(size, alignment);
  return block ? memset(block, DIRTY_BYTE, size) : NULL;
}

void luacuda_os_free(void *block, size_t size) {
  if (size < LARGE_BLOCK)
    _aligned_free(block);
  else if (block)
    unmap_tiles(block, size);
}

/* Shared memory is a named section, whose name lasts as long as its creator's handle. Handles fit in 32 bits. */

static void format_label(char *label, const SharedName *name) {
  snprintf(label, NAME_SIZE, "Local\\luacuda-%d-%016" PRIx64, (int)name->process, name->token);
}

static bool map_shared(HANDLE section, SharedMemory *memory) {
  memory->bytes = section ? MapViewOfFile(section, FILE_MAP_WRITE, 0, 0, memory->name.size) : NULL;
  if (section && !(memory->bytes && memory->owned)) CloseHandle(section);
  if (!memory->bytes) errno = section || memory->owned ? ENOMEM : ENOENT;
  return memory->bytes != NULL;
}

bool luacuda_os_shared_create(uint64_t token, size_t size, SharedMemory *memory) {
  *memory = (SharedMemory){.name = {luacuda_os_process(), 0, token, size}, .owned = true};
  char label[NAME_SIZE];
  format_label(label, &memory->name);
  HANDLE section =
      CreateFileMappingA(INVALID_HANDLE_VALUE, NULL, PAGE_READWRITE, (DWORD)(size >> 32), (DWORD)size, label);
  memory->name.descriptor = HandleToLong(section);
  return map_shared(section, memory);
}

static HANDLE open_section(const SharedName *name) {
  char label[NAME_SIZE];
  format_label(label, name);
  return OpenFileMappingA(FILE_MAP_WRITE, FALSE, label);
}

bool luacuda_os_shared_exists(const SharedName *name) {
  HANDLE section = open_section(name);
  return section && CloseHandle(section);
}

bool luacuda_os_shared_open(const SharedName *name, SharedMemory *memory) {
  *memory = (SharedMemory){.name = *name};
  return map_shared(open_section(name), memory);
}

void luacuda_os_shared_close(SharedMemory *memory) {
  if (!memory->bytes) return;
  UnmapViewOfFile(memory->bytes);
  if (memory->owned) CloseHandle(LongToHandle(memory->name.descriptor));
  memory->bytes = NULL;
}

int32_t luacuda_os_process(void) { return (int32_t)GetCurrentProcessId(); }

bool luacuda_os_process_runs(int32_t process) {
  HANDLE handle = OpenProcess(SYNCHRONIZE, FALSE, (DWORD)process);
  if (!handle) return GetLastError() == ERROR_ACCESS_DENIED;
  bool runs = WaitForSingleObject(handle, 0) == WAIT_TIMEOUT;
  CloseHandle(handle);
  return runs;
}

#else
typedef int luacuda_NotThisPlatform; /* ISO C forbids an empty file. */
#endif
