/* Cleans PTX text and scans it for kernels. Whether the rest is valid is for the driver to say. */
#include "binding/image/ptx_scan.h"

#include <stdlib.h>
#include <string.h>

static void skip(Span *span, size_t count) {
  span->text += count;
  span->length -= count;
}

static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

/* The length of the comment or string that opens `span`, or 0. */
static size_t free_text_length(Span span) {
  const char *text = span.text;
  size_t i = 1;
  if (*text != '"' && *text != '/') return 0;
  if (*text == '"') {
    while (i < span.length && text[i] != '"' && !is_line_end(text[i])) i += text[i] == '\\' ? 2 : 1;
    i++;
  } else if (span_starts_with(span, "//")) {
    while (i < span.length && !is_line_end(text[i])) i++;
  } else if (span_starts_with(span, "/*")) {
    for (i = 4; i < span.length && !(text[i - 2] == '*' && text[i - 1] == '/');) i++;
  } else {
    return 0;
  }
  return i < span.length ? i : span.length;
}

static bool is_word_byte(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' || c == '$';
}

/* A directive, a name, a number or one other byte; empty at the end. Comments and strings are passed over. */
static Span next_token(Span *rest) {
  while (rest->length > 0) {
    size_t blank = (unsigned char)*rest->text <= ' ' ? 1 : free_text_length(*rest);
    if (blank == 0) break;
    skip(rest, blank);
  }
  Span token = {rest->text, rest->length > 0};
  if (token.length > 0 && (is_word_byte(*token.text) || *token.text == '.' || *token.text == '%'))
    while (token.length < rest->length && is_word_byte(token.text[token.length])) token.length++;
  skip(rest, token.length);
  return token;
}

static bool take(Span *rest, const char *text) {
  Span after = *rest;
  if (!span_is(next_token(&after), text)) return false;
  *rest = after;
  return true;
}

bool luacuda_ptx_clean(Span text, char *clean, size_t *clean_length, Problem *problem) {
  if (span_starts_with(text, "\xFF\xFE") || span_starts_with(text, "\xFE\xFF"))
    return luacuda_problem(problem, "the text is UTF-16; save it as UTF-8");
  if (span_starts_with(text, "\xEF\xBB\xBF")) skip(&text, 3);
  /* NVRTC counts the closing NUL in its sizes, a fatbin pads with more, and DOS tools end a file with Ctrl-Z. */
  while (text.length > 0 && (text.text[text.length - 1] == '\0' || text.text[text.length - 1] == '\x1A')) text.length--;
  Span opening = text;
  if (!take(&opening, ".version"))
    return luacuda_problem(problem, "this is neither a cubin, nor a fatbin, nor PTX, which opens with .version "
                                    "(CUDA C goes to ctx:compile, and a path to ctx:load_module_file)");
  size_t length = 0, free_text = 0;
  for (unsigned long line = 1; text.length > 0; skip(&text, 1)) {
    free_text = free_text > 1 ? free_text - 1 : free_text_length(text);
    unsigned char c = (unsigned char)*text.text;
    if (c == '\r' && span_starts_with(text, "\r\n")) continue;
    if (c == '\0') return luacuda_problem(problem, "line %lu of the PTX holds a NUL byte", line);
    if (c > 126 && free_text == 0)
      return luacuda_problem(problem, "line %lu of the PTX holds a non-ASCII byte (0x%02X) outside a comment", line, c);
    line += is_line_end((char)c);
    clean[length++] = (char)(c == '\r' ? '\n' : c > 126 ? '?' : c);
  }
  *clean_length = length;
  return true;
}

bool luacuda_ptx_next_entry(Span *rest, Span *name, Span *parameters) {
  for (Span token = next_token(rest); !span_is(token, ".entry"); token = next_token(rest))
    if (token.length == 0) return false;
  *name = next_token(rest);
  *parameters = (Span){rest->text, 0};
  if (!take(rest, "(")) return true;
  Span token = *parameters = *rest;
  while (token.length > 0 && !span_is(token = next_token(rest), ")")) continue;
  parameters->length = (size_t)(token.text - parameters->text);
  return true;
}

static bool is_linkage(Span token) {
  return span_is(token, ".visible") || span_is(token, ".extern") || span_is(token, ".weak") ||
         span_is(token, ".common");
}

/* Elsewhere, a state space is part of an instruction's name or of a pointer parameter. */
static bool opens_variables(Span previous, Span token, const char *space) {
  if (!span_is(token, space) || span_is(previous, ".ptr")) return false;
  bool joined = previous.length > 0 && previous.text + previous.length == token.text && is_word_byte(token.text[-1]);
  return !joined || is_linkage(previous);
}

/* Reads a declaration, which may have several names, up to the first that `counts` or, given NULL, the very first.
 * Textures, samplers and surfaces are not memory. */
static bool declares_any(Span *rest, bool (*counts)(Span name), Span *name) {
  bool name_due = true, opaque = false;
  ptrdiff_t depth = 0;
  for (Span token = next_token(rest); token.length > 0 && *token.text != ';'; token = next_token(rest)) {
    char first = *token.text;
    depth += (first == '(' || first == '{') - (first == ')' || first == '}');
    opaque = opaque || span_is(token, ".texref") || span_is(token, ".samplerref") || span_is(token, ".surfref");
    if (opaque || depth > 0) continue;
    bool is_name = first == '%' || (is_word_byte(first) && (first < '0' || first > '9'));
    *name = token;
    if (is_name && name_due && (!counts || counts(token))) return true;
    name_due = first == ',' || (name_due && !is_name);
  }
  return false;
}

