/* Modules: loaded programs, with their variables and the functions that have been asked for. */
#ifndef LUACUDA_CPU_MODULE_MODULE_H
#define LUACUDA_CPU_MODULE_MODULE_H

#include "cpu/allocation/allocation.h"
#include "cpu/module/fatbin.h"
#include "cpu/texture/texref.h"

typedef struct Function Function;
typedef struct LegacyLaunch LegacyLaunch;

/* A queued launch retains its module, and with it the program and the variables' memory. */
typedef struct {
  Object object;
  PtxProgram *program;
  Function **functions; /* by kernel index; retained, and closed with the module */
  Allocation **allocations;
  size_t allocation_count, allocation_capacity;
  Texrefs texrefs;
  bool of_library;
} Module;

/* The attributes of a function that a program can set. */
typedef struct {
  int max_dynamic_shared, carveout;
} FunctionSettings;

struct Function {
  Object object;
  Module *module; /* open for as long as the function is */
  const PtxKernel *kernel;
  FunctionSettings settings;
  bool shared_was_set, carveout_was_set; /* by cuFuncSetAttribute, which overrides cuKernelSetAttribute */
  LegacyLaunch *legacy;                  /* what cuParamSet* and its kin have set; from malloc, or NULL */
};

extern const ObjectKind luacuda_function_kind;

/* ENTER_CONTEXT(context), then declares `Function *variable`. */
#define ENTER_FUNCTION(variable, handle)                                                                               \
  ENTER_CONTEXT(context);                                                                                              \
  Function *variable = NULL;                                                                                           \
  TRY(luacuda_function_check(context, (handle), &(variable)))

/* Finds a function of `context`. The handle may also be a library's kernel, which is then loaded there. May block. */
CUresult luacuda_function_check(Context *context, CUfunction handle, Function **function);

/* An open module of `context`; NULL, with a report, on failure. May block. */
Module *luacuda_module_load(Context *context, const Image *image, PtxReport *report);

/* The open module that `handle` names, or NULL. */
Module *luacuda_module_find(uint64_t handle);

/* Finds a kernel, prepares it for launches and checks that the device can hold it. */
CUresult luacuda_program_kernel(PtxProgram *program, const char *name, PtxKernel **kernel);
CUresult luacuda_module_function(Module *module, const char *name, Function **function);

/* Closes a module once the copies that may be queued to its variables have run. May block. */
CUresult luacuda_module_unload(Module *module);

/* The caller frees `*bytes`, on failure too. */
CUresult luacuda_read_image(const char *path, char **bytes, size_t *size);

/* What a function and a library's kernel have in common. */
FunctionSettings luacuda_default_settings(const PtxKernel *kernel);
CUresult luacuda_get_attribute(const PtxKernel *kernel, const FunctionSettings *settings,
                               CUfunction_attribute attribute, int *value);
CUresult luacuda_set_attribute(const PtxKernel *kernel, FunctionSettings *settings, CUfunction_attribute attribute,
                               int value);
CUresult luacuda_parameter_info(const PtxKernel *kernel, size_t index, size_t *offset, size_t *size);

/* The maximum number of threads in a block of this function. */
unsigned luacuda_function_max_threads(const Function *function);
/* How many such blocks one multiprocessor holds at once. */
unsigned luacuda_function_resident_blocks(const Function *function, unsigned threads, size_t dynamic_shared);

#endif
