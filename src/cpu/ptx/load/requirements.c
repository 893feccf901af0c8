/* Works out what a kernel needs, such as shared memory and the heap, including the needs of every function it can
 * call. */
#include <stdlib.h>

#include "cpu/ptx/grid/plan.h"
#include "cpu/ptx/run/machine.h"

static void reach(PtxFunction **last, PtxFunction *const *functions, size_t count, size_t visit) {
  for (size_t i = 0; i < count; i++) {
    if (functions[i]->visit == visit) continue;
    functions[i]->visit = visit;
    functions[i]->next_reached = NULL;
    *last = (*last)->next_reached = functions[i];
  }
}

/* Links every function that the kernel can call into a list that starts at the kernel. */
static void chain_callees(const PtxProgram *program, PtxFunction *kernel, size_t visit) {
  PtxFunction *last = kernel;
  bool indirect = false;
  kernel->next_reached = NULL;
  for (const PtxFunction *function = kernel; function; function = function->next_reached) {
    reach(&last, function->callees.items, function->callees.count, visit);
    if (function->calls_indirectly && !indirect)
      reach(&last, program->address_taken.items, program->address_taken.count, visit);
    indirect |= function->calls_indirectly;
  }
}

static int by_address(const void *a, const void *b) {
  uint32_t first = ((const PtxVariable *)a)->address;
  uint32_t second = ((const PtxVariable *)b)->address;
  return (first > second) - (first < second);
}

static void lay_out_shared(PtxKernel *kernel, size_t visit) {
  for (const PtxFunction *function = kernel->function; function; function = function->next_reached) {
    for (size_t i = 0; i < function->shared.count; i++) {
      PtxVariable *variable = function->shared.items[i];
      if (variable->visit != visit) kernel->shared[kernel->shared_count++] = *variable;
      variable->visit = visit;
    }
  }
  qsort(kernel->shared, kernel->shared_count, sizeof *kernel->shared, by_address);
  uint32_t offset = 0;
  for (size_t i = 0; i < kernel->shared_count; i++) {
    PtxVariable *variable = &kernel->shared[i];
    variable->offset = offset;
    offset += (uint32_t)ptx_align(variable->size, PTX_WIDEST_ACCESS);
    kernel->shared_bytes = ptx_align(kernel->shared_bytes, variable->alignment) + variable->size;
  }
}

/* Done on demand, since doing it for every kernel at load could take time quadratic in the size of the module. */
bool luacuda_ptx_prepare(PtxProgram *program, PtxKernel *kernel) {
  if (kernel->prepared) return true;
  size_t visit = ++program->visits;
  size_t shared_uses = 0;
  kernel->local_bytes = kernel->function->local_bytes;
  kernel->registers = kernel->function->register_count;
  chain_callees(program, kernel->function, visit);
  for (const PtxFunction *function = kernel->function; function; function = function->next_reached) {
    shared_uses += function->shared.count;
    kernel->uses_printf |= function->builtin == luacuda_ptx_vprintf;
    kernel->uses_heap |= function->builtin == luacuda_ptx_malloc;
    kernel->uses_references |= function->uses_references;
  }
  if (shared_uses) {
    kernel->shared = malloc(shared_uses * sizeof *kernel->shared);
    if (!kernel->shared) return false;
    lay_out_shared(kernel, visit);
  }

  kernel->const_bytes = program->const_bytes;
  kernel->max_instructions =
      kernel->function->next_reached || kernel->function->has_loop ? 0 : kernel->function->length;
  if (!program->checks && program->simd != PTX_SIMD_SCALAR) luacuda_ptx_plan(program, kernel->function);

  return kernel->prepared = true;
}