bool luacuda_ptx_any_variable(Span ptx, bool (*counts)(Span name)) {
  Span previous = {ptx.text, 0}, name;
  for (Span token = next_token(&ptx); token.length > 0; previous = token, token = next_token(&ptx))
    if (opens_variables(previous, token, ".global") && declares_any(&ptx, counts, &name)) return true;
  return false;
}

bool luacuda_ptx_next_variable(Span *rest, Span *name) {
  Span previous = {rest->text, 0};
  for (Span token = next_token(rest); token.length > 0; previous = token, token = next_token(rest)) {
    bool opens = opens_variables(previous, token, ".global") || opens_variables(previous, token, ".const");
    if (opens && declares_any(rest, NULL, name)) return true;
  }
  return false;
}

/* Gives 0 for what is no number, or too large for a parameter. */
static size_t take_number(Span *rest) {
  Span token = next_token(rest);
  char digits[16] = "", *end;
  if (token.length >= sizeof digits) return 0;
  memcpy(digits, token.text, token.length);
  unsigned long long number = strtoull(digits, &end, 0);
  return (*end == '\0' || *end == 'U') && number <= MAX_PARAMETER_BYTES ? (size_t)number : 0;
}

/* Compilers write .u32 for both int and unsigned, so only the .s types tell the sign. */
static bool scalar(Span token, Parameter *parameter) {
  static const struct {
    const char *name;
    ParameterKind kind;
    BasicType type;
    uint16_t size;
  } SCALARS[] = {
      {".u8", PARAMETER_INTEGER, TYPE_ANY, 1},   {".u16", PARAMETER_INTEGER, TYPE_ANY, 2},
      {".u32", PARAMETER_INTEGER, TYPE_ANY, 4},  {".u64", PARAMETER_INTEGER, TYPE_ANY, 8},
      {".s8", PARAMETER_INTEGER, TYPE_I8, 1},    {".s16", PARAMETER_INTEGER, TYPE_I16, 2},
      {".s32", PARAMETER_INTEGER, TYPE_I32, 4},  {".s64", PARAMETER_INTEGER, TYPE_ANY, 8},
      {".b8", PARAMETER_INTEGER, TYPE_ANY, 1},   {".b16", PARAMETER_INTEGER, TYPE_BITS, 2},
      {".b32", PARAMETER_INTEGER, TYPE_BITS, 4}, {".b64", PARAMETER_INTEGER, TYPE_BITS, 8},
      {".f16", PARAMETER_FLOAT, TYPE_F16, 2},    {".f32", PARAMETER_FLOAT, TYPE_F32, 4},
      {".f64", PARAMETER_FLOAT, TYPE_F64, 8},    {".f16x2", PARAMETER_STRUCT, TYPE_ANY, 4},
      {".b128", PARAMETER_STRUCT, TYPE_ANY, 16},
  };
  for (size_t i = 0; i < sizeof SCALARS / sizeof *SCALARS; i++) {
    if (!span_is(token, SCALARS[i].name)) continue;
    *parameter = (Parameter){.kind = SCALARS[i].kind, .type = SCALARS[i].type, .channels = 1, .size = SCALARS[i].size};
    return true;
  }
  return false;
}

/* .param [.align n] .type [.ptr [.space] [.align n]] name [[count]] */
static bool take_parameter(Span *rest, Parameter *parameter) {
  if (!take(rest, ".param")) return false;
  size_t align = take(rest, ".align") ? take_number(rest) : 1;
  if (align == 0 || !scalar(next_token(rest), parameter)) return false;
  if (take(rest, ".ptr")) {
    if (parameter->size == 8) *parameter = luacuda_pointer_parameter(PARAMETER_POINTER, TYPE_ANY, 1);
    (void)(take(rest, ".global") || take(rest, ".const") || take(rest, ".shared") || take(rest, ".local"));
  }
  if (take(rest, ".align")) take_number(rest); /* of what it points to */
  parameter->align = (uint16_t)(align > parameter->size ? align : parameter->size);
  if (next_token(rest).length == 0) return false;
  while (take(rest, "[")) {
    size_t size = take_number(rest) * parameter->size;
    if (size == 0 || size > MAX_PARAMETER_BYTES || !take(rest, "]")) return false;
    *parameter =
        (Parameter){.kind = PARAMETER_STRUCT, .type = TYPE_ANY, .size = (uint16_t)size, .align = parameter->align};
  }
  return true;
}

bool luacuda_ptx_signature(Span parameters, Signature *signature, Problem *problem) {
  signature->count = 0;
  while (!take(&parameters, "")) {
    Parameter parameter;
    if ((signature->count > 0 && !take(&parameters, ",")) || !take_parameter(&parameters, &parameter))
      return luacuda_problem(problem, "the PTX declares parameter %d in a form that cannot be passed",
                             signature->count + 1);
    if (!luacuda_signature_add(signature, parameter))
      return luacuda_problem(problem, "it has more than %d parameters", MAX_PARAMETERS);
  }
  return true;
}
