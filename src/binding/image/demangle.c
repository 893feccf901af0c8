/* A parser for C++ names mangled by the Itanium ABI. Of each type it keeps only what a launch can check.
 *
 * It is a recursive descent over the ABI's grammar. A mangled name does not repeat a type or a namespace. It refers
 * back to it with a substitution ("S_", "S0_", ...), so the parser must remember every candidate in the ABI's order,
 * even those that it does not understand. Template parameters ("T_", "T0_", ...) refer to the function's template
 * arguments in the same way. */
#include "binding/image/demangle.h"

#include "binding/image/span.h"
#include "driver/invariant.h"
#include "driver/text/ascii.h"

#include <string.h>

enum { MAX_DEPTH = 64, MAX_SUBSTITUTIONS = 1024, MAX_TEMPLATE_ARGUMENTS = 64 };

typedef enum {
  FORM_OTHER,
  FORM_VALUE,
  FORM_POINTER,
  FORM_PITCHED,
  FORM_OUR_NAMESPACE,    /* luacuda */
  FORM_PITCHED_TEMPLATE, /* luacuda::pitched, before its argument */
  FORM_LIBRARY_SCOPE,    /* cuda, std or thrust, or a name inside one */
  FORM_COMPLEX_TEMPLATE, /* the template complex of such a scope */
} Form;

typedef struct {
  uint8_t form, basic, channels;
  bool constant;  /* the type itself */
  bool read_only; /* what it points to is constant */
} Type;

static const Type OTHER = {.form = FORM_OTHER, .basic = TYPE_ANY, .channels = 1};

static Type opaque(Form form) { return (Type){.form = form, .basic = TYPE_ANY, .channels = 1}; }

typedef struct {
  const char *at, *end;
  bool failed;
  int depth;
  Type substitutions[MAX_SUBSTITUTIONS];
  int substitution_count;
  Type arguments[MAX_TEMPLATE_ARGUMENTS]; /* the function's own template arguments */
  int argument_count;
  bool is_template;
  char name[PLAIN_NAME_SIZE];
  size_t name_length;
} Parser;

/* Failing empties the input, which ends every loop. */
static Type fail(Parser *p) {
  p->failed = true;
  p->at = p->end;
  return OTHER;
}

static int peek(const Parser *p) {
  LUACUDA_ASSERT(p->at <= p->end);
  return p->at < p->end ? (unsigned char)*p->at : 0;
}

static bool take(Parser *p, const char *code) {
  size_t length = strlen(code);
  if ((size_t)(p->end - p->at) < length || memcmp(p->at, code, length) != 0) return false;
  p->at += length;
  return true;
}

static bool take_any(Parser *p, const char *codes) {
  if (peek(p) == 0 || !strchr(codes, peek(p))) return false;
  p->at++;
  return true;
}

/* True at the `E` that closes a list, or once the input has run out. */
static bool list_ends(Parser *p) {
  if (p->at == p->end) fail(p);
  return p->failed || take(p, "E");
}

static Type remember(Parser *p, Type type) {
  if (p->substitution_count == MAX_SUBSTITUTIONS) return fail(p);
  p->substitutions[p->substitution_count++] = type;
  return type;
}

static Span source_name(Parser *p) {
  size_t length = 0;
  while (ascii_is_digit(peek(p)) && length <= (size_t)(p->end - p->at)) length = length * 10 + (size_t)(*p->at++ - '0');
  if (length == 0 || length > (size_t)(p->end - p->at)) {
    fail(p);
    return (Span){"", 0};
  }
  p->at += length;
  return (Span){p->at - length, length};
}

static Type value(BasicType basic, int channels) {
  return (Type){.form = FORM_VALUE, .basic = basic, .channels = (uint8_t)channels};
}

#define TYPE_LONG (sizeof(long) == 8 ? TYPE_I64 : TYPE_I32)
#define TYPE_ULONG (sizeof(long) == 8 ? TYPE_U64 : TYPE_U32)

