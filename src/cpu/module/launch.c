/* Checks a launch, queues it, and connects the running kernel to its device's memory. */
#include "cpu/module/launch.h"

#include "cpu/memory/kernel_heap.h"
#include "cpu/stream/operation.h"
#include "cpu/texture/texture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  Operation operation;
  Module *module;
  const PtxKernel *kernel;
  TexrefBindings *bindings; /* NULL unless the kernel reads texture references */
  unsigned grid[3], block[3], shared_size;
  bool cooperative;
  _Alignas(16) uint8_t parameters[];
} Launch;

static bool resolve(void *context, uint64_t address, PtxMemory *memory) {
  Span span;
  if (!luacuda_memory_resolve(context, address, &span)) return false;
  luacuda_heap_find(context, address, &span);
  *memory = (PtxMemory){span.address, span.size, span.host, span.shadow};
  return true;
}

static void describe(void *context, uint64_t address, size_t size, char *text, size_t text_size) {
  Span block;
  if (!luacuda_heap_find(context, address, &block))
    luacuda_memory_describe(context, address, size, text, text_size);
  else if (!block.address)
    snprintf(text, text_size, "that part of the heap is not allocated, or has been freed");
  else
    snprintf(text, text_size, "at offset %u in the %u bytes that malloc returned", (unsigned)(address - block.address),
             (unsigned)block.size);
}

static uint64_t allocate(void *context, uint64_t size) { return luacuda_heap_allocate(context, size); }
static bool release(void *context, uint64_t address) { return luacuda_heap_release(context, address); }

static const char *find_texture(void *scope, uint64_t handle, bool is_surface, Sampler *sampler) {
  return luacuda_texture_resolve(scope, handle, is_surface, sampler);
}

static CUresult run_grid(const Launch *launch, Execution *execution, CUdeviceptr workspace) {
  static const PtxDevice device = {resolve, describe, allocate, release, find_texture};
  TextureScope textures = {.context = execution->context, .bindings = launch->bindings};
  PtxLaunch work = {.program = launch->module->program,
                    .kernel = launch->kernel,
                    .dynamic_shared_bytes = launch->shared_size,
                    .parameters = launch->parameters,
                    .device = &device,
                    .owner = (void *)execution->context,
                    .textures = &textures,
                    .task = execution->task,
                    .threads = luacuda_device_threads(),
                    .workspace = workspace};
  memcpy(work.grid, launch->grid, sizeof work.grid);
  memcpy(work.block, launch->block, sizeof work.block);
  PtxReport report;
  bool ran = work.task ? luacuda_check_run(&work, &report) : luacuda_ptx_run(&work, &report);
  luacuda_texture_scope_end(&textures);
  if (ran) return CUDA_SUCCESS;
  snprintf(execution->report, sizeof execution->report, "%s", report.text);
  return report.result;
}

/* The grid workspace holds its own size and then the counter of cooperative_groups' grid barrier. Each run has its own,
 * since graphs can run one launch twice at once. */
static CUresult run_cooperatively(const Launch *launch, Execution *execution) {
  const uint32_t workspace[2] = {sizeof workspace, 0};
  Allocation *allocation = NULL;
  Span span;
  luacuda_lock();
  CUresult result = luacuda_memory_reserve((Context *)execution->context, sizeof workspace, &allocation, &span);
  luacuda_unlock();
  if (result != CUDA_SUCCESS) {
    snprintf(execution->report, sizeof execution->report, "the device has no memory left for a cooperative launch");
    return CUDA_ERROR_LAUNCH_FAILED;
  }
  memcpy(span.host, workspace, sizeof workspace);
  result = run_grid(launch, execution, span.address);
  luacuda_lock();
  luacuda_memory_drop(allocation);
  luacuda_unlock();
  return result;
}

static CUresult run_launch(const Operation *operation, Execution *execution) {
  const Launch *launch = (const Launch *)operation;
  return launch->cooperative ? run_cooperatively(launch, execution) : run_grid(launch, execution, 0);
}

