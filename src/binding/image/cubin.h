/* Tells the kinds of module image apart, and checks that a binary one is whole: the driver is given no length. */
#ifndef LUACUDA_BINDING_IMAGE_CUBIN_H
#define LUACUDA_BINDING_IMAGE_CUBIN_H

#include "binding/image/ptx_scan.h"

typedef enum { IMAGE_PTX, IMAGE_CUBIN, IMAGE_FATBIN } ImageKind;

/* Whatever has no binary's magic number counts as PTX. */
ImageKind luacuda_image_kind(Span image);

/* True when every table and section that the cubin names lies inside it. */
bool luacuda_cubin_check(Span image, Problem *problem);

/* Likewise for a fatbin and the cubins in it. `ptx` is its first uncompressed PTX, or empty. */
bool luacuda_fatbin_check(Span image, Span *ptx, Problem *problem);

/* The symbols of a cubin that have not been looked at yet. */
typedef struct {
  Span symbols, names;
} CubinSymbols;

/* Those of a cubin, or of the first uncompressed one in a fatbin; else none. The image must have passed its check. */
CubinSymbols luacuda_image_symbols(Span image);

/* Moves past the next kernel among them; false if there is none. */
bool luacuda_cubin_next_entry(CubinSymbols *rest, Span *name);

/* Whether a checked image has a variable in global memory for whose name `counts` returns true. Also true if the
 * image's symbols cannot be read. */
bool luacuda_image_any_variable(Span image, bool (*counts)(Span name));

#endif
