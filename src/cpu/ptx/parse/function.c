/* Parses a kernel or function: its heading, and the statements of its body. */
#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/parse/parser.h"

static uint32_t parse_number(PtxParser *parser) {
  return (uint32_t)luacuda_ptx_expect_count(parser->lexer, UINT32_MAX, "a number");
}

static void parse_file(PtxParser *parser) {
  uint32_t number = parse_number(parser);
  PtxText name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_STRING).text;
  if (parser->lexer->token.kind == PTX_TOKEN_STRING)
    name = luacuda_ptx_advance(parser->lexer).text; /* after a directory */
  while (luacuda_ptx_accept(parser->lexer, ','))
    luacuda_ptx_expect_count(parser->lexer, UINT64_MAX, "a time or a size");
  PTX_APPEND(parser->arena, parser->unit->files, ((PtxFile){number, name}));
}

bool luacuda_ptx_parse_annotation(PtxParser *parser) {
  if (luacuda_ptx_accept_word(parser->lexer, "file")) {
    parse_file(parser);
    return true;
  }
  if (!luacuda_ptx_accept_word(parser->lexer, "pragma")) return false;
  do luacuda_ptx_expect(parser->lexer, PTX_TOKEN_STRING);
  while (luacuda_ptx_accept(parser->lexer, ','));
  luacuda_ptx_expect(parser->lexer, ';');
  return true;
}

static void parse_position(PtxParser *parser) {
  uint32_t file = parse_number(parser);
  uint32_t line = parse_number(parser);
  parse_number(parser);
  if (!line) return; /* code that belongs to no line is reported with the line before it */
  parser->place.file = file;
  parser->place.source_line = line;
}

static void parse_location(PtxParser *parser) {
  parse_position(parser);
  while (luacuda_ptx_accept(parser->lexer, ',')) {
    if (ptx_is(luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text, "inlined_at")) {
      for (int i = 0; i < 3; i++) parse_number(parser);
    } else {
      if (!luacuda_ptx_accept(parser->lexer, PTX_TOKEN_WORD)) luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME);
      luacuda_ptx_parse_offset(parser);
    }
  }
}

static uint32_t parse_extents(PtxParser *parser, uint32_t extents[3]) {
  uint32_t product = 1;
  for (int i = 0; i < 3; i++) {
    extents[i] = i == 0 || luacuda_ptx_accept(parser->lexer, ',') ? parse_number(parser) : 1;
    if (!extents[i]) PTX_REFUSE(parser->failure, "a number of threads cannot be 0");
    if (__builtin_mul_overflow(product, extents[i], &product)) product = UINT32_MAX;
  }
  return product;
}

static void parse_tuning(PtxParser *parser, PtxRoutine *routine) {
  PtxLexer *lexer = parser->lexer;
  uint32_t ignored[3];
  while (lexer->token.kind == PTX_TOKEN_WORD) {
    if (luacuda_ptx_accept_word(lexer, "maxntid")) {
      routine->max_threads = parse_extents(parser, ignored);
    } else if (luacuda_ptx_accept_word(lexer, "reqntid")) {
      routine->max_threads = parse_extents(parser, routine->required_block);
    } else if (luacuda_ptx_word_index(lexer->token.text, "maxnreg minnctapersm maxnctapersm maxclusterrank") >= 0) {
      luacuda_ptx_advance(lexer);
      parse_number(parser);
    } else if (luacuda_ptx_word_index(lexer->token.text, "reqnctapercluster explicitcluster") >= 0) {
      PTX_REFUSE(parser->failure, "unsupported directive '.%.*s'", PTX_SHOW(lexer->token.text));
    } else if (!luacuda_ptx_accept_word(lexer, "noreturn") && !luacuda_ptx_parse_annotation(parser)) {
      return;
    }
  }
}

/* Opens the scope that holds the parameters, and returns the routine's name. */
static PtxText parse_heading(PtxParser *parser, PtxRoutine *routine) {
  luacuda_ptx_open_scope(parser);
  if (!routine->is_kernel) luacuda_ptx_parse_parameters(parser, &routine->results, false);
  if (routine->results.count && !routine->results.items[routine->results.count - 1]->size)
    PTX_REFUSE(parser->failure, "a function's result needs a size");
  PtxText name = luacuda_ptx_expect(parser->lexer, PTX_TOKEN_NAME).text;
  luacuda_ptx_parse_parameters(parser, &routine->parameters, routine->is_kernel);
  parse_tuning(parser, routine);
  return name;
}

static PtxStatement *new_statement(PtxParser *parser) {
  PtxStatement *statement = PTX_NEW(parser->arena, PtxStatement);
  statement->scope = parser->scope;
  statement->place = parser->place;
  return statement;
}

