/* The decoder, which turns parsed statements into the instructions of ir/program.h.
 *
 * A statement's opcode, such as ld.global.f32, is a mnemonic (ld) followed by modifiers (global, f32). A family is a
 * group of mnemonics that share one PtxDecode function, and decode.c has the table of them. That function takes each
 * modifier that it understands, which marks the modifier as used. It then calls luacuda_ptx_expect_operands, turns the
 * operands into slots, and sets the step function.
 *
 * A modifier that nothing took is an error, so an unknown one is never ignored. Errors longjmp out of the load (see
 * ir/arena.h), so a decoder needs no cleanup. */
#ifndef LUACUDA_CPU_PTX_LOAD_DECODER_H
#define LUACUDA_CPU_PTX_LOAD_DECODER_H

#include "cpu/ptx/load/layout.h"
#include "cpu/ptx/load/link.h"
#include "cpu/ptx/ops/simd.h"

typedef struct {
  PtxProgram *program;
  PtxArena *scratch;
  PtxFailure *failure;
  PTX_VECTOR(uint8_t) constants;
  PtxTable constant_offsets, rows_by_opcode;

  PtxFunction *function;
  PTX_VECTOR(PtxInstruction) code;
  PTX_VECTOR(PtxTargets *) target_tables; /* in statement numbers, until the function is complete */
  PtxSlot carry;
  uint64_t shared_bytes;
  uint8_t next_cache_index; /* deals out the entries of a worker's region cache to instructions, round robin */

  const PtxStatement *statement;
  const PtxOperand *operands;
  PtxText mnemonic, modifiers[PTX_MAX_MODIFIERS];
  unsigned modifier_count, taken; /* `taken` has a bit for each modifier that has been taken */
} PtxDecoder;

/* On entry `in` is a PTX_STEP with its guard set. If the function leaves `step` NULL, the statement is a no-op and no
 * instruction is emitted for it. */
typedef void PtxDecode(PtxDecoder *decoder, PtxInstruction *in);

/* ---- decode.c ---- */

void luacuda_ptx_decode(PtxProgram *program, const PtxLoad *load, PtxUnit *const *units, PtxArena *scratch);

/* ---- emit.c ---- */

/* Adds an instruction ahead of the one being decoded. */
void luacuda_ptx_emit(PtxDecoder *decoder, PtxInstruction in);
/* Makes `in` use the row function for `opcode`. */
void luacuda_ptx_use_row(PtxDecoder *decoder, PtxInstruction *in, const char *opcode);
/* Switches a decoded instruction to its SIMD version, if it has one. */
void luacuda_ptx_prefer_fast_form(PtxDecoder *decoder, PtxInstruction *in);
PtxSlot luacuda_ptx_constant(PtxDecoder *decoder, PtxType type, uint64_t bits);
/* A constant with a different value for each lane. Constants with the same `name` share their storage. */
PtxSlot luacuda_ptx_lane_constant(PtxDecoder *decoder, PtxText name, const uint32_t values[PTX_WARP_SIZE]);
PtxSlot luacuda_ptx_temporary(PtxDecoder *decoder, PtxType type);

/* ---- annotate.c ---- */

/* Adds what the checker needs to an instruction that is about to be emitted. */
void luacuda_ptx_annotate(PtxDecoder *decoder, PtxInstruction *in);

/* ---- decode_modifier.c: a modifier that no one takes is refused ---- */

