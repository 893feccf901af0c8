/* Decodes mov, and the conversions of values and addresses. */
#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/ops/forms.h"
#include "cpu/ptx/run/machine.h"

/* `second_type` is that of each part. */
static uint64_t pack(const PtxInstruction *in, PtxLane *x) {
  unsigned bits = ptx_bits(in->second_type);
  return in->count == 2 ? x->b << bits | x->a : ((x->d << bits | x->c) << bits | x->b) << bits | x->a;
}

static uint64_t shift_down(const PtxInstruction *in, PtxLane *x) { return x->a >> in->variant; }
static uint64_t is_in_space(const PtxInstruction *in, PtxLane *x) { return ptx_space_of(x->a) == in->space; }

static void evaluate_with(PtxInstruction *in, PtxEvaluate *evaluate) {
  in->step = luacuda_ptx_step_evaluate;
  in->evaluate = evaluate;
}

/* Math functions on doubles often take their arguments apart into words. */
static void prefer_row(PtxDecoder *decoder, PtxInstruction *in, const char *spelling) {
  if (decoder->program->simd != PTX_SIMD_SCALAR && in->slots[PTX_RESULT].storage)
    luacuda_ptx_use_row(decoder, in, spelling);
}

static PtxType part_type(PtxDecoder *decoder, PtxType whole, unsigned count) {
  if (!ptx_is_untyped(whole) || (count != 2 && count != 4) || ptx_bytes(whole) < count)
    luacuda_ptx_reject(decoder, "this type cannot be split into %u parts", count);
  return (PtxType)(whole - count / 2);
}

static void decode_pack(PtxDecoder *decoder, PtxInstruction *in, unsigned count) {
  in->second_type = part_type(decoder, in->type, count);
  in->count = (uint8_t)count;
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, &decoder->operands[0], in->type, PTX_EXACT);
  for (unsigned i = 0; i < count; i++) {
    PtxOperand part = luacuda_ptx_element(decoder, &decoder->operands[1], count, i);
    in->slots[PTX_A + i] = luacuda_ptx_source(decoder, &part, in->second_type, PTX_EXACT);
  }
  evaluate_with(in, pack);
  if (in->second_type == PTX_B32) prefer_row(decoder, in, "pack.b64");
}

static void emit_move(PtxDecoder *decoder, PtxSlot guard, PtxSlot result, PtxSlot source, unsigned shift) {
  PtxInstruction move = {.guard = guard, .slots = {result, source}, .variant = (uint8_t)shift};
  evaluate_with(&move, shift_down);
  if (result.type == PTX_B32 && source.storage == PTX_ROW64)
    prefer_row(decoder, &move, shift ? "upper.b64" : "cvt.u32.u64");
  luacuda_ptx_emit(decoder, move);
}

static void decode_unpack(PtxDecoder *decoder, const PtxInstruction *in, unsigned count) {
  PtxType type = part_type(decoder, in->type, count);
  PtxSlot source = luacuda_ptx_source(decoder, &decoder->operands[1], in->type, PTX_EXACT);
  for (unsigned i = 0; i < count; i++) {
    PtxOperand part = luacuda_ptx_element(decoder, &decoder->operands[0], count, i);
    emit_move(decoder, in->guard, luacuda_ptx_destination(decoder, &part, type, PTX_EXACT), source, i * ptx_bits(type));
  }
}

/* Copies through temporaries, since the two vectors may overlap. */
static void decode_vector_move(PtxDecoder *decoder, const PtxInstruction *in, unsigned count) {
  PtxSlot copies[4];
  const PtxOperand *vector = &decoder->operands[1];
  for (unsigned i = 0; i < count; i++) {
    PtxOperand source = vector->kind == PTX_OPERAND_NAME ? *vector : luacuda_ptx_element(decoder, vector, count, i);
    if (vector->kind == PTX_OPERAND_NAME) source.component = (uint8_t)(i + 1);
    copies[i] = luacuda_ptx_temporary(decoder, in->type);
    emit_move(decoder, in->guard, copies[i], luacuda_ptx_source(decoder, &source, in->type, PTX_EXACT), 0);
  }
  for (unsigned i = 0; i < count; i++) {
    PtxOperand result = luacuda_ptx_element(decoder, &decoder->operands[0], count, i);
    emit_move(decoder, in->guard, luacuda_ptx_destination(decoder, &result, in->type, PTX_EXACT), copies[i], 0);
  }
}

