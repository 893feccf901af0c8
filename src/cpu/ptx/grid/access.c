/* Loads and stores in lockstep. An affine address is checked once for the whole block, by its lowest and its highest
 * value. Any other address is left to the instruction's step function, and so is one that fails that check, which may
 * be only because of a thread that does not make the access. */
#include "cpu/ptx/grid/lockstep.h"
#include "cpu/ptx/run/memory_check.h"

void luacuda_ptx_forget_accesses(PtxLockstep *block) {
  if (block->epoch++ && block->epoch) return;
  for (uint32_t i = 0; i < block->plan->access_count; i++) block->accesses[i].epoch = 0;
  block->epoch = 1;
}

PTX_INLINE int64_t thread_offset(const PtxLockstep *block, PtxSlope slope, size_t warp, size_t lane) {
  uint32_t(*id)[PTX_WARP_SIZE] = block->worker->thread_ids[warp];
  return (int32_t)(id[0][lane] * slope[0] + id[1][lane] * slope[1] + id[2][lane] * slope[2]);
}

PTX_INLINE bool is_same_slope(const PtxSlope *a, const PtxSlope *b) {
  typedef uint64_t __attribute__((may_alias)) Half;
  return !((((const Half *)a)[0] ^ ((const Half *)b)[0]) | (((const Half *)a)[1] ^ ((const Half *)b)[1]));
}

static const int64_t *group_offsets(PtxLockstep *block, const PtxSlope *slope) {
  for (uint32_t i = 0; i < block->slopes_seen; i++)
    if (is_same_slope(&block->slopes[i].slope, slope)) return block->slopes[i].offsets;
  if (block->slopes_seen == PTX_CACHED_SLOPES) {
    luacuda_ptx_forget_accesses(block);
    block->slopes_seen = 0;
  }
  PtxGroupOffsets *entry = &block->slopes[block->slopes_seen++];
  entry->slope = *slope;
  for (size_t group = 0; group < (size_t)block->warp_count * PTX_GROUPS; group++)
    entry->offsets[group] = thread_offset(block, *slope, group / PTX_GROUPS, group % PTX_GROUPS * PTX_GROUP);
  return entry->offsets;
}

/* Finds the bases for which the access is valid in the region that its first thread uses. Returns false if there are
 * none. Local memory is left out, since each lane has its own. */
__attribute__((noinline)) static bool learn(PtxLockstep *block, const PtxOp *op, const PtxShape *address,
                                            const PtxThreadSet *threads) {
  const PtxInstruction *in = op->in;
  const PtxMover *mover = in->extra;
  PtxSlope slope = address->slope;
  if (in->space == PTX_LOCAL || (slope[0] | slope[1] | slope[2]) & (in->size - 1U)) return false;
  unsigned warp = ptx_first(threads->warps);
  uint64_t own = address->base + (uint64_t)thread_offset(block, slope, warp, ptx_first(threads->masks[warp]));
  PtxAccess access = {((own + in->offset) & op->mask) + ptx_window(in->space), in->size, in->space,
                      in->role == PTX_LOADS ? PTX_READS : PTX_WRITES};
  const PtxRegion *region = ptx_region(&block->worker->warps[warp], in, &access);
  if (!region || region->stride) return false;
  uint64_t below = address->base - ptx_lowest(*address);
  uint64_t start = region->address - ptx_window(in->space);
  uint64_t first = ptx_align(start + below, in->size); /* the least address for thread 0 */
  uint64_t end = first - below + address->span + in->size;
  if (end > start + region->size || start + region->size - 1 > op->mask) return false;
  const int64_t *offsets = group_offsets(block, &address->slope);
  PtxMoveGroups *move = !slope[0] ? mover->repeated : slope[0] == mover->size ? mover->consecutive : mover->strided;
  block->accesses[op->access] = (PtxKnownAccess){
      slope,         first - in->offset, start + region->size - end, region->host + (first - start), offsets, move,
      in->size - 1U, block->epoch};
  return true;
}

