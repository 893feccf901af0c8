/* Collectives: shuffles, votes, matches and reductions across a warp. A lane's members are the lanes in its member
 * mask. On arrival a lane offers its operand, which means storing it in the warp. It gets its result once all of its
 * live members have arrived. They may arrive at different instructions, as long as the operation and the mask are the
 * same. */
#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/observer.h"

/* Written without branches, so that the choice of source lanes vectorises. */
uint32_t luacuda_ptx_shuffle_sources(PtxCollective mode, const int32_t *b, const int32_t *c, int32_t *sources) {
  const int32_t up = -(mode == PTX_SHFL_UP);
  const int32_t down = -(mode == PTX_SHFL_DOWN);
  const int32_t butterfly = -(mode == PTX_SHFL_BFLY);
  const int32_t indexed = -(mode == PTX_SHFL_IDX);
  uint32_t within = 0;
  PTX_ALL(lane) {
    int32_t step = b[lane] & 31;
    int32_t segment = (c[lane] >> 8) & 31;
    int32_t bound = (lane & segment) | (c[lane] & 31 & ~segment);
    int32_t source = (up & (lane - step)) | (down & (lane + step)) | (butterfly & (lane ^ step)) |
                     (indexed & ((lane & segment) | (step & ~segment)));
    int32_t valid = -((source ^ up) <= (bound ^ up)); /* for .up, complementing both sides reverses the comparison */
    sources[lane] = (source & valid) | (lane & ~valid);
    within |= luacuda_ptx_lane_bits[lane] & (uint32_t)valid;
  }
  return within;
}

static void shuffle(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  int32_t sources[PTX_WARP_SIZE];
  uint32_t within = luacuda_ptx_shuffle_sources(in->variant, ptx_slot(warp, in->slots[PTX_B]),
                                                ptx_slot(warp, in->slots[PTX_C]), sources);
  if (warp->worker->observer) warp->worker->observer->complete(warp, in, mask, sources);
  uint32_t *result = ptx_slot(warp, in->slots[PTX_RESULT]);
  PTX_EACH(lane, mask) result[lane] = (uint32_t)warp->offered[sources[lane]];
  uint32_t *predicate = ptx_slot(warp, in->slots[PTX_SECOND]);
  if (in->slots[PTX_SECOND].storage) *predicate = (*predicate & ~mask) | (within & mask);
}

static uint32_t offering(const PtxWarp *warp, uint32_t members, uint64_t value) {
  uint32_t lanes = 0;
  PTX_EACH(lane, members) lanes |= (uint32_t)(warp->offered[lane] == value) << lane;
  return lanes;
}

/* The values were extended from 32 bits according to their type, so a signed 64-bit comparison is right for both signed
 * and unsigned types. */
static uint64_t combine(PtxCollective operation, uint64_t a, uint64_t b) {
  switch (operation) {
  case PTX_REDUX_ADD: return a + b;
  case PTX_REDUX_MIN: return (int64_t)a < (int64_t)b ? a : b;
  case PTX_REDUX_MAX: return (int64_t)a > (int64_t)b ? a : b;
  case PTX_REDUX_AND: return a & b;
  case PTX_REDUX_OR: return a | b;
  default: return a ^ b;
  }
}

static uint64_t reduce(const PtxWarp *warp, PtxCollective operation, uint32_t members) {
  uint64_t total = warp->offered[ptx_first(members)];
  PTX_EACH(lane, members & (members - 1)) total = combine(operation, total, warp->offered[lane]);
  return total;
}

/* The result that all of the members share. */
static uint64_t common_result(const PtxWarp *warp, PtxCollective operation, uint32_t members) {
  switch (operation) {
  case PTX_VOTE_ALL: return offering(warp, members, 1) == members;
  case PTX_VOTE_ANY: return offering(warp, members, 1) != 0;
  case PTX_VOTE_BALLOT: return offering(warp, members, 1);
  case PTX_VOTE_UNI: return offering(warp, members, warp->offered[ptx_first(members)]) == members;
  case PTX_MATCH_ALL: return offering(warp, members, warp->offered[ptx_first(members)]) == members ? members : 0;
  case PTX_ACTIVEMASK: return members;
  default: return reduce(warp, operation, members);
  }
}

static void complete(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  if (in->variant <= PTX_SHFL_IDX) {
    shuffle(warp, in, mask);
    return;
  }
  if (warp->worker->observer) warp->worker->observer->complete(warp, in, mask, NULL);
  if (in->variant == PTX_WARP_SYNC) return;
  uint32_t members = 0;
  uint64_t result = 0;
  PTX_EACH(lane, mask) {
    uint32_t named = warp->members[lane] & warp->live;
    if (in->variant == PTX_MATCH_ANY)
      result = offering(warp, named, warp->offered[lane]);
    else if (named != members)
      result = common_result(warp, in->variant, named);
    members = named;
    ptx_write(warp, in->slots[PTX_RESULT], lane, result);
    ptx_write(warp, in->slots[PTX_SECOND], lane, result != 0);
  }
}

/* Stores each lane's operand and member mask, and returns the union of those masks. Sets `left_out` to the lanes that
 * are missing from their own mask. */
