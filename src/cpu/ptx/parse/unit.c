/* Parses the top level of a PTX text: its header, then functions, variables and debugging sections. */
#include <math.h>

#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/parse/parser.h"

static void parse_version(PtxParser *parser) {
  PtxLexer *lexer = parser->lexer;
  if (!luacuda_ptx_accept_word(lexer, "version"))
    luacuda_ptx_unexpected(lexer, "the .version directive that PTX starts with");
  if (lexer->token.kind != PTX_TOKEN_F64) luacuda_ptx_unexpected(lexer, "a version such as 7.0");
  double version = round(10 * ptx_f64(lexer->token.value));
  if (!(version >= 0 && version <= PTX_MAX_VERSION))
    luacuda_ptx_refuse_as(parser->failure, CUDA_ERROR_UNSUPPORTED_PTX_VERSION,
                          "unsupported .version %.*s; the newest that this driver knows is %d.%d",
                          PTX_SHOW(lexer->token.text), PTX_MAX_VERSION / 10, PTX_MAX_VERSION % 10);
  parser->unit->version = (uint32_t)version;
  luacuda_ptx_advance(lexer);
}

/* The 75 of sm_75 or compute_75, or the 90 of sm_90a; 0 for any other name. */
static uint32_t architecture(PtxText name) {
  const char *digits = memchr(name.start, '_', name.length);
  if (!digits || luacuda_ptx_word_index((PtxText){name.start, (uint32_t)(digits - name.start)}, "sm compute") < 0)
    return 0;
  const char *end = name.start + name.length;
  end -= end[-1] == 'a' || end[-1] == 'f';
  uint32_t number = 0;
  while (++digits < end) {
    if (*digits < '0' || *digits > '9' || number > PTX_MAX_TARGET) return 0;
    number = 10 * number + (uint32_t)(*digits - '0');
  }
  return number <= PTX_MAX_TARGET ? number : 0;
}

static void parse_target(PtxParser *parser) {
  PtxLexer *lexer = parser->lexer;
  if (!luacuda_ptx_accept_word(lexer, "target")) luacuda_ptx_unexpected(lexer, "a .target directive");
  do {
    PtxText name = lexer->token.text;
    if (architecture(name))
      parser->unit->target = architecture(name);
    else if (luacuda_ptx_word_index(name, "debug texmode_unified texmode_independent") < 0)
      PTX_REFUSE(parser->failure, "unsupported .target '%.*s'", PTX_SHOW(name));
    luacuda_ptx_expect(lexer, PTX_TOKEN_NAME);
  } while (luacuda_ptx_accept(lexer, ','));
  if (!parser->unit->target) PTX_REFUSE(parser->failure, ".target names no architecture");
}

static void parse_address_size(PtxParser *parser) {
  PtxLexer *lexer = parser->lexer;
  if (!luacuda_ptx_accept_word(lexer, "address_size")) luacuda_ptx_unexpected(lexer, ".address_size 64");
  if (!ptx_is(lexer->token.text, "64")) PTX_REFUSE(parser->failure, "only .address_size 64 is supported");
  luacuda_ptx_advance(lexer);
}

/* Sections hold DWARF for debuggers. Fault reports need only .file and .loc. */
static void skip_section(PtxLexer *lexer) {
  if (!luacuda_ptx_accept(lexer, PTX_TOKEN_WORD)) luacuda_ptx_expect(lexer, PTX_TOKEN_NAME);
  luacuda_ptx_expect(lexer, '{');
  while (lexer->token.kind != '}' && lexer->token.kind != PTX_TOKEN_END) luacuda_ptx_advance(lexer);
  luacuda_ptx_expect(lexer, '}');
}

static PtxSymbol *parse_function_name(PtxParser *parser) {
  PtxText name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text;
  PtxSymbol *symbol = luacuda_ptx_declared(parser, name);
  if (!symbol || symbol->kind != PTX_SYMBOL_FUNCTION || symbol->routine->is_kernel)
    PTX_REFUSE(parser->failure, "'%.*s' is not a function", PTX_SHOW(name));
  return symbol;
}

static void parse_alias(PtxParser *parser) {
  PtxSymbol *alias = parse_function_name(parser);
  luacuda_ptx_expect(parser->lexer, ',');
  PtxSymbol *original = parse_function_name(parser);
  if (alias->defined || !original->defined)
    PTX_REFUSE(parser->failure, ".alias needs a function with no body, then one with a body");
  alias->defined = true;
  alias->definition = original->definition;
  luacuda_ptx_expect(parser->lexer, ';');
}

static PtxLinkage parse_linkage(PtxLexer *lexer) {
  if (luacuda_ptx_accept_word(lexer, "visible")) return PTX_VISIBLE;
  if (luacuda_ptx_accept_word(lexer, "weak") || luacuda_ptx_accept_word(lexer, "common")) return PTX_WEAK;
  return luacuda_ptx_accept_word(lexer, "extern") ? PTX_EXTERN : PTX_PRIVATE;
}

static void parse_definition(PtxParser *parser) {
  PtxLinkage linkage = parse_linkage(parser->lexer);
  if (luacuda_ptx_accept_word(parser->lexer, "entry"))
    luacuda_ptx_parse_function(parser, linkage, true);
  else if (luacuda_ptx_accept_word(parser->lexer, "func"))
    luacuda_ptx_parse_function(parser, linkage, false);
  else if (!luacuda_ptx_parse_declaration(parser, linkage))
    luacuda_ptx_unexpected(parser->lexer, "a function or a variable");
}

PtxUnit *luacuda_ptx_parse(const PtxSource *source, PtxArena *arena) {
  PtxLexer lexer;
  luacuda_ptx_start_lexer(&lexer, source, arena->failure);
  PtxUnit *unit = PTX_NEW(arena, PtxUnit);
  unit->name = source->name;
  PtxParser parser = {.lexer = &lexer, .arena = arena, .failure = arena->failure, .unit = unit, .scope = &unit->scope};
  parse_version(&parser);
  parse_target(&parser);
  parse_address_size(&parser);
  while (lexer.token.kind != PTX_TOKEN_END) {
    if (luacuda_ptx_accept_word(&lexer, "section"))
      skip_section(&lexer);
    else if (luacuda_ptx_accept_word(&lexer, "alias"))
      parse_alias(&parser);
    else if (!luacuda_ptx_parse_annotation(&parser))
      parse_definition(&parser);
  }
  return unit;
}
