/* Checks a warp's access to memory before the interpreter makes it. The lanes are divided into groups that access
 * consecutive bytes, or that all read the same bytes, and the shadow checks a whole group at once. */
#include "cpu/ptx/check/checker.h"
#include "cpu/ptx/ops/simd.h"
#include "cpu/ptx/run/memory_check.h"
#include "cpu/ptx/run/texture.h"

#include <inttypes.h>

/* The operands that an access reads or writes: `count` of them, each with `size` bytes. */
typedef struct {
  const PtxSlot *slots;
  unsigned count, size;
} Data;

enum { MAX_BYTES = PTX_WARP_SIZE * PTX_WIDEST_ACCESS, POLLS_PER_PAUSE = 32 };

static PtxAuthor author_of(const PtxWarp *warp, const PtxInstruction *in) {
  const PtxThreads *threads = &warp->worker->checker->threads;
  return (PtxAuthor){threads->task, in, threads->block * PTX_MAX_WARPS + warp->index, threads->now};
}

static PtxVisit begin_visit(PtxChecker *checker, PtxAuthor author, bool writes, unsigned size) {
  const PtxThreads *threads = &checker->threads;
  uint32_t *record = &checker->records[author.in->cache_index];
  if (*record && memcmp(&record_at(*record)->author, &author, sizeof author) != 0) {
    luacuda_record_release(&checker->spares, *record, 1);
    *record = 0;
  }
  return (PtxVisit){author, writes, (unsigned)__builtin_ctz(size), threads, &checker->spares, record, .locked = NULL};
}

/* ---- Values ---- */

static void take_causes(PtxWarp *warp, const PtxInstruction *in, Data data, unsigned lane, uint64_t address,
                        const uint8_t *causes) {
  for (unsigned i = 0; i < data.count; i++) {
    PtxUnknown value = {.origin = in, .source = address ? address + (uint64_t)i * data.size : 0};
    value = luacuda_undefined_from_bytes(value, causes + (size_t)i * data.size, data.size);
    luacuda_undefined_put(warp->frame, data.slots[i], lane, value);
  }
}

static void give_causes(PtxWarp *warp, const PtxInstruction *in, Data data, unsigned lane, bool is_global,
                        uint8_t *causes) {
  for (unsigned i = 0; i < data.count; i++) {
    PtxUnknown value = luacuda_undefined_get(warp->frame, data.slots[i], lane);
    if (is_global && value.cause > PTX_UNSET) luacuda_check_report_use(warp, in, lane, value, "in a result");
    luacuda_undefined_to_bytes(value, causes + (size_t)i * data.size, data.size);
  }
}

static uint32_t undefined_lanes(const PtxWarp *warp, Data data) {
  uint32_t lanes = 0;
  for (unsigned i = 0; i < data.count && warp->frame->undefined; i++)
    lanes |= luacuda_undefined_lanes(warp->frame, data.slots[i]);
  return lanes;
}

/* Returns the bytes that a store writes, lane after lane. They are in `buffer` unless a register has them so. */
static const uint8_t *stored_bytes(const PtxWarp *warp, Data data, uint32_t mask, uint8_t *buffer) {
  if (data.count == 1 && ptx_register_bytes(data.slots->storage) == data.size * PTX_WARP_SIZE)
    return ptx_slot(warp, *data.slots);
  for (size_t i = 0; i < data.count; i++) {
    const uint8_t *row = ptx_slot(warp, data.slots[i]);
    size_t stride = ptx_register_bytes(data.slots[i].storage) / PTX_WARP_SIZE;
    PTX_EACH(lane, mask) {
      uint8_t *to = buffer + ((size_t)lane * data.count + i) * data.size;
      for (size_t k = 0; k < data.size; k++) to[k] = row[lane * stride + k];
    }
  }
  return buffer;
}

/* ---- Groups ---- */

