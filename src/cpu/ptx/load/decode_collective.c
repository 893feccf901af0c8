/* Decodes what threads do together: barriers, shuffles, votes, matches and reductions. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

static PtxSlot word(PtxDecoder *decoder, unsigned index) {
  return luacuda_ptx_source(decoder, &decoder->operands[index], PTX_B32, PTX_EXACT);
}

/* Reads a result, a value, `extra` more words and, with .sync, a member mask. */
static void read_collective(PtxDecoder *decoder, PtxInstruction *in, PtxType result, PtxType value, unsigned extra,
                            bool synchronises) {
  unsigned count = 2 + extra + synchronises;
  luacuda_ptx_expect_operands(decoder, count, count);
  const PtxOperand *first = decoder->operands;
  if (in->variant <= PTX_SHFL_IDX || in->variant == PTX_MATCH_ALL)
    first = luacuda_ptx_split(decoder, first, &in->slots[PTX_SECOND]);
  in->step = luacuda_ptx_step_collective;
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, first, result, PTX_EXACT);
  in->slots[PTX_A] = luacuda_ptx_source(decoder, &decoder->operands[1], value, PTX_EXACT);
  for (unsigned i = 0; i < extra; i++) in->slots[PTX_B + i] = word(decoder, 2 + i);
  if (synchronises) in->slots[PTX_D] = word(decoder, count - 1);
}

void luacuda_ptx_decode_shfl(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)(PTX_SHFL_UP + luacuda_ptx_require(decoder, "up down bfly idx"));
  luacuda_ptx_take_type(decoder, PTX_T(B32));
  read_collective(decoder, in, PTX_B32, PTX_B32, 2, luacuda_ptx_take(decoder, "sync"));
  if (!in->slots[PTX_RESULT].storage) in->slots[PTX_RESULT] = luacuda_ptx_temporary(decoder, PTX_B32);
}

void luacuda_ptx_decode_vote(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)(PTX_VOTE_ALL + luacuda_ptx_require(decoder, "all any uni ballot"));
  PtxType type = luacuda_ptx_take_type(decoder, in->variant == PTX_VOTE_BALLOT ? PTX_T(B32) : PTX_T(PRED));
  read_collective(decoder, in, type, PTX_PRED, 0, luacuda_ptx_take(decoder, "sync"));
}

void luacuda_ptx_decode_match(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)(PTX_MATCH_ALL + luacuda_ptx_require(decoder, "all any"));
  luacuda_ptx_require(decoder, "sync");
  read_collective(decoder, in, PTX_B32, luacuda_ptx_take_type(decoder, PTX_T(B32) | PTX_T(B64)), 0, true);
}

void luacuda_ptx_decode_redux(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)(PTX_REDUX_ADD + luacuda_ptx_require(decoder, "add min max and or xor"));
  luacuda_ptx_require(decoder, "sync");
  PtxType type = luacuda_ptx_take_type(decoder, in->variant < PTX_REDUX_AND ? PTX_INTEGERS_32 : PTX_T(B32));
  read_collective(decoder, in, type, type, 0, true);
}

void luacuda_ptx_decode_activemask(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_take_type(decoder, PTX_T(B32));
  luacuda_ptx_expect_operands(decoder, 1, 1);
  in->step = luacuda_ptx_step_collective;
  in->variant = PTX_ACTIVEMASK;
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, decoder->operands, PTX_B32, PTX_EXACT);
}

static void decode_warp_barrier(PtxDecoder *decoder, PtxInstruction *in) {
  luacuda_ptx_require(decoder, "sync");
  luacuda_ptx_expect_operands(decoder, 1, 1);
  in->step = luacuda_ptx_step_collective;
  in->variant = PTX_WARP_SYNC;
  in->slots[PTX_D] = word(decoder, 0);
}

static void decode_reducing_barrier(PtxDecoder *decoder, PtxInstruction *in) {
  in->variant = (uint8_t)(PTX_BAR_POPC + luacuda_ptx_require(decoder, "popc and or"));
  PtxType type = luacuda_ptx_take_type(decoder, in->variant == PTX_BAR_POPC ? PTX_T(U32) : PTX_T(PRED));
  unsigned count = luacuda_ptx_expect_operands(decoder, 3, 4);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, decoder->operands, type, PTX_EXACT);
  in->slots[PTX_A] = word(decoder, 1);
  if (count == 4) in->slots[PTX_B] = word(decoder, 2);
  in->slots[PTX_C] = luacuda_ptx_source(decoder, &decoder->operands[count - 1], PTX_PRED, PTX_EXACT);
}

void luacuda_ptx_decode_bar(PtxDecoder *decoder, PtxInstruction *in) {
  if (luacuda_ptx_take(decoder, "warp")) {
    decode_warp_barrier(decoder, in);
    return;
  }
  luacuda_ptx_take(decoder, "cta");
  luacuda_ptx_take(decoder, "aligned");
  in->step = luacuda_ptx_step_barrier;
  if (luacuda_ptx_take(decoder, "red")) {
    decode_reducing_barrier(decoder, in);
    return;
  }
  in->variant = (uint8_t)(PTX_BAR_SYNC + luacuda_ptx_require(decoder, "sync arrive"));
  unsigned count = luacuda_ptx_expect_operands(decoder, in->variant == PTX_BAR_ARRIVE ? 2 : 1, 2);
  for (unsigned i = 0; i < count; i++) in->slots[PTX_A + i] = word(decoder, i);
}