static uint32_t offer(PtxWarp *warp, const PtxInstruction *in, uint32_t mask, uint32_t *left_out) {
  const uint32_t *members = in->slots[PTX_D].storage ? ptx_slot(warp, in->slots[PTX_D]) : NULL;
  const uint32_t *words = ptx_slot(warp, in->slots[PTX_A]);
  uint32_t named = 0;
  uint32_t own = 0;
  if (mask == PTX_ALL_LANES && members && in->variant <= PTX_SHFL_IDX) {
    PTX_ALL(lane) {
      named |= warp->members[lane] = members[lane];
      own |= members[lane] & luacuda_ptx_lane_bits[lane];
      warp->offered[lane] = words[lane];
    }
  } else {
    PTX_EACH(lane, mask) {
      named |= warp->members[lane] = members ? members[lane] : mask;
      own |= warp->members[lane] & ptx_bit(lane);
      warp->offered[lane] = ptx_read(warp, in->slots[PTX_A], lane);
    }
  }
  *left_out = mask & ~own;
  return named;
}

/* Most votes are among exactly the lanes that run them, and then the predicate's mask has all that is needed. Returns
 * false for any other. */
static bool vote_at_once(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  PtxSlot slot = in->slots[PTX_RESULT];
  if (!in->slots[PTX_D].storage || !slot.storage || warp->worker->observer) return false;
  if (warp->worker->launch->program->simd == PTX_SIMD_SCALAR) return false;
  const uint32_t *members = ptx_slot(warp, in->slots[PTX_D]);
  uint32_t differences = 0;
  PTX_ALL(lane) differences |= members[lane] ^ members[0];
  if (differences || (members[0] & warp->live) != mask) return false;
  uint32_t votes = ptx_holds(warp, in->slots[PTX_A]) & mask;
  uint32_t *result = ptx_slot(warp, slot);
  if (in->variant == PTX_VOTE_BALLOT) {
    PTX_ALL(lane) result[lane] ^= (result[lane] ^ votes) & (mask & luacuda_ptx_lane_bits[lane] ? UINT32_MAX : 0);
    return true;
  }
  bool holds = in->variant == PTX_VOTE_ANY ? votes != 0 : votes == mask || (in->variant == PTX_VOTE_UNI && !votes);
  *result = holds ? *result | mask : *result & ~mask;
  return true;
}

PtxFlow luacuda_ptx_step_collective(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  if (in->variant >= PTX_VOTE_ALL && in->variant <= PTX_VOTE_BALLOT && vote_at_once(warp, in, mask)) return PTX_NEXT;
  uint32_t left_out = 0;
  uint32_t named = offer(warp, in, mask, &left_out);
  if (left_out)
    return luacuda_ptx_fault(warp, in, ptx_first(left_out), CUDA_ERROR_ILLEGAL_INSTRUCTION,
                             "a lane takes part in a warp-level operation whose member mask 0x%08x leaves it out",
                             warp->members[ptx_first(left_out)]);
  if (!(named & warp->live & ~mask)) {
    complete(warp, in, mask);
    return PTX_NEXT;
  }
  warp->at_collective |= mask;
  luacuda_ptx_park(warp, warp->frame, in, mask, PTX_AT_COLLECTIVE);
  return PTX_MOVED;
}

/* The lanes of a waiting strand whose members all wait at the same operation, with the same mask. */
static uint32_t lanes_to_release(const PtxWarp *warp, const PtxStrand *strand) {
  uint32_t peers = 0;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    const PtxStrand *other = &warp->strands[i];
    if (other->state == PTX_AT_COLLECTIVE && other->next->variant == strand->next->variant) peers |= other->mask;
  }
  uint32_t released = 0;
  for (uint32_t left = strand->mask; left;) {
    uint32_t members = warp->members[ptx_first(left)];
    uint32_t agreeing = 0;
    PTX_EACH(lane, peers) agreeing |= (uint32_t)(warp->members[lane] == members) << lane;
    if (!(members & warp->live & ~agreeing)) released |= agreeing & strand->mask;
    left &= ~agreeing;
  }
  return released;
}

void luacuda_ptx_complete_collectives(PtxWarp *warp) {
  PtxStrand released[PTX_WARP_SIZE];
  uint32_t count = 0;
  uint32_t lanes = 0;
  for (uint32_t i = 0; i < warp->strand_count; i++) {
    PtxStrand strand = warp->strands[i];
    strand.mask = strand.state == PTX_AT_COLLECTIVE ? lanes_to_release(warp, &strand) : 0;
    lanes |= strand.mask;
    if (strand.mask) released[count++] = strand;
  }
  warp->at_collective &= ~lanes;
  for (uint32_t i = warp->strand_count; i-- > 0;)
    if (!(warp->strands[i].mask &= ~lanes)) luacuda_ptx_unpark(warp, &warp->strands[i]);
  for (uint32_t i = 0; i < count; i++) {
    ptx_enter(warp, released[i].frame);
    complete(warp, released[i].next, released[i].mask);
    luacuda_ptx_park(warp, released[i].frame, released[i].next + 1, released[i].mask, PTX_READY);
  }
}
