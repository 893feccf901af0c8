/* Modules: loaded from PTX, a cubin or a fatbin, or linked from several of those. */
#ifndef LUACUDA_BINDING_MODULE_MODULE_H
#define LUACUDA_BINDING_MODULE_MODULE_H

#include "binding/context/context.h"

/* Its LUACUDA_PAYLOAD slot holds its catalog (symbols.h). */
typedef struct Module {
  Object object;
  CUmodule handle;
  bool has_variables; /* in global memory, which its kernels could write */
  bool has_unlisted;  /* part of it was binary, so its catalog may lack kernels */
  bool in_use;        /* a kernel or a variable of it, or of its successor, has been handed out */
} Module;

extern const Kind luacuda_module_kind;

static inline Module *luacuda_arg_module(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_module_kind);
}

/* Loads the string at `image` as a child of the context or module at `parent`, and pushes the module. */
Module *luacuda_load_module(lua_State *L, int parent, int image);

/* The same, but if the driver refuses the image, this pushes the error object and returns the driver's result. With
 * `has_lines`, the driver is asked to keep the image's line information. */
CUresult luacuda_try_load_module(lua_State *L, int parent, int image, bool has_lines);

/* Whether the result means that the driver rejects this form of the code (cubin or PTX), so the other might load. */
bool luacuda_is_refusal(CUresult result);

void luacuda_register_modules(lua_State *L);

#endif