/* CUDA's own structs: uchar3, float4, double4_16a, __half2 and the like. */
static Type global_name(Span word) {
  static const struct {
    const char *name;
    BasicType basic;
  } VECTORS[] = {{"char", TYPE_CHAR},    {"uchar", TYPE_U8},          {"short", TYPE_I16}, {"ushort", TYPE_U16},
                 {"int", TYPE_I32},      {"uint", TYPE_U32},          {"long", TYPE_LONG}, {"ulong", TYPE_ULONG},
                 {"longlong", TYPE_I64}, {"ulonglong", TYPE_U64},     {"float", TYPE_F32}, {"double", TYPE_F64},
                 {"__half", TYPE_F16},   {"__nv_bfloat16", TYPE_BF16}};
  if (span_is(word, "luacuda")) return opaque(FORM_OUR_NAMESPACE);
  if (span_is(word, "cuda") || span_is(word, "thrust")) return opaque(FORM_LIBRARY_SCOPE);
  if (span_is(word, "dim3")) return value(TYPE_U32, 3);
  for (size_t i = 0; i < sizeof VECTORS / sizeof *VECTORS; i++) {
    if (!span_starts_with(word, VECTORS[i].name)) continue;
    size_t stem = strlen(VECTORS[i].name);
    Span rest = {word.text + stem, word.length - stem};
    BasicType basic = VECTORS[i].basic == TYPE_CHAR ? TYPE_I8 : VECTORS[i].basic;
    if (rest.length == 0) return value(basic, 1);
    if (span_is(rest, "4_16a") || span_is(rest, "4_32a")) return value(basic, 4);
    if (rest.length == 1 && *rest.text >= '1' && *rest.text <= '4') return value(basic, *rest.text - '0');
  }
  return OTHER;
}

static bool builtin(Parser *p, Type *type) {
  static const char CODES[] = "hatsjiyxfdbcml";
  static const BasicType BASICS[] = {TYPE_U8,  TYPE_I8,  TYPE_U16, TYPE_I16,  TYPE_U32,  TYPE_I32,   TYPE_U64,
                                     TYPE_I64, TYPE_F32, TYPE_F64, TYPE_BOOL, TYPE_CHAR, TYPE_ULONG, TYPE_LONG};
  *type = OTHER;
  if (take_any(p, CODES))
    *type = value(BASICS[strchr(CODES, p->at[-1]) - CODES], 1);
  else if (take(p, "DF16_") || take(p, "Dh"))
    *type = value(TYPE_F16, 1);
  else
    return take_any(p, "vwnoegz") || take(p, "Dn") || take(p, "Di") || take(p, "Ds") || take(p, "Du");
  return true;
}

/* Reads the "_", "0_", "1_" ... that stand for 0, 1, 2 ... and gives that entry of `table`. */
static Type look_up(Parser *p, int base, const Type *table, int count) {
  int index = 0;
  if (peek(p) != '_') {
    for (; (ascii_is_digit(peek(p)) || ascii_is_upper(peek(p))) && index < count; p->at++)
      index = index * base + (ascii_is_digit(peek(p)) ? peek(p) - '0' : peek(p) - 'A' + 10);
    index++;
  }
  return take(p, "_") && index < count ? table[index] : fail(p);
}

static Type substitution(Parser *p) {
  if (take(p, "t")) return opaque(FORM_LIBRARY_SCOPE);
  return take_any(p, "absiod") ? OTHER : look_up(p, 36, p->substitutions, p->substitution_count);
}

static Type parse_type(Parser *p);
static Type template_arguments(Parser *p, bool of_function);

static Type template_argument(Parser *p) {
  if (take(p, "J")) {
    template_arguments(p, false);
    return OTHER;
  }
  if (!take(p, "L")) return parse_type(p);
  parse_type(p);
  while (!list_ends(p)) p->at++;
  return OTHER;
}

