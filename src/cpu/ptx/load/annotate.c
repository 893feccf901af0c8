/* Tells the checker how undefined bits pass through each instruction, and which plain loads begin an atomic update. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/run/machine.h"

/* The start of a compare-and-swap loop is at most this many instructions before its atom.cas. */
enum { MAX_LOOP_HEAD = 48 };

static bool is_any(const PtxDecoder *decoder, const char *mnemonics) {
  return luacuda_ptx_word_index(decoder->mnemonic, mnemonics) >= 0;
}

static uint8_t copies_of(const PtxDecoder *decoder, const PtxInstruction *in) {
  enum { A = 1, B = 2 };
  bool computes = in->kind == PTX_ROW || (in->kind == PTX_STEP && in->step == luacuda_ptx_step_evaluate);
  if (!computes || !in->evaluate) return 0;
  if (is_any(decoder, "mov and or lop3")) return PTX_COPIES_OPERANDS;
  if (is_any(decoder, "selp slct prmt bfi shf")) return A | B;
  if (is_any(decoder, "shl shr bfe brev szext")) return A;
  if (is_any(decoder, "add sub mul mad")) return ptx_is_real(in->type) ? 0 : PTX_CARRIES_UP;
  if (!is_any(decoder, "cvt") || in->flags || ptx_is_real(in->type) != ptx_is_real(in->second_type)) return 0;
  return !ptx_is_real(in->type) ? A : in->variant ? 0 : PTX_COPIES_VALUE;
}

/* A loop around atom.cas starts with a guess, which NVIDIA's programming guide reads with a plain load. The loop
 * corrects a stale guess, so that load counts as relaxed. In a build for debugging, the atom.cas is in a function of
 * its own and the load cannot be found, so any load may race with it. */
static void relax_first_guess(PtxDecoder *decoder, PtxInstruction *swap) {
  for (size_t back = 1; back <= decoder->code.count && back <= MAX_LOOP_HEAD; back++) {
    PtxInstruction *in = &decoder->code.items[decoder->code.count - back];
    if (in->kind != PTX_STEP || in->role != PTX_LOADS || in->offset != swap->offset || in->size > swap->size) continue;
    if (in->slots[0].bank != swap->slots[PTX_A].bank || in->slots[0].offset != swap->slots[PTX_A].offset) continue;
    in->order |= PTX_STRONG;
    return;
  }
  if (!decoder->function->is_kernel) swap->order |= PTX_ALLOWS_GUESSES;
}

void luacuda_ptx_annotate(PtxDecoder *decoder, PtxInstruction *in) {
  in->copies = copies_of(decoder, in);
  if (in->role == PTX_ATOMIC && in->variant == PTX_ATOM_CAS) relax_first_guess(decoder, in);
}