/* Returns the host pointer for an affine address's base, or NULL if the access is not known to be valid. */
PTX_INLINE uint8_t *known_host(const PtxLockstep *block, const PtxOp *op, const PtxShape *address) {
  const PtxKnownAccess *known = &block->accesses[op->access];
  uint64_t distance = (address->base - known->first_base) & op->mask;
  bool is_valid = known->epoch == block->epoch && is_same_slope(&known->slope, &address->slope) &&
                  distance <= known->bases && !(distance & known->alignment);
  return is_valid ? known->host + distance : NULL;
}

static void load_uniform(PtxLockstep *block, const PtxOp *op, const uint8_t *host) {
  const PtxInstruction *in = op->in;
  size_t size = ptx_bytes(in->type);
  for (unsigned k = 0; k < in->count; k++)
    ptx_set_shape(ptx_at(block->registers, op->homes[1 + k]),
                  ptx_uniform(ptx_extend(luacuda_ptx_load_bytes(host + k * size, size), in->type)));
}

/* A whole load may read for the lanes that do not run, since their addresses are valid too. */
static void move(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole, uint8_t *host) {
  const PtxKnownAccess *known = &block->accesses[op->access];
  const PtxMover *mover = op->in->extra;
  bool loads = op->writes;
  uint32_t in_groups = !block->has_groups ? 0 : loads && is_whole ? threads->warps & block->all.full : threads->full;
  for (unsigned k = 0; k < op->in->count; k++, host += mover->size) {
    PtxRegister *data = ptx_at(block->registers, op->homes[1 + k]);
    if (loads) ptx_prepare_to_write(block, data, is_whole);
    ptx_make_readable(block, data, threads->warps);
    PTX_EACH_RUN(first, count, in_groups) {
      known->move(data->source + first * data->stride, data->stride, host, known->offsets + first * PTX_GROUPS,
                  (int32_t)known->slope[0], count);
    }
    PTX_EACH(warp, threads->warps & ~in_groups) {
      int64_t offsets[PTX_WARP_SIZE];
      PTX_ALL(lane) offsets[lane] = thread_offset(block, known->slope, warp, (size_t)lane);
      mover->lanes(data->source + (size_t)warp * data->stride, host, offsets, threads->masks[warp]);
    }
  }
}

__attribute__((noinline)) static PtxFlow access_in_general(PtxLockstep *block, const PtxOp *op,
                                                           const PtxThreadSet *threads, bool is_whole) {
  const PtxShape *address = &ptx_at(block->registers, op->homes[0])->shape;
  uint8_t *host = NULL;
  if (ptx_is_affine(*address) && !(host = known_host(block, op, address)) && learn(block, op, address, threads))
    host = known_host(block, op, address);
  if (!host) return luacuda_ptx_execute_step(block, op, threads, is_whole);
  if (op->writes && is_whole && !address->span)
    load_uniform(block, op, host);
  else
    move(block, op, threads, is_whole, host);
  return PTX_NEXT;
}

/* In the usual case, all threads move one value at an address like the last time's. */
PtxFlow luacuda_ptx_execute_access(PtxLockstep *block, const PtxOp *op, const PtxThreadSet *threads, bool is_whole) {
  const PtxShape *address = &ptx_at(block->registers, op->homes[0])->shape;
  const PtxKnownAccess *known = &block->accesses[op->access];
  PtxRegister *data = ptx_at(block->registers, op->homes[1]);
  bool is_usual = address->span && ptx_is_affine(*address) && threads->full == block->all.warps && block->has_groups &&
                  !op->homes[2] && (op->writes || data->readable == UINT32_MAX);
  uint8_t *host = is_usual ? known_host(block, op, address) : NULL;
  if (!host) return access_in_general(block, op, threads, is_whole);
  if (op->writes) ptx_set_varying(block, data);
  known->move(data->source, data->stride, host, known->offsets, (int32_t)known->slope[0], block->warp_count);
  return PTX_NEXT;
}
