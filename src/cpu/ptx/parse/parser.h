/* What the parser's files share. The parser is recursive descent, and builds the tree of syntax.h. It resolves names to
 * symbols, but accepts any opcode: the decoder in load/ decides which instructions exist. */
#ifndef LUACUDA_CPU_PTX_PARSE_PARSER_H
#define LUACUDA_CPU_PTX_PARSE_PARSER_H

#include "cpu/ptx/parse/lexer.h"
#include "cpu/ptx/parse/syntax.h"

typedef struct {
  PtxLexer *lexer;
  PtxArena *arena;
  PtxFailure *failure;
  PtxUnit *unit;
  PtxScope *scope;
  PtxRoutine *routine; /* the one whose body is being read */
  PtxStatement **last; /* where its next statement goes */
  PtxPlace place;
  PtxText opcode; /* of the instruction whose operands are being read */
  unsigned depth;
  PTX_VECTOR(PtxOperand) pending; /* the operands of lists that are still open */
} PtxParser;

/* scope.c */
PtxSymbol *luacuda_ptx_new_symbol(PtxParser *parser, PtxSymbolKind kind, PtxText name);
/* The symbol of that name in the current scope alone, or NULL. */
PtxSymbol *luacuda_ptx_declared(const PtxParser *parser, PtxText name);
void luacuda_ptx_declare(PtxParser *parser, PtxSymbol *symbol);
void luacuda_ptx_open_scope(PtxParser *parser);
void luacuda_ptx_close_scope(PtxParser *parser);
/* Counts a level of nesting against the limit. The caller undoes it with `depth--`. */
void luacuda_ptx_nest(PtxParser *parser);

/* expression.c */
PtxNumber luacuda_ptx_parse_expression(PtxParser *parser);
uint64_t luacuda_ptx_parse_integer(PtxParser *parser);
/* The "+ 4" or "- 4" after a name; 0 if there is none. */
uint64_t luacuda_ptx_parse_offset(PtxParser *parser);
/* WARP_SZ is spelled as a name, but is a number. */
bool luacuda_ptx_at_name(const PtxParser *parser);

/* initialiser.c */
enum { PTX_MAX_DIMENSIONS = 16 };
#define PTX_MAX_VARIABLE_BYTES ((uint64_t)1 << 40)
typedef struct {
  uint64_t extents[PTX_MAX_DIMENSIONS + 1]; /* a vector's lanes come last; the first is 0 if left open */
  unsigned count;
} PtxShape;
/* Also settles the variable's size, if its first extent was left open. */
void luacuda_ptx_parse_initialiser(PtxParser *parser, PtxSymbol *variable, const PtxShape *shape);

/* variable.c */
/* Parses a declaration of registers or variables, if one is next. */
bool luacuda_ptx_parse_declaration(PtxParser *parser, PtxLinkage linkage);
/* Parses a parenthesised list of parameters, if one is next, into the current scope. */
void luacuda_ptx_parse_parameters(PtxParser *parser, PtxSymbols *list, bool of_kernel);

/* operand.c */
void luacuda_ptx_parse_operands(PtxParser *parser, PtxStatement *statement);
PtxOperand *luacuda_ptx_parse_guard(PtxParser *parser);

/* function.c */
void luacuda_ptx_parse_function(PtxParser *parser, PtxLinkage linkage, bool is_kernel);
/* Parses a .file or a .pragma, which may stand inside or outside a function, if one is next. */
bool luacuda_ptx_parse_annotation(PtxParser *parser);

#endif