static void find_addresses(const PtxWarp *warp, const PtxInstruction *in, PtxSlot base, uint64_t *addresses) {
  const void *row = ptx_slot(warp, base);
  uint64_t window = ptx_window(in->space);
  uint64_t offset = in->offset;
  if (base.storage == PTX_ROW64)
    PTX_ALL(i) addresses[i] = ((const uint64_t *)row)[i] + offset + window;
  else
    PTX_ALL(i) addresses[i] = (uint32_t)(((const uint32_t *)row)[i] + offset) + window;
}

/* The first lane after `lane` whose address is not `step` past the one before, or else `limit`. */
static unsigned end_of_run(const uint64_t *addresses, unsigned lane, unsigned limit, uint64_t step) {
  typedef uint64_t __attribute__((vector_size(16), aligned(8), may_alias)) Pair;
  enum { AT_ONCE = 8 };
  unsigned end = lane;
  uint64_t next = addresses[lane];
  for (; end + AT_ONCE <= limit; end += AT_ONCE, next += AT_ONCE * step) {
    const Pair *pairs = (const Pair *)(addresses + end);
    Pair expected = {next, next + step};
    Pair astray = (pairs[0] ^ expected) | (pairs[1] ^ (expected + 2 * step)) | (pairs[2] ^ (expected + 4 * step)) |
                  (pairs[3] ^ (expected + 6 * step));
    if (astray[0] | astray[1]) break;
  }
  for (; end < limit && addresses[end] == next; next += step) end++;
  return end;
}

/* Returns the number of groups, or 0 if some lane's access is invalid. */
static unsigned find_groups(const PtxWarp *warp, const PtxInstruction *in, uint32_t mask, PtxGroup *groups) {
  const PtxChecker *checker = warp->worker->checker;
  PtxUse use = in->role == PTX_LOADS ? PTX_READS : in->role == PTX_STORES ? PTX_WRITES : PTX_UPDATES;
  uint64_t addresses[PTX_WARP_SIZE];
  find_addresses(warp, in, in->slots[use == PTX_UPDATES ? PTX_A : 0], addresses);
  /* Two lanes can stand for all that read the same bytes, unless some lanes are ordered differently from others. */
  bool may_repeat = use == PTX_READS && !checker->threads.warps[warp->index].informed &&
                    !checker->threads.warps[warp->index].pair_floors;
  unsigned count = 0;
  while (mask) {
    unsigned lane = ptx_first(mask);
    PtxAccess access = {addresses[lane], in->size, in->space, use};
    const PtxRegion *region = ptx_region(warp, in, &access);
    if (!region || access.address & (access.size - 1)) return 0;
    uint64_t offset = access.address - region->address;
    unsigned limit = region->stride ? lane + 1 : lane + (unsigned)__builtin_ctzll(~(uint64_t)(mask >> lane));
    unsigned end = lane + 1;
    unsigned step = may_repeat && end < limit && addresses[end] == access.address ? 0 : in->size;
    end = end_of_run(addresses, lane, limit, step);
    if ((uint64_t)(end - lane - 1) * step + access.size > region->size - offset) end = lane + 1;
    PtxShadow *shadow = ptx_space_of(access.address) == PTX_SHARED ? checker->shared : region->shadow;
    groups[count++] =
        (PtxGroup){access.address, region->host + lane * region->stride + offset, shadow, lane, end - lane, step};
    mask &= ~(uint32_t)ptx_low_bits(end);
  }
  return count;
}

static bool check_padding(const PtxWarp *warp, const PtxInstruction *in, const PtxGroup *group) {
  const PtxShadow *shadow = group->shadow;
  for (size_t i = 0; shadow && shadow->pitch && i < group->count; i++) {
    size_t offset = (size_t)(group->host - shadow->host) + i * group->step;
    if (offset % shadow->pitch + in->size <= shadow->width) continue;
    luacuda_ptx_fault(warp, in, group->lane + (unsigned)i, CUDA_ERROR_ILLEGAL_ADDRESS,
                      "write into padding: %u byte%s at offset %zu of row %zu, but the rows of the pitched allocation "
                      "at 0x%" PRIx64 " have %zu bytes",
                      in->size, in->size == 1 ? "" : "s", offset % shadow->pitch, offset / shadow->pitch,
                      group->address - (uint64_t)(group->host - shadow->host), shadow->width);
    return false;
  }
  return true;
}

