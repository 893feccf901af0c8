/* Parses the operands of an instruction, whatever the instruction. */
#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/parse/parser.h"

static PtxOperand parse_operand(PtxParser *parser, bool in_call);

/* Moves the pending operands from `first` on into the arena. */
static PtxOperand collect(PtxParser *parser, PtxOperandKind kind, size_t first) {
  size_t count = parser->pending.count - first;
  PtxOperand group = {.kind = kind, .count = (uint16_t)count};
  if (count)
    group.items = luacuda_ptx_duplicate(parser->arena, &parser->pending.items[first], count * sizeof(PtxOperand));
  parser->pending.count = first;
  return group;
}

static PtxOperand parse_group(PtxParser *parser, PtxOperandKind kind, int closer, bool in_call) {
  size_t first = parser->pending.count;
  luacuda_ptx_nest(parser);
  if (parser->lexer->token.kind != closer) {
    do {
      if (parser->pending.count - first == PTX_MAX_OPERANDS)
        PTX_REFUSE(parser->failure, "more than the limit of %d operands", PTX_MAX_OPERANDS);
      PtxOperand operand = parse_operand(parser, in_call);
      PTX_APPEND(parser->arena, parser->pending, operand);
    } while (luacuda_ptx_accept(parser->lexer, ','));
  }
  parser->depth--;
  luacuda_ptx_expect(parser->lexer, closer);
  return collect(parser, kind, first);
}

/* Whether the current instruction's mnemonic is one of the video instructions in `names`. */
static bool is_video(const PtxParser *parser, const char *names) {
  PtxText opcode = parser->opcode;
  const char *dot = opcode.length && *opcode.start == 'v' ? memchr(opcode.start, '.', opcode.length) : NULL;
  return dot && luacuda_ptx_word_index((PtxText){opcode.start, (uint32_t)(dot - opcode.start)}, names) >= 0;
}

static uint8_t parse_selector(PtxParser *parser) {
  if (parser->lexer->token.kind != PTX_TOKEN_WORD || !is_video(parser, PTX_SCALAR_VIDEO_NAMES)) return 0;
  int index = luacuda_ptx_word_index(parser->lexer->token.text, "b0 b1 b2 b3 h0 h1");
  if (index >= 0) luacuda_ptx_advance(parser->lexer);
  return (uint8_t)(index + 1);
}

static uint8_t parse_component(PtxParser *parser) {
  if (parser->lexer->token.kind != PTX_TOKEN_WORD) return 0;
  int index = luacuda_ptx_word_index(parser->lexer->token.text, "x y z w r g b a");
  if (index < 0 && parser->opcode.length && *parser->opcode.start == 'v')
    PTX_REFUSE(parser->failure, "unsupported instruction '%.*s' with this selector", PTX_SHOW(parser->opcode));
  if (index < 0) luacuda_ptx_unexpected(parser->lexer, "a component such as .x");
  luacuda_ptx_advance(parser->lexer);
  return (uint8_t)(index % 4 + 1);
}

static PtxOperand parse_name(PtxParser *parser) {
  PtxOperand operand = {.kind = PTX_OPERAND_NAME, .name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text};
  if (ptx_is(operand.name, "_")) return (PtxOperand){.kind = PTX_OPERAND_SINK};
  PtxSymbol *symbol = luacuda_ptx_look_up(parser->scope, parser->arena, operand.name);
  /* A label is kept as a name, since a later label in an inner scope may shadow the one that is known so far. */
  if (symbol && symbol->kind != PTX_SYMBOL_LABEL) operand = (PtxOperand){.kind = PTX_OPERAND_SYMBOL, .symbol = symbol};
  return operand;
}

