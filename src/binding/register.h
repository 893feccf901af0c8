/* The functions by which a file adds its part to the module's table, which is on top of the stack. A file that exports
 * more than this declares its luacuda_register_ function in its own header. Any folder of the binding may include this
 * one. */
#ifndef LUACUDA_BINDING_REGISTER_H
#define LUACUDA_BINDING_REGISTER_H

#include "binding/base/state.h"

/* Gives `luacuda info` the list of optional libraries. */
void luacuda_register_libraries(lua_State *L);

/* Shares memory and events between processes. */
void luacuda_register_ipc(lua_State *L);

/* ctx:upload. */
void luacuda_register_upload(lua_State *L);

/* The methods of lua/cuda/array/, and the private functions on which they are built. */
void luacuda_register_array_methods(lua_State *L);
void luacuda_register_shortcuts(lua_State *L);

/* buf:view, slice, reshape, cast and flat. */
void luacuda_register_views(lua_State *L);

/* Gives cuda.compile its access to the cache. */
void luacuda_register_cache(lua_State *L);

/* Gives cuda.compile its access to NVRTC. */
void luacuda_register_nvrtc(lua_State *L);

/* ctx:push and ctx:pop, for foreign code that needs a current context. */
void luacuda_register_context_stack(lua_State *L);

/* Sets every element of a buffer. */
void luacuda_register_fills(lua_State *L);

/* The driver's 2D copy descriptor, bounds-checked. */
void luacuda_register_memcpy2d(lua_State *L);

/* Moves a buffer's contents to and from Lua values. */
void luacuda_register_read_write(lua_State *L);

/* Adds buf:to_dlpack, ctx:from_dlpack and cuda.delete_dlpack, and the hidden kinds that they and the host's loans use.
 */
void luacuda_register_dlpack(lua_State *L);

/* Adds the hidden kind that holds a kernel which a host has lent. */
void luacuda_register_lent_kernels(lua_State *L);

/* Adds the table `legacy`. */
void luacuda_register_legacy(lua_State *L);

/* Adds the private functions on which lua/cuda/gpu/ is built. */
void luacuda_register_lua_kernels(lua_State *L);

/* cuda.source. */
void luacuda_register_sources(lua_State *L);

/* mod:global. */
void luacuda_register_globals(lua_State *L);

/* Captures a stream's work, to replay it. */
void luacuda_register_graphs(lua_State *L);

/* Named ranges for NVIDIA's profilers. */
void luacuda_register_ranges(lua_State *L);

/* Waits for queued work: blocking, by polling, or by yielding. */
void luacuda_register_waits(lua_State *L);

/* Texture and surface objects. */
void luacuda_register_textures(lua_State *L);

#endif
