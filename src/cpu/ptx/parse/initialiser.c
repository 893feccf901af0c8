/* Turns a variable's initialiser into bytes, and relocations for the addresses in it. */
#include "cpu/ptx/parse/parser.h"

/* The name or generic(name), and its offset. */
static PtxRelocation parse_address(PtxParser *parser) {
  PtxRelocation relocation = {0};
  PtxText name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text;
  relocation.generic = ptx_is(name, "generic") && luacuda_ptx_accept(parser->lexer, '(');
  if (relocation.generic) {
    name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text;
    luacuda_ptx_expect(parser->lexer, ')');
  }
  const PtxSymbol *symbol = relocation.symbol = luacuda_ptx_look_up(parser->scope, parser->arena, name);
  if (!symbol) PTX_REFUSE(parser->failure, "'%.*s' is not declared", PTX_SHOW(name));
  bool is_variable = symbol->kind == PTX_SYMBOL_VARIABLE && (symbol->space == PTX_GLOBAL || symbol->space == PTX_CONST);
  if (!is_variable && symbol->kind != PTX_SYMBOL_FUNCTION)
    PTX_REFUSE(parser->failure, "an initialiser cannot hold the address of '%.*s'", PTX_SHOW(name));
  relocation.addend = luacuda_ptx_parse_offset(parser);
  return relocation;
}

static void relocate(PtxParser *parser, PtxSymbol *variable, uint64_t offset, uint8_t size, uint8_t shift) {
  PtxRelocation relocation = parse_address(parser);
  relocation.offset = offset;
  relocation.size = size;
  relocation.shift = shift;
  PTX_APPEND(parser->arena, variable->initialiser->relocations, relocation);
}

/* 0xFF00(x) is the second byte of x. The mask and the opening bracket have been read. */
static uint64_t parse_masked(PtxParser *parser, PtxSymbol *variable, uint64_t offset, uint64_t mask) {
  uint8_t shift = 0;
  while (shift < 64 && mask != (uint64_t)0xFF << shift) shift += 8;
  if (shift == 64) PTX_REFUSE(parser->failure, "a mask must select one whole byte");
  uint64_t byte = 0;
  if (luacuda_ptx_at_name(parser))
    relocate(parser, variable, offset, 1, shift);
  else
    byte = (luacuda_ptx_parse_integer(parser) >> shift) & 0xFF;
  luacuda_ptx_expect(parser->lexer, ')');
  return byte;
}

static void parse_element(PtxParser *parser, PtxSymbol *variable, uint64_t offset) {
  uint8_t size = (uint8_t)ptx_bytes(variable->type);
  uint64_t bits = 0;
  if (luacuda_ptx_at_name(parser)) {
    if (size < 4 || ptx_is_real(variable->type)) PTX_REFUSE(parser->failure, "this type cannot hold an address");
    relocate(parser, variable, offset, size, 0);
  } else {
    PtxNumber number = luacuda_ptx_parse_expression(parser);
    bits = luacuda_ptx_accept(parser->lexer, '(') ? parse_masked(parser, variable, offset, number.bits)
                                                  : luacuda_ptx_number_as(parser->failure, number, variable->type);
  }
  PtxInitialiser *initialiser = variable->initialiser;
  initialiser->bytes.count = offset + size;
  PTX_RESERVE(parser->arena, initialiser->bytes, initialiser->bytes.count);
  memcpy(initialiser->bytes.items + offset, &bits, size);
}

/* Returns the number of bytes that the items given at this level span. */
static uint64_t parse_level(PtxParser *parser, PtxSymbol *variable, const PtxShape *shape, unsigned level,
                            uint64_t offset) {
  uint64_t stride = ptx_bytes(variable->type);
  if (level == shape->count) {
    parse_element(parser, variable, offset);
    return stride;
  }
  for (unsigned inner = level + 1; inner < shape->count; inner++) stride *= shape->extents[inner];
  uint64_t extent = shape->extents[level] ? shape->extents[level] : PTX_MAX_VARIABLE_BYTES / stride;
  uint64_t count = 0;
  luacuda_ptx_expect(parser->lexer, '{');
  if (luacuda_ptx_accept(parser->lexer, '}')) return 0;
  do {
    if (count == extent) PTX_REFUSE(parser->failure, "too many initial values for '%.*s'", PTX_SHOW(variable->name));
    parse_level(parser, variable, shape, level + 1, offset + count++ * stride);
  } while (luacuda_ptx_accept(parser->lexer, ','));
  luacuda_ptx_expect(parser->lexer, '}');
  return count * stride;
}

void luacuda_ptx_parse_initialiser(PtxParser *parser, PtxSymbol *variable, const PtxShape *shape) {
  bool in_memory = variable->kind == PTX_SYMBOL_VARIABLE;
  if (!in_memory || (variable->space != PTX_GLOBAL && variable->space != PTX_CONST) || !variable->defined)
    PTX_REFUSE(parser->failure, "'%.*s' cannot have an initialiser: only .global and .const definitions can",
               PTX_SHOW(variable->name));
  variable->initialiser = PTX_NEW(parser->arena, PtxInitialiser);
  uint64_t given = parse_level(parser, variable, shape, 0, 0);
  if (!variable->size) variable->size = given;
}
