/* Splits PTX text into tokens. */
#include "cpu/ptx/parse/lexer.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cpu/ptx/ir/limits.h"
#include "cpu/ptx/ir/types.h"
#include "driver/text/ascii.h"

static bool continues_name(char c) { return ascii_is_alnum(c) || c == '_' || c == '$'; }
static unsigned digit_value(char c) {
  return ascii_is_digit(c) ? c - '0' : ascii_is_letter(c) ? (c | ' ') - 'a' + 10 : 99;
}

static char peek(const PtxLexer *lexer, ptrdiff_t ahead) {
  if (ahead >= lexer->end - lexer->next) return '\0';
  return lexer->next[ahead];
}

static void skip_block_comment(PtxLexer *lexer) {
  lexer->failure->line = lexer->line;
  for (lexer->next += 2; peek(lexer, 0) != '*' || peek(lexer, 1) != '/'; lexer->next++) {
    if (lexer->next == lexer->end) PTX_REFUSE(lexer->failure, "this comment is not closed with */");
    lexer->line += *lexer->next == '\n';
  }
  lexer->next += 2;
}

static void skip_space(PtxLexer *lexer) {
  for (;;) {
    char c = peek(lexer, 0);
    if (c == ' ' || (c >= '\t' && c <= '\r')) {
      lexer->line += c == '\n';
      lexer->next++;
    } else if (c == '/' && peek(lexer, 1) == '/') {
      while (lexer->next < lexer->end && *lexer->next != '\n') lexer->next++;
    } else if (c == '/' && peek(lexer, 1) == '*') {
      skip_block_comment(lexer);
    } else {
      return;
    }
  }
}

static uint64_t read_digits(PtxLexer *lexer, unsigned base) {
  uint64_t value = 0;
  if (digit_value(peek(lexer, 0)) >= base) PTX_REFUSE(lexer->failure, "malformed number");
  for (unsigned digit; (digit = digit_value(peek(lexer, 0))) < base; lexer->next++) {
    if (value > (UINT64_MAX - digit) / base) PTX_REFUSE(lexer->failure, "this number does not fit 64 bits");
    value = value * base + digit;
  }
  return value;
}

static void read_integer(PtxLexer *lexer, int prefix, unsigned base) {
  lexer->next += prefix;
  lexer->token.value = read_digits(lexer, base);
  bool suffix = peek(lexer, 0) == 'U';
  lexer->next += suffix;
  lexer->token.kind = suffix || lexer->token.value > INT64_MAX ? PTX_TOKEN_UNSIGNED : PTX_TOKEN_SIGNED;
}

static void read_float_bits(PtxLexer *lexer, int kind, int digits) {
  const char *start = lexer->next += 2;
  lexer->token.kind = kind;
  lexer->token.value = read_digits(lexer, 16);
  if (lexer->next - start != digits) PTX_REFUSE(lexer->failure, "this literal needs %d hexadecimal digits", digits);
}

static long read_exponent(PtxLexer *lexer) {
  if ((peek(lexer, 0) | ' ') != 'e') return 0;
  char sign = peek(lexer, 1);
  lexer->next += sign == '-' || sign == '+' ? 2 : 1;
  uint64_t digits = read_digits(lexer, 10);
  long exponent = digits > 99999 ? 99999 : (long)digits;
  return sign == '-' ? -exponent : exponent;
}

/* strtod wants the locale's decimal point, so it gets the digits with no point and an exponent to suit. */
static void read_decimal(PtxLexer *lexer) {
  enum { MAX_DIGITS = 1100 };
  char digits[MAX_DIGITS + 24];
  size_t count = 0;
  long exponent = 0;
  for (bool point = false; ascii_is_digit(peek(lexer, 0)) || (!point && peek(lexer, 0) == '.'); lexer->next++) {
    if (count == MAX_DIGITS) PTX_REFUSE(lexer->failure, "this number has over %d digits", MAX_DIGITS);
    if (*lexer->next == '.') {
      point = true;
    } else {
      digits[count++] = *lexer->next;
      exponent -= point;
    }
  }
  (void)snprintf(digits + count, sizeof digits - count, "e%ld", exponent + read_exponent(lexer));
  lexer->token.kind = PTX_TOKEN_F64;
  lexer->token.value = ptx_f64_bits(strtod(digits, NULL));
}

static bool at_decimal(const PtxLexer *lexer) {
  ptrdiff_t i = 0;
  while (ascii_is_digit(peek(lexer, i))) i++;
  return peek(lexer, i) == '.' || (peek(lexer, i) | ' ') == 'e';
}

static void read_number(PtxLexer *lexer) {
  bool zero = peek(lexer, 0) == '0';
  switch (zero ? peek(lexer, 1) | ' ' : 0) {
  case 'x': read_integer(lexer, 2, 16); break;
  case 'b': read_integer(lexer, 2, 2); break;
  case 'f': read_float_bits(lexer, PTX_TOKEN_F32, 8); break;
  case 'd': read_float_bits(lexer, PTX_TOKEN_F64, 16); break;
  default:
    if (at_decimal(lexer))
      read_decimal(lexer);
    else
      read_integer(lexer, 0, zero ? 8 : 10);
  }
  if (continues_name(peek(lexer, 0))) PTX_REFUSE(lexer->failure, "malformed number");
}

static void read_name(PtxLexer *lexer, int kind) {
  lexer->token.kind = kind;
  for (lexer->next++;;) {
    if (continues_name(peek(lexer, 0)))
      lexer->next++;
    else if (kind == PTX_TOKEN_WORD && peek(lexer, 0) == ':' && peek(lexer, 1) == ':')
      lexer->next += 2;
    else
      return;
  }
}