static void decode_scalar_move(PtxDecoder *decoder, PtxInstruction *in) {
  PtxOperand result = luacuda_ptx_element(decoder, &decoder->operands[0], 1, 0);
  PtxOperand source = luacuda_ptx_element(decoder, &decoder->operands[1], 1, 0);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, &result, in->type, PTX_EXACT);
  if (source.kind == PTX_OPERAND_NAME) {
    luacuda_ptx_decode_special(decoder, &source, in);
    return;
  }
  in->slots[PTX_A] = luacuda_ptx_source(decoder, &source, in->type, PTX_EXACT);
  evaluate_with(in, shift_down);
}

/* Moves between a .b128 register and four registers of 32 bits. */
static void decode_quarters(PtxDecoder *decoder, PtxSlot guard, bool packs) {
  PtxSlot half = luacuda_ptx_register_128(decoder, &decoder->operands[!packs]);
  for (unsigned i = 0; i < 4; i += 2, half = ptx_upper_half(half)) {
    PtxInstruction join = {.guard = guard, .slots = {half}, .count = 2, .second_type = PTX_B32};
    for (unsigned k = 0; k < 2; k++) {
      PtxOperand part = luacuda_ptx_element(decoder, &decoder->operands[packs], 4, i + k);
      if (packs)
        join.slots[PTX_A + k] = luacuda_ptx_source(decoder, &part, PTX_B32, PTX_EXACT);
      else
        emit_move(decoder, guard, luacuda_ptx_destination(decoder, &part, PTX_B32, PTX_EXACT), half, 32 * k);
    }
    evaluate_with(&join, pack);
    if (packs) luacuda_ptx_emit(decoder, join);
  }
}

static void decode_move_128(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_expect_operands(decoder, 2, 2);
  const PtxOperand *source = &decoder->operands[1];
  bool packs = luacuda_ptx_element_count(source) == 4;
  in->type = PTX_B64;
  if (packs || luacuda_ptx_element_count(decoder->operands) == 4) {
    decode_quarters(decoder, in->guard, packs);
  } else if (source->kind == PTX_OPERAND_NUMBER && (int64_t)source->number.bits >= 0) {
    PtxSlot result = luacuda_ptx_register_128(decoder, decoder->operands);
    emit_move(decoder, in->guard, result, luacuda_ptx_source(decoder, source, PTX_U64, PTX_EXACT), 0);
    emit_move(decoder, in->guard, ptx_upper_half(result), luacuda_ptx_constant(decoder, PTX_U64, 0), 0);
  } else {
    decode_vector_move(decoder, in, 2);
  }
}

void luacuda_ptx_decode_mov(PtxDecoder *decoder, PtxInstruction *in) {
  if (luacuda_ptx_take(decoder, "b128")) {
    decode_move_128(decoder, in);
    return;
  }
  unsigned count = luacuda_ptx_take_vector(decoder);
  in->type = luacuda_ptx_take_type(decoder, PTX_VALUES | (count == 1 ? PTX_T(PRED) : 0));
  luacuda_ptx_expect_operands(decoder, 2, 2);
  unsigned results = luacuda_ptx_element_count(&decoder->operands[0]);
  unsigned sources = luacuda_ptx_element_count(&decoder->operands[1]);
  if (count > 1)
    decode_vector_move(decoder, in, count);
  else if (results != 1)
    decode_unpack(decoder, in, results);
  else if (sources != 1)
    decode_pack(decoder, in, sources);
  else
    decode_scalar_move(decoder, in);
}

static void read_operands(PtxDecoder *decoder, PtxInstruction *in, PtxType result, unsigned sources, PtxFit fit) {
  luacuda_ptx_expect_operands(decoder, 1 + sources, 1 + sources);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, &decoder->operands[0], result, fit);
  for (unsigned i = 1; i <= sources; i++)
    in->slots[i] = luacuda_ptx_source(decoder, &decoder->operands[i], in->second_type, fit);
}

static void decode_saturating_pack(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_require(decoder, "sat");
  in->type = luacuda_ptx_take_type(decoder, PTX_T(U8) | PTX_T(S8) | PTX_T(U16) | PTX_T(S16));
  in->second_type = luacuda_ptx_take_type(decoder, PTX_T(S32));
  bool of_bytes = ptx_bits(in->type) == 8;
  if (of_bytes) luacuda_ptx_require(decoder, "b32");
  read_operands(decoder, in, PTX_U32, of_bytes ? 3 : 2, PTX_EXACT);
  evaluate_with(in, luacuda_ptx_convert_and_pack);
}