/* An index counts elements. It is a constant, a register, or a register plus a constant. */
static PtxOperand parse_element(PtxParser *parser, PtxOperand array) {
  PtxOperand items[2] = {array};
  bool by_register = luacuda_ptx_at_name(parser);
  if (by_register) {
    items[1] = parse_name(parser);
    items[1].number.bits = luacuda_ptx_parse_offset(parser);
  } else {
    items[0].number.bits = luacuda_ptx_parse_integer(parser) * ptx_bytes(array.symbol->type) * array.symbol->lanes;
  }
  luacuda_ptx_expect(parser->lexer, ']');
  return (PtxOperand){.kind = PTX_OPERAND_ELEMENT,
                      .count = 1 + by_register,
                      .items = luacuda_ptx_duplicate(parser->arena, items, sizeof items)};
}

static PtxOperand parse_named(PtxParser *parser) {
  PtxOperand operand = parse_name(parser);
  bool is_variable = operand.kind == PTX_OPERAND_SYMBOL && operand.symbol->kind == PTX_SYMBOL_VARIABLE;
  if (is_variable && luacuda_ptx_accept(parser->lexer, '[')) return parse_element(parser, operand);
  operand.selector = parse_selector(parser);
  operand.component = parse_component(parser);
  operand.number.bits = luacuda_ptx_parse_offset(parser);
  return operand;
}

static PtxOperand parse_negated(PtxParser *parser) {
  if (!luacuda_ptx_at_name(parser)) return (PtxOperand){.number = {PTX_S64, !luacuda_ptx_parse_integer(parser)}};
  PtxOperand operand = parse_name(parser);
  operand.negated = true;
  return operand;
}

static PtxOperand parse_after_minus(PtxParser *parser) {
  if (!luacuda_ptx_at_name(parser))
    PTX_REFUSE(parser->failure, "unsupported instruction '%.*s' with a negative literal", PTX_SHOW(parser->opcode));
  PtxOperand operand = parse_name(parser);
  operand.selector = parse_selector(parser);
  operand.minus = true;
  return operand;
}

static PtxOperand parse_single(PtxParser *parser, bool in_call) {
  PtxLexer *lexer = parser->lexer;
  if (luacuda_ptx_at_name(parser)) return parse_named(parser);
  if (luacuda_ptx_accept(lexer, '!')) return parse_negated(parser);
  if (luacuda_ptx_accept(lexer, '[')) return parse_group(parser, PTX_OPERAND_ADDRESS, ']', false);
  if (luacuda_ptx_accept(lexer, '{')) return parse_group(parser, PTX_OPERAND_VECTOR, '}', false);
  if (in_call && luacuda_ptx_accept(lexer, '(')) return parse_group(parser, PTX_OPERAND_LIST, ')', false);
  if (is_video(parser, "vmad") && luacuda_ptx_accept(lexer, '-')) return parse_after_minus(parser);
  return (PtxOperand){.kind = PTX_OPERAND_NUMBER, .number = luacuda_ptx_parse_expression(parser)};
}

static PtxOperand parse_operand(PtxParser *parser, bool in_call) {
  PtxOperand both[2] = {parse_single(parser, in_call)};
  if (!luacuda_ptx_accept(parser->lexer, '|')) return both[0];
  both[1] = parse_name(parser);
  return (PtxOperand){
      .kind = PTX_OPERAND_BOTH, .count = 2, .items = luacuda_ptx_duplicate(parser->arena, both, sizeof both)};
}

void luacuda_ptx_parse_operands(PtxParser *parser, PtxStatement *statement) {
  bool is_call = ptx_is(statement->opcode, "call") || ptx_is(statement->opcode, "call.uni");
  parser->opcode = statement->opcode;
  PtxOperand all = parse_group(parser, PTX_OPERAND_LIST, ';', is_call);
  statement->operands = all.items;
  statement->operand_count = all.count;
}

PtxOperand *luacuda_ptx_parse_guard(PtxParser *parser) {
  if (!luacuda_ptx_accept(parser->lexer, '@')) return NULL;
  PtxOperand guard = luacuda_ptx_accept(parser->lexer, '!') ? parse_negated(parser) : parse_name(parser);
  return luacuda_ptx_duplicate(parser->arena, &guard, sizeof guard);
}
