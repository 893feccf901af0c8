/* Follows undefined values through registers and local memory. Loading such a value, copying it and computing with it
 * are not mistakes, since a kernel may copy a struct's padding, or discard a result. The mistake is a use: letting the
 * value decide a branch or an address, printing it, giving it to an atomic, or storing to global memory something that
 * was computed from it.
 *
 * Registers are followed bit by bit, and memory byte by byte. A frame has no state here until it first holds an
 * undefined value, so most kernels pay nothing for this. */
#include "cpu/ptx/check/checker.h"

#include <stdlib.h>

typedef struct {
  uint32_t lanes;
  PtxUnknown values[PTX_WARP_SIZE];
} Register;

struct PtxUndefined {
  uint8_t *causes; /* of the frame's memory; NULL while it is all defined */
  size_t count;
  Register *registers[]; /* by offset, in units of the smallest register */
};

enum { SMALLEST_REGISTER = sizeof(uint32_t), OPERANDS = PTX_D - PTX_A + 1 };

static PtxUndefined *state_of(PtxFrame *frame) {
  if (frame->undefined) return frame->undefined;
  size_t count = frame->function->register_bytes / SMALLEST_REGISTER;
  frame->undefined = luacuda_check_allocate(sizeof(PtxUndefined) + count * sizeof(Register *));
  if (frame->undefined) frame->undefined->count = count;
  return frame->undefined;
}

void luacuda_undefined_free(PtxFrame *frame) {
  for (size_t i = 0; i < frame->undefined->count; i++)
    if (frame->undefined->registers[i]) free(frame->undefined->registers[i]);
  free(frame->undefined->causes);
  free(frame->undefined);
  frame->undefined = NULL;
}

static Register *register_at(const PtxFrame *frame, PtxSlot slot) {
  bool exists = frame->undefined && slot.storage && slot.bank == PTX_BANK_FRAME;
  return exists ? frame->undefined->registers[slot.offset / SMALLEST_REGISTER] : NULL;
}

uint32_t luacuda_undefined_lanes(const PtxFrame *frame, PtxSlot slot) {
  const Register *found = register_at(frame, slot);
  return found ? found->lanes : 0;
}

PtxUnknown luacuda_undefined_get(const PtxFrame *frame, PtxSlot slot, unsigned lane) {
  const Register *found = register_at(frame, slot);
  if (!found || !(found->lanes & ptx_bit(lane))) return (PtxUnknown){0};
  PtxUnknown unknown = found->values[lane];
  unknown.bits = ptx_extend(unknown.bits, slot.type);
  return unknown.bits ? unknown : (PtxUnknown){0};
}

void luacuda_undefined_clear(PtxFrame *frame, PtxSlot slot, uint32_t mask) {
  Register *found = register_at(frame, slot);
  if (found) found->lanes &= ~mask;
}

void luacuda_undefined_put(PtxFrame *frame, PtxSlot slot, unsigned lane, PtxUnknown unknown) {
  if (!slot.storage) return;
  unknown.bits = ptx_extend(unknown.bits, slot.type);
  luacuda_undefined_clear(frame, slot, ptx_bit(lane));
  if (!unknown.bits || !state_of(frame)) return;
  Register **found = &frame->undefined->registers[slot.offset / SMALLEST_REGISTER];
  if (!*found && !(*found = luacuda_check_allocate(sizeof **found))) return;
  (*found)->lanes |= ptx_bit(lane);
  (*found)->values[lane] = unknown;
}

PtxUnknown luacuda_undefined_from_bytes(PtxUnknown value, const uint8_t *causes, size_t size) {
  value.bits = value.cause = 0;
  for (size_t i = 0; causes && i < size; i++) {
    if (causes[i]) value.bits |= (uint64_t)UINT8_MAX << 8 * i;
    if (causes[i] > value.cause) value.cause = causes[i];
  }
  return value;
}

/* A byte of which only some bits are unset counts as defined, since that is how a bit field is first written. */
void luacuda_undefined_to_bytes(PtxUnknown value, uint8_t *causes, size_t size) {
  for (size_t i = 0; i < size; i++) {
    uint8_t bits = (uint8_t)(value.bits >> 8 * i);
    causes[i] = (value.cause == PTX_UNSET ? bits == UINT8_MAX : bits) ? value.cause : PTX_DEFINED;
  }
}

static size_t memory_size(const PtxFrame *frame) { return (size_t)frame->function->memory_bytes * PTX_WARP_SIZE; }

