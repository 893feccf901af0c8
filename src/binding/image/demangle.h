/* Reads a kernel's name and parameter types from its mangled C++ name (the Itanium ABI's, which CUDA uses). */
#ifndef LUACUDA_BINDING_IMAGE_DEMANGLE_H
#define LUACUDA_BINDING_IMAGE_DEMANGLE_H

#include "binding/image/signature.h"

enum { PLAIN_NAME_SIZE = 256 };

/* Writes "ns::k" for ns::k<float>(float *). False if `mangled` is no such name or the result does not fit. */
bool luacuda_mangled_name(const char *mangled, size_t length, char name[PLAIN_NAME_SIZE]);

/* The same for a variable that is no template's. */
bool luacuda_mangled_variable(const char *mangled, size_t length, char name[PLAIN_NAME_SIZE]);

/* Gives the function's parameters; for `luacuda_probe<F>()`, those of F. A class or an enumeration comes out as
 * PARAMETER_UNKNOWN. False for what is not mangled, for pack expansions and expressions, and past 64 levels of nesting
 * or 1024 substitutions: the caller then has the types that PTX gives. */
bool luacuda_mangled_signature(const char *mangled, size_t length, Signature *signature);

#endif
