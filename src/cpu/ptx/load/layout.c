/* Lays out a function's registers, local variables and parameters. */
#include "cpu/ptx/load/layout.h"

#include <inttypes.h>

PtxVariable luacuda_ptx_place_variable(PtxProgram *program, PtxSymbol *symbol, uint32_t *next, uint32_t end) {
  symbol->address = ptx_align((uint64_t)*next + PTX_GAP,
                              symbol->alignment < PTX_WIDEST_ACCESS ? PTX_WIDEST_ACCESS : symbol->alignment);
  if (symbol->address + symbol->size + PTX_GAP > end)
    PTX_REFUSE(program->arena.failure, "no room for '%.*s' in the %s space", PTX_SHOW(symbol->name),
               ptx_space_name(symbol->space));
  *next = (uint32_t)(symbol->address + symbol->size);
  return (PtxVariable){.name = luacuda_ptx_string(&program->arena, symbol->name),
                       .address = (uint32_t)symbol->address,
                       .size = (uint32_t)symbol->size,
                       .alignment = symbol->alignment};
}

PtxSlot luacuda_ptx_register_slot(PtxFailure *failure, PtxFunction *function, PtxSymbol *symbol) {
  if (!symbol->placed) symbol->offset = luacuda_ptx_new_register(failure, function, symbol->type, symbol->lanes).offset;
  symbol->placed = true;
  return (PtxSlot){symbol->offset, PTX_BANK_FRAME, ptx_storage(symbol->type), symbol->type, false};
}

size_t luacuda_ptx_values_of(PtxFailure *failure, PtxFunction *function, PtxSymbol *symbol, PtxValue *values) {
  if (symbol->kind != PTX_SYMBOL_REGISTER) {
    *values = (PtxValue){.offset = symbol->offset, .size = (uint32_t)symbol->size};
    return 1;
  }
  PtxSlot slot = luacuda_ptx_register_slot(failure, function, symbol);
  for (unsigned i = 0; i < symbol->lanes; i++, slot.offset += ptx_register_bytes(slot.storage))
    values[i] = (PtxValue){.slot = slot, .size = ptx_bytes(symbol->type)};
  return symbol->lanes;
}

/* The stack is the frame's last variable. Its size is known only at run time (see run/frame.c). */
void luacuda_ptx_add_stack(PtxProgram *program, PtxFunction *function, const char *name) {
  if (function->stack_address) return;
  function->stack_address =
      (uint32_t)ptx_align((uint64_t)function->address_span + PTX_GAP, function->address_alignment);
  function->address_span = function->stack_address + PTX_MAX_LOCAL_BYTES + PTX_GAP;
  PTX_APPEND(&program->arena, function->variables, ((PtxVariable){.name = name, .address = function->stack_address}));
}

static void add_to_frame(PtxProgram *program, PtxFunction *function, PtxSymbol *symbol) {
  PtxFailure *failure = program->arena.failure;
  failure->line = symbol->line;
  uint64_t local_bytes = function->local_bytes + (symbol->space == PTX_LOCAL ? symbol->size : 0);
  if (local_bytes > PTX_MAX_LOCAL_BYTES)
    PTX_REFUSE(failure, "a function has more than the limit of %d KiB of local memory", PTX_MAX_LOCAL_BYTES >> 10);
  if (function->memory_bytes + symbol->size > PTX_MAX_FRAME_BYTES)
    PTX_REFUSE(failure, "a function has more than the limit of %d MiB of call arguments", PTX_MAX_FRAME_BYTES >> 20);
  PtxVariable variable = luacuda_ptx_place_variable(program, symbol, &function->address_span, PTX_LOCAL_START / 2);
  variable.offset = symbol->offset = function->memory_bytes;
  PTX_APPEND(&program->arena, function->variables, variable);
  function->local_bytes = (uint32_t)local_bytes;
  function->memory_bytes += (uint32_t)ptx_align(symbol->size, PTX_WIDEST_ACCESS);
  if (function->address_alignment < symbol->alignment) function->address_alignment = symbol->alignment;
}

