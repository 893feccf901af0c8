/* Writes and reads IPC handles, and maps the shared memory that they name. */
#include "cpu/allocation/ipc_handle.h"

#include <errno.h>
#include <string.h>

enum { LABEL_SIZE = 24 };

static const char labels[][LABEL_SIZE] = {[IPC_MEMORY] = "luacuda memory 1", [IPC_EVENT] = "luacuda event 1"};

_Static_assert(LABEL_SIZE + sizeof(SharedName) <= CU_IPC_HANDLE_SIZE, "a handle holds a label and a name");

CUresult luacuda_ipc_share(size_t size, SharedMemory *memory) {
  /* Tokens start from the clock, so that a later process with the same process id does not match our handles. */
  static uint64_t token;
  token = token ? token + 1 : luacuda_os_now();
  if (luacuda_os_shared_create(token, size, memory)) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_OPERATING_SYSTEM, "%zu bytes of shared memory cannot be created: %s", size, strerror(errno));
}

void luacuda_ipc_encode(IpcKind kind, const SharedName *name, char handle[CU_IPC_HANDLE_SIZE]) {
  memset(handle, 0, CU_IPC_HANDLE_SIZE);
  memcpy(handle, labels[kind], LABEL_SIZE);
  memcpy(handle + LABEL_SIZE, name, sizeof *name);
}

CUresult luacuda_ipc_decode(IpcKind kind, const char handle[CU_IPC_HANDLE_SIZE], SharedName *name) {
  if (memcmp(handle, labels[kind], LABEL_SIZE) != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "these bytes are not the CPU driver's handle for %s",
                kind == IPC_MEMORY ? "memory" : "an event");
  memcpy(name, handle + LABEL_SIZE, sizeof *name);
  if (name->process != luacuda_os_process()) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_CONTEXT, "a process cannot open a handle that it exported itself");
}

CUresult luacuda_ipc_open(const SharedName *name, SharedMemory *memory) {
  if (luacuda_os_shared_open(name, memory)) return CUDA_SUCCESS;
  if (errno == ENOENT || errno == EINVAL)
    return FAIL(CUDA_ERROR_INVALID_HANDLE, "process %d has ended, or has freed what it exported", (int)name->process);
  return FAIL(CUDA_ERROR_MAP_FAILED, "what process %d exported cannot be mapped: %s", (int)name->process,
              strerror(errno));
}