/* Refuses the statement, naming its opcode. */
_Noreturn void luacuda_ptx_reject(const PtxDecoder *decoder, const char *format, ...) PTX_PRINTF(2, 3);
_Noreturn void luacuda_ptx_unsupported(const PtxDecoder *decoder);
void luacuda_ptx_begin_statement(PtxDecoder *decoder, const PtxStatement *statement);
/* Takes the first modifier that is in the space-separated list `words`. Returns its index in that list, or -1. */
int luacuda_ptx_take_any(PtxDecoder *decoder, const char *words);
/* Like luacuda_ptx_take_any, but refuses the instruction if there is no such modifier. */
int luacuda_ptx_require(PtxDecoder *decoder, const char *words);
bool luacuda_ptx_take(PtxDecoder *decoder, const char *word);
/* Takes the next type, which must be in the set. */
PtxType luacuda_ptx_take_type(PtxDecoder *decoder, uint32_t types);
/* 1, or 2 or 4 for .v2 or .v4. */
unsigned luacuda_ptx_take_vector(PtxDecoder *decoder);
/* PTX_GENERIC if the instruction names no space and need not. */
PtxSpace luacuda_ptx_take_space(PtxDecoder *decoder, bool required);
/* Takes and returns the flags in `allowed` that the instruction has. */
uint16_t luacuda_ptx_take_flags(PtxDecoder *decoder, unsigned allowed);
/* Refuses any modifier that was not taken, then checks the number of operands and returns it. */
unsigned luacuda_ptx_expect_operands(PtxDecoder *decoder, unsigned min, unsigned max);

/* ---- decode_operand.c ---- */

/* Loads, stores and conversions allow a register that is wider than their type. */
typedef enum { PTX_EXACT, PTX_OR_WIDER } PtxFit;

/* A register, an immediate, a special register, or the address or handle that a name stands for. */
PtxSlot luacuda_ptx_source(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit);
/* A register; for the sink _, an absent slot. */
PtxSlot luacuda_ptx_destination(PtxDecoder *decoder, const PtxOperand *operand, PtxType type, PtxFit fit);
/* For `d|p`, puts the predicate in `second` and returns d. Returns any other operand as it is. */
const PtxOperand *luacuda_ptx_split(PtxDecoder *decoder, const PtxOperand *operand, PtxSlot *second);
/* The number of elements in {a, b} or in a vector register; 1 for any other operand. */
unsigned luacuda_ptx_element_count(const PtxOperand *operand);
/* One of the `count` elements that the operand must have. */
PtxOperand luacuda_ptx_element(PtxDecoder *decoder, const PtxOperand *operand, unsigned count, unsigned index);
/* The lower half of a .b128 register; ptx_upper_half gives the other. */
PtxSlot luacuda_ptx_register_128(PtxDecoder *decoder, const PtxOperand *operand);
/* The base of `array[index]` or `[name + offset]` in `in->space`. Sets `in->offset`. */
PtxSlot luacuda_ptx_address(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in);

/* ---- The families ---- */

/* Makes `in` copy a special register into its result. */
void luacuda_ptx_decode_special(PtxDecoder *decoder, const PtxOperand *operand, PtxInstruction *in);
/* Decodes every instruction in the tables of ops/forms.h. */
PtxDecode luacuda_ptx_decode_form;
PtxDecode luacuda_ptx_decode_lop3, luacuda_ptx_decode_video, luacuda_ptx_decode_stack;
PtxDecode luacuda_ptx_decode_cvt, luacuda_ptx_decode_mov, luacuda_ptx_decode_cvta, luacuda_ptx_decode_isspacep;
PtxDecode luacuda_ptx_decode_ld, luacuda_ptx_decode_st, luacuda_ptx_decode_atom, luacuda_ptx_decode_fence,
    luacuda_ptx_decode_prefetch, luacuda_ptx_decode_nanosleep;
PtxDecode luacuda_ptx_decode_bra, luacuda_ptx_decode_brx, luacuda_ptx_decode_call, luacuda_ptx_decode_end,
    luacuda_ptx_decode_pmevent;
PtxDecode luacuda_ptx_decode_bar, luacuda_ptx_decode_shfl, luacuda_ptx_decode_vote, luacuda_ptx_decode_match,
    luacuda_ptx_decode_redux, luacuda_ptx_decode_activemask;
PtxDecode luacuda_ptx_decode_tex, luacuda_ptx_decode_tld4, luacuda_ptx_decode_txq, luacuda_ptx_decode_suld,
    luacuda_ptx_decode_sust, luacuda_ptx_decode_suq;

#endif
