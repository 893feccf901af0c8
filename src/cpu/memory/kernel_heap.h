/* The heap behind malloc in a kernel. Each context has one, made when it is first needed. */
#ifndef LUACUDA_CPU_MEMORY_KERNEL_HEAP_H
#define LUACUDA_CPU_MEMORY_KERNEL_HEAP_H

#include "cpu/allocation/allocation.h"

/* Makes the context's heap, unless it has one. It lasts as long as the context. */
CUresult luacuda_heap_open(Context *context);

/* The rest is for running kernels, which call it without the lock. */

/* 0 if there is no room. */
CUdeviceptr luacuda_heap_allocate(const Context *context, uint64_t size);
bool luacuda_heap_release(const Context *context, CUdeviceptr address);

/* Whether `address` is in the heap. If so, gives the block there or just before, or an empty span if it is free. */
bool luacuda_heap_find(const Context *context, CUdeviceptr address, Span *block);

#endif