/* A conversion that can lose precision requires a rounding modifier, which is .rni, .rzi, .rmi or .rpi when it rounds
 * to a whole number. An exact conversion to or from bf16 may have one too. */
static void take_cvt_rounding(PtxDecoder *decoder, PtxInstruction *in) {
  bool from_real = ptx_is_real(in->second_type);
  bool to_real = ptx_is_real(in->type);
  if (!from_real && !to_real) return;
  bool widens = from_real && ptx_among(in->type, PTX_FLOATS) && ptx_bits(in->type) > ptx_bits(in->second_type);
  if (widens && in->second_type != PTX_BF16) return;
  bool to_whole = !to_real || in->type == in->second_type;
  bool may_omit = widens || (from_real && to_real && in->type != PTX_TF32 && !ptx_is_pair(in->type) &&
                             ptx_bits(in->type) == ptx_bits(in->second_type));
  int rounding = luacuda_ptx_take_any(decoder, to_whole               ? "rni rzi rmi rpi"
                                               : in->type == PTX_TF32 ? "rn rz rm rp rna"
                                                                      : "rn rz rm rp");
  if (rounding < 0 && !may_omit)
    luacuda_ptx_reject(decoder, "a rounding modifier such as .rn%s is required", to_whole ? "i" : "");
  in->variant = to_whole && rounding >= 0;
  in->rounding = (uint8_t)(rounding < 0 ? PTX_NEAREST : rounding);
}

static bool can_saturate(PtxType to, PtxType from) {
  if (ptx_is_real(to) || ptx_is_real(from)) return !ptx_among(to, PTX_BFLOATS) && from != PTX_BF16;
  return (ptx_is_signed(from) && !ptx_is_signed(to)) ||
         ptx_bits(to) - ptx_is_signed(to) < ptx_bits(from) - ptx_is_signed(from);
}

void luacuda_ptx_decode_cvt(PtxDecoder *decoder, PtxInstruction *in) {
  const uint32_t scalars = PTX_INTEGERS | PTX_T(U8) | PTX_T(S8) | PTX_FLOATS | PTX_T(F16) | PTX_T(BF16);
  const uint32_t narrow = PTX_HALVES | PTX_BFLOATS | PTX_T(TF32);
  if (luacuda_ptx_take(decoder, "pack")) {
    decode_saturating_pack(decoder, in);
    return;
  }
  in->type = luacuda_ptx_take_type(decoder, scalars | narrow);
  in->second_type = luacuda_ptx_take_type(decoder, ptx_among(in->type, scalars) ? scalars : PTX_T(F32));
  bool from_f32 = in->second_type == PTX_F32;
  in->flags =
      luacuda_ptx_take_flags(decoder, (can_saturate(in->type, in->second_type) ? PTX_SAT : 0) |
                                          (from_f32 || in->type == PTX_F32 ? PTX_FTZ : 0) |
                                          (from_f32 && ptx_among(in->type, narrow) ? PTX_RELU | PTX_SATFINITE : 0));
  take_cvt_rounding(decoder, in);
  read_operands(decoder, in, in->type, ptx_is_pair(in->type) ? 2 : 1, PTX_OR_WIDER);
  evaluate_with(in, luacuda_ptx_convert);
}

void luacuda_ptx_decode_cvta(PtxDecoder *decoder, PtxInstruction *in) {
  bool from_generic = luacuda_ptx_take(decoder, "to");
  uint64_t window = ptx_window(luacuda_ptx_take_space(decoder, true));
  in->second_type = luacuda_ptx_take_type(decoder, PTX_T(U64));
  read_operands(decoder, in, PTX_U64, 1, PTX_EXACT);
  if (!in->slots[PTX_RESULT].storage) luacuda_ptx_reject(decoder, "the result must go to a register");
  if (window) in->slots[PTX_B] = luacuda_ptx_constant(decoder, PTX_U64, from_generic ? 0 - window : window);
  luacuda_ptx_use_row(decoder, in, window ? "add.u64" : "mov.u64");
}

void luacuda_ptx_decode_isspacep(PtxDecoder *decoder, PtxInstruction *in) {
  in->space = luacuda_ptx_take_space(decoder, true);
  in->second_type = PTX_U64;
  read_operands(decoder, in, PTX_PRED, 1, PTX_EXACT);
  evaluate_with(in, is_in_space);
}