uint8_t *luacuda_undefined_local(PtxFrame *frame, const uint8_t *host, bool create) {
  while (frame && (uintptr_t)host - (uintptr_t)frame->memory >= memory_size(frame)) frame = frame->parent;
  if (!frame || !(create ? state_of(frame) : frame->undefined)) return NULL;
  uint8_t **causes = &frame->undefined->causes;
  if (!*causes && create) *causes = luacuda_check_allocate(memory_size(frame));
  return *causes ? *causes + (host - frame->memory) : NULL;
}

void luacuda_undefined_require(PtxWarp *warp, const PtxInstruction *in, PtxSlot slot, uint32_t mask, const char *use) {
  PTX_EACH(lane, mask & luacuda_undefined_lanes(warp->frame, slot)) {
    PtxUnknown unknown = luacuda_undefined_get(warp->frame, slot, lane);
    if (unknown.bits) luacuda_check_report_use(warp, in, lane, unknown, use);
  }
}

/* ---- Arithmetic ---- */

/* Adds to `result` the bits that an operand makes undefined. */
static void spoil(PtxUnknown *result, PtxUnknown operand, uint64_t bits, bool is_copy) {
  if (!bits) return;
  if (!is_copy && operand.cause == PTX_UNSET) operand.cause = PTX_DERIVED;
  bits |= result->bits;
  if (operand.cause > result->cause) *result = operand;
  result->bits = bits;
}

/* For an instruction that only moves or masks bits. It is evaluated with the undefined bits of each operand all clear
 * and all set, in every combination. The bits of the result that then change are exactly the undefined ones. */
static PtxUnknown follow_bits(const PtxWarp *warp, const PtxInstruction *in, unsigned lane,
                              const PtxUnknown *operands) {
  uint64_t outcomes[1 << OPERANDS];
  uint64_t values[OPERANDS];
  unsigned undefined = 0;
  for (unsigned i = 0; i < OPERANDS; i++) {
    values[i] = ptx_read(warp, in->slots[PTX_A + i], lane) & ~operands[i].bits;
    undefined |= (unsigned)(operands[i].bits != 0) << i;
  }
  /* A shift by whole bytes takes a struct apart. Any other shift is arithmetic, as in a multiplication by 2. */
  unsigned copies = in->copies == 1 && values[1] % 8 ? 0 : in->copies;
  PtxUnknown result = {0};
  for (unsigned set = 0; set <= undefined; set++) {
    if (set & ~undefined) continue;
    uint64_t x[OPERANDS];
    for (unsigned i = 0; i < OPERANDS; i++) x[i] = values[i] | (set >> i & 1 ? operands[i].bits : 0);
    outcomes[set] = ptx_extend(in->evaluate(in, &(PtxLane){x[0], x[1], x[2], x[3], 0}), in->slots[PTX_RESULT].type);
    PTX_EACH(i, set) spoil(&result, operands[i], outcomes[set] ^ outcomes[set & ~ptx_bit(i)], copies >> i & 1);
  }
  return result;
}

static PtxUnknown follow(const PtxWarp *warp, const PtxInstruction *in, unsigned lane) {
  PtxUnknown operands[OPERANDS];
  for (unsigned i = 0; i < OPERANDS; i++) operands[i] = luacuda_undefined_get(warp->frame, in->slots[PTX_A + i], lane);
  if (in->copies & PTX_COPIES_OPERANDS) return follow_bits(warp, in, lane, operands);
  PtxUnknown result = {0};
  for (unsigned i = 0; i < OPERANDS; i++) {
    uint64_t bits = operands[i].bits;
    spoil(&result, operands[i], in->copies & PTX_CARRIES_UP || !bits ? bits | (0 - bits) : UINT64_MAX,
          in->copies & PTX_COPIES_VALUE);
  }
  return result;
}

void luacuda_undefined_compute(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxFrame *frame = warp->frame;
  uint32_t lanes = 0;
  for (int i = PTX_A; i <= PTX_D; i++) lanes |= mask & luacuda_undefined_lanes(frame, in->slots[i]);
  luacuda_undefined_clear(frame, in->slots[PTX_RESULT], mask & ~lanes);
  luacuda_undefined_clear(frame, in->slots[PTX_SECOND], mask & ~lanes);
  PTX_EACH(lane, lanes) {
    PtxUnknown result = follow(warp, in, lane);
    luacuda_undefined_put(frame, in->slots[PTX_RESULT], lane, result);
    result.bits = result.bits != 0;
    luacuda_undefined_put(frame, in->slots[PTX_SECOND], lane, result);
  }
}

