/* The system calls behind pages.h. */
#define _DEFAULT_SOURCE /* NOLINT: MAP_ANONYMOUS */
#include "driver/os/pages.h"

#ifdef _WIN32
#include <windows.h>

void *luacuda_pages_reserve(size_t size) { return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS); }

bool luacuda_pages_commit(void *start, size_t size) { return VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE); }

void luacuda_pages_decommit(void *start, size_t size) { VirtualFree(start, size, MEM_DECOMMIT); }
#else
#include <sys/mman.h>

/* Read-only pages of zeros cost no memory, and a stale read of them does not crash. */
static void *map_zeros(void *start, size_t size, int flags) {
  void *mapped = mmap(start, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  return mapped == MAP_FAILED ? NULL : mapped;
}

void *luacuda_pages_reserve(size_t size) { return map_zeros(NULL, size, 0); }

bool luacuda_pages_commit(void *start, size_t size) { return mprotect(start, size, PROT_READ | PROT_WRITE) == 0; }

void luacuda_pages_decommit(void *start, size_t size) { (void)map_zeros(start, size, MAP_FIXED); }
#endif
