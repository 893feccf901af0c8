/* Makes DLPack tensors of buffers. */
#ifndef LUACUDA_BINDING_DLPACK_EXPORT_H
#define LUACUDA_BINDING_DLPACK_EXPORT_H

#include "binding/dlpack/keep_alive.h"
#include "binding/dlpack/slots.h"

typedef struct ExportOptions {
  CUstream consumer;
  bool versioned;
  bool as_device; /* labels managed or pinned memory as the device's */
} ExportOptions;

/* Makes a VersionedTensor or an UnversionedTensor of an open buffer that has an address. Call luacuda_keep_alive just
 * before, to get `claims`. Allocates Lua memory only to raise. */
void *luacuda_export_tensor(lua_State *L, const Buffer *buffer, Claims *claims, ExportOptions options);

/* The copy of luacuda that made a tensor. A process may hold several, such as a host's static one and the module. */
typedef struct Exporter {
  SlotState (*take)(void *tensor);
  /* The rest are for a tensor that the caller has taken. */
  bool (*is_versioned)(const void *tensor);
  void (*offer)(void *tensor);
  void (*destroy)(void *tensor);
} Exporter;

/* Like luacuda_take_slot, but also recognises tensors from other copies of luacuda. `tensor` may be NULL. Sets
 * `exporter` if the result is SLOT_OFFERED. */
SlotState luacuda_take_export(void *tensor, const Exporter **exporter);

#endif
