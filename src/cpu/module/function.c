/* What a host can ask about a kernel, or set: attributes, parameters and occupancy. */
#include "cpu/module/module.h"

#include <stdlib.h>

static void clear_function(Object *object) { free(((Function *)object)->legacy); }

const ObjectKind luacuda_function_kind = {.name = "function", .clear = clear_function};

static size_t lesser(size_t a, size_t b) { return a < b ? a : b; }

static unsigned max_threads(const PtxKernel *kernel) {
  unsigned stated = kernel->max_threads;
  return stated && stated < DEVICE_MAX_THREADS_PER_BLOCK ? stated : DEVICE_MAX_THREADS_PER_BLOCK;
}

unsigned luacuda_function_max_threads(const Function *function) { return max_threads(function->kernel); }

FunctionSettings luacuda_default_settings(const PtxKernel *kernel) {
  return (FunctionSettings){.max_dynamic_shared = DEVICE_SHARED_PER_BLOCK - (int)kernel->shared_bytes, .carveout = -1};
}

/* The number of registers in the PTX stands in for a GPU's count. It is capped so that it never limits the block
 * size. */
CUresult luacuda_get_attribute(const PtxKernel *kernel, const FunctionSettings *settings,
                               CUfunction_attribute attribute, int *value) {
  REQUIRE(value);
  switch (attribute) {
  case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: *value = (int)max_threads(kernel); break;
  case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: *value = (int)kernel->shared_bytes; break;
  case CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES: *value = (int)kernel->const_bytes; break;
  case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: *value = (int)kernel->local_bytes; break;
  case CU_FUNC_ATTRIBUTE_NUM_REGS:
    *value = (int)lesser((size_t)kernel->registers + 1, DEVICE_REGISTERS / DEVICE_MAX_THREADS_PER_BLOCK);
    break;
  case CU_FUNC_ATTRIBUTE_PTX_VERSION: *value = (int)kernel->target; break;
  case CU_FUNC_ATTRIBUTE_BINARY_VERSION: *value = 10 * DEVICE_MAJOR + DEVICE_MINOR; break;
  case CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: *value = settings->max_dynamic_shared; break;
  case CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT: *value = settings->carveout; break;
  default:
    if ((unsigned)attribute > CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
      return FAIL(CUDA_ERROR_INVALID_VALUE, "%d is not a valid function attribute", (int)attribute);
    *value = 0; /* there are no cache modes and no clusters */
  }
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  ENTER_FUNCTION(found, function);
  return luacuda_get_attribute(found->kernel, &found->settings, attribute, value);
}

static CUresult set_within(int *setting, int value, int min, int max) {
  if (value < min || value > max)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the value is %d, but must be from %d to %d", value, min, max);
  *setting = value;
  return CUDA_SUCCESS;
}

CUresult luacuda_set_attribute(const PtxKernel *kernel, FunctionSettings *settings, CUfunction_attribute attribute,
                               int value) {
  if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
    return set_within(&settings->max_dynamic_shared, value, 0,
                      DEVICE_SHARED_PER_MULTIPROCESSOR - (int)kernel->shared_bytes);
  if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT)
    return set_within(&settings->carveout, value, -1, 100);
  return FAIL(CUDA_ERROR_INVALID_VALUE, "attribute %d of a function cannot be set", (int)attribute);
}

CUresult CUDAAPI cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
  ENTER_FUNCTION(found, function);
  TRY(luacuda_set_attribute(found->kernel, &found->settings, attribute, value));
  found->shared_was_set |= attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  found->carveout_was_set |= attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT;
  return CUDA_SUCCESS;
}

/* This is a preference that a driver may ignore, and no call reads it back. */
CUresult CUDAAPI cuFuncSetCacheConfig(CUfunction function, CUfunc_cache config) {
  ENTER_FUNCTION(found, function);
  return luacuda_check_cache_config(config);
}

CUresult luacuda_parameter_info(const PtxKernel *kernel, size_t index, size_t *offset, size_t *size) {
  REQUIRE(offset);
  if (index >= kernel->parameter_count)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the kernel has only %u parameters", kernel->parameter_count);
  *offset = kernel->parameters[index].offset;
  if (size) *size = kernel->parameters[index].size;
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
  ENTER_FUNCTION(found, function);
  return luacuda_parameter_info(found->kernel, index, offset, size);
}

