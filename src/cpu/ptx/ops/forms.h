/* The instructions that compute a lane's result from that lane's operands alone.
 *
 * A form is one variety of an instruction: a mnemonic, the modifiers that it requires, and the types that it accepts.
 * mul.lo and mul.wide are two forms. integer.c, real.c, bits.c and compare.c each end with a table of forms. The
 * decoder takes the first entry that matches, so a form that requires more modifiers must come before one with fewer.
 *
 * To add such an instruction, write an evaluator (PtxEvaluate) in one of those files and add a PtxForm to its table. To
 * make it fast as well, add a line to simd_rows.c. */
#ifndef LUACUDA_CPU_PTX_OPS_FORMS_H
#define LUACUDA_CPU_PTX_OPS_FORMS_H

#include "cpu/ptx/ir/program.h"

/* Bits of a form's `options`, in addition to the flags (PTX_FTZ and so on) that it accepts. */
enum {
  PTX_MAY_ROUND = 1 << 12,  /* .rn .rz .rm .rp */
  PTX_MUST_ROUND = 1 << 13, /* one of those four is required */
  PTX_MAY_SAY_RN = 1 << 14, /* .rn alone is accepted */
  PTX_COMPARES = 1 << 15,   /* a comparison, and perhaps .and, .or or .xor with one more operand */
};

typedef struct {
  const char *name; /* the mnemonic and the modifiers that this form must have: "mul.wide" */
  uint32_t types;   /* the set of types that it accepts */
  /* A letter for each operand, starting with the result: t for the type, s for the second type, w for twice the type's
   * width, u for u32, p for a predicate, P for one or two predicates, and k for the carry flag, which does not appear
   * in the PTX text. */
  const char *operands;
  PtxEvaluate *evaluate;
  uint8_t variant; /* copied to the instruction, so that several forms can share an evaluator */
  uint16_t options;
  uint32_t second_types; /* 0 unless the opcode names two types */
} PtxForm;

/* Each table ends with an entry whose name is NULL. */
extern const PtxForm luacuda_ptx_integer_forms[], luacuda_ptx_bit_forms[], luacuda_ptx_real_forms[],
    luacuda_ptx_compare_forms[];

/* A comparison's variant is the set of outcomes in which it holds. */
enum { PTX_LESS = 1, PTX_EQUAL = 2, PTX_GREATER = 4, PTX_UNORDERED = 8 };

PtxEvaluate luacuda_ptx_add_reals;

/* lop3.and and lop3.or. The variant is the truth table, and the fourth source is the predicate. */
PtxEvaluate luacuda_ptx_logic_and_test;

/* Applies .ftz, .sat and .relu to a rounded floating-point result. */
uint64_t luacuda_ptx_finish_real(uint64_t bits, PtxType type, unsigned flags);

/* cvt. Its variant says whether it rounds to a whole number. */
PtxEvaluate luacuda_ptx_convert, luacuda_ptx_convert_and_pack;

#endif
