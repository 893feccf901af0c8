/* A reserve is the record of a memory pool: how much of the device's memory it holds, and how much of that is idle. The
 * memory is only counted, since each block has its own address and bytes. A device's default pool differs from the
 * others in that it does not wait for a synchronization to give back what is above its release threshold. */
#ifndef LUACUDA_CPU_ALLOCATION_RESERVE_H
#define LUACUDA_CPU_ALLOCATION_RESERVE_H

#include "cpu/allocation/allocation.h"

/* Gives the pool that `handle` names, or invalid_value. */
CUresult luacuda_reserve_check(CUmemoryPool handle, const Device *device, Reserve **reserve);

/* The pool of cuMemAllocAsync; NULL if the host has no memory. */
Reserve *luacuda_reserve_current(Device *device);

/* Gives the idle memory of the device's default pool back, for an allocation that needs it. */
void luacuda_reserve_trim_default(const Device *device);

/* 0 once the pool has been destroyed. */
uint64_t luacuda_reserve_handle(const Reserve *reserve);

void luacuda_reserve_retain(Reserve *reserve);
void luacuda_reserve_release(Reserve *reserve);

/* The bytes that an allocation could have now: those that the pool keeps idle and those that it may still reserve. */
size_t luacuda_reserve_room(const Reserve *reserve);

/* A pooled block, which counts against the pool's idle memory first. */
CUresult luacuda_reserve_allocate(Reserve *reserve, Context *context, size_t size, Allocation **allocation);

/* For a block that is being freed: the pool keeps its memory, unless the pool has been destroyed. */
void luacuda_reserve_take_back(Reserve *reserve, size_t size);

/* Called after a synchronization, whose result it returns. Each pool gives back the idle memory that it holds above its
 * release threshold. */
CUresult luacuda_reserve_trim_all(CUresult synchronized);

#endif