static void read_string(PtxLexer *lexer) {
  lexer->token.kind = PTX_TOKEN_STRING;
  for (lexer->next++; peek(lexer, 0) != '"'; lexer->next++) {
    if (peek(lexer, 0) == '\\') lexer->next++;
    if (peek(lexer, 0) == '\n' || !peek(lexer, 0)) PTX_REFUSE(lexer->failure, "this string has no closing quote");
  }
  lexer->next++;
}

static void read_punctuation(PtxLexer *lexer) {
  char first = *lexer->next++;
  char second = peek(lexer, 0);
  if (first < ' ' || first == 0x7F) PTX_REFUSE(lexer->failure, "unexpected control character 0x%02X", first);
  bool pair = (second == first && strchr("<>&|", first)) || (second == '=' && strchr("<>=!", first));
  lexer->token.kind = pair ? PTX_PAIR(first, second) : first;
  lexer->next += pair;
}

/* A dot and digits are a number, as in .5 or .5e3, unless they are a modifier, as .2d is. */
static bool at_word(const PtxLexer *lexer) {
  if (!ascii_is_digit(peek(lexer, 1))) return continues_name(peek(lexer, 1));
  ptrdiff_t i = 1;
  while (ascii_is_digit(peek(lexer, i))) i++;
  return ascii_is_letter(peek(lexer, i)) && (peek(lexer, i) | ' ') != 'e';
}

static void read_token(PtxLexer *lexer) {
  char c = peek(lexer, 0);
  if (lexer->next == lexer->end)
    lexer->token.kind = PTX_TOKEN_END;
  else if (c == '.' && at_word(lexer))
    read_name(lexer, PTX_TOKEN_WORD);
  else if (ascii_is_digit(c) || (c == '.' && ascii_is_digit(peek(lexer, 1))))
    read_number(lexer);
  else if (continues_name(c) || (c == '%' && continues_name(peek(lexer, 1))))
    read_name(lexer, PTX_TOKEN_NAME);
  else if (c == '"')
    read_string(lexer);
  else
    read_punctuation(lexer);
}

PtxToken luacuda_ptx_advance(PtxLexer *lexer) {
  PtxToken current = lexer->token;
  skip_space(lexer);
  lexer->failure->line = lexer->line;
  const char *start = lexer->next;
  read_token(lexer);
  bool quoted = lexer->token.kind == PTX_TOKEN_STRING;
  start += quoted || lexer->token.kind == PTX_TOKEN_WORD;
  lexer->token.text = (PtxText){start, (uint32_t)(lexer->next - start - quoted)};
  if (lexer->token.text.length > PTX_MAX_NAME)
    PTX_REFUSE(lexer->failure, "a name or string is longer than the limit of %d characters", PTX_MAX_NAME);
  return current;
}

void luacuda_ptx_start_lexer(PtxLexer *lexer, const PtxSource *source, PtxFailure *failure) {
  failure->source = source->name;
  failure->line = 0;
  if (source->length > PTX_MAX_TEXT)
    PTX_REFUSE(failure, "the text is longer than the limit of %d MiB", PTX_MAX_TEXT >> 20);
  failure->line = 1;
  for (size_t i = 0; i < source->length; i++) {
    unsigned byte = (uint8_t)source->text[i];
    if (byte > 0x7F) PTX_REFUSE(failure, "non-ASCII byte 0x%02X; PTX allows none, even in comments", byte);
    failure->line += byte == '\n';
  }
  *lexer = (PtxLexer){.next = source->text, .end = source->text + source->length, .line = 1, .failure = failure};
  luacuda_ptx_advance(lexer);
}

void luacuda_ptx_unexpected(PtxLexer *lexer, const char *expected) {
  const PtxToken *token = &lexer->token;
  if (token->kind == PTX_TOKEN_END) PTX_REFUSE(lexer->failure, "expected %s, but the text ends", expected);
  PTX_REFUSE(lexer->failure, "expected %s, found '%s%.*s'", expected, token->kind == PTX_TOKEN_WORD ? "." : "",
             PTX_SHOW(token->text));
}

bool luacuda_ptx_accept(PtxLexer *lexer, int kind) {
  if (lexer->token.kind != kind) return false;
  luacuda_ptx_advance(lexer);
  return true;
}

bool luacuda_ptx_accept_word(PtxLexer *lexer, const char *word) {
  return ptx_is(lexer->token.text, word) && luacuda_ptx_accept(lexer, PTX_TOKEN_WORD);
}

PtxToken luacuda_ptx_expect(PtxLexer *lexer, int kind) {
  if (lexer->token.kind == kind) return luacuda_ptx_advance(lexer);
  char character[] = {'\'', (char)kind, '\'', '\0'};
  luacuda_ptx_unexpected(lexer, kind == PTX_TOKEN_NAME ? "a name" : kind == PTX_TOKEN_STRING ? "a string" : character);
}

uint64_t luacuda_ptx_expect_count(PtxLexer *lexer, uint64_t limit, const char *what) {
  if (lexer->token.kind != PTX_TOKEN_SIGNED && lexer->token.kind != PTX_TOKEN_UNSIGNED)
    luacuda_ptx_unexpected(lexer, what);
  if (lexer->token.value > limit)
    PTX_REFUSE(lexer->failure, "%" PRIu64 " is too large for %s; the limit is %" PRIu64, lexer->token.value, what,
               limit);
  return luacuda_ptx_advance(lexer).value;
}
