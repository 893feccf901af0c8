/* Decodes the scalar video instructions, which ops/video.h describes. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/ops/forms.h"
#include "cpu/ptx/ops/video.h"
#include "cpu/ptx/run/machine.h"

static void take_modifiers(PtxDecoder *decoder, PtxInstruction *in, PtxVideo *video) {
  static const uint8_t outcomes[] = {PTX_EQUAL,   PTX_LESS | PTX_GREATER, PTX_LESS, PTX_LESS | PTX_EQUAL,
                                     PTX_GREATER, PTX_GREATER | PTX_EQUAL};
  static const uint8_t scales[] = {0, 7, 15};
  if (video->operation == PTX_VSET)
    in->variant = outcomes[luacuda_ptx_require(decoder, "eq ne lt le gt ge")];
  else
    in->flags = luacuda_ptx_take_flags(decoder, PTX_SAT);
  if (video->operation == PTX_VSHL || video->operation == PTX_VSHR)
    video->wraps = luacuda_ptx_require(decoder, "clamp wrap");
  if (video->operation == PTX_VMAD) {
    video->plus_one = luacuda_ptx_take(decoder, "po");
    video->scale = scales[luacuda_ptx_take_any(decoder, "shr7 shr15") + 1];
  } else {
    video->secondary = (uint8_t)(luacuda_ptx_take_any(decoder, "add min max") + 1);
  }
}

/* The sign of vmad's result follows from its sources and their negations, whatever its first type says. */
static void read_negations(PtxDecoder *decoder, PtxInstruction *in, PtxVideo *video) {
  const PtxOperand *operands = decoder->operands;
  video->negates_product = operands[PTX_A].minus != operands[PTX_B].minus;
  video->negates_addend = operands[PTX_C].minus;
  if (video->negates_product + video->negates_addend + video->plus_one > 1 || operands[PTX_RESULT].minus)
    luacuda_ptx_reject(decoder, "only one of a negated product, a negated addend and .po is allowed");
  bool is_signed = ptx_is_signed(in->slots[PTX_A].type) || ptx_is_signed(in->slots[PTX_B].type);
  in->type = is_signed || video->negates_product || video->negates_addend ? PTX_S32 : PTX_U32;
}

void luacuda_ptx_decode_video(PtxDecoder *decoder, PtxInstruction *in) {
  PtxVideo video = {.operation = (uint8_t)luacuda_ptx_word_index(decoder->mnemonic, PTX_SCALAR_VIDEO_NAMES)};
  bool shifts = video.operation == PTX_VSHL || video.operation == PTX_VSHR;
  bool multiplies = video.operation == PTX_VMAD;
  PtxType types[PTX_C + 1] = {0};
  in->type = video.operation == PTX_VSET ? PTX_U32 : luacuda_ptx_take_type(decoder, PTX_INTEGERS_32);
  types[PTX_A] = luacuda_ptx_take_type(decoder, PTX_INTEGERS_32);
  types[PTX_B] = luacuda_ptx_take_type(decoder, shifts ? PTX_T(U32) : PTX_INTEGERS_32);
  types[PTX_C] = in->type;
  take_modifiers(decoder, in, &video);
  const PtxOperand *operands = decoder->operands;
  bool merges = decoder->statement->operand_count && operands[PTX_RESULT].selector;
  unsigned count = luacuda_ptx_expect_operands(decoder, merges || multiplies || video.secondary ? 4 : 3, 4);
  if ((merges && (multiplies || video.secondary)) || (count == 4 && operands[PTX_C].selector))
    luacuda_ptx_reject(decoder, "this form cannot have that selector");
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, operands, in->type, PTX_EXACT);
  for (unsigned i = PTX_A; i < count && i <= PTX_C; i++)
    in->slots[i] = luacuda_ptx_source(decoder, &operands[i], types[i], PTX_EXACT);
  for (unsigned i = PTX_RESULT; i <= PTX_B; i++) video.selectors[i] = operands[i].selector;
  if (multiplies) read_negations(decoder, in, &video);
  memcpy(&in->offset, &video, sizeof video);
  in->step = luacuda_ptx_step_evaluate;
  in->evaluate = luacuda_ptx_video;
}
