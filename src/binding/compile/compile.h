/* ctx:compile: has cuda.compile build a program, and loads the first form of it that the driver takes. */
#ifndef LUACUDA_BINDING_COMPILE_COMPILE_H
#define LUACUDA_BINDING_COMPILE_COMPILE_H

#include "binding/context/context.h"

/* Pushes the module that has the kernel or variable which the string at `expression` names, and compiles one if need
 * be. False if the module at `module` did not come from ctx:compile. Leaves other values on the stack. */
bool luacuda_instantiate(lua_State *L, int module, int expression);

/* ctx:compile(source [, options]) -> module */
int luacuda_context_compile(lua_State *L);

/* Checks the source at `first` and the names of the options after it, and drops any further values. */
void luacuda_check_compile_arguments(lua_State *L, int first);

/* Replaces the `count` values on top of the stack by what that function of cuda.compile makes of them, and returns 1.
 * The function numbers arguments as ctx:compile does, and `shift` is added to the number of a bad one. */
int luacuda_call_compiler(lua_State *L, const char *function, int count, int shift);

/* The body of kernel:resources, for the options at 2 and the cuda.compile.Subject on top of the stack. The architecture
 * is by default that of `ctx`, which may be NULL. */
int luacuda_answer_resources(lua_State *L, const Context *ctx);

void luacuda_register_compiler(lua_State *L);

#endif
