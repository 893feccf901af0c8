/* The memory checker: finds the variable or allocation that an access falls in, or says why there is none. */
#include <inttypes.h>
#include <stdio.h>

#include "cpu/ptx/run/memory_check.h"
#include "driver/invariant.h"

/* The variable that contains an address or is nearest to it. `name` is NULL if the space has no variables. */
typedef struct {
  PtxRegion region;
  const char *name;
} Neighbour;

void luacuda_ptx_clear_region_cache(PtxWorker *worker) {
#pragma GCC unroll 16
  for (int i = 0; i < PTX_REGIONS; i++) worker->regions[i].cached_for = NULL;
  worker->allocations_seen = 0;
}

/* The variable that holds an offset, or else the nearest. */
static const PtxVariable *nearest(const PtxVariable *variables, size_t count, int64_t offset) {
  if (!count) return NULL;
  const PtxVariable *end = variables + count;
  while (count > 1) {
    size_t half = count / 2;
    if (variables[half].address <= offset) variables += half;
    count -= half;
  }
  int64_t past = offset - variables->address - variables->size;
  return variables + 1 < end && past > variables[1].address - offset ? variables + 1 : variables;
}

static Neighbour among(const PtxVariable *variables, size_t count, uint64_t address, uint64_t origin, uint8_t *host) {
  const PtxVariable *variable = nearest(variables, count, (int64_t)(address - origin));
  if (!variable) return (Neighbour){0};
  host = variable->host ? variable->host : host + variable->offset;
  return (Neighbour){
      {.address = origin + variable->address, .size = variable->size, .host = host, .shadow = variable->shadow},
      variable->name};
}

static Neighbour local_neighbour(const PtxFrame *frame, uint64_t address) {
  while (frame->parent && (address - PTX_WINDOW < frame->address || !frame->function->variables.count))
    frame = frame->parent;
  const PtxFunction *function = frame->function;
  Neighbour neighbour =
      among(function->variables.items, function->variables.count, address, PTX_WINDOW + frame->address, frame->memory);
  neighbour.region.stride = function->memory_bytes;
  if (frame->stack && function->stack_address &&
      neighbour.region.address == PTX_WINDOW + frame->address + function->stack_address) {
    /* A region has one size for all lanes, so it is the largest. */
    neighbour.region.host = frame->stack->bytes;
    neighbour.region.stride = frame->stack->capacity;
    PTX_EACH(lane, frame->live) {
      if (neighbour.region.size < frame->stack->used[lane]) neighbour.region.size = frame->stack->used[lane];
    }
  }
  return neighbour;
}

static Neighbour shared_neighbour(const PtxWorker *worker, uint64_t address) {
  const PtxKernel *kernel = worker->launch->kernel;
  uint64_t dynamic = PTX_WINDOW + PTX_DYNAMIC_SHARED_START;
  if (address < dynamic - PTX_MAX_STATIC_SHARED_BYTES)
    return among(kernel->shared, kernel->shared_count, address, PTX_WINDOW, worker->shared);
  PtxRegion region = {.address = dynamic, .size = worker->launch->dynamic_shared_bytes};
  if (region.size) region.host = worker->shared + worker->dynamic_offset;
  return (Neighbour){region, "dynamic shared memory"};
}

static Neighbour neighbour_of(const PtxWarp *warp, uint64_t address) {
  const PtxLaunch *launch = warp->worker->launch;
  const PtxProgram *program = launch->program;
  const PtxFunction *kernel = launch->kernel->function;
  switch (ptx_space_of(address)) {
  case PTX_LOCAL: return local_neighbour(warp->frame, address);
  case PTX_SHARED: return shared_neighbour(warp->worker, address);
  case PTX_CONST:
    return among(program->constant_variables.items, program->constant_variables.count, address, PTX_WINDOW, NULL);
  default:
    return among(kernel->kernel_parameters.items, kernel->kernel_parameters.count, address, PTX_WINDOW,
                 warp->banks[PTX_BANK_PARAMETERS]);
  }
}

/* Looking up an allocation takes the driver's lock, so each worker caches the last few. */
static PtxRegion global_region(PtxWorker *worker, const PtxAccess *access) {
  size_t known = worker->allocations_seen < PTX_ALLOCATIONS ? worker->allocations_seen : PTX_ALLOCATIONS;
  size_t i = 0;
  while (i < known && !ptx_contains(worker->allocations[i].address, worker->allocations[i].size, access)) i++;
  if (i == known) {
    PtxMemory memory;
    if (!worker->launch->device->resolve(worker->launch->owner, access->address, &memory)) return (PtxRegion){0};
    i = worker->allocations_seen++ % PTX_ALLOCATIONS;
    worker->allocations[i] = memory;
  }
  const PtxMemory *memory = &worker->allocations[i];
  return (PtxRegion){.address = memory->address, .size = memory->size, .host = memory->host, .shadow = memory->shadow};
}

/* A function's parameters live in local memory, and constants have global addresses on a GPU. */
static bool space_matches(PtxSpace named, PtxSpace actual) {
  return named == actual || named == PTX_GENERIC || (named == PTX_PARAM && actual == PTX_LOCAL) ||
         (named == PTX_GLOBAL && actual == PTX_CONST);
}

