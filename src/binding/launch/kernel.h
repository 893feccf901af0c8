/* Kernels: a module's entry point with the signature that its launches are checked against. */
#ifndef LUACUDA_BINDING_LAUNCH_KERNEL_H
#define LUACUDA_BINDING_LAUNCH_KERNEL_H

#include "binding/launch/arguments.h"
#include "binding/launch/plan.h"

/* Its LUACUDA_PAYLOAD slot holds `slots`. */
typedef struct Kernel {
  Object object;
  Function function;
  const Slots *slots;
  bool is_lent;
} Kernel;

extern const Kind luacuda_kernel_kind;

static inline Kernel *luacuda_arg_kernel(lua_State *L, int arg) {
  return luacuda_check_object(L, arg, &luacuda_kernel_kind);
}

/* Raises if the host does not let the script launch it. */
static inline void luacuda_check_kernel_allowed(lua_State *L, const Kernel *kernel) {
  if ((kernel->object.state->kernel_rules & KERNELS_RESTRICTED) && !kernel->is_lent)
    luacuda_refuse_kernel(L, "launching a kernel from CUDA C or PTX");
}

/* Pushes a kernel around a host's function, as the child of the open module at `module`. Errors name `call`. */
Kernel *luacuda_borrow_kernel(lua_State *L, const char *call, int module, CUfunction handle, const char *name,
                              const char *signature);

/* mod:kernel(name [, signature]) -> kernel */
int luacuda_module_kernel(lua_State *L);

/* Launches the kernel at `index` with the values from `first` to `last`. */
int luacuda_launch_kernel(lua_State *L, int index, const LaunchOptions *options, int first, int last);

/* kernel:ptx() -> string */
int luacuda_kernel_ptx(lua_State *L);

/* kernel:resources([options]) -> table */
int luacuda_kernel_resources(lua_State *L);

/* The bodies of kernel:attribute and kernel:occupancy, which read argument 2. The function's module must be open. */
int luacuda_answer_attribute(lua_State *L, const Function *function);
int luacuda_answer_occupancy(lua_State *L, Function *function);

void luacuda_register_kernels(lua_State *L);

#endif
