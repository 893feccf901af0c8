/* Decodes the instructions that forms.h lists. */
#include "cpu/ptx/load/decoder.h"
#include "cpu/ptx/ops/forms.h"
#include "cpu/ptx/run/machine.h"

static bool take_name(PtxDecoder *decoder, const char *name) {
  if (name[0] != decoder->mnemonic.start[0]) return false;
  size_t length = strcspn(name, ".");
  if (length != decoder->mnemonic.length || memcmp(name, decoder->mnemonic.start, length) != 0) return false;
  while (*(name += length)) {
    char word[16] = "";
    length = strcspn(++name, ".");
    if (!luacuda_ptx_take(decoder, memcpy(word, name, length))) return false;
  }
  return true;
}

static bool take_type(PtxDecoder *decoder, uint32_t types, uint8_t *type) {
  int found = luacuda_ptx_take_any(decoder, PTX_TYPE_NAMES);
  *type = (uint8_t)found;
  return found >= 0 && ptx_among(*type, types);
}

static const PtxForm *find_form(PtxDecoder *decoder, PtxInstruction *in) {
  static const PtxForm *const tables[] = {luacuda_ptx_integer_forms, luacuda_ptx_real_forms, luacuda_ptx_bit_forms,
                                          luacuda_ptx_compare_forms};
  for (size_t i = 0; i < PTX_COUNT(tables); i++) {
    for (const PtxForm *form = tables[i]; form->name; form++) {
      decoder->taken = 0;
      if (take_name(decoder, form->name) && take_type(decoder, form->types, &in->type) &&
          (!form->second_types || take_type(decoder, form->second_types, &in->second_type)))
        return form;
    }
  }
  luacuda_ptx_unsupported(decoder);
}

static void take_rounding(PtxDecoder *decoder, unsigned options, PtxInstruction *in) {
  if (!(options & (PTX_MAY_ROUND | PTX_MUST_ROUND | PTX_MAY_SAY_RN))) return;
  int rounding = luacuda_ptx_take_any(decoder, options & PTX_MAY_SAY_RN ? "rn" : "rn rz rm rp");
  if (rounding < 0 && options & PTX_MUST_ROUND)
    luacuda_ptx_reject(decoder, "a rounding modifier such as .rn is required");
  in->rounding = (uint8_t)(rounding < 0 ? 0 : rounding);
}

static void take_comparison(PtxDecoder *decoder, PtxType type, PtxInstruction *in) {
  enum { L = PTX_LESS, E = PTX_EQUAL, G = PTX_GREATER, U = PTX_UNORDERED };
  static const uint8_t outcomes[] = {E,     L | G, L,         L | E, G,         G | E, L,         L | E,     G,
                                     G | E, E | U, L | G | U, L | U, L | E | U, G | U, G | E | U, L | E | G, U};
  enum { FIRST_ORDER = 2, FIRST_UNSIGNED = 6, FIRST_REAL = 10 };
  int index = luacuda_ptx_require(decoder, "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan");
  bool suits = index >= FIRST_REAL       ? ptx_is_real(type)
               : index >= FIRST_UNSIGNED ? ptx_among(type, PTX_UNSIGNED)
                                         : index < FIRST_ORDER || !ptx_is_untyped(type);
  if (!suits) luacuda_ptx_reject(decoder, "this comparison does not suit the type");
  in->variant = outcomes[index];
  in->logic = (uint8_t)(luacuda_ptx_take_any(decoder, "and or xor") + 1);
}

static PtxSlot carry_flag(PtxDecoder *decoder) {
  if (!decoder->carry.storage) decoder->carry = luacuda_ptx_temporary(decoder, PTX_PRED);
  return decoder->carry;
}

static PtxType operand_type(const PtxInstruction *in, char letter) {
  switch (letter) {
  case 't': return in->type;
  case 's': return in->second_type;
  case 'w': return in->type + 1;
  case 'u': return PTX_U32;
  default: return PTX_PRED;
  }
}

static void read_operands(PtxDecoder *decoder, const char *letters, PtxInstruction *in) {
  unsigned count = (unsigned)strcspn(letters, "k");
  luacuda_ptx_expect_operands(decoder, count + (in->logic != 0), count + (in->logic != 0));
  const PtxOperand *result = decoder->operands;
  if (letters[0] == 'P') result = luacuda_ptx_split(decoder, result, &in->slots[PTX_SECOND]);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, result, operand_type(in, letters[0]), PTX_EXACT);
  for (unsigned i = 1; i < count; i++)
    in->slots[i] = luacuda_ptx_source(decoder, &decoder->operands[i], operand_type(in, letters[i]), PTX_EXACT);
  if (in->logic) in->slots[count] = luacuda_ptx_source(decoder, &decoder->operands[count], PTX_PRED, PTX_EXACT);
  if (letters[count] == 'k') in->slots[count] = carry_flag(decoder);
  if (in->flags & PTX_CC) in->slots[PTX_SECOND] = carry_flag(decoder);
}

void luacuda_ptx_decode_form(PtxDecoder *decoder, PtxInstruction *in) {
  const PtxForm *form = find_form(decoder, in);
  in->step = luacuda_ptx_step_evaluate;
  in->evaluate = form->evaluate;
  in->variant = form->variant;
  in->flags = luacuda_ptx_take_flags(decoder, form->options & PTX_ALL_FLAGS);
  take_rounding(decoder, form->options, in);
  if (form->options & PTX_COMPARES) take_comparison(decoder, form->second_types ? in->second_type : in->type, in);
  read_operands(decoder, form->operands, in);
}

/* The forms with a predicate result have more operands than there are slots, so their table goes in the variant. */
void luacuda_ptx_decode_lop3(PtxDecoder *decoder, PtxInstruction *in) {
  in->logic = (uint8_t)(luacuda_ptx_take_any(decoder, "and or") + 1);
  if (!in->logic) {
    luacuda_ptx_decode_form(decoder, in);
    return;
  }
  luacuda_ptx_take_type(decoder, PTX_T(B32));
  luacuda_ptx_expect_operands(decoder, 6, 6);
  const PtxOperand *operands = decoder->operands;
  if (operands[0].kind != PTX_OPERAND_BOTH || operands[4].kind != PTX_OPERAND_NUMBER)
    luacuda_ptx_reject(decoder, "expected two results, as in d|p, and a constant truth table");
  const PtxOperand *result = luacuda_ptx_split(decoder, operands, &in->slots[PTX_SECOND]);
  in->slots[PTX_RESULT] = luacuda_ptx_destination(decoder, result, PTX_B32, PTX_EXACT);
  for (unsigned i = PTX_A; i <= PTX_C; i++)
    in->slots[i] = luacuda_ptx_source(decoder, &operands[i], PTX_B32, PTX_EXACT);
  in->slots[PTX_D] = luacuda_ptx_source(decoder, &operands[5], PTX_PRED, PTX_EXACT);
  in->variant = (uint8_t)luacuda_ptx_number_as(decoder->failure, operands[4].number, PTX_B32);
  in->step = luacuda_ptx_step_evaluate;
  in->evaluate = luacuda_ptx_logic_and_test;
}
