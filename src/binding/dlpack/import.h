/* Makes buffers of DLPack tensors. */
#ifndef LUACUDA_BINDING_DLPACK_IMPORT_H
#define LUACUDA_BINDING_DLPACK_IMPORT_H

#include "binding/dlpack/export.h"
#include "binding/embed/lend_memory.h"

typedef struct Import {
  Offer offer; /* whose `release` calls the deleter, and whose `data` is the tensor */
  bool versioned;
  SlotState found; /* the state that the tensor was in, if it is ours */
  const Exporter *exporter;
  unsigned channels; /* the length of a last axis that holds channels; 1 if there is none; 0 to go by the shape */
} Import;

/* `tensor` is a VersionedTensor or an UnversionedTensor. If luacuda exported it, this takes its slot (slots.h), so pass
 * the result to one of the two functions below before anything can raise. They refuse a tensor that was already taken
 * or deleted. */
Import luacuda_new_import(const char *call, void *tensor, bool versioned, CUstream producer);

/* Pushes the buffer, in the context at index `context`. If this raises, the tensor is still the caller's. */
int luacuda_import_tensor(lua_State *L, int context, Import *import);

void luacuda_delete_tensor(lua_State *L, const Import *import);

#endif
