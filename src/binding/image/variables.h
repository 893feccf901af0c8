/* Whether a module has state of its own, which its kernels share whatever their arguments. */
#ifndef LUACUDA_BINDING_IMAGE_VARIABLES_H
#define LUACUDA_BINDING_IMAGE_VARIABLES_H

#include "binding/image/span.h"

/* Whether a checked image has a variable in global memory that a kernel could write. The answer comes from its PTX or,
 * if that is empty, from its cubin. A compressed fatbin shows neither, so it is assumed to have one. */
bool luacuda_has_variables(Span ptx, Span image);

#endif