/* Reads a list up to its `E`, and gives its first member. */
static Type template_arguments(Parser *p, bool of_function) {
  Type first = OTHER;
  if (++p->depth > MAX_DEPTH) fail(p);
  for (int i = 0; !list_ends(p); i++) {
    Type argument = template_argument(p);
    if (i == 0) first = argument;
    if (of_function && i < MAX_TEMPLATE_ARGUMENTS) p->arguments[p->argument_count++] = argument;
  }
  p->depth--;
  return first;
}

static Type pointing_to(Form form, Type target) {
  Type element = target.form == FORM_VALUE ? target : OTHER;
  return (Type){.form = form, .basic = element.basic, .channels = element.channels, .read_only = target.constant};
}

static Type instance(Parser *p, Type template) {
  Type first = template_arguments(p, false);
  bool is_real = first.form == FORM_VALUE && first.channels == 1 && first.basic >= TYPE_F16 && first.basic <= TYPE_F64;
  if (template.form == FORM_COMPLEX_TEMPLATE && is_real) return remember(p, value(first.basic, 2));
  return remember(p, template.form == FORM_PITCHED_TEMPLATE ? pointing_to(FORM_PITCHED, first) : OTHER);
}

static Type maybe_instance(Parser *p, Type name) { return take(p, "I") ? instance(p, name) : name; }

static Span unqualified_name(Parser *p) {
  (void)take(p, "L"); /* internal linkage */
  Span word = source_name(p);
  while (take(p, "B")) source_name(p); /* ABI tags */
  return word;
}

static Type template_parameter(Parser *p) { return remember(p, look_up(p, 10, p->arguments, p->argument_count)); }

static Type scope_member(Parser *p, Type scope, bool outermost) {
  Span word = unqualified_name(p);
  if (outermost) return global_name(word);
  if (scope.form == FORM_LIBRARY_SCOPE) return span_is(word, "complex") ? opaque(FORM_COMPLEX_TEMPLATE) : scope;
  return scope.form == FORM_OUR_NAMESPACE && span_is(word, "pitched") ? opaque(FORM_PITCHED_TEMPLATE) : OTHER;
}

static Type nested_name(Parser *p) {
  Type type = OTHER;
  for (bool outermost = true; !list_ends(p); outermost = false) {
    if (take(p, "S"))
      type = substitution(p);
    else if (take(p, "T"))
      type = template_parameter(p);
    else if (take(p, "I"))
      type = instance(p, type);
    else
      type = remember(p, scope_member(p, type, outermost));
  }
  return type;
}

static Parameter pointer_parameter(ParameterKind kind, Type type) {
  Parameter parameter = luacuda_pointer_parameter(kind, type.basic, type.channels);
  parameter.read_only = type.read_only;
  return parameter;
}

static Parameter parameter_of(Type type) {
  switch (type.form) {
  case FORM_VALUE: return luacuda_value_parameter(type.basic, type.channels);
  case FORM_POINTER: return pointer_parameter(PARAMETER_POINTER, type);
  case FORM_PITCHED: return pointer_parameter(PARAMETER_PITCHED, type);
  default: return (Parameter){.kind = PARAMETER_UNKNOWN, .type = TYPE_ANY};
  }
}

static Type function_type(Parser *p) {
  (void)take(p, "Y");
  while (!list_ends(p)) parse_type(p);
  return OTHER;
}

/* An array counts as its element, so that float (*)[4] takes an f32 buffer. */
static Type array_type(Parser *p) {
  while (ascii_is_digit(peek(p))) p->at++;
  return take(p, "_") ? parse_type(p) : fail(p);
}

/* Follows a first qualifier. They come in the order restrict, volatile, const. */
static Type qualified_type(Parser *p) {
  while (take_any(p, "VK")) continue;
  bool constant = p->at[-1] == 'K';
  Type type = parse_type(p);
  type.constant = type.constant || constant;
  return type;
}

/* `const T &` is writable if T is itself a reference, so no reference counts as read-only. */
static Type reference_type(Parser *p) {
  Type type = pointing_to(FORM_POINTER, parse_type(p));
  type.read_only = false;
  return type;
}