/* The warp's whole access. Its arrays have `in->size` bytes for each lane. */
typedef struct {
  PtxWarp *warp;
  const PtxInstruction *in;
  Data data;
  PtxVisit visit;
  const uint8_t *values;
  uint32_t undefined; /* the lanes that have entries in `causes` */
  uint8_t causes[MAX_BYTES];
} Access;

static uint32_t lanes_of(const PtxGroup *group) { return (uint32_t)ptx_low_bits(group->count) << group->lane; }

static void visit_local(Access *access, const PtxGroup *group) {
  size_t size = access->in->size;
  uint8_t *own = access->causes + group->lane * size;
  bool gives = access->visit.writes && access->undefined & lanes_of(group);
  uint8_t *causes = luacuda_undefined_local(access->warp->frame, group->host, gives);
  if (!causes) return;
  if (!access->visit.writes) {
    memcpy(own, causes, size);
    access->undefined |= lanes_of(group);
  } else if (gives) {
    memcpy(causes, own, size);
  } else {
    memset(causes, PTX_DEFINED, size);
  }
}

static bool visit_bytes(Access *access, const PtxGroup *group) {
  size_t size = access->in->size;
  size_t first = group->lane * size;
  PtxStretch stretch = {group->host,
                        group->step ? group->count * size : size,
                        group->lane,
                        access->values ? access->values + first : NULL,
                        access->causes + first,
                        access->undefined & lanes_of(group)};
  if (!luacuda_shadow_visit(group->shadow, &access->visit, &stretch)) return false;
  if (!group->step) {
    stretch.lane += group->count - 1;
    if (!luacuda_shadow_visit(group->shadow, &access->visit, &stretch)) return false;
    for (size_t i = 1; i < group->count && stretch.is_undefined; i++)
      memcpy(stretch.causes + i * size, stretch.causes, size);
  }
  if (stretch.is_undefined) access->undefined |= lanes_of(group);
  return true;
}

static bool visit_group(Access *access, const PtxGroup *group) {
  if (group->shadow) return visit_bytes(access, group);
  visit_local(access, group);
  return true;
}

static void before_store(Access *access, const PtxGroup *group) {
  if (!(access->undefined & lanes_of(group))) return;
  PTX_EACH(lane, lanes_of(group))
  give_causes(access->warp, access->in, access->data, lane, ptx_space_of(group->address) == PTX_GLOBAL,
              access->causes + (size_t)lane * access->in->size);
}

/* An atomic on a word of which only a part is unset is how a narrower atomic is made, so that is no use. */
static void after_read(Access *access, const PtxGroup *group) {
  const PtxInstruction *in = access->in;
  PTX_EACH(lane, access->undefined & lanes_of(group)) {
    const uint8_t *causes = access->causes + (size_t)lane * in->size;
    uint64_t address = group->shadow ? group->address + (uint64_t)(lane - group->lane) * group->step : 0;
    if (in->role == PTX_LOADS || in->variant == PTX_ATOM_EXCH)
      take_causes(access->warp, in, access->data, lane, address, causes);
    else if (!memchr(causes, PTX_DEFINED, in->size))
      luacuda_check_report_use(access->warp, in, lane, (PtxUnknown){UINT64_MAX, in, address, causes[0]},
                               "by an atomic update");
  }
}

static void synchronize(PtxWarp *warp, const PtxInstruction *in, const PtxGroup *group) {
  for (unsigned i = 0; i < group->count && group->shadow; i++)
    luacuda_threads_access(&warp->worker->checker->threads, warp->index, group->lane + i, in,
                           group->address + (uint64_t)i * group->step);
}

static PtxFlow visit_and_execute(Access *access, const PtxGroup *groups, unsigned count, uint32_t mask) {
  PtxWarp *warp = access->warp;
  const PtxInstruction *in = access->in;
  const PtxGroup *group = groups;
  while (group < groups + count && visit_group(access, group)) group++;
  luacuda_shadow_end_visit(&access->visit);
  const PtxRace *race = &access->visit.race;
  if (group < groups + count)
    return luacuda_check_report_race(warp, in, race, group->address + ((uintptr_t)race->host - (uintptr_t)group->host));
  for (unsigned i = 0; i < count && in->order & PTX_STRONG; i++) synchronize(warp, in, &groups[i]);
  return in->step(warp, in, mask);
}

