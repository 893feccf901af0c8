/* Loads and stores of any form, a lane at a time, and the fences between them. simd_load_store.c has the fast forms. */
#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/memory_check.h"

/* Kernels may race, as they may on a GPU. A race must not tear a value, nor be reported as a race in the host
 * program. */
PTX_MAY_RACE uint64_t luacuda_ptx_load_bytes(const uint8_t *host, unsigned size) {
  switch (size) {
  case 1: return __atomic_load_n(host, __ATOMIC_ACQUIRE);
  case 2: return __atomic_load_n((const uint16_t *)host, __ATOMIC_ACQUIRE);
  case 4: return __atomic_load_n((const uint32_t *)host, __ATOMIC_ACQUIRE);
  default: return __atomic_load_n((const uint64_t *)host, __ATOMIC_ACQUIRE);
  }
}

PTX_MAY_RACE void luacuda_ptx_store_bytes(uint8_t *host, unsigned size, uint64_t value) {
  switch (size) {
  case 1: __atomic_store_n(host, (uint8_t)value, __ATOMIC_RELEASE); break;
  case 2: __atomic_store_n((uint16_t *)host, (uint16_t)value, __ATOMIC_RELEASE); break;
  case 4: __atomic_store_n((uint32_t *)host, (uint32_t)value, __ATOMIC_RELEASE); break;
  default: __atomic_store_n((uint64_t *)host, value, __ATOMIC_RELEASE);
  }
}

PtxFlow luacuda_ptx_step_load(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  size_t size = ptx_bytes(in->type);
  warp->polls += in->variant;
  PTX_EACH(lane, mask) {
    PtxAccess access = ptx_access(warp, in, in->slots[0], lane, PTX_READS);
    const uint8_t *host = luacuda_ptx_check_access(warp, in, lane, &access);
    if (!host) return PTX_FAULT;
    for (unsigned i = 0; i < in->count; i++)
      ptx_write(warp, in->slots[1 + i], lane, luacuda_ptx_load_bytes(host + i * size, size));
  }
  return PTX_NEXT;
}

PtxFlow luacuda_ptx_step_store(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  size_t size = ptx_bytes(in->type);
  PTX_EACH(lane, mask) {
    PtxAccess access = ptx_access(warp, in, in->slots[0], lane, PTX_WRITES);
    uint8_t *host = luacuda_ptx_check_access(warp, in, lane, &access);
    if (!host) return PTX_FAULT;
    for (unsigned i = 0; i < in->count; i++)
      luacuda_ptx_store_bytes(host + i * size, size, ptx_read(warp, in->slots[1 + i], lane));
  }
  return PTX_NEXT;
}

/* An atomic update of a word that all threads share acts as a fence. Unlike a real fence, ThreadSanitizer understands
 * it. */
PtxFlow luacuda_ptx_step_fence(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  static unsigned fences;
  (void)warp, (void)in, (void)mask;
  __atomic_fetch_add(&fences, 1, __ATOMIC_SEQ_CST);
  return PTX_NEXT;
}

/* The ISA lets nanosleep take anything from no time to twice the request. Here it does not sleep, and only counts as
 * evidence that the thread is spinning. */
PtxFlow luacuda_ptx_step_sleep(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  (void)in, (void)mask;
  warp->polls++;
  return PTX_NEXT;
}
