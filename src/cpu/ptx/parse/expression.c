/* Evaluates constant expressions, which have C's operators on 64-bit integers and doubles. */
#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/ir/rounding.h"
#include "cpu/ptx/parse/parser.h"

static PtxNumber signed_number(uint64_t bits) { return (PtxNumber){PTX_S64, bits}; }
static PtxNumber real_number(double value) { return (PtxNumber){PTX_F64, ptx_f64_bits(value)}; }

uint64_t luacuda_ptx_number_as(PtxFailure *failure, PtxNumber number, PtxType type) {
  if (!ptx_is_real(number.type)) {
    if (ptx_is_real(type)) PTX_REFUSE(failure, "expected a floating-point literal, found an integer");
    return type == PTX_PRED ? number.bits != 0 : number.bits;
  }
  if (number.type == type || (ptx_is_untyped(type) && ptx_bits(type) == ptx_bits(number.type))) return number.bits;
  if (type == PTX_B32 || type == PTX_B64) type = type == PTX_B32 ? PTX_F32 : PTX_F64;
  if (!ptx_among(type, PTX_FLOATS)) PTX_REFUSE(failure, "a floating-point literal does not suit this type");
  return luacuda_ptx_round_real(luacuda_ptx_real_value(number.bits, number.type), type, PTX_NEAREST);
}

static uint64_t integer_of(PtxParser *parser, PtxNumber number) {
  if (ptx_is_real(number.type)) PTX_REFUSE(parser->failure, "expected an integer, found a floating-point number");
  return number.bits;
}

bool luacuda_ptx_at_name(const PtxParser *parser) {
  return parser->lexer->token.kind == PTX_TOKEN_NAME && !ptx_is(parser->lexer->token.text, "WARP_SZ");
}

static PtxNumber parse_unary(PtxParser *parser);

static PtxNumber parse_cast_or_group(PtxParser *parser) {
  bool to_signed = luacuda_ptx_accept_word(parser->lexer, "s64");
  if (to_signed || luacuda_ptx_accept_word(parser->lexer, "u64")) {
    luacuda_ptx_expect(parser->lexer, ')');
    return (PtxNumber){to_signed ? PTX_S64 : PTX_U64, integer_of(parser, parse_unary(parser))};
  }
  PtxNumber number = luacuda_ptx_parse_expression(parser);
  luacuda_ptx_expect(parser->lexer, ')');
  return number;
}

static PtxNumber negate(PtxNumber number) {
  number.bits = ptx_is_real(number.type) ? number.bits ^ ptx_sign_bit(number.type) : 0 - number.bits;
  return number;
}

static PtxNumber parse_prefixed(PtxParser *parser) {
  PtxLexer *lexer = parser->lexer;
  if (luacuda_ptx_accept(lexer, '(')) return parse_cast_or_group(parser);
  if (luacuda_ptx_accept(lexer, '+')) return parse_unary(parser);
  if (luacuda_ptx_accept(lexer, '-')) return negate(parse_unary(parser));
  if (luacuda_ptx_accept(lexer, '!')) return signed_number(!integer_of(parser, parse_unary(parser)));
  if (luacuda_ptx_accept(lexer, '~')) return (PtxNumber){PTX_U64, ~integer_of(parser, parse_unary(parser))};
  if (!luacuda_ptx_at_name(parser) && luacuda_ptx_accept(lexer, PTX_TOKEN_NAME)) return signed_number(PTX_WARP_SIZE);
  luacuda_ptx_unexpected(lexer, "an operand");
}

static PtxNumber parse_unary(PtxParser *parser) {
  static const PtxType literal_types[] = {PTX_S64, PTX_U64, PTX_F32, PTX_F64};
  int kind = parser->lexer->token.kind;
  if (kind >= PTX_TOKEN_SIGNED && kind <= PTX_TOKEN_F64)
    return (PtxNumber){literal_types[kind - PTX_TOKEN_SIGNED], luacuda_ptx_advance(parser->lexer).value};
  luacuda_ptx_nest(parser);
  PtxNumber number = parse_prefixed(parser);
  parser->depth--;
  return number;
}

enum { EQUALITY = 6, ORDER = 7 };

static int precedence(int operation) {
  switch (operation) {
  case PTX_PAIR('|', '|'): return 1;
  case PTX_PAIR('&', '&'): return 2;
  case '|': return 3;
  case '^': return 4;
  case '&': return 5;
  case PTX_PAIR('=', '='):
  case PTX_PAIR('!', '='): return EQUALITY;
  case '<':
  case '>':
  case PTX_PAIR('<', '='):
  case PTX_PAIR('>', '='): return ORDER;
  case PTX_PAIR('<', '<'):
  case PTX_PAIR('>', '>'): return 8;
  case '+':
  case '-': return 9;
  case '*':
  case '/':
  case '%': return 10;
  default: return 0;
  }
}