/* Between two barriers, a block often only reads its shared memory. Such reads race with nothing so far, so they are
 * merely listed. The next barrier makes the list obsolete, unless a write comes first and enters it in the shadow. */

static void drop_obsolete_reads(PtxChecker *checker) {
  if (checker->deferred[0].author.time < checker->threads.floor) checker->deferred_count = 0;
}

static bool defer_reads(PtxWarp *warp, const PtxInstruction *in, const PtxGroup *groups, unsigned count) {
  PtxChecker *checker = warp->worker->checker;
  if (in->role != PTX_LOADS || in->order || checker->shared_written_at >= checker->threads.floor) return false;
  drop_obsolete_reads(checker);
  if (checker->deferred_count + count > PTX_MAX_DEFERRED) return false;
  for (unsigned i = 0; i < count; i++) {
    const PtxGroup *group = &groups[i];
    size_t size = (size_t)(group->count - 1) * group->step + in->size;
    if (!group->shadow || group->shadow != checker->shared ||
        !luacuda_shadow_is_defined(group->shadow, group->host, size))
      return false;
    checker->deferred[checker->deferred_count + i] = (PtxDeferredRead){author_of(warp, in), *group};
  }
  checker->deferred_count += count;
  return true;
}

static void before_shared_write(PtxChecker *checker) {
  checker->shared_written_at = checker->threads.now;
  drop_obsolete_reads(checker);
  for (size_t i = 0; i < checker->deferred_count; i++) {
    const PtxDeferredRead *read = &checker->deferred[i];
    Access access;
    access.in = read->author.in, access.values = NULL, access.undefined = 0;
    access.visit = begin_visit(checker, read->author, false, access.in->size);
    (void)visit_bytes(&access, &read->group); /* every write is ordered before it */
  }
  checker->deferred_count = 0;
}

static void require_operands(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  luacuda_undefined_require(warp, in, in->slots[in->role == PTX_ATOMIC ? PTX_A : 0], mask, "in an address");
  if (in->role != PTX_ATOMIC || in->variant == PTX_ATOM_CAS) return;
  luacuda_undefined_require(warp, in, in->slots[PTX_B], mask, "by an atomic update");
}

static bool may_be_undefined(const PtxFrame *frame) {
  while (frame && !frame->undefined) frame = frame->parent;
  return frame != NULL;
}

PtxFlow luacuda_check_access(PtxWarp *warp, const PtxInstruction *in, uint32_t mask) {
  unsigned checks = warp->worker->checker->checks;
  bool is_strict = checks & PTX_CHECK_STRICT;
  bool is_private = in->space == PTX_LOCAL || in->space == PTX_PARAM;
  if (is_private ? !may_be_undefined(warp->frame) : !is_strict && in->role == PTX_LOADS)
    return in->step(warp, in, mask);
  if (warp->frame->undefined) require_operands(warp, in, mask);
  PtxGroup groups[PTX_WARP_SIZE];
  unsigned count = find_groups(warp, in, mask, groups);
  for (unsigned i = 0; i < count && checks & PTX_CHECK_PADDING && in->role != PTX_LOADS; i++)
    if (!check_padding(warp, in, &groups[i])) return PTX_FAULT;
  if (!count || !is_strict) return in->step(warp, in, mask);

  if (defer_reads(warp, in, groups, count)) {
    for (unsigned i = 0; i < in->count && warp->frame->undefined; i++)
      luacuda_undefined_clear(warp->frame, in->slots[1 + i], mask);
    return in->step(warp, in, mask);
  }
  for (unsigned i = 0; i < count && in->role != PTX_LOADS; i++)
    if (ptx_space_of(groups[i].address) == PTX_SHARED) before_shared_write(warp->worker->checker);

  Access access; /* its array is long, so it is not zeroed */
  uint8_t buffer[MAX_BYTES];
  access.warp = warp, access.in = in;
  access.data = in->role == PTX_ATOMIC ? (Data){&in->slots[PTX_RESULT], 1, in->size > 8 ? 8 : in->size}
                                       : (Data){&in->slots[1], in->count, ptx_bytes(in->type)};
  access.visit = begin_visit(warp->worker->checker, author_of(warp, in), in->role != PTX_LOADS, in->size);
  access.values = in->role == PTX_STORES ? stored_bytes(warp, access.data, mask, buffer) : NULL;
  access.undefined = in->role == PTX_STORES ? mask & undefined_lanes(warp, access.data) : 0;
  for (unsigned i = 0; i < count && access.undefined; i++) before_store(&access, &groups[i]);

  bool locks = in->order & PTX_STRONG && in->space != PTX_SHARED;
  if (locks) luacuda_threads_lock();
  PtxFlow flow = visit_and_execute(&access, groups, count, mask);
  if (locks) luacuda_threads_unlock(warp->polls % POLLS_PER_PAUSE == POLLS_PER_PAUSE - 1);
  if (flow == PTX_FAULT || in->role == PTX_STORES) return flow;

  for (unsigned i = 0; i < access.data.count && warp->frame->undefined; i++)
    luacuda_undefined_clear(warp->frame, access.data.slots[i], mask);
  for (unsigned i = 0; i < count && access.undefined; i++) after_read(&access, &groups[i]);
  return flow;
}

