/* Turns operands into slots, checking their types as NVIDIA's assembler does. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

/* The frame's first register, which holds the frame's own local address. */
static const PtxSlot frame_address = {0, PTX_BANK_FRAME, PTX_ROW64, PTX_U64, false};

static bool is_register(const PtxOperand *operand) {
  return operand->kind == PTX_OPERAND_SYMBOL && operand->symbol->kind == PTX_SYMBOL_REGISTER;
}

static bool register_suits(PtxType declared, PtxType type, PtxFit fit) {
  if (declared == PTX_PRED || type == PTX_PRED) return declared == type;
  if (fit == PTX_EXACT ? ptx_bits(declared) != ptx_bits(type) : ptx_bits(declared) < ptx_bits(type)) return false;
  return ptx_is_untyped(declared) || ptx_is_untyped(type) || declared == type ||
         (!ptx_is_real(declared) && !ptx_is_real(type));
}

static PtxSlot register_slot(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit) {
  PtxSymbol *symbol = operand->symbol;
  if (!register_suits(symbol->type, type, fit))
    luacuda_ptx_reject(decoder, "the type of register '%.*s' does not suit this operand", PTX_SHOW(symbol->name));
  if (symbol->lanes > 1 ? !operand->component || operand->component > symbol->lanes : operand->component)
    luacuda_ptx_reject(decoder, "'%.*s' does not name a single value here", PTX_SHOW(symbol->name));
  PtxSlot slot = luacuda_ptx_register_slot(decoder->failure, decoder->function, symbol);
  if (operand->component) slot.offset += (operand->component - 1) * ptx_register_bytes(slot.storage);
  slot.type = type;
  slot.negated = operand->negated;
  return slot;
}

static void note_shared(PtxDecoder *decoder, PtxVariable *variable) {
  if (!variable || variable->visit == decoder->program->visits) return;
  variable->visit = decoder->program->visits;
  PTX_APPEND(&decoder->program->arena, decoder->function->shared, variable);
  if ((decoder->shared_bytes += variable->size) > PTX_MAX_STATIC_SHARED_BYTES)
    PTX_REFUSE(decoder->failure, "'%.200s' uses more than the limit of %d bytes of static shared memory",
               decoder->function->name, PTX_MAX_STATIC_SHARED_BYTES);
}

/* The symbol's address in its own space. For a variable in the frame, it is relative to the frame's address. */
static uint64_t symbol_address(PtxDecoder *decoder, const PtxOperand *operand) {
  const PtxSymbol *symbol = operand->symbol;
  bool is_reference = symbol->kind == PTX_SYMBOL_TEXREF;
  if (operand->component ||
      (symbol->kind != PTX_SYMBOL_VARIABLE && symbol->kind != PTX_SYMBOL_FUNCTION && !is_reference))
    luacuda_ptx_reject(decoder, "'%.*s' has no address", PTX_SHOW(symbol->name));
  uint64_t address = luacuda_ptx_address_of(decoder->program, symbol);
  if (symbol->space == PTX_SHARED) note_shared(decoder, symbol->definition->decoded);
  decoder->function->uses_references |= is_reference;
  return address + operand->number.bits;
}

static PtxSlot compute(PtxDecoder *decoder, const char *opcode, PtxType type, PtxSlot a, PtxSlot b) {
  PtxInstruction in = {.slots = {luacuda_ptx_temporary(decoder, type), a, b}};
  luacuda_ptx_use_row(decoder, &in, opcode);
  luacuda_ptx_emit(decoder, in);
  return in.slots[PTX_RESULT];
}

static PtxSlot address_value(PtxDecoder *decoder, const PtxOperand *operand, PtxType type) {
  uint64_t address = symbol_address(decoder, operand);
  if (ptx_is_real(type) || ptx_bits(type) < (operand->symbol->space == PTX_GLOBAL ? 64 : 32))
    luacuda_ptx_reject(decoder, "the address of '%.*s' does not fit this operand", PTX_SHOW(operand->symbol->name));
  if (!operand->symbol->in_frame) return luacuda_ptx_constant(decoder, type, address);
  PtxSlot sum = compute(decoder, "add.u64", PTX_U64, frame_address, luacuda_ptx_constant(decoder, PTX_U64, address));
  return ptx_bits(type) == 64 ? sum : compute(decoder, "cvt.u32.u64", type, sum, (PtxSlot){0});
}

/* The sum is one of integers, whatever type the instruction then reads it as. */
static PtxSlot register_value(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit) {
  PtxSlot slot = register_slot(decoder, operand, type, fit);
  if (!operand->number.bits) return slot;
  if (type == PTX_PRED || ptx_is_real(operand->symbol->type))
    luacuda_ptx_reject(decoder, "a constant can be added only to an integer register");
  PtxType wide = slot.storage == PTX_ROW64 ? PTX_U64 : PTX_U32;
  slot = compute(decoder, wide == PTX_U64 ? "add.u64" : "add.u32", wide, slot,
                 luacuda_ptx_constant(decoder, wide, operand->number.bits));
  slot.type = type;
  return slot;
}

static uint64_t scale_and_add(const PtxInstruction *in, PtxLane *x) { return x->a + x->b * in->offset; }

/* Adds the register that indexes an array element, if there is one, to `base`. As in NVIDIA's assembler, an index of 32
 * bits is signed however it is declared. */
