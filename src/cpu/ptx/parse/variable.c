/* Parses declarations of registers, variables and parameters. */
#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/parse/parser.h"

static bool parse_space(PtxParser *parser, PtxSymbol *model) {
  const PtxToken *token = &parser->lexer->token;
  *model = (PtxSymbol){.kind = PTX_SYMBOL_REGISTER, .space = PTX_LOCAL, .type = PTX_NO_TYPE, .lanes = 1};
  if (luacuda_ptx_accept_word(parser->lexer, "reg")) return true;
  int space = token->kind == PTX_TOKEN_WORD ? luacuda_ptx_word_index(token->text, PTX_SPACE_NAMES) : -1;
  if (space < 0) return false;
  model->kind = PTX_SYMBOL_VARIABLE;
  model->space = (PtxSpace)space;
  luacuda_ptx_advance(parser->lexer);
  return true;
}

static uint32_t parse_alignment(PtxParser *parser) {
  uint32_t alignment = (uint32_t)luacuda_ptx_expect_count(parser->lexer, PTX_MAX_ALIGNMENT, "an alignment");
  if (!alignment || alignment & (alignment - 1)) PTX_REFUSE(parser->failure, "an alignment must be a power of two");
  return alignment;
}

/* The attributes after .ptr describe the memory pointed to. They are ignored, since each access is checked anyway. */
static void skip_pointer_attributes(PtxParser *parser) {
  PtxSymbol ignored;
  parse_space(parser, &ignored);
  if (luacuda_ptx_accept_word(parser->lexer, "align")) parse_alignment(parser);
}

/* A managed variable becomes an ordinary global one. */
static void skip_managed(PtxParser *parser) {
  luacuda_ptx_expect(parser->lexer, '(');
  if (!luacuda_ptx_accept_word(parser->lexer, "managed"))
    luacuda_ptx_unexpected(parser->lexer, "the attribute .managed");
  luacuda_ptx_expect(parser->lexer, ')');
}

static void parse_type(PtxParser *parser, PtxSymbol *model) {
  PtxText word = parser->lexer->token.text;
  int reference = luacuda_ptx_word_index(word, "texref surfref");
  if (reference == 1 && model->space == PTX_GLOBAL)
    PTX_REFUSE(parser->failure, "surface references are not supported; pass a surface object");
  if (reference == 0 && model->space == PTX_GLOBAL) model->kind = PTX_SYMBOL_TEXREF;
  bool is_handle = reference >= 0 && (model->space == PTX_GLOBAL || model->space == PTX_PARAM);
  model->is_b128 = ptx_is(word, "b128") && model->lanes == 1;
  if (model->is_b128) model->lanes = 2;
  PtxType type = is_handle ? PTX_U64 : model->is_b128 ? PTX_B64 : ptx_type_named(word);
  if (type == PTX_NO_TYPE || model->type != PTX_NO_TYPE || (type == PTX_PRED && model->kind != PTX_SYMBOL_REGISTER))
    PTX_REFUSE(parser->failure, "'.%.*s' is not supported in this declaration", PTX_SHOW(word));
  model->type = type;
  luacuda_ptx_advance(parser->lexer);
}

static void parse_attributes(PtxParser *parser, PtxSymbol *model) {
  PtxLexer *lexer = parser->lexer;
  while (lexer->token.kind == PTX_TOKEN_WORD) {
    if (luacuda_ptx_accept_word(lexer, "align"))
      model->alignment = parse_alignment(parser);
    else if (luacuda_ptx_accept_word(lexer, "v2"))
      model->lanes = 2;
    else if (luacuda_ptx_accept_word(lexer, "v4"))
      model->lanes = 4;
    else if (luacuda_ptx_accept_word(lexer, "ptr"))
      skip_pointer_attributes(parser);
    else if (luacuda_ptx_accept_word(lexer, "attribute"))
      skip_managed(parser);
    else
      parse_type(parser, model);
  }
  if (model->type == PTX_NO_TYPE) luacuda_ptx_unexpected(lexer, "a type");
  model->size = (uint64_t)ptx_bytes(model->type) * model->lanes;
  if (model->alignment < model->size) model->alignment = (uint32_t)model->size;
}

static PtxShape parse_shape(PtxParser *parser, PtxSymbol *symbol) {
  PtxShape shape = {0};
  while (symbol->kind == PTX_SYMBOL_VARIABLE && luacuda_ptx_accept(parser->lexer, '[')) {
    if (shape.count == PTX_MAX_DIMENSIONS)
      PTX_REFUSE(parser->failure, "an array has more than the limit of %d dimensions", PTX_MAX_DIMENSIONS);
    uint64_t extent = parser->lexer->token.kind == ']' ? 0 : luacuda_ptx_parse_integer(parser);
    if ((!extent && shape.count) || extent > PTX_MAX_VARIABLE_BYTES / symbol->size)
      PTX_REFUSE(parser->failure, "the size of '%.*s' is out of range", PTX_SHOW(symbol->name));
    if (extent) symbol->size *= extent;
    shape.extents[shape.count++] = extent;
    luacuda_ptx_expect(parser->lexer, ']');
  }
  if (shape.count && !shape.extents[0]) symbol->size = 0;
  if (symbol->lanes > 1) shape.extents[shape.count++] = symbol->lanes;
  return shape;
}

