/* Parses and prints signatures, lays out their parameters, and checks one signature against another. */
#include "binding/image/signature.h"

#include "driver/invariant.h"
#include "driver/text/ascii.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct {
  const char *name;
  uint8_t size;
} TYPES[] = {
    [TYPE_U8] = {"u8", 1},     [TYPE_I8] = {"i8", 1},     [TYPE_U16] = {"u16", 2},  [TYPE_I16] = {"i16", 2},
    [TYPE_U32] = {"u32", 4},   [TYPE_I32] = {"i32", 4},   [TYPE_U64] = {"u64", 8},  [TYPE_I64] = {"i64", 8},
    [TYPE_F16] = {"f16", 2},   [TYPE_BF16] = {"bf16", 2}, [TYPE_F32] = {"f32", 4},  [TYPE_F64] = {"f64", 8},
    [TYPE_BOOL] = {"bool", 1}, [TYPE_CHAR] = {"char", 1}, [TYPE_ANY] = {"void", 1}, [TYPE_BITS] = {"void", 1},
};

bool luacuda_problem(Problem *problem, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(problem->text, sizeof problem->text, format, arguments);
  va_end(arguments);
  return false;
}

size_t luacuda_type_size(BasicType type) { return TYPES[type].size; }

size_t luacuda_vector_align(BasicType type, int channels) {
  size_t align = luacuda_type_size(type) * (channels == 3 ? 1 : (size_t)channels);
  return align < 16 ? align : 16;
}

Parameter luacuda_value_parameter(BasicType type, int channels) {
  ParameterKind kind = PARAMETER_INTEGER;
  if (type >= TYPE_F16 && type <= TYPE_F64) kind = PARAMETER_FLOAT;
  if (type == TYPE_BOOL) kind = PARAMETER_BOOL;
  if (channels > 1) kind = PARAMETER_VECTOR;
  return (Parameter){.kind = kind,
                     .type = type,
                     .channels = (uint8_t)channels,
                     .size = (uint16_t)(luacuda_type_size(type) * (size_t)channels),
                     .align = (uint16_t)luacuda_vector_align(type, channels)};
}

Parameter luacuda_pointer_parameter(ParameterKind kind, BasicType type, int channels) {
  uint16_t size = kind == PARAMETER_PITCHED ? PITCHED_SIZE : 8;
  return (Parameter){.kind = kind, .type = type, .channels = (uint8_t)channels, .size = size, .align = 8};
}

const char *luacuda_parameter_name(const Parameter *parameter, char name[PARAMETER_NAME_SIZE]) {
  static const char *const CHANNELS[] = {"", "", "x2", "x3", "x4"};
  const char *type = TYPES[parameter->type].name, *channels = CHANNELS[parameter->channels];
  if (parameter->kind == PARAMETER_POINTER)
    (void)snprintf(name, PARAMETER_NAME_SIZE, "%s%s*", type, channels);
  else if (parameter->kind == PARAMETER_PITCHED)
    (void)snprintf(name, PARAMETER_NAME_SIZE, "pitched<%s%s>", type, channels);
  else if (parameter->kind == PARAMETER_STRUCT || parameter->kind == PARAMETER_UNKNOWN)
    (void)snprintf(name, PARAMETER_NAME_SIZE, "struct<%d>", parameter->size);
  else if (parameter->type >= TYPE_ANY)
    (void)snprintf(name, PARAMETER_NAME_SIZE, "b%d", parameter->size * 8);
  else
    (void)snprintf(name, PARAMETER_NAME_SIZE, "%s%s", type, channels);
  return name;
}

bool luacuda_signature_add(Signature *signature, Parameter parameter) {
  if (signature->count == MAX_PARAMETERS) return false;
  signature->parameters[signature->count++] = parameter;
  return true;
}

typedef struct {
  const char *at, *end;
} Text;

static bool at_end(Text *text) {
  while (text->at < text->end && ascii_is_space(*text->at)) text->at++;
  return text->at == text->end;
}

static bool take(Text *text, const char *word) {
  size_t length = strlen(word);
  if (at_end(text) || (size_t)(text->end - text->at) < length || memcmp(text->at, word, length) != 0) return false;
  text->at += length;
  return true;
}

static bool take_size(Text *text, uint16_t *size) {
  unsigned value = 0;
  if (at_end(text)) return false;
  while (text->at < text->end && ascii_is_digit(*text->at) && value <= MAX_PARAMETER_BYTES)
    value = value * 10 + (unsigned)(*text->at++ - '0');
  *size = (uint16_t)value;
  return value > 0 && value <= MAX_PARAMETER_BYTES;
}

