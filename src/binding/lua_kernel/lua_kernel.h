/* Launches a kernel that is written in Lua from C. */
#ifndef LUACUDA_BINDING_LUA_KERNEL_LUA_KERNEL_H
#define LUACUDA_BINDING_LUA_KERNEL_LUA_KERNEL_H

#include "binding/buffer/buffer.h"

/* Launches the kernel at 1 with the function at 2, in the current stream, with a thread for each element of a shape
 * that is not empty. The arguments are the values from `first` to the top. */
void luacuda_launch_over(lua_State *L, const Shape *shape, int first);

#endif