static void parse_label(PtxParser *parser, PtxText name) {
  PtxSymbol *label = luacuda_ptx_new_symbol(parser, PTX_SYMBOL_LABEL, name);
  label->line = parser->place.line;
  label->address = parser->routine->statement_count;
  luacuda_ptx_declare(parser, label);
  if (luacuda_ptx_accept_word(parser->lexer, "callprototype")) {
    label->kind = PTX_SYMBOL_PROTOTYPE;
    parse_heading(parser, PTX_NEW(parser->arena, PtxRoutine));
    luacuda_ptx_close_scope(parser);
    luacuda_ptx_expect(parser->lexer, ';');
    return;
  }
  bool branches = luacuda_ptx_accept_word(parser->lexer, "branchtargets");
  if (!branches && !luacuda_ptx_accept_word(parser->lexer, "calltargets")) return;
  label->kind = branches ? PTX_SYMBOL_TARGETS : PTX_SYMBOL_PROTOTYPE;
  label->targets = new_statement(parser);
  luacuda_ptx_parse_operands(parser, label->targets);
}

/* Usually no space separates the modifiers from the mnemonic, and the opcode can then point into the source text. */
static PtxText parse_opcode(PtxParser *parser, PtxText opcode) {
  for (int count = 0; parser->lexer->token.kind == PTX_TOKEN_WORD; count++) {
    if (count == PTX_MAX_MODIFIERS) PTX_REFUSE(parser->failure, "more than the limit of %d modifiers", count);
    PtxText word = luacuda_ptx_advance(parser->lexer).text;
    if (word.start - 1 != opcode.start + opcode.length) {
      char *joined = luacuda_ptx_allocate(parser->arena, (size_t)opcode.length + 1 + word.length);
      memcpy(joined + opcode.length, word.start - 1, (size_t)word.length + 1);
      opcode.start = memcpy(joined, opcode.start, opcode.length);
    }
    opcode.length += 1 + word.length;
  }
  return opcode;
}

static void parse_label_or_instruction(PtxParser *parser) {
  parser->place.line = parser->failure->line;
  PtxOperand *guard = luacuda_ptx_parse_guard(parser);
  if (parser->lexer->token.kind != PTX_TOKEN_NAME) luacuda_ptx_unexpected(parser->lexer, "an instruction");
  PtxText name = luacuda_ptx_advance(parser->lexer).text;
  if (!guard && luacuda_ptx_accept(parser->lexer, ':')) {
    parse_label(parser, name);
    return;
  }
  PtxStatement *statement = new_statement(parser);
  statement->guard = guard;
  statement->opcode = parse_opcode(parser, name);
  luacuda_ptx_parse_operands(parser, statement);
  *parser->last = statement;
  parser->last = &statement->next;
  parser->routine->statement_count++;
}

static void parse_block(PtxParser *parser) {
  PtxLexer *lexer = parser->lexer;
  luacuda_ptx_expect(lexer, '{');
  luacuda_ptx_open_scope(parser);
  while (lexer->token.kind != '}') {
    if (lexer->token.kind == '{')
      parse_block(parser);
    else if (luacuda_ptx_accept_word(lexer, "loc"))
      parse_location(parser);
    else if (!luacuda_ptx_parse_declaration(parser, PTX_PRIVATE) && !luacuda_ptx_parse_annotation(parser))
      parse_label_or_instruction(parser);
  }
  parser->routine->last_line = parser->failure->line;
  luacuda_ptx_close_scope(parser);
  luacuda_ptx_advance(lexer);
}

/* A function may be declared any number of times, and defined once. */
static void declare_function(PtxParser *parser, PtxSymbol *symbol) {
  PtxScope *parameters = parser->scope;
  parser->scope = &parser->unit->scope;
  PtxSymbol *earlier = luacuda_ptx_declared(parser, symbol->name);
  if (!earlier || earlier->kind != PTX_SYMBOL_FUNCTION || (earlier->defined && symbol->defined)) {
    luacuda_ptx_declare(parser, symbol);
    PTX_APPEND(parser->arena, parser->unit->symbols, symbol);
  } else if (symbol->defined) {
    *earlier = *symbol;
    earlier->definition = earlier;
  }
  parser->scope = parameters;
}

void luacuda_ptx_parse_function(PtxParser *parser, PtxLinkage linkage, bool is_kernel) {
  PtxSymbol *symbol = luacuda_ptx_new_symbol(parser, PTX_SYMBOL_FUNCTION, PTX_NO_NAME);
  PtxRoutine *routine = symbol->routine = PTX_NEW(parser->arena, PtxRoutine);
  routine->is_kernel = is_kernel;
  symbol->linkage = linkage;
  symbol->name = parse_heading(parser, routine);
  symbol->defined = parser->lexer->token.kind == '{';
  if (symbol->defined && linkage == PTX_EXTERN) PTX_REFUSE(parser->failure, "an .extern function cannot have a body");
  declare_function(parser, symbol);
  if (symbol->defined) {
    parser->routine = routine;
    parser->last = &routine->statements;
    parser->place = (PtxPlace){0};
    parse_block(parser);
    parser->routine = NULL;
  } else {
    luacuda_ptx_accept(parser->lexer, ';');
  }
  luacuda_ptx_close_scope(parser);
}
