/* Lets a decoder take the modifiers of the current statement, and refuses those that are left over. */
#include <stdarg.h>
#include <stdio.h>

#include "cpu/ptx/load/decoder.h"

void luacuda_ptx_reject(const PtxDecoder *decoder, const char *format, ...) {
  char why[512];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(why, sizeof why, format, arguments);
  va_end(arguments);
  PTX_REFUSE(decoder->failure, "in '%.*s': %s", PTX_SHOW(decoder->statement->opcode), why);
}

void luacuda_ptx_unsupported(const PtxDecoder *decoder) {
  PTX_REFUSE(decoder->failure, "unsupported instruction '%.*s'", PTX_SHOW(decoder->statement->opcode));
}

/* Cuts the text before the first dot off `rest`. */
static PtxText next_word(PtxText *rest) {
  const char *dot = memchr(rest->start, '.', rest->length);
  PtxText word = {rest->start, dot ? (uint32_t)(dot - rest->start) : rest->length};
  uint32_t used = word.length + (dot != NULL);
  *rest = (PtxText){rest->start + used, rest->length - used};
  return word;
}

void luacuda_ptx_begin_statement(PtxDecoder *decoder, const PtxStatement *statement) {
  PtxText rest = statement->opcode;
  decoder->statement = statement;
  decoder->operands = statement->operands;
  decoder->failure->line = statement->place.line;
  decoder->mnemonic = next_word(&rest);
  decoder->modifier_count = decoder->taken = 0;
  while (rest.length) decoder->modifiers[decoder->modifier_count++] = next_word(&rest);
}

static bool is_taken(const PtxDecoder *decoder, unsigned index) { return (decoder->taken >> index) & 1; }

int luacuda_ptx_take_any(PtxDecoder *decoder, const char *words) {
  for (unsigned i = 0; i < decoder->modifier_count; i++) {
    int position = is_taken(decoder, i) ? -1 : luacuda_ptx_word_index(decoder->modifiers[i], words);
    if (position < 0) continue;
    decoder->taken |= 1U << i;
    return position;
  }
  return -1;
}

int luacuda_ptx_require(PtxDecoder *decoder, const char *words) {
  int position = luacuda_ptx_take_any(decoder, words);
  if (position < 0) luacuda_ptx_unsupported(decoder);
  return position;
}

bool luacuda_ptx_take(PtxDecoder *decoder, const char *word) { return luacuda_ptx_take_any(decoder, word) >= 0; }

PtxType luacuda_ptx_take_type(PtxDecoder *decoder, uint32_t types) {
  PtxType type = (PtxType)luacuda_ptx_require(decoder, PTX_TYPE_NAMES);
  if (!ptx_among(type, types)) luacuda_ptx_unsupported(decoder);
  return type;
}

unsigned luacuda_ptx_take_vector(PtxDecoder *decoder) { return 1U << (luacuda_ptx_take_any(decoder, "v2 v4") + 1); }

PtxSpace luacuda_ptx_take_space(PtxDecoder *decoder, bool required) {
  if (luacuda_ptx_take(decoder, "shared::cta")) return PTX_SHARED;
  if (luacuda_ptx_take(decoder, "param::entry param::func")) return PTX_PARAM;
  int space = (required ? luacuda_ptx_require : luacuda_ptx_take_any)(decoder, PTX_SPACE_NAMES);
  return space < 0 ? PTX_GENERIC : (PtxSpace)space;
}

/* A flag counts even if it was taken already, as part of a form's name. */
uint16_t luacuda_ptx_take_flags(PtxDecoder *decoder, unsigned allowed) {
  unsigned flags = 0;
  for (unsigned i = 0; allowed && i < decoder->modifier_count; i++) {
    int position = luacuda_ptx_word_index(decoder->modifiers[i], PTX_FLAG_NAMES);
    if (position < 0 || !((allowed & ~flags) >> position & 1)) continue;
    flags |= 1U << position;
    decoder->taken |= 1U << i;
  }
  return (uint16_t)flags;
}

unsigned luacuda_ptx_expect_operands(PtxDecoder *decoder, unsigned min, unsigned max) {
  for (unsigned i = 0; i < decoder->modifier_count; i++)
    if (!is_taken(decoder, i))
      PTX_REFUSE(decoder->failure, "unsupported instruction '%.*s': it cannot take .%.*s",
                 PTX_SHOW(decoder->statement->opcode), PTX_SHOW(decoder->modifiers[i]));
  unsigned count = decoder->statement->operand_count;
  if (count < min || count > max)
    luacuda_ptx_reject(decoder, "expected %u operand%s, found %u", count < min ? min : max,
                       (count < min ? min : max) == 1 ? "" : "s", count);
  return count;
}
