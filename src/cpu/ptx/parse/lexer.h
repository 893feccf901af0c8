/* Splits PTX text into tokens. */
#ifndef LUACUDA_CPU_PTX_PARSE_LEXER_H
#define LUACUDA_CPU_PTX_PARSE_LEXER_H

#include "cpu/ptx/ir/arena.h"

/* Any other token's kind is its character, or the PTX_PAIR of its two. */
enum {
  PTX_TOKEN_END,
  PTX_TOKEN_NAME,
  PTX_TOKEN_WORD, /* a directive or a modifier; its text leaves out the dot */
  PTX_TOKEN_STRING,
  PTX_TOKEN_SIGNED,
  PTX_TOKEN_UNSIGNED,
  PTX_TOKEN_F32,
  PTX_TOKEN_F64,
};
#define PTX_PAIR(first, second) ((first) << 8 | (second))

typedef struct {
  int kind;
  PtxText text;
  uint64_t value; /* a number's bits */
} PtxToken;

typedef struct {
  PtxToken token; /* the next one to be used; `failure` has its line */
  const char *next, *end;
  uint32_t line;
  PtxFailure *failure;
} PtxLexer;

/* Refuses text that is too long or not ASCII, then reads the first token. */
void luacuda_ptx_start_lexer(PtxLexer *lexer, const PtxSource *source, PtxFailure *failure);
/* Returns the current token and reads the next. */
PtxToken luacuda_ptx_advance(PtxLexer *lexer);
/* Refuses the current token, saying what should have been there. */
_Noreturn void luacuda_ptx_unexpected(PtxLexer *lexer, const char *expected);
bool luacuda_ptx_accept(PtxLexer *lexer, int kind);
bool luacuda_ptx_accept_word(PtxLexer *lexer, const char *word);
PtxToken luacuda_ptx_expect(PtxLexer *lexer, int kind);
/* An integer literal no greater than `limit`. */
uint64_t luacuda_ptx_expect_count(PtxLexer *lexer, uint64_t limit, const char *what);

#endif
