/* atom and red. Slot PTX_A is the address, PTX_B the operand, and PTX_C what cas stores. */
#include <pthread.h>

#include "cpu/ptx/ops/forms.h"
#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/memory_check.h"

/* An atomic f32 addition flushes subnormal numbers to zero only in global memory. */
static uint64_t add_reals(PtxType type, bool is_global, uint64_t a, uint64_t b) {
  PtxInstruction add = {.type = type, .flags = type == PTX_F32 && is_global ? PTX_FTZ : 0};
  return luacuda_ptx_add_reals(&add, &(PtxLane){.a = a, .b = b});
}

static uint64_t updated(const PtxInstruction *in, bool is_global, uint64_t old, uint64_t b, uint64_t c) {
  switch ((PtxAtomic)in->variant) {
  case PTX_ATOM_ADD: return ptx_is_real(in->type) ? add_reals(in->type, is_global, old, b) : old + b;
  case PTX_ATOM_MIN: return ptx_less(in->type, b, old) ? b : old;
  case PTX_ATOM_MAX: return ptx_less(in->type, old, b) ? b : old;
  case PTX_ATOM_INC: return old >= b ? 0 : old + 1;
  case PTX_ATOM_DEC: return old == 0 || old > b ? b : old - 1;
  case PTX_ATOM_AND: return old & b;
  case PTX_ATOM_OR: return old | b;
  case PTX_ATOM_XOR: return old ^ b;
  case PTX_ATOM_EXCH: return b;
  default: return old == b ? c : old;
  }
}

PTX_MAY_RACE static bool replace(void *host, unsigned size, uint64_t old, uint64_t value) {
  switch (size) {
  case 2: return __sync_bool_compare_and_swap((uint16_t *)host, (uint16_t)old, (uint16_t)value);
  case 4: return __sync_bool_compare_and_swap((uint32_t *)host, (uint32_t)old, (uint32_t)value);
  default: return __sync_bool_compare_and_swap((uint64_t *)host, old, value);
  }
}

PtxFlow luacuda_ptx_step_atomic(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  warp->polls += in->slots[PTX_RESULT].storage != PTX_ABSENT;
  PTX_EACH(lane, mask) {
    PtxAccess access = ptx_access(warp, in, in->slots[PTX_A], lane, PTX_UPDATES);
    uint8_t *host = luacuda_ptx_check_access(warp, in, lane, &access);
    if (!host) return PTX_FAULT;
    bool is_global = ptx_space_of(access.address) == PTX_GLOBAL;
    uint64_t b = ptx_read(warp, in->slots[PTX_B], lane);
    uint64_t c = ptx_read(warp, in->slots[PTX_C], lane);
    uint64_t old = 0;
    uint64_t value = 0;
    do {
      old = ptx_extend(luacuda_ptx_load_bytes(host, access.size), in->type);
      value = updated(in, is_global, old, b, c);
    } while (is_global && value != old && !replace(host, access.size, old, value));
    if (!is_global) luacuda_ptx_store_bytes(host, access.size, value); /* one thread runs the whole block */
    ptx_write(warp, in->slots[PTX_RESULT], lane, old);
  }
  return PTX_NEXT;
}

/* A lane whose access is invalid, and those after it, are left to the general step. */
PTX_MAY_RACE PtxFlow luacuda_ptx_step_atomic_add(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxInstruction own = *in; /* which the compiler then need not read again after each store */
  const uint32_t *operands = ptx_slot(warp, own.slots[PTX_B]);
  uint32_t *results = own.slots[PTX_RESULT].storage ? ptx_slot(warp, own.slots[PTX_RESULT]) : NULL;
  PtxRegion region = {0};
  bool is_global = false;
  for (; mask; mask &= mask - 1) {
    unsigned lane = ptx_first(mask);
    PtxAccess access = ptx_access(warp, &own, own.slots[PTX_A], lane, PTX_UPDATES);
    if (!ptx_contains(region.address, region.size, &access)) {
      const PtxRegion *found = ptx_region(warp, in, &access);
      if (!found) break;
      region = *found;
      is_global = ptx_space_of(access.address) == PTX_GLOBAL;
    }
    if (access.address % sizeof(uint32_t)) break;
    uint32_t *word = (uint32_t *)(region.host + (access.address - region.address));
    uint32_t old = is_global ? __atomic_fetch_add(word, operands[lane], __ATOMIC_SEQ_CST) : *word;
    if (!is_global) *word = old + operands[lane];
    if (results) results[lane] = old;
  }
  if (mask) return luacuda_ptx_step_atomic(warp, in, mask);
  warp->polls += results != NULL;
  return PTX_NEXT;
}

/* Not every host has atomic operations on 16 bytes, so the ordered accesses of .b128 take turns under one lock. */
static PtxFlow locked(PtxStep *step, PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  PtxFlow flow = step(warp, in, mask);
  pthread_mutex_unlock(&lock);
  return flow;
}

static PtxFlow exchange_128(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  const PtxSlot *slots = in->slots;
  bool compares = in->variant == PTX_ATOM_CAS;
  PtxSlot value = slots[compares ? PTX_C : PTX_B];
  warp->polls++;
  PTX_EACH(lane, mask) {
    PtxAccess access = ptx_access(warp, in, slots[PTX_A], lane, PTX_UPDATES);
    uint8_t *host = luacuda_ptx_check_access(warp, in, lane, &access);
    if (!host) return PTX_FAULT;
    uint64_t low = luacuda_ptx_load_bytes(host, 8);
    uint64_t high = luacuda_ptx_load_bytes(host + 8, 8);
    if (!compares ||
        (low == ptx_read(warp, slots[PTX_B], lane) && high == ptx_read(warp, ptx_upper_half(slots[PTX_B]), lane))) {
      luacuda_ptx_store_bytes(host, 8, ptx_read(warp, value, lane));
      luacuda_ptx_store_bytes(host + 8, 8, ptx_read(warp, ptx_upper_half(value), lane));
    }
    ptx_write(warp, slots[PTX_RESULT], lane, low);
    ptx_write(warp, ptx_upper_half(slots[PTX_RESULT]), lane, high);
  }
  return PTX_NEXT;
}

PtxFlow luacuda_ptx_step_atomic_128(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return locked(exchange_128, warp, in, mask);
}

PtxFlow luacuda_ptx_step_load_128(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return locked(luacuda_ptx_step_load, warp, in, mask);
}

PtxFlow luacuda_ptx_step_store_128(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  return locked(luacuda_ptx_step_store, warp, in, mask);
}
