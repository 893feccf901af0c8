/* Decodes branches, calls and returns. A .uni modifier promises that a branch does not diverge, but compilers break
 * that promise, so it is ignored. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

static PtxSymbol *label_named(PtxDecoder *decoder, PtxScope *scope, const PtxOperand *operand, PtxSymbolKind kind) {
  bool is_name = operand->kind == PTX_OPERAND_NAME;
  if (!is_name && operand->kind != PTX_OPERAND_SYMBOL) luacuda_ptx_reject(decoder, "expected a label");
  PtxSymbol *symbol = is_name ? luacuda_ptx_look_up(scope, decoder->scratch, operand->name) : operand->symbol;
  PtxText name = is_name ? operand->name : operand->symbol->name;
  if (!symbol) luacuda_ptx_reject(decoder, "there is no label '%.*s'", PTX_SHOW(name));
  if (symbol->kind != kind) luacuda_ptx_reject(decoder, "'%.*s' is not the kind of label needed here", PTX_SHOW(name));
  return symbol;
}

void luacuda_ptx_decode_bra(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_take(decoder, "uni");
  luacuda_ptx_expect_operands(decoder, 1, 1);
  in->kind = PTX_BRANCH;
  in->offset = label_named(decoder, decoder->statement->scope, decoder->operands, PTX_SYMBOL_LABEL)->address;
}

static PtxTargets *decode_targets(PtxDecoder *decoder, const PtxStatement *list) {
  PtxArena *arena = &decoder->program->arena;
  PtxTargets *targets = PTX_NEW(arena, PtxTargets);
  for (uint32_t i = 0; i < list->operand_count; i++) {
    const PtxSymbol *label = label_named(decoder, list->scope, &list->operands[i], PTX_SYMBOL_LABEL);
    PTX_APPEND(arena, *targets, (uint32_t)label->address);
  }
  PTX_APPEND(decoder->scratch, decoder->target_tables, targets);
  return targets;
}

void luacuda_ptx_decode_brx(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_require(decoder, "idx");
  luacuda_ptx_take(decoder, "uni");
  luacuda_ptx_expect_operands(decoder, 2, 2);
  PtxSymbol *list = label_named(decoder, decoder->statement->scope, &decoder->operands[1], PTX_SYMBOL_TARGETS);
  if (!list->decoded) list->decoded = decode_targets(decoder, list->targets);
  in->step = luacuda_ptx_step_branch_indexed;
  in->extra = list->decoded;
  in->slots[PTX_A] = luacuda_ptx_source(decoder, decoder->operands, PTX_U32, PTX_EXACT);
}

/* `declared` is the callee's parameter, where that is known. */
static PtxValue immediate(PtxDecoder *decoder, PtxNumber number, const PtxValue *declared) {
  PtxType type = !declared || !ptx_is_real(number.type) ? number.type : declared->size == 4 ? PTX_F32 : PTX_F64;
  return (PtxValue){.slot = luacuda_ptx_constant(decoder, type, luacuda_ptx_number_as(decoder->failure, number, type))};
}

static size_t named_values(PtxDecoder *decoder, const PtxOperand *operand, PtxValue *values) {
  PtxSymbol *symbol = operand->kind == PTX_OPERAND_SYMBOL ? operand->symbol : NULL;
  bool is_register = symbol && symbol->kind == PTX_SYMBOL_REGISTER;
  bool is_value = is_register || (symbol && symbol->in_frame && symbol->space == PTX_PARAM && symbol->size);
  if (!is_value || operand->number.bits || operand->component || operand->negated)
    luacuda_ptx_reject(decoder, "expected a register or a .param variable");
  return luacuda_ptx_values_of(decoder->failure, decoder->function, symbol, values);
}

/* Only arguments, for which `parameters` is given, may be immediates. */
static PtxValues decode_values(PtxDecoder *decoder, const PtxOperand *list, const PtxValues *parameters) {
  size_t max = list->count;
  for (size_t i = 0; i < list->count; i++)
    if (list->items[i].kind == PTX_OPERAND_SYMBOL) max += luacuda_ptx_element_count(&list->items[i]) - 1;
  PtxValues values = {luacuda_ptx_allocate(&decoder->program->arena, max * sizeof(PtxValue)), 0};
  for (size_t i = 0; i < list->count; i++) {
    const PtxOperand *item = &list->items[i];
    size_t next = values.count;
    if (parameters && item->kind == PTX_OPERAND_NUMBER)
      values.items[values.count++] =
          immediate(decoder, item->number, next < parameters->count ? &parameters->items[next] : NULL);
    else
      values.count += named_values(decoder, item, &values.items[next]);
  }
  return values;
}