static bool is_comparison(int operation) { return precedence(operation) == EQUALITY || precedence(operation) == ORDER; }

static PtxNumber compare(int operation, bool less, bool equal, bool greater) {
  switch (operation) {
  case '<': return signed_number(less);
  case '>': return signed_number(greater);
  case PTX_PAIR('<', '='): return signed_number(less || equal);
  case PTX_PAIR('>', '='): return signed_number(greater || equal);
  case PTX_PAIR('=', '='): return signed_number(equal);
  default: return signed_number(!equal);
  }
}

static PtxNumber apply_to_reals(PtxParser *parser, int operation, double a, double b) {
  if (is_comparison(operation)) return compare(operation, a < b, a == b, b < a);
  switch (operation) {
  case '+': return real_number(a + b);
  case '-': return real_number(a - b);
  case '*': return real_number(a * b);
  case '/': return real_number(a / b);
  default: PTX_REFUSE(parser->failure, "this operator needs integers");
  }
}

static PtxNumber divide(PtxParser *parser, int operation, PtxType type, uint64_t a, uint64_t b) {
  if (b == 0) PTX_REFUSE(parser->failure, "division by zero in a constant expression");
  if (operation == '%') return (PtxNumber){PTX_U64, a % b};
  if (type == PTX_U64) return (PtxNumber){type, a / b};
  return signed_number(b == UINT64_MAX ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b));
}

static PtxNumber apply_to_integers(PtxParser *parser, int operation, PtxNumber left, PtxNumber right) {
  PtxType type = left.type == PTX_S64 && right.type == PTX_S64 ? PTX_S64 : PTX_U64;
  uint64_t a = integer_of(parser, left);
  uint64_t b = integer_of(parser, right);
  bool less = ptx_less(type, a, b);
  if (is_comparison(operation)) return compare(operation, less, a == b, !less && a != b);
  switch (operation) {
  case '+': return (PtxNumber){type, a + b};
  case '-': return (PtxNumber){type, a - b};
  case '*': return (PtxNumber){type, a * b};
  case '&': return (PtxNumber){PTX_U64, a & b};
  case '|': return (PtxNumber){PTX_U64, a | b};
  case '^': return (PtxNumber){PTX_U64, a ^ b};
  case PTX_PAIR('&', '&'): return signed_number(a && b);
  case PTX_PAIR('|', '|'): return signed_number(a || b);
  case PTX_PAIR('<', '<'): return (PtxNumber){left.type, a << (b & 63)};
  case PTX_PAIR('>', '>'):
    return (PtxNumber){left.type, ptx_extend_bits(a >> (b & 63), 64 - (b & 63), left.type == PTX_S64)};
  default: return divide(parser, operation, type, a, b);
  }
}

static PtxNumber parse_binary(PtxParser *parser, int above) {
  PtxNumber left = parse_unary(parser);
  while (precedence(parser->lexer->token.kind) > above) {
    int operation = luacuda_ptx_advance(parser->lexer).kind;
    PtxNumber right = parse_binary(parser, precedence(operation));
    if (ptx_is_real(left.type) && ptx_is_real(right.type))
      left = apply_to_reals(parser, operation, luacuda_ptx_real_value(left.bits, left.type),
                            luacuda_ptx_real_value(right.bits, right.type));
    else
      left = apply_to_integers(parser, operation, left, right);
  }
  return left;
}

PtxNumber luacuda_ptx_parse_expression(PtxParser *parser) {
  PtxNumber condition = parse_binary(parser, 0);
  if (!luacuda_ptx_accept(parser->lexer, '?')) return condition;
  luacuda_ptx_nest(parser);
  PtxNumber chosen = luacuda_ptx_parse_expression(parser);
  luacuda_ptx_expect(parser->lexer, ':');
  PtxNumber otherwise = luacuda_ptx_parse_expression(parser);
  parser->depth--;
  return integer_of(parser, condition) ? chosen : otherwise;
}

uint64_t luacuda_ptx_parse_integer(PtxParser *parser) {
  return integer_of(parser, luacuda_ptx_parse_expression(parser));
}

uint64_t luacuda_ptx_parse_offset(PtxParser *parser) {
  int kind = parser->lexer->token.kind;
  return kind == '+' || kind == '-' ? luacuda_ptx_parse_integer(parser) : 0;
}