/* What occupancy depends on; a copy, since the caller's callback runs without the lock. */
typedef struct {
  size_t max_threads, static_shared, max_dynamic_shared;
} Needs;

static Needs needs_of_function(const Function *function) {
  return (Needs){luacuda_function_max_threads(function), function->kernel->shared_bytes,
                 (size_t)function->settings.max_dynamic_shared};
}

static CUresult needs_of(CUfunction function, Needs *needs) {
  ENTER_FUNCTION(found, function);
  *needs = needs_of_function(found);
  return CUDA_SUCCESS;
}

static size_t round_up(size_t value, size_t unit) { return (value + unit - 1) / unit * unit; }

static size_t resident_blocks(const Needs *needs, size_t threads, size_t dynamic_shared) {
  enum { SHARED_UNIT = 256 };
  if (threads > needs->max_threads || dynamic_shared > needs->max_dynamic_shared) return 0;
  size_t shared = round_up(needs->static_shared + dynamic_shared, SHARED_UNIT);
  size_t blocks =
      lesser(DEVICE_THREADS_PER_MULTIPROCESSOR / round_up(threads, DEVICE_WARP_SIZE), DEVICE_BLOCKS_PER_MULTIPROCESSOR);
  return shared ? lesser(blocks, DEVICE_SHARED_PER_MULTIPROCESSOR / shared) : blocks;
}

unsigned luacuda_function_resident_blocks(const Function *function, unsigned threads, size_t dynamic_shared) {
  Needs needs = needs_of_function(function);
  return (unsigned)resident_blocks(&needs, threads, dynamic_shared);
}

CUresult CUDAAPI cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int block,
                                                             size_t shared_size) {
  Needs needs;
  TRY(needs_of(function, &needs));
  REQUIRE(blocks);
  if (block <= 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "a block cannot have %d threads", block);
  *blocks = (int)resident_blocks(&needs, (size_t)block, shared_size);
  return CUDA_SUCCESS;
}

CUresult CUDAAPI cuOccupancyMaxPotentialBlockSize(int *min_grid, int *block, CUfunction function,
                                                  CUoccupancyB2DSize shared_for_block, size_t shared_size,
                                                  int block_limit) {
  Needs needs;
  TRY(needs_of(function, &needs));
  REQUIRE(min_grid);
  REQUIRE(block);
  if (block_limit < 0) return FAIL(CUDA_ERROR_INVALID_VALUE, "a block cannot have %d threads", block_limit);
  size_t limit = block_limit ? lesser((size_t)block_limit, needs.max_threads) : needs.max_threads;
  size_t best_threads = 0;
  size_t best_blocks = 0;
  for (size_t whole = round_up(limit, DEVICE_WARP_SIZE); whole; whole -= DEVICE_WARP_SIZE) {
    size_t threads = lesser(whole, limit);
    size_t blocks = resident_blocks(&needs, threads, shared_for_block ? shared_for_block((int)threads) : shared_size);
    if (threads * blocks <= best_threads * best_blocks) continue;
    best_threads = threads;
    best_blocks = blocks;
  }
  *block = (int)best_threads;
  *min_grid = (int)(best_blocks * luacuda_device_threads());
  return CUDA_SUCCESS;
}

/* The one flag concerns the caching of global memory, which has no effect on occupancy here. */
static CUresult check_occupancy_flags(unsigned flags) {
  if (flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_INVALID_VALUE, "unknown occupancy flags in 0x%x", flags);
}

CUresult CUDAAPI cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *blocks, CUfunction function, int block,
                                                                      size_t shared_size, unsigned flags) {
  TRY(check_occupancy_flags(flags));
  return cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, block, shared_size);
}

CUresult CUDAAPI cuOccupancyMaxPotentialBlockSizeWithFlags(int *min_grid, int *block, CUfunction function,
                                                           CUoccupancyB2DSize shared_for_block, size_t shared_size,
                                                           int block_limit, unsigned flags) {
  TRY(check_occupancy_flags(flags));
  return cuOccupancyMaxPotentialBlockSize(min_grid, block, function, shared_for_block, shared_size, block_limit);
}
