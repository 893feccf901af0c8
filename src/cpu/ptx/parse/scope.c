/* Names, and the nested scopes that give them their meaning. */
#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/parse/parser.h"

/* A range of registers, such as %r<10>, is stored under its prefix, separately from plain names. */
enum { PLAIN, RANGE };

PtxSymbol *luacuda_ptx_new_symbol(PtxParser *parser, PtxSymbolKind kind, PtxText name) {
  PtxSymbol *symbol = PTX_NEW(parser->arena, PtxSymbol);
  *symbol = (PtxSymbol){.name = name, .kind = kind, .line = parser->failure->line, .definition = symbol};
  return symbol;
}

PtxSymbol *luacuda_ptx_declared(const PtxParser *parser, PtxText name) {
  return luacuda_ptx_table_get(&parser->scope->symbols, PLAIN, name);
}

void luacuda_ptx_declare(PtxParser *parser, PtxSymbol *symbol) {
  int key = symbol->kind == PTX_SYMBOL_RANGE ? RANGE : PLAIN;
  const PtxSymbol *earlier = luacuda_ptx_table_get(&parser->scope->symbols, key, symbol->name);
  if (earlier) {
    parser->failure->line = symbol->line;
    PTX_REFUSE(parser->failure, "'%.*s' is already declared at line %u", PTX_SHOW(symbol->name), earlier->line);
  }
  luacuda_ptx_table_set(&parser->scope->symbols, parser->arena, key, symbol->name, symbol);
}

/* A register of a range is made when first named, so that a huge range costs nothing. */
static PtxSymbol *register_in_range(PtxScope *scope, PtxArena *arena, PtxText name) {
  uint64_t index = 0;
  uint64_t scale = 1;
  for (PtxText prefix = name; prefix.length > 1 && scale <= UINT32_MAX; scale *= 10) {
    unsigned digit = (unsigned)prefix.start[--prefix.length] - '0';
    if (digit > 9) break;
    index += digit * scale;
    const PtxSymbol *range = digit || scale == 1 ? luacuda_ptx_table_get(&scope->symbols, RANGE, prefix) : NULL;
    if (!range || index >= range->size) continue;
    PtxSymbol *symbol = luacuda_ptx_duplicate(arena, range, sizeof *range);
    symbol->name = name;
    symbol->kind = PTX_SYMBOL_REGISTER;
    symbol->definition = symbol;
    luacuda_ptx_table_set(&scope->symbols, arena, PLAIN, name, symbol);
    return symbol;
  }
  return NULL;
}

PtxSymbol *luacuda_ptx_look_up(PtxScope *scope, PtxArena *arena, PtxText name) {
  for (; scope; scope = scope->parent) {
    PtxSymbol *symbol = luacuda_ptx_table_get(&scope->symbols, PLAIN, name);
    if (!symbol) symbol = register_in_range(scope, arena, name);
    if (symbol) return symbol;
  }
  return NULL;
}

void luacuda_ptx_nest(PtxParser *parser) {
  if (++parser->depth > PTX_MAX_NESTING)
    PTX_REFUSE(parser->failure, "nesting is deeper than the limit of %d levels", PTX_MAX_NESTING);
}

void luacuda_ptx_open_scope(PtxParser *parser) {
  luacuda_ptx_nest(parser);
  PtxScope *scope = PTX_NEW(parser->arena, PtxScope);
  scope->parent = parser->scope;
  parser->scope = scope;
}

void luacuda_ptx_close_scope(PtxParser *parser) {
  parser->depth--;
  parser->scope = parser->scope->parent;
}