/* A million instructions of a warp take some milliseconds. */
static bool may_run_long(const Launch *launch) {
  enum { WARP = 32, MAX_WARP_INSTRUCTIONS = 1000000 };
  unsigned warps = (launch->block[0] * launch->block[1] * launch->block[2] + WARP - 1) / WARP;
  double instructions =
      (double)launch->grid[0] * launch->grid[1] * launch->grid[2] * warps * launch->kernel->max_instructions;
  return instructions == 0 || instructions > MAX_WARP_INSTRUCTIONS;
}

static void clear_launch(Operation *operation) {
  Launch *launch = (Launch *)operation;
  luacuda_bindings_free(launch->bindings);
  luacuda_object_release(&launch->module->object);
}

static const OperationKind launch_kind = {.run = run_launch, .clear = clear_launch};
static const OperationKind texref_launch_kind = {
    .run = run_launch, .clear = clear_launch, .uncapturable = "a kernel that reads texture references"};

static CUresult check_extents(const char *what, const unsigned extents[3], const unsigned limits[3]) {
  for (int axis = 0; axis < 3; axis++)
    if (extents[axis] < 1 || extents[axis] > limits[axis])
      return FAIL(CUDA_ERROR_INVALID_VALUE, "the %s's %c is %u, but must be from 1 to %u", what, "xyz"[axis],
                  extents[axis], limits[axis]);
  return CUDA_SUCCESS;
}

static CUresult check_shape(const Function *function, const LaunchRequest *request) {
  static const unsigned grid_limits[] = {DEVICE_MAX_GRID_X, DEVICE_MAX_GRID_YZ, DEVICE_MAX_GRID_YZ};
  static const unsigned block_limits[] = {DEVICE_MAX_BLOCK_XY, DEVICE_MAX_BLOCK_XY, DEVICE_MAX_BLOCK_Z};
  const uint32_t *required = function->kernel->required_block;
  TRY(check_extents("grid", request->grid, grid_limits));
  TRY(check_extents("block", request->block, block_limits));
  unsigned threads = request->block[0] * request->block[1] * request->block[2];
  if (threads > luacuda_function_max_threads(function))
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the block has %u threads, but this kernel allows %u", threads,
                luacuda_function_max_threads(function));
  if (required[0] && memcmp(required, request->block, sizeof request->block) != 0)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "this kernel requires a block of %u x %u x %u", required[0], required[1],
                required[2]);
  if (request->shared_size > (unsigned)function->settings.max_dynamic_shared)
    return FAIL(CUDA_ERROR_INVALID_VALUE,
                "%u bytes of dynamic shared memory, but the kernel's max_dynamic_shared_size_bytes is %d",
                request->shared_size, function->settings.max_dynamic_shared);
  return CUDA_SUCCESS;
}

static CUresult check_resident(const Function *function, const LaunchRequest *request) {
  unsigned threads = request->block[0] * request->block[1] * request->block[2];
  uint64_t blocks = (uint64_t)request->grid[0] * request->grid[1] * request->grid[2];
  unsigned max = luacuda_function_resident_blocks(function, threads, request->shared_size) * luacuda_device_threads();
  if (blocks <= max) return CUDA_SUCCESS;
  return FAIL(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, "a cooperative launch of this block can have at most %u blocks",
              max);
}

static CUresult check_arguments(const PtxKernel *kernel, const LaunchRequest *request) {
  if (request->pointers) {
    for (uint32_t i = 0; i < kernel->parameter_count; i++)
      if (!request->pointers[i]) return FAIL(CUDA_ERROR_INVALID_VALUE, "the pointer to argument %u is NULL", i + 1);
    return CUDA_SUCCESS;
  }
  size_t given = request->buffer ? request->buffer_size : 0;
  if (given == kernel->parameter_bytes) return CUDA_SUCCESS;
  /* NVIDIA's driver rejects an argument buffer that is too long, even if the excess is only a struct's trailing
   * padding. */
  CUresult result = given > kernel->parameter_bytes ? CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES : CUDA_ERROR_INVALID_VALUE;
  return FAIL(result, "the kernel takes %u bytes of arguments, but was given %u", kernel->parameter_bytes,
              (unsigned)given);
}