static bool take_element(Text *text, BasicType *type, int *channels, bool *constant) {
  *constant = take(text, "const ");
  for (*type = TYPE_U8; !take(text, TYPES[*type].name); ++*type)
    if (*type == TYPE_ANY) return false;
  *channels = 1;
  if (*type <= TYPE_F64) *channels = take(text, "x2") ? 2 : take(text, "x3") ? 3 : take(text, "x4") ? 4 : 1;
  *constant = take(text, "const") || *constant;
  return true;
}

static bool take_struct(Text *text, Parameter *parameter) {
  *parameter = (Parameter){.kind = PARAMETER_STRUCT, .type = TYPE_ANY};
  if (!take(text, "<") || !take_size(text, &parameter->size)) return false;
  if (take(text, ",") && (!take_size(text, &parameter->align) || parameter->align & (parameter->align - 1)))
    return false;
  return take(text, ">");
}

static bool take_parameter(Text *text, Parameter *parameter) {
  BasicType type;
  int channels;
  bool constant;
  if (take(text, "struct")) return take_struct(text, parameter);
  if (take(text, "pitched")) {
    if (!take(text, "<") || !take_element(text, &type, &channels, &constant)) return false;
    *parameter = luacuda_pointer_parameter(PARAMETER_PITCHED, type, channels);
    parameter->read_only = constant;
    return take(text, ">");
  }
  if (!take_element(text, &type, &channels, &constant)) return false;
  bool pointer = take(text, "*");
  *parameter =
      pointer ? luacuda_pointer_parameter(PARAMETER_POINTER, type, channels) : luacuda_value_parameter(type, channels);
  parameter->read_only = pointer && constant;
  return pointer || type != TYPE_ANY;
}

bool luacuda_signature_parse(const char *text, size_t length, Signature *signature, Problem *problem) {
  Text rest = {text, text + length};
  signature->count = 0;
  if (at_end(&rest)) return true;
  do {
    Parameter parameter;
    bool read = take_parameter(&rest, &parameter);
    if (!read || !(at_end(&rest) || *rest.at == ','))
      return luacuda_problem(problem,
                             "cannot read parameter %d; write an element type such as i32 or f32x4, bool, "
                             "a pointer such as f32* or void*, pitched<u8x3>, or struct<size, alignment>",
                             signature->count + 1);
    if (!luacuda_signature_add(signature, parameter))
      return luacuda_problem(problem, "it has more than %d parameters", MAX_PARAMETERS);
  } while (take(&rest, ","));
  return true;
}

/* PTX spells halves and vectors as byte arrays, and may spell a pointer or a bool as an integer. */
static bool compatible(const Parameter *given, const Parameter *real) {
  if (given->size != real->size) return false;
  if (real->kind == PARAMETER_FLOAT) return given->kind == PARAMETER_FLOAT || given->kind == PARAMETER_STRUCT;
  bool surely_integer = real->kind == PARAMETER_INTEGER && real->type != TYPE_BITS && real->size > 2;
  return given->kind != PARAMETER_FLOAT || !(surely_integer || real->kind == PARAMETER_POINTER);
}

bool luacuda_signature_merge(Signature *types, const Signature *layout, Problem *problem) {
  if (types->count != layout->count)
    return luacuda_problem(problem, "it has %d parameter%s and the kernel has %d", types->count,
                           types->count == 1 ? "" : "s", layout->count);
  for (int i = 0; i < types->count; i++) {
    Parameter *given = &types->parameters[i];
    const Parameter *real = &layout->parameters[i];
    char given_name[PARAMETER_NAME_SIZE], real_name[PARAMETER_NAME_SIZE];
    if (given->kind == PARAMETER_PITCHED && real->size == CHECKED_PITCHED_SIZE) given->size = real->size;
    if (given->kind == PARAMETER_UNKNOWN)
      *given = *real;
    else if (!compatible(given, real))
      return luacuda_problem(problem, "its parameter %d is %s and the kernel's is %s", i + 1,
                             luacuda_parameter_name(given, given_name), luacuda_parameter_name(real, real_name));
    given->align = real->align;
  }
  return true;
}

bool luacuda_signature_lay_out(Signature *signature, Problem *problem) {
  size_t size = 0;
  for (int i = 0; i < signature->count; i++) {
    Parameter *parameter = &signature->parameters[i];
    if (parameter->size == 0 || parameter->align == 0)
      return luacuda_problem(problem, "the layout of parameter %d is unknown; write it as struct<size, alignment>",
                             i + 1);
    if (parameter->kind == PARAMETER_UNKNOWN) parameter->kind = PARAMETER_STRUCT;
    size_t offset = (size + parameter->align - 1) / parameter->align * parameter->align;
    size = offset + parameter->size;
    if (size > MAX_PARAMETER_BYTES)
      return luacuda_problem(problem, "its parameters take more than %d bytes", MAX_PARAMETER_BYTES);
    LUACUDA_ASSERT(offset <= UINT16_MAX);
    parameter->offset = (uint16_t)offset;
  }
  signature->size = size;
  return true;
}
