/* Decodes tex, tld4, txq, suld, sust and suq. Layered, cubemap and multisample geometries are refused, as are depth
 * comparisons and formatted stores. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/texture.h"

static PtxTextureOperands *start(PtxDecoder *decoder, PtxInstruction *in, int rank) {
  PtxTextureOperands *operands = PTX_NEW(&decoder->program->arena, PtxTextureOperands);
  operands->rank = rank;
  in->extra = operands;
  return operands;
}

static int take_rank(PtxDecoder *decoder) { return 1 + luacuda_ptx_require(decoder, "1d 2d 3d"); }

/* A coordinate vector may always have four elements, and the extra ones are ignored. A 3D one must have four. */
static void read_axes(PtxDecoder *decoder, const PtxOperand *operand, int rank, PtxType type, PtxSlot *slots) {
  unsigned count = rank == 3 || luacuda_ptx_element_count(operand) == 4 ? 4 : (unsigned)rank;
  for (int axis = 0; axis < rank; axis++) {
    PtxOperand element = luacuda_ptx_element(decoder, operand, count, (unsigned)axis);
    slots[axis] = luacuda_ptx_source(decoder, &element, type, PTX_EXACT);
  }
}

static void read_handle(PtxDecoder *decoder, PtxInstruction *in, const PtxOperand *operand, unsigned count) {
  if (operand->kind != PTX_OPERAND_ADDRESS || operand->count != count)
    luacuda_ptx_reject(decoder, "expected [handle%s]", count == 1 ? "" : ", coordinates");
  in->slots[PTX_A] = luacuda_ptx_source(decoder, &operand->items[0], PTX_U64, PTX_EXACT);
}

static void read_place(PtxDecoder *decoder, PtxInstruction *in, const PtxOperand *operand,
                       PtxTextureOperands *operands) {
  read_handle(decoder, in, operand, 2);
  read_axes(decoder, &operand->items[1], operands->rank, in->second_type, operands->coordinates);
}

static void read_data(PtxDecoder *decoder, const PtxInstruction *in, const PtxOperand *operand, bool stores, PtxFit fit,
                      PtxSlot *slots) {
  for (unsigned i = 0; i < in->count; i++) {
    PtxOperand element = luacuda_ptx_element(decoder, operand, in->count, i);
    slots[i] = (stores ? luacuda_ptx_source : luacuda_ptx_destination)(decoder, &element, in->type, fit);
  }
}

/* The first `levels` operands choose a mipmap level. Every texture here has one level, so they are only checked. They
 * may be followed by an offset, which is a vector, and a depth to compare with, which is a scalar. */
static void decode_fetch(PtxDecoder *decoder, PtxInstruction *in, PtxTextureOperands *operands, unsigned levels) {
  if (in->count != (in->type == PTX_F16X2 ? 2 : 4)) luacuda_ptx_unsupported(decoder);
  unsigned fixed = 2 + levels, given = luacuda_ptx_expect_operands(decoder, fixed, fixed + 2);
  const PtxOperand *list = decoder->operands, *last = &list[given - 1];
  if (given == fixed + 2 || (given > fixed && last->kind != PTX_OPERAND_VECTOR && luacuda_ptx_element_count(last) == 1))
    luacuda_ptx_reject(decoder, "the CPU driver has no depth comparison");
  const PtxOperand *data = luacuda_ptx_split(decoder, &list[0], &in->slots[PTX_SECOND]);
  read_data(decoder, in, data, false, PTX_EXACT, operands->data);
  read_place(decoder, in, &list[1], operands);
  PtxSlot ignored[TEXTURE_AXES];
  if (levels == 1) luacuda_ptx_source(decoder, &list[2], in->second_type, PTX_EXACT);
  for (unsigned i = 2; levels == 2 && i < fixed; i++) read_axes(decoder, &list[i], operands->rank, PTX_F32, ignored);
  if (given > fixed) read_axes(decoder, last, operands->rank, PTX_S32, operands->shifts);
  in->step = luacuda_ptx_step_fetch;
}

void luacuda_ptx_decode_tex(PtxDecoder *decoder, PtxInstruction *in) {
  int levels = luacuda_ptx_take_any(decoder, "base level grad");
  PtxTextureOperands *operands = start(decoder, in, take_rank(decoder));
  in->variant = PTX_TEX_SAMPLES;
  in->count = (uint8_t)luacuda_ptx_take_vector(decoder);
  in->type = luacuda_ptx_take_type(decoder, PTX_INTEGERS_32 | PTX_T(F32) | PTX_HALVES);
  in->second_type = luacuda_ptx_take_type(decoder, PTX_T(S32) | PTX_T(F32));
  decode_fetch(decoder, in, operands, levels < 0 ? 0 : (unsigned)levels);
}

void luacuda_ptx_decode_tld4(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)luacuda_ptx_require(decoder, "r g b a");
  luacuda_ptx_require(decoder, "2d");
  in->count = (uint8_t)luacuda_ptx_take_vector(decoder);
  in->type = luacuda_ptx_take_type(decoder, PTX_INTEGERS_32 | PTX_T(F32));
  in->second_type = luacuda_ptx_take_type(decoder, PTX_T(F32));
  decode_fetch(decoder, in, start(decoder, in, 2), 0);
}

static void decode_surface_access(PtxDecoder *decoder, PtxInstruction *in, bool stores) {
  enum { WIDEST_ACCESS = 16 };
  luacuda_ptx_require(decoder, "b");
  PtxTextureOperands *operands = start(decoder, in, take_rank(decoder));
  luacuda_ptx_take_any(decoder, stores ? "wb cg cs wt" : "ca cg cs cv");
  in->count = (uint8_t)luacuda_ptx_take_vector(decoder);
  in->type = luacuda_ptx_take_type(decoder, PTX_T(B8) | PTX_BITS);
  in->second_type = PTX_S32;
  in->variant = (uint8_t)luacuda_ptx_require(decoder, PTX_BOUNDARY_NAMES);
  if (in->count * ptx_bytes(in->type) > WIDEST_ACCESS) luacuda_ptx_unsupported(decoder);
  luacuda_ptx_expect_operands(decoder, 2, 2);
  read_place(decoder, in, &decoder->operands[!stores], operands);
  read_data(decoder, in, &decoder->operands[stores], stores, PTX_OR_WIDER, operands->data);
  in->step = stores ? luacuda_ptx_step_surface_store : luacuda_ptx_step_surface_load;
}

void luacuda_ptx_decode_suld(PtxDecoder *decoder, PtxInstruction *in) { decode_surface_access(decoder, in, false); }
void luacuda_ptx_decode_sust(PtxDecoder *decoder, PtxInstruction *in) { decode_surface_access(decoder, in, true); }

static void decode_query(PtxDecoder *decoder, PtxInstruction *in, const char *queries, PtxStep *step) {
  in->variant = (uint8_t)luacuda_ptx_require(decoder, queries);
  in->type = luacuda_ptx_take_type(decoder, PTX_T(B32));
  luacuda_ptx_expect_operands(decoder, 2, 2);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, &decoder->operands[0], PTX_B32, PTX_EXACT);
  read_handle(decoder, in, &decoder->operands[1], 1);
  in->step = step;
}

void luacuda_ptx_decode_txq(PtxDecoder *decoder, PtxInstruction *in) {
  decode_query(decoder, in, "width height depth normalized_coords", luacuda_ptx_step_texture_query);
}

void luacuda_ptx_decode_suq(PtxDecoder *decoder, PtxInstruction *in) {
  decode_query(decoder, in, "width height depth", luacuda_ptx_step_surface_query);
}
