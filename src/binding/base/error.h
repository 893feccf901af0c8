/* Raises errors: standard argument errors for misuse, and error objects for everything else. */
#ifndef LUACUDA_BINDING_BASE_ERROR_H
#define LUACUDA_BINDING_BASE_ERROR_H

#include "binding/base/state.h"
#include "driver/call.h"

/* Formats are lua_pushfstring's: %s, %d (int), %I (lua_Integer), %f, %p. */
_Noreturn void luacuda_argument_error(lua_State *L, int arg, const char *format, ...);

/* Pushes a C function that our own Lua code calls on a user's behalf. In it, luacuda_argument_error raises the table
 * {argument =, message =}, so that the Lua code can report the position that the argument had in the user's call. */
void luacuda_push_internal_function(lua_State *L, lua_CFunction function);

/* `call` may be NULL for the name of the running Lua function. */
_Noreturn void luacuda_raise(lua_State *L, CUresult result, const char *call, const char *format, ...);

/* Raises the error of a failed call, with the driver's detail if there is any. A Status whose `call` is NULL comes from
 * the binding and not from the driver. */
_Noreturn void luacuda_raise_status(lua_State *L, Status status);

/* These push the error object instead of raising it, for a caller that adds a `log` field or passes it to a handler. */
void luacuda_push_error(lua_State *L, CUresult result, const char *call, const char *message);
void luacuda_push_status(lua_State *L, Status status);

enum { ERROR_TEXT_SIZE = 4096 };

/* The message for the result of this thread's latest failed call. */
void luacuda_describe_result(CUresult result, char text[ERROR_TEXT_SIZE]);

bool luacuda_is_error_object(lua_State *L, int index);

static inline void luacuda_check(lua_State *L, Status status) {
  if (status.result) luacuda_raise_status(L, status);
}

/* These call the driver and raise if it fails. The first makes a CUcontext current for the call, and the second does
 * not. */
#define LUACUDA_CALL(L, context, name, ...) luacuda_check(L, LUACUDA_TRY(context, name, __VA_ARGS__))
#define LUACUDA_CALL_BARE(L, name, ...) luacuda_check(L, LUACUDA_TRY_BARE(name, __VA_ARGS__))

/* Raises not_permitted in restricted mode. `what` names the action, such as "reading a file". */
void luacuda_forbid_if_restricted(lua_State *L, const char *what);

/* Raises not_permitted for what luacuda_restrict_kernels denies. */
_Noreturn void luacuda_refuse_kernel(lua_State *L, const char *what);

void luacuda_register_errors(lua_State *L);

#endif