static PtxSymbol *parse_name(PtxParser *parser, const PtxSymbol *model) {
  PtxSymbol *symbol = luacuda_ptx_duplicate(parser->arena, model, sizeof *model);
  symbol->line = parser->failure->line;
  symbol->name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text;
  symbol->definition = symbol;
  return symbol;
}

/* An .extern declaration may come before or after the definition. Returns the symbol that stands for both. */
static PtxSymbol *declare_variable(PtxParser *parser, PtxSymbol *symbol) {
  PtxSymbol *earlier = luacuda_ptx_declared(parser, symbol->name);
  if (earlier && earlier->kind == symbol->kind && earlier->space == symbol->space &&
      !(earlier->defined && symbol->defined)) {
    if (!symbol->defined) return symbol;
    *earlier = *symbol;
    return earlier->definition = earlier;
  }
  luacuda_ptx_declare(parser, symbol);
  if (symbol->in_frame)
    PTX_APPEND(parser->arena, parser->routine->variables, symbol);
  else
    PTX_APPEND(parser->arena, parser->unit->symbols, symbol);
  return symbol;
}

static void parse_variable(PtxParser *parser, PtxSymbol *symbol) {
  PtxShape shape = parse_shape(parser, symbol);
  symbol = declare_variable(parser, symbol);
  if (symbol->is_b128 && parser->lexer->token.kind == '=')
    PTX_REFUSE(parser->failure, "initial values of .b128 are not supported; declare '%.*s' as bytes",
               PTX_SHOW(symbol->name));
  if (luacuda_ptx_accept(parser->lexer, '=')) luacuda_ptx_parse_initialiser(parser, symbol, &shape);
  if (!symbol->size && symbol->defined)
    PTX_REFUSE(parser->failure, "'%.*s' needs a size, unless it is .extern", PTX_SHOW(symbol->name));
}

static void parse_register(PtxParser *parser, PtxSymbol *symbol) {
  if (luacuda_ptx_accept(parser->lexer, '<')) {
    symbol->kind = PTX_SYMBOL_RANGE;
    symbol->size = luacuda_ptx_expect_count(parser->lexer, UINT32_MAX, "a number of registers");
    luacuda_ptx_expect(parser->lexer, '>');
  }
  luacuda_ptx_declare(parser, symbol);
}

bool luacuda_ptx_parse_declaration(PtxParser *parser, PtxLinkage linkage) {
  PtxSymbol model;
  if (!parse_space(parser, &model)) return false;
  model.linkage = linkage;
  model.defined = linkage != PTX_EXTERN;
  model.in_frame = model.space == PTX_LOCAL || model.space == PTX_PARAM;
  if (model.in_frame && !parser->routine)
    PTX_REFUSE(parser->failure, ".reg, .local and .param declarations belong inside a function");
  parse_attributes(parser, &model);
  do {
    PtxSymbol *symbol = parse_name(parser, &model);
    if (symbol->kind == PTX_SYMBOL_REGISTER)
      parse_register(parser, symbol);
    else
      parse_variable(parser, symbol);
  } while (luacuda_ptx_accept(parser->lexer, ','));
  luacuda_ptx_expect(parser->lexer, ';');
  return true;
}

static PtxSymbol *parse_parameter(PtxParser *parser, bool of_kernel) {
  PtxSymbol model;
  if (!parse_space(parser, &model)) luacuda_ptx_unexpected(parser->lexer, "a parameter");
  if (model.space != PTX_PARAM && (of_kernel || model.kind != PTX_SYMBOL_REGISTER))
    PTX_REFUSE(parser->failure, "a parameter must be in the .param space%s", of_kernel ? "" : " or a register");
  model.defined = true;
  model.in_frame = !of_kernel;
  parse_attributes(parser, &model);
  PtxSymbol *symbol = parse_name(parser, &model);
  parse_shape(parser, symbol);
  if (!symbol->size && (of_kernel || parser->lexer->token.kind != ')'))
    PTX_REFUSE(parser->failure, "the parameter '%.*s' needs a size, unless it is a function's last",
               PTX_SHOW(symbol->name));
  if (!ptx_is(symbol->name, "_")) luacuda_ptx_declare(parser, symbol);
  return symbol;
}

void luacuda_ptx_parse_parameters(PtxParser *parser, PtxSymbols *list, bool of_kernel) {
  if (!luacuda_ptx_accept(parser->lexer, '(') || luacuda_ptx_accept(parser->lexer, ')')) return;
  do {
    PtxSymbol *parameter = parse_parameter(parser, of_kernel);
    PTX_APPEND(parser->arena, *list, parameter);
  } while (luacuda_ptx_accept(parser->lexer, ','));
  luacuda_ptx_expect(parser->lexer, ')');
}