/* ---- Calls ---- */

static uint8_t *causes_of(PtxFrame *frame, PtxValue value, unsigned lane, bool create) {
  size_t offset = (size_t)lane * frame->function->memory_bytes + value.offset;
  return luacuda_undefined_local(frame, frame->memory + offset, create);
}

void luacuda_undefined_pass(uint32_t mask, PtxFrame *from, PtxValue source, PtxFrame *to, PtxValue target) {
  PTX_EACH(lane, mask) {
    uint8_t bytes[sizeof(uint64_t)];
    PtxUnknown value = luacuda_undefined_get(from, source.slot, lane);
    const uint8_t *causes = source.slot.storage ? NULL : causes_of(from, source, lane, false);
    if (target.slot.storage) {
      luacuda_undefined_put(to, target.slot, lane,
                            causes ? luacuda_undefined_from_bytes(value, causes, source.size) : value);
      continue;
    }
    if (value.bits) luacuda_undefined_to_bytes(value, bytes, sizeof bytes), causes = bytes;
    uint8_t *copy = causes_of(to, target, lane, causes != NULL);
    if (copy && causes) memcpy(copy, causes, target.size);
    if (copy && !causes) memset(copy, PTX_DEFINED, target.size);
  }
}

/* ---- Collectives ---- */

void luacuda_undefined_offer(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxChecker *checker = warp->worker->checker;
  uint32_t lanes = mask & luacuda_undefined_lanes(warp->frame, in->slots[PTX_A]);
  luacuda_undefined_require(warp, in, in->slots[PTX_D], mask, "as a member mask");
  checker->offered_lanes[warp->index] = (checker->offered_lanes[warp->index] & ~mask) | lanes;
  PTX_EACH(lane, lanes)
  checker->offered[warp->index][lane] = luacuda_undefined_get(warp->frame, in->slots[PTX_A], lane);
}

static PtxUnknown shuffled(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, unsigned source) {
  const PtxChecker *checker = warp->worker->checker;
  PtxUnknown result = {0};
  if (!(warp->members[lane] & warp->live & ptx_bit(source)))
    result = (PtxUnknown){UINT64_MAX, in, source, PTX_ABSENT_LANE};
  else if (checker->offered_lanes[warp->index] & ptx_bit(source))
    result = checker->offered[warp->index][source];
  PtxUnknown choice = luacuda_undefined_get(warp->frame, in->slots[PTX_B], lane);
  spoil(&result, choice, choice.bits % PTX_WARP_SIZE ? UINT64_MAX : 0, false);
  return result;
}

/* One defined lane can decide a vote, and in a ballot each lane decides only its own bit. */
static PtxUnknown combined(const PtxWarp *warp, const PtxInstruction *in, unsigned lane) {
  const PtxChecker *checker = warp->worker->checker;
  uint32_t members = warp->members[lane] & warp->live;
  uint32_t undefined = members & checker->offered_lanes[warp->index];
  PtxUnknown result = {0};
  if (in->variant == PTX_VOTE_ALL || in->variant == PTX_VOTE_ANY) {
    PTX_EACH(other, members & ~undefined) {
      if (warp->offered[other] == (in->variant == PTX_VOTE_ANY)) return result;
    }
  }
  PTX_EACH(other, undefined)
  spoil(&result, checker->offered[warp->index][other], in->variant == PTX_VOTE_BALLOT ? ptx_bit(other) : UINT64_MAX,
        false);
  return result;
}

void luacuda_undefined_complete(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, const int32_t *sources) {
  uint32_t doubtful = warp->worker->checker->offered_lanes[warp->index] ? mask : 0;
  if (sources && !doubtful) {
    uint32_t present = warp->live;
    PTX_EACH(lane, mask) doubtful |= (~(warp->members[lane] & present) >> sources[lane] & 1) << lane;
    doubtful |= mask & luacuda_undefined_lanes(warp->frame, in->slots[PTX_B]);
  }
  luacuda_undefined_clear(warp->frame, in->slots[PTX_RESULT], mask & ~doubtful);
  luacuda_undefined_clear(warp->frame, in->slots[PTX_SECOND], mask);
  PTX_EACH(lane, doubtful)
  luacuda_undefined_put(warp->frame, in->slots[PTX_RESULT], lane,
                        sources ? shuffled(warp, in, lane, (unsigned)sources[lane]) : combined(warp, in, lane));
}