/* ---- Textures and surfaces ---- */

/* Each result of a fetch is one channel. It is undefined if that channel is, in any texel that was read. */
static void follow_fetch(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const Sampler *sampler,
                         const uint8_t *causes) {
  const PtxTextureOperands *operands = in->extra;
  size_t size = sampler->layout.element_size / sampler->layout.channels;
  for (unsigned i = 0; i < TEXTURE_CHANNELS; i++) {
    unsigned channel = in->variant == PTX_TEX_SAMPLES ? i : in->variant;
    if (channel >= sampler->layout.channels || !causes[channel * size]) continue;
    luacuda_undefined_put(warp->frame, operands->data[i], lane,
                          (PtxUnknown){UINT64_MAX, in, 0, causes[channel * size]});
  }
}

bool luacuda_check_texels(PtxWarp *warp, const PtxInstruction *in, unsigned lane, const Sampler *sampler,
                          unsigned size) {
  TexelLog log = *sampler->log;
  sampler->log->count = 0;
  if (!(warp->worker->checker->checks & PTX_CHECK_STRICT)) return true;
  const PtxTextureOperands *operands = in->extra;
  bool writes = in->step == luacuda_ptx_step_surface_store;
  bool fetches = in->step == luacuda_ptx_step_fetch;
  Data data = {operands->data, fetches ? TEXTURE_CHANNELS : in->count, ptx_bytes(in->type)};
  uint8_t buffer[MAX_BYTES];
  uint8_t causes[PTX_WIDEST_ACCESS] = {0};
  const uint8_t *values = writes ? stored_bytes(warp, data, ptx_bit(lane), buffer) + (size_t)lane * size : NULL;
  if (writes && log.count) give_causes(warp, in, data, lane, true, causes);
  for (unsigned i = 0; i < data.count && !writes; i++)
    luacuda_undefined_clear(warp->frame, data.slots[i], ptx_bit(lane));
  PtxVisit visit = begin_visit(warp->worker->checker, author_of(warp, in), writes, size);
  for (unsigned i = 0; i < log.count; i++) {
    PtxStretch stretch = {log.texels[i], size, lane, values, causes, writes && undefined_lanes(warp, data)};
    bool is_sound = luacuda_shadow_visit(sampler->shadow, &visit, &stretch);
    luacuda_shadow_end_visit(&visit);
    if (!is_sound) return luacuda_check_report_race(warp, in, &visit.race, 0) != PTX_FAULT;
    if (writes || !stretch.is_undefined) continue;
    if (fetches)
      follow_fetch(warp, in, lane, sampler, causes);
    else
      take_causes(warp, in, data, lane, 0, causes);
  }
  return true;
}