/* NULL for an indirect call. */
static PtxFunction *decode_callee(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in) {
  if (operand->kind == PTX_OPERAND_NAME) luacuda_ptx_reject(decoder, "'%.*s' is not declared", PTX_SHOW(operand->name));
  if (operand->kind != PTX_OPERAND_SYMBOL || operand->symbol->kind != PTX_SYMBOL_FUNCTION) {
    in->slots[PTX_A] = luacuda_ptx_source(decoder, operand, PTX_U64, PTX_EXACT);
    decoder->function->calls_indirectly = true;
    return NULL;
  }
  PtxFunction *callee = luacuda_ptx_definition(decoder->failure, operand->symbol)->decoded;
  if (callee->is_kernel) luacuda_ptx_reject(decoder, "'%.200s' is a kernel, which cannot be called", callee->name);
  if (callee->visit != decoder->program->visits)
    PTX_APPEND(&decoder->program->arena, decoder->function->callees, callee);
  callee->visit = decoder->program->visits;
  return callee;
}

/* An indirect call ends with its prototype or targets. It is checked against the callee itself, when it is made. */
void luacuda_ptx_decode_call(PtxDecoder *decoder, PtxInstruction *in) {
  static const PtxValues unknown = {0};
  luacuda_ptx_take(decoder, "uni");
  const PtxOperand *operand = decoder->operands;
  unsigned count = luacuda_ptx_expect_operands(decoder, 1, 4);
  const PtxOperand *end = operand + count;
  PtxCall *call = PTX_NEW(&decoder->program->arena, PtxCall);
  if (count > 1 && operand->kind == PTX_OPERAND_LIST) call->results = decode_values(decoder, operand++, NULL);
  const PtxFunction *callee = call->callee = decode_callee(decoder, operand++, in);
  if (operand < end && operand->kind == PTX_OPERAND_LIST)
    call->arguments = decode_values(decoder, operand++, callee ? &callee->parameters : &unknown);
  if (end - operand != (callee ? 0 : 1))
    luacuda_ptx_reject(decoder, "an indirect call must end with a prototype, and a direct call must not");
  if (callee && !luacuda_ptx_call_matches(call, callee))
    luacuda_ptx_reject(decoder, "the arguments or results do not match those of '%.200s'", callee->name);
  in->step = luacuda_ptx_step_call;
  in->extra = call;
}

void luacuda_ptx_decode_end(PtxDecoder *decoder, PtxInstruction *in) {
  bool returns = ptx_is(decoder->mnemonic, "ret");
  if (returns) luacuda_ptx_take(decoder, "uni");
  luacuda_ptx_expect_operands(decoder, 0, 0);
  in->step = returns                             ? luacuda_ptx_step_return
             : ptx_is(decoder->mnemonic, "exit") ? luacuda_ptx_step_exit
                                                 : luacuda_ptx_step_trap;
}

/* alloca, stacksave and stackrestore. Slot PTX_A is the size or the address, and `offset` is alloca's alignment. */
void luacuda_ptx_decode_stack(PtxDecoder *decoder, PtxInstruction *in) {
  bool allocates = ptx_is(decoder->mnemonic, "alloca");
  bool restores = ptx_is(decoder->mnemonic, "stackrestore");
  in->type = luacuda_ptx_take_type(decoder, PTX_T(U32) | PTX_T(U64));
  unsigned count = luacuda_ptx_expect_operands(decoder, allocates ? 2 : 1, allocates ? 3 : 1);
  const PtxOperand *operand = decoder->operands;
  luacuda_ptx_add_stack(decoder->program, decoder->function, "alloca");
  if (!restores) in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, operand++, in->type, PTX_EXACT);
  if (allocates || restores) in->slots[PTX_A] = luacuda_ptx_source(decoder, operand++, in->type, PTX_EXACT);
  in->step = restores ? luacuda_ptx_step_stack_restore : luacuda_ptx_step_alloca;
  in->offset = count == 3 ? operand->number.bits : allocates ? 8 : 1; /* stacksave is an alloca of nothing */
  if (count == 3 &&
      (operand->kind != PTX_OPERAND_NUMBER || __builtin_popcountll(in->offset) != 1 || in->offset > PTX_MAX_ALIGNMENT))
    luacuda_ptx_reject(decoder, "the alignment must be a constant power of two, at most %d", PTX_MAX_ALIGNMENT);
}

/* There is no profiler to signal. */
void luacuda_ptx_decode_pmevent(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_take(decoder, "mask");
  luacuda_ptx_expect_operands(decoder, 1, 1);
  in->slots[PTX_A] = luacuda_ptx_source(decoder, decoder->operands, PTX_U32, PTX_EXACT);
}
