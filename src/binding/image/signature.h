/* A kernel's parameters: what each takes, and where it lies in the block of bytes that a launch hands the driver. */
#ifndef LUACUDA_BINDING_IMAGE_SIGNATURE_H
#define LUACUDA_BINDING_IMAGE_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
  MAX_PARAMETERS = 1024,
  MAX_PARAMETER_BYTES = 32764, /* CUDA's own limit */
  PARAMETER_NAME_SIZE = 40,
  PITCHED_SIZE = 40,         /* sizeof(luacuda::pitched<T>) */
  CHECKED_PITCHED_SIZE = 56, /* the same in a compile with `checked = true` */
};

/* Why a parser refused its input, as a phrase for an error message. */
typedef struct {
  char text[240];
} Problem;

/* Fills `problem` and returns false. */
__attribute__((format(printf, 2, 3))) bool luacuda_problem(Problem *problem, const char *format, ...);

typedef enum {
  TYPE_U8,
  TYPE_I8,
  TYPE_U16,
  TYPE_I16,
  TYPE_U32,
  TYPE_I32,
  TYPE_U64,
  TYPE_I64,
  TYPE_F16,
  TYPE_BF16,
  TYPE_F32,
  TYPE_F64,
  TYPE_BOOL,
  TYPE_CHAR, /* C's plain char, which serves for bytes of either sign */
  TYPE_ANY,  /* an integer of unknown sign; as a pointer's target, anything */
  TYPE_BITS, /* PTX's .b16, .b32 and .b64, which do not even tell integer from float */
} BasicType;

typedef enum {
  PARAMETER_UNKNOWN, /* a name that may be a struct's or an enumeration's, or a size alone */
  PARAMETER_INTEGER,
  PARAMETER_FLOAT,
  PARAMETER_BOOL,
  PARAMETER_VECTOR,
  PARAMETER_POINTER,
  PARAMETER_PITCHED,
  PARAMETER_STRUCT,
} ParameterKind;

typedef struct {
  uint8_t kind;     /* a ParameterKind */
  uint8_t type;     /* a BasicType: of the value, or of what it points to */
  uint8_t channels; /* likewise */
  bool read_only;   /* a pointer to const, or pitched<const T>; false where that is not known */
  uint16_t size;    /* 0 while unknown */
  uint16_t align;   /* likewise */
  uint16_t offset;
} Parameter;

typedef struct {
  int count;
  size_t size;
  Parameter parameters[MAX_PARAMETERS];
} Signature;

size_t luacuda_type_size(BasicType type);

/* The alignment of CUDA's vector of `channels` such values, as float3 and float4 have it. */
size_t luacuda_vector_align(BasicType type, int channels);

Parameter luacuda_value_parameter(BasicType type, int channels);

/* `kind` is PARAMETER_POINTER or PARAMETER_PITCHED. */
Parameter luacuda_pointer_parameter(ParameterKind kind, BasicType type, int channels);

/* The parameter as a signature spells it. */
const char *luacuda_parameter_name(const Parameter *parameter, char name[PARAMETER_NAME_SIZE]);

/* Returns false when the signature is full. */
bool luacuda_signature_add(Signature *signature, Parameter parameter);

/* Reads "i32, f32, const f32*, pitched<u8x3>, struct<12, 4>". */
bool luacuda_signature_parse(const char *text, size_t length, Signature *signature, Problem *problem);

/* Checks `types` against the `layout` of the compiled kernel, and takes from it what `types` lacks. */
bool luacuda_signature_merge(Signature *types, const Signature *layout, Problem *problem);

/* Gives each parameter its offset and the signature its size. */
bool luacuda_signature_lay_out(Signature *signature, Problem *problem);

#endif
