/* What the binding reads of PTX: its encoding, its kernels and their parameters, and its variables. Each pass is
 * linear. */
#ifndef LUACUDA_BINDING_IMAGE_PTX_SCAN_H
#define LUACUDA_BINDING_IMAGE_PTX_SCAN_H

#include "binding/image/signature.h"
#include "binding/image/span.h"

/* Copies PTX to `clean`, which has room for `text.length` bytes. Whatever way an editor saved it, the copy is ASCII
 * with LF line ends, as NVIDIA's assembler requires. Line numbers do not change. */
bool luacuda_ptx_clean(Span text, char *clean, size_t *clean_length, Problem *problem);

/* Finds the next kernel in `rest` and moves past it. `parameters` is what stands between its parentheses. */
bool luacuda_ptx_next_entry(Span *rest, Span *name, Span *parameters);

bool luacuda_ptx_signature(Span parameters, Signature *signature, Problem *problem);

/* Finds the next declaration of a variable in global or constant memory, gives its first name, and moves past it. */
bool luacuda_ptx_next_variable(Span *rest, Span *name);

/* Whether the PTX declares a variable in global memory for whose name `counts` returns true. */
bool luacuda_ptx_any_variable(Span ptx, bool (*counts)(Span name));

#endif
