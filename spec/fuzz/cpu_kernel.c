/* Fuzzes the running of whatever PTX loads. It drives a worker itself, so that it can stop a kernel that never ends.
 * An input's size chooses the interpreter's path, and whether the checks of LUACUDA_CPU_CHECK are on. */
#include "cpu/ptx/check/check.h"
#include "cpu/ptx/grid/block.h"

#include <assert.h>
#include <stdlib.h>

enum { MAX_GLOBALS = 64, MAX_GLOBAL_SIZE = 1 << 16, BUFFER_SIZE = 1 << 16, MAX_KERNELS = 4, MAX_ROUNDS = 3 };
#define SPACING ((uint64_t)1 << 32)

/* The first is what each kernel's parameters point to. */
static PtxMemory memories[MAX_GLOBALS];
static size_t memory_count;
static unsigned rounds, checks;

static CUresult place(void *owner, PtxGlobal *global) {
  (void)owner;
  if (memory_count == MAX_GLOBALS || global->memory.size > MAX_GLOBAL_SIZE) return CUDA_ERROR_OUT_OF_MEMORY;
  global->memory.address = (memory_count + 1) * SPACING + 64; /* read as a count, it is 64 */
  global->memory.host = calloc(1, global->memory.size);
  if (checks) global->memory.shadow = luacuda_shadow_new(global->memory.host, global->memory.size, false);
  memories[memory_count++] = global->memory;
  return CUDA_SUCCESS;
}

static bool resolve(void *owner, uint64_t address, PtxMemory *memory) {
  (void)owner;
  if (address / SPACING - 1 >= memory_count) return false;
  *memory = memories[address / SPACING - 1];
  return true;
}

static void describe(void *owner, uint64_t address, size_t size, char *text, size_t text_size) {
  (void)owner, (void)address, (void)size;
  memset(text, 0, text_size);
}

static uint64_t allocate(void *owner, uint64_t size) { return owner && size <= BUFFER_SIZE ? memories[0].address : 0; }
static bool release(void *owner, uint64_t address) { return owner && address == memories[0].address; }

static const char *texture(void *textures, uint64_t handle, bool is_surface, Sampler *sampler) {
  (void)textures, (void)handle, (void)is_surface, (void)sampler;
  return "there are none";
}

static bool should_continue(PtxWorker *worker) { return worker && ++rounds < MAX_ROUNDS; }

/* Nothing orders one kernel after another, so those that share memory race. */
static PtxTask *new_task(const PtxLaunch *launch, PtxReport *finding) {
  static uint64_t launches;
  PtxTask *task = luacuda_task_new((PtxPosition){++launches, 1, NULL}, 0, (PtxPosition){0});
  assert(task);
  task->program = luacuda_ptx_retain(launch->program);
  task->kernel = launch->kernel->name;
  memcpy(task->grid, launch->grid, sizeof task->grid);
  memcpy(task->block, launch->block, sizeof task->block);
  task->first_block = launches * launch->grid[0];
  task->report = finding;
  return task;
}

static void run(PtxProgram *program, PtxKernel *kernel) {
  static const PtxDevice device = {resolve, describe, allocate, release, texture};
  static PtxWorker worker = {.should_continue = should_continue};
  if (!luacuda_ptx_prepare(program, kernel) || kernel->shared_bytes > PTX_MAX_STATIC_SHARED_BYTES) return;
  uint8_t *parameters = malloc(kernel->parameter_bytes + !kernel->parameter_bytes);
  assert(parameters);
  for (size_t i = 0; i < kernel->parameter_bytes; i++) parameters[i] = (uint8_t)(memories[0].address >> i % 8 * 8);
  PtxLaunch launch = {.program = program,
                      .kernel = kernel,
                      .grid = {2, 1, 1},
                      .block = {35, 1, 1},
                      .dynamic_shared_bytes = 256,
                      .parameters = parameters,
                      .device = &device,
                      .owner = memories,
                      .threads = 1};
  PtxReport finding;
  if (checks) launch.task = new_task(&launch, &finding);
  rounds = 0;
  if (luacuda_ptx_start_worker(&worker, &launch)) {
    luacuda_ptx_start_block(&worker, 0);
    bool ended = luacuda_ptx_run_block(&worker, UINT64_MAX);
    assert(ended || rounds == MAX_ROUNDS || worker.report.result != CUDA_SUCCESS || (checks && launch.task->finding));
  }
  luacuda_ptx_finish_worker(&worker);
  luacuda_task_release(launch.task);
  free(parameters);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  PtxSource source = {NULL, (const char *)data, size};
  PtxLoad load = {
      .sources = &source, .source_count = 1, .simd = (PtxSimd)(size % (PTX_SIMD_SCALAR + 1)), .place = place};
  load.checks = checks = size % 4 == 0 ? PTX_CHECK_STRICT | PTX_CHECK_PADDING | (size % 8 ? PTX_CHECK_NAN : 0) : 0;
  PtxReport report;
  place(NULL, &(PtxGlobal){.memory.size = BUFFER_SIZE});
  PtxProgram *program = luacuda_ptx_load(&load, &report);
  for (size_t i = 0; program && i < program->kernels.count && i < MAX_KERNELS; i++)
    run(program, program->kernels.items[i]);
  luacuda_ptx_free(program);
  while (memory_count) {
    luacuda_shadow_free(memories[--memory_count].shadow);
    free(memories[memory_count].host);
  }
  return 0;
}