static Type compound_type(Parser *p) {
  if (take_any(p, "rVK")) return remember(p, qualified_type(p));
  if (take(p, "P")) return remember(p, pointing_to(FORM_POINTER, parse_type(p)));
  if (take_any(p, "RO")) return remember(p, reference_type(p));
  if (take(p, "A")) return remember(p, array_type(p));
  if (take(p, "F") || take(p, "DoF")) return remember(p, function_type(p));
  if (take(p, "N")) return nested_name(p);
  if (take(p, "T")) return maybe_instance(p, template_parameter(p));
  if (take(p, "St")) return maybe_instance(p, remember(p, scope_member(p, opaque(FORM_LIBRARY_SCOPE), false)));
  if (take(p, "S")) return maybe_instance(p, substitution(p));
  return maybe_instance(p, remember(p, scope_member(p, OTHER, true)));
}

static Type parse_type(Parser *p) {
  Type type;
  if (builtin(p, &type)) return type;
  type = ++p->depth > MAX_DEPTH ? fail(p) : compound_type(p);
  p->depth--;
  return type;
}

static void add_to_name(Parser *p, Span word) {
  /* The user cannot spell an anonymous namespace, or the one that NVIDIA's compiler adds for internal linkage. */
  if (span_starts_with(word, "_GLOBAL__N") || span_starts_with(word, "_INTERNAL_")) return;
  size_t separator = p->name_length > 0 ? 2 : 0;
  if (p->name_length + separator + word.length < PLAIN_NAME_SIZE) {
    memcpy(p->name + p->name_length, "::", separator);
    memcpy(p->name + p->name_length + separator, word.text, word.length);
  }
  p->name_length += separator + word.length;
}

/* Reads the function's name, up to its template arguments if it has any. A kernel is never a member of a class. */
static bool function_name(Parser *p) {
  if (!take(p, "_Z")) fail(p);
  bool nested = take(p, "N");
  for (bool outermost = true;; outermost = false) {
    Span word = unqualified_name(p);
    add_to_name(p, word);
    p->is_template = take(p, "I");
    bool last = p->is_template || !nested || list_ends(p);
    if (!last || p->is_template) remember(p, outermost && !last ? global_name(word) : OTHER);
    if (last) return nested;
  }
}

bool luacuda_mangled_name(const char *mangled, size_t length, char name[PLAIN_NAME_SIZE]) {
  Parser p = {.at = mangled, .end = mangled + length};
  function_name(&p);
  if (p.failed || p.name_length >= PLAIN_NAME_SIZE) return false;
  memcpy(name, p.name, PLAIN_NAME_SIZE);
  return true;
}

bool luacuda_mangled_variable(const char *mangled, size_t length, char name[PLAIN_NAME_SIZE]) {
  Parser p = {.at = mangled, .end = mangled + length};
  function_name(&p);
  return !p.is_template && p.at == p.end && luacuda_mangled_name(mangled, length, name);
}

/* Moves to the first parameter, and tells whether an `E` will end the list. */
static bool find_parameters(Parser *p) {
  bool nested = function_name(p);
  if (!p->is_template) return false;
  bool probe = strcmp(p->name, "luacuda_probe") == 0;
  if (probe) {
    (void)take(p, "P");
    (void)take(p, "Do"); /* noexcept */
    if (!take(p, "F")) fail(p);
    (void)take(p, "Y");
  } else {
    template_arguments(p, true);
    if (nested && !take(p, "E")) fail(p);
  }
  parse_type(p); /* the result */
  return probe;
}

bool luacuda_mangled_signature(const char *mangled, size_t length, Signature *signature) {
  Parser p = {.at = mangled, .end = mangled + length};
  bool closed = find_parameters(&p);
  signature->count = 0;
  if (take(&p, "v")) return true;
  do {
    if (!luacuda_signature_add(signature, parameter_of(parse_type(&p)))) return false;
  } while (closed ? !list_ends(&p) : p.at < p.end);
  return !p.failed;
}