static PtxValues lay_out_values(PtxProgram *program, PtxFunction *function, const PtxSymbols *symbols) {
  size_t max = 0;
  for (size_t i = 0; i < symbols->count; i++) max += symbols->items[i]->lanes;
  PtxValues values = {luacuda_ptx_allocate(&program->arena, max * sizeof(PtxValue)), 0};
  for (size_t i = 0; i < symbols->count; i++) {
    PtxSymbol *symbol = symbols->items[i];
    function->is_variadic = !symbol->size;
    if (function->is_variadic) break;
    if (symbol->kind == PTX_SYMBOL_VARIABLE) add_to_frame(program, function, symbol);
    values.count += luacuda_ptx_values_of(program->arena.failure, function, symbol, values.items + values.count);
  }
  return values;
}

static void lay_out_unsized(PtxProgram *program, PtxFunction *function, PtxSymbol *symbol) {
  if (function->address_alignment < symbol->alignment) function->address_alignment = symbol->alignment;
  luacuda_ptx_add_stack(program, function, luacuda_ptx_string(&program->arena, symbol->name));
  symbol->address = function->stack_address;
}

PtxFunction *luacuda_ptx_lay_out_function(PtxProgram *program, PtxSymbol *symbol) {
  const PtxRoutine *routine = symbol->routine;
  PtxFunction *function = symbol->decoded = PTX_NEW(&program->arena, PtxFunction);
  function->name = luacuda_ptx_string(&program->arena, symbol->name);
  function->is_kernel = routine->is_kernel;
  function->register_bytes = PTX_ROW64_BYTES;
  function->address_alignment = PTX_WIDEST_ACCESS;
  symbol->address = ptx_function_address(program->functions.count);
  PTX_APPEND(&program->arena, program->functions, function);
  if (!routine->is_kernel) {
    function->results = lay_out_values(program, function, &routine->results);
    function->parameters = lay_out_values(program, function, &routine->parameters);
  }
  for (size_t i = 0; i < routine->variables.count; i++) add_to_frame(program, function, routine->variables.items[i]);
  function->address_span += PTX_GAP;
  if (function->is_variadic)
    lay_out_unsized(program, function, routine->parameters.items[routine->parameters.count - 1]);
  return function;
}

PtxKernel *luacuda_ptx_lay_out_kernel(PtxProgram *program, const PtxUnit *unit, const PtxSymbol *symbol) {
  const PtxRoutine *routine = symbol->routine;
  PtxFunction *function = symbol->decoded;
  PtxParameter *parameters = luacuda_ptx_allocate(&program->arena, routine->parameters.count * sizeof *parameters);
  uint64_t limit = unit->version >= 81 && unit->target >= 70 ? PTX_MAX_PARAMETER_BYTES : PTX_MAX_OLD_PARAMETER_BYTES;
  uint64_t end = 0;
  uint32_t next = PTX_PARAM_START;
  for (size_t i = 0; i < routine->parameters.count; i++) {
    PtxSymbol *parameter = routine->parameters.items[i];
    uint64_t offset = ptx_align(end, parameter->alignment);
    end = offset + parameter->size;
    if (end > limit)
      PTX_REFUSE(program->arena.failure, "the parameters of '%.*s' take more than the limit of %" PRIu64 " bytes",
                 PTX_SHOW(symbol->name), limit);
    PtxVariable variable = luacuda_ptx_place_variable(program, parameter, &next, PTX_CONST_START);
    variable.offset = parameter->offset = (uint32_t)offset;
    parameter->address = variable.address += variable.offset % PTX_WIDEST_ACCESS;
    PTX_APPEND(&program->arena, function->kernel_parameters, variable);
    parameters[i] = (PtxParameter){variable.offset, variable.size};
  }
  PtxKernel kernel = {.name = function->name,
                      .function = function,
                      .parameters = parameters,
                      .parameter_count = (uint32_t)routine->parameters.count,
                      .parameter_bytes = (uint32_t)end,
                      .max_threads = routine->max_threads,
                      .target = unit->target};
  memcpy(kernel.required_block, routine->required_block, sizeof kernel.required_block);
  return luacuda_ptx_duplicate(&program->arena, &kernel, sizeof kernel);
}