static void copy_arguments(Launch *launch, const LaunchRequest *request) {
  const PtxKernel *kernel = launch->kernel;
  for (uint32_t i = 0; request->pointers && i < kernel->parameter_count; i++)
    memcpy(launch->parameters + kernel->parameters[i].offset, request->pointers[i], kernel->parameters[i].size);
  if (request->buffer) memcpy(launch->parameters, request->buffer, kernel->parameter_bytes);
}

CUresult luacuda_launch(Context *context, const Function *function, const LaunchRequest *request) {
  const PtxKernel *kernel = function->kernel;
  TRY(check_shape(function, request));
  if (request->cooperative) TRY(check_resident(function, request));
  TRY(check_arguments(kernel, request));
  if (kernel->uses_heap) TRY(luacuda_heap_open(context));
  context->limit_fixed[CU_LIMIT_MALLOC_HEAP_SIZE] |= kernel->uses_heap;
  context->limit_fixed[CU_LIMIT_PRINTF_FIFO_SIZE] |= kernel->uses_printf;
  const OperationKind *kind = kernel->uses_references ? &texref_launch_kind : &launch_kind;
  Launch *launch = luacuda_operation_new(kind, sizeof *launch + kernel->parameter_bytes);
  if (!launch) return FAIL_HOST_MEMORY();
  launch->module = function->module;
  luacuda_object_retain(&launch->module->object);
  launch->kernel = kernel;
  launch->shared_size = request->shared_size;
  launch->cooperative = request->cooperative;
  memcpy(launch->grid, request->grid, sizeof launch->grid);
  memcpy(launch->block, request->block, sizeof launch->block);
  launch->operation.may_run_long = may_run_long(launch);
  copy_arguments(launch, request);
  if (kernel->uses_references) launch->bindings = luacuda_bindings_take(&launch->module->texrefs);
  if (kernel->uses_references && !launch->bindings) {
    luacuda_operation_release(&launch->operation);
    return FAIL_HOST_MEMORY();
  }
  return luacuda_submit(context, request->stream, &launch->operation);
}

static CUresult read_extra(void **extra, LaunchRequest *request) {
  for (; extra && extra[0] != CU_LAUNCH_PARAM_END; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER)
      request->buffer = extra[1];
    else if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE && extra[1])
      request->buffer_size = *(const size_t *)extra[1];
    else
      return FAIL(CUDA_ERROR_INVALID_VALUE, "'extra' has an unknown key, or a NULL size");
  }
  return CUDA_SUCCESS;
}

CUresult luacuda_launch_kernel(CUfunction function, LaunchRequest request, void **extra) {
  ENTER_FUNCTION(found, function);
  free(found->legacy); /* a GPU overwrites it */
  found->legacy = NULL;
  if (request.pointers && extra)
    return FAIL(CUDA_ERROR_INVALID_VALUE, "the arguments must be given in 'params' or in 'extra', not in both");
  TRY(read_extra(extra, &request));
  return luacuda_launch(context, found, &request);
}

CUresult CUDAAPI cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size,
                                CUstream stream, void **params, void **extra) {
  LaunchRequest request = {
      {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size, stream, .pointers = params};
  return luacuda_launch_kernel(function, request, extra);
}

CUresult CUDAAPI cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                                           unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_size,
                                           CUstream stream, void **params) {
  LaunchRequest request = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_size, stream, params,
                           .cooperative = true};
  return luacuda_launch_kernel(function, request, NULL);
}
