/* The 64 bytes that one process gives another to share memory or an event. */
#ifndef LUACUDA_CPU_ALLOCATION_IPC_HANDLE_H
#define LUACUDA_CPU_ALLOCATION_IPC_HANDLE_H

#include "cpu/core/lock.h"
#include "cpu/os/os.h"

typedef enum { IPC_MEMORY, IPC_EVENT } IpcKind;

CUresult luacuda_ipc_share(size_t size, SharedMemory *memory);
void luacuda_ipc_encode(IpcKind kind, const SharedName *name, char handle[CU_IPC_HANDLE_SIZE]);

/* Fails on bytes that are no handle of this kind, and on a handle of this very process. */
CUresult luacuda_ipc_decode(IpcKind kind, const char handle[CU_IPC_HANDLE_SIZE], SharedName *name);
CUresult luacuda_ipc_open(const SharedName *name, SharedMemory *memory);

#endif