static PtxSlot add_index(PtxDecoder *decoder, const PtxOperand *element, PtxSlot base) {
  if (element->count == 1) return base;
  const PtxOperand *index = &element->items[1];
  const PtxSymbol *array = element->items[0].symbol;
  if (!is_register(index) || index->symbol->type > PTX_S64)
    luacuda_ptx_reject(decoder, "the index of '%.*s' must be a constant or an integer register", PTX_SHOW(array->name));
  PtxType type = ptx_bits(index->symbol->type) == 32 ? PTX_S32 : index->symbol->type;
  PtxInstruction in = {.step = luacuda_ptx_step_evaluate,
                       .evaluate = scale_and_add,
                       .offset = (uint64_t)ptx_bytes(array->type) * array->lanes};
  in.slots[PTX_RESULT] = luacuda_ptx_temporary(decoder, base.type);
  in.slots[PTX_A] = base;
  in.slots[PTX_B] = register_value(decoder, index, type, PTX_EXACT);
  luacuda_ptx_emit(decoder, in);
  return in.slots[PTX_RESULT];
}

static PtxSlot special_value(PtxDecoder *decoder, const PtxOperand *operand, PtxType type) {
  PtxInstruction in = {.slots = {luacuda_ptx_temporary(decoder, type)}};
  luacuda_ptx_decode_special(decoder, operand, &in);
  luacuda_ptx_emit(decoder, in);
  return in.slots[PTX_RESULT];
}

PtxSlot luacuda_ptx_source(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit) {
  if (operand->negated && type != PTX_PRED) luacuda_ptx_reject(decoder, "only a predicate can be negated");
  if (is_register(operand)) return register_value(decoder, operand, type, fit);
  if (operand->kind == PTX_OPERAND_ELEMENT && luacuda_ptx_word_index(decoder->mnemonic, "mov cvta") >= 0)
    return add_index(decoder, operand, address_value(decoder, operand->items, type));
  switch (operand->kind) {
  case PTX_OPERAND_NUMBER:
    return luacuda_ptx_constant(decoder, type, luacuda_ptx_number_as(decoder->failure, operand->number, type));
  case PTX_OPERAND_SYMBOL: return address_value(decoder, operand, type);
  case PTX_OPERAND_NAME: return special_value(decoder, operand, type);
  default: luacuda_ptx_reject(decoder, "expected a register or a number");
  }
}

PtxSlot luacuda_ptx_destination(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit) {
  if (operand->kind == PTX_OPERAND_SINK) return (PtxSlot){0};
  if (operand->kind == PTX_OPERAND_NAME)
    luacuda_ptx_reject(decoder, "'%.*s' is not a declared register", PTX_SHOW(operand->name));
  if (!is_register(operand) || operand->negated || operand->number.bits)
    luacuda_ptx_reject(decoder, "the result must go to a register");
  return register_slot(decoder, operand, type, fit);
}

const PtxOperand *luacuda_ptx_split(PtxDecoder *decoder, const PtxOperand *operand, PtxSlot *second) {
  if (operand->kind != PTX_OPERAND_BOTH) return operand;
  *second = luacuda_ptx_destination(decoder, &operand->items[1], PTX_PRED, PTX_EXACT);
  return &operand->items[0];
}

unsigned luacuda_ptx_element_count(const PtxOperand *operand) {
  if (operand->kind == PTX_OPERAND_VECTOR) return operand->count;
  return is_register(operand) && !operand->component ? operand->symbol->lanes : 1;
}

PtxOperand luacuda_ptx_element(PtxDecoder *decoder, const PtxOperand *operand, unsigned count, unsigned index) {
  if (luacuda_ptx_element_count(operand) != count)
    luacuda_ptx_reject(decoder, "expected %u element%s, found %u", count, count == 1 ? "" : "s",
                       luacuda_ptx_element_count(operand));
  if (operand->kind == PTX_OPERAND_VECTOR) return operand->items[index];
  PtxOperand element = *operand;
  if (count > 1) element.component = (uint8_t)(index + 1);
  return element;
}

PtxSlot luacuda_ptx_register_128(PtxDecoder *decoder, const PtxOperand *operand) {
  if (!is_register(operand) || !operand->symbol->is_b128 || operand->component || operand->negated ||
      operand->number.bits)
    luacuda_ptx_reject(decoder, "expected a .b128 register");
  return luacuda_ptx_register_slot(decoder->failure, decoder->function, operand->symbol);
}

static PtxSlot variable_base(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in) {
  const PtxSymbol *symbol = operand->symbol;
  in->offset = symbol_address(decoder, operand);
  if (in->space == PTX_GENERIC)
    in->offset += symbol->space == PTX_GLOBAL ? 0 : PTX_WINDOW;
  else if (in->space != symbol->space && !(in->space == PTX_LOCAL && symbol->in_frame))
    luacuda_ptx_reject(decoder, "'%.*s' is not in the %s space", PTX_SHOW(symbol->name), ptx_space_name(in->space));
  return symbol->in_frame ? frame_address : luacuda_ptx_constant(decoder, PTX_U64, 0);
}

PtxSlot luacuda_ptx_address(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in) {
  if (operand->kind == PTX_OPERAND_ELEMENT)
    return add_index(decoder, operand, variable_base(decoder, operand->items, in));
  if (operand->kind != PTX_OPERAND_ADDRESS || operand->count != 1)
    luacuda_ptx_reject(decoder, "expected an address in brackets");
  PtxOperand base = operand->items[0];
  if (!is_register(&base))
    return base.kind == PTX_OPERAND_SYMBOL ? variable_base(decoder, &base, in)
                                           : luacuda_ptx_source(decoder, &base, PTX_U64, PTX_EXACT);
  in->offset = base.number.bits;
  base.number.bits = 0;
  return luacuda_ptx_source(decoder, &base, ptx_bits(base.symbol->type) == 32 ? PTX_U32 : PTX_U64, PTX_EXACT);
}