static bool space_allows(PtxSpace space, PtxUse use) {
  return use == PTX_READS || space == PTX_GLOBAL || space == PTX_SHARED || (space == PTX_LOCAL && use == PTX_WRITES);
}

const PtxRegion *luacuda_ptx_find_region(const PtxWarp *warp, const PtxInstruction *in, PtxAccess access) {
  PtxSpace space = ptx_space_of(access.address);
  if (!space_matches(access.space, space) || !space_allows(space, access.use)) return NULL;
  LUACUDA_ASSERT(in->cache_index < PTX_REGIONS);
  PtxRegion *region = &warp->worker->regions[in->cache_index];
  *region = space == PTX_GLOBAL ? global_region(warp->worker, &access) : neighbour_of(warp, access.address).region;
  if (!ptx_contains(region->address, region->size, &access)) return NULL;
  if (space != PTX_LOCAL) region->cached_for = in; /* not cached: each call has its own local memory */
  return region;
}

static void describe_neighbour(const PtxWarp *warp, const PtxAccess *access, char *text, size_t size) {
  Neighbour neighbour = neighbour_of(warp, access->address);
  const char *space = ptx_space_name(ptx_space_of(access->address));
  char name[PTX_SHOWN_NAME];
  if (neighbour.name)
    snprintf(text, size, "offset %" PRId64 " in the %" PRIu64 " bytes of '%.200s', in %s memory",
             (int64_t)(access->address - neighbour.region.address), neighbour.region.size,
             luacuda_ptx_written_name(neighbour.name, name), space);
  else
    snprintf(text, size, "no variable is there in %s memory", space);
}

void luacuda_ptx_describe_address(const PtxWarp *warp, uint64_t address, char *text, size_t size) {
  const PtxLaunch *launch = warp->worker->launch;
  PtxSpace space = ptx_space_of(address);
  Neighbour neighbour = space == PTX_GLOBAL ? (Neighbour){0} : neighbour_of(warp, address);
  char name[PTX_SHOWN_NAME];
  if (neighbour.name)
    snprintf(text, size, "at offset %" PRIu64 " of '%s' in %s memory", address - neighbour.region.address,
             luacuda_ptx_written_name(neighbour.name, name), ptx_space_name(space));
  else
    launch->device->describe(launch->owner, address, 1, text, size);
}

/* Returns the error code for an invalid access, and writes the reason to `text`. */
static CUresult diagnose(const PtxWarp *warp, const PtxAccess *access, char *text, size_t size) {
  const PtxLaunch *launch = warp->worker->launch;
  PtxSpace space = ptx_space_of(access->address);
  if (!space_matches(access->space, space)) {
    snprintf(text, size, "that is not a %s address", ptx_space_name(access->space));
  } else if (!space_allows(space, access->use)) {
    snprintf(text, size, "%s memory does not allow it", ptx_space_name(space));
    if (access->use == PTX_UPDATES) return CUDA_ERROR_INVALID_ADDRESS_SPACE;
  } else if (space == PTX_GLOBAL) {
    launch->device->describe(launch->owner, access->address, access->size, text, size);
  } else {
    describe_neighbour(warp, access, text, size);
  }
  return CUDA_ERROR_ILLEGAL_ADDRESS;
}

static void report(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, const PtxAccess *access,
                   bool in_bounds) {
  static const char *const uses[] = {"read", "write", "atomic update"};
  char why[400];
  CUresult result = CUDA_ERROR_MISALIGNED_ADDRESS;
  if (in_bounds)
    snprintf(why, sizeof why, "the address is not a multiple of %u", access->size);
  else
    result = diagnose(warp, access, why, sizeof why);
  luacuda_ptx_fault(warp, in, lane, result, "%s %s %s of %u byte%s at 0x%" PRIx64 ": %s",
                    in_bounds ? "misaligned" : "invalid", ptx_space_name(access->space), uses[access->use],
                    access->size, access->size == 1 ? "" : "s", access->address - ptx_window(access->space), why);
}

uint8_t *luacuda_ptx_check_access(const PtxWarp *warp, const PtxInstruction *in, unsigned lane,
                                  const PtxAccess *access) {
  LUACUDA_ASSERT(lane < PTX_WARP_SIZE);
  LUACUDA_ASSERT(access->size && !(access->size & (access->size - 1)));
  const PtxRegion *region = ptx_region(warp, in, access);
  if (region && !(access->address & (access->size - 1)))
    return region->host + lane * region->stride + (access->address - region->address);
  report(warp, in, lane, access, region != NULL);
  return NULL;
}

const char *luacuda_ptx_check_string(const PtxWarp *warp, const PtxInstruction *in, unsigned lane, uint64_t address,
                                     int limit, int *length) {
  PtxAccess access = {address, 1, PTX_GENERIC, PTX_READS};
  const char *text = (const char *)luacuda_ptx_check_access(warp, in, lane, &access);
  if (!text) return NULL;
  const PtxRegion *region = &warp->worker->regions[in->cache_index];
  uint64_t room = region->address + region->size - address;
  size_t searched = room < (uint64_t)limit ? room : (size_t)limit;
  const char *end = memchr(text, '\0', searched);
  *length = (int)(end ? (size_t)(end - text) : searched);
  if (end || searched == (size_t)limit) return text;
  access.address += room;
  report(warp, in, lane, &access, false);
  return NULL;
}
