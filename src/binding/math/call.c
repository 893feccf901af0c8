/* What the calls into cuBLAS and cuFFT share. */
#include "binding/math/call.h"

#include "binding/stream/current_stream.h"

/* NVIDIA's libraries open the driver by its usual name. If that is another driver than ours, our addresses and streams
 * mean nothing to them. If there is no such driver, they fail to start. */
static bool would_use_another_driver(void) {
  LibraryFailure failure;
  void *theirs = luacuda_library_open(LUACUDA_NVIDIA_LIBRARY, &failure);
  return theirs && theirs != luacuda_driver.library;
}

bool luacuda_math_load(lua_State *L, Library *library) {
  LibraryError error;
  bool is_foreign = would_use_another_driver();
  if (!is_foreign && luacuda_library_load(library, &error)) return true;
  lua_pushnil(L);
  lua_pushstring(L, is_foreign ? "it would use " LUACUDA_NVIDIA_LIBRARY ", which is not the driver that is in use"
                               : error.message);
  return false;
}

int luacuda_math_not_started(lua_State *L, const char *call, int result) {
  lua_pushnil(L);
  lua_pushfstring(L, "it does not start on this driver: %s gave status %d", call, result);
  return 2;
}

void luacuda_math_enter(lua_State *L, const Object *object) {
  if (!luacuda_enter(object->context->handle, true))
    luacuda_raise_status(L, (Status){luacuda_entry_result, "cuCtxPushCurrent"});
}

Timeline *luacuda_math_begin(lua_State *L, Object *object, int last) {
  const Stream *stream = luacuda_optional_stream(L, luacuda_argument(MATH_STREAM, "the stream"), NULL);
  if (stream && stream->object.context != object->context) return NULL;
  for (int index = MATH_WORKSPACE; index <= last; index++) {
    const Buffer *buffer = luacuda_arg_buffer(L, index);
    if (luacuda_why_unreachable(buffer, object->context)) return NULL;
    if ((buffer->location.address | buffer->location.pitch) % buffer->shape.element->size) return NULL;
  }
  Timeline *timeline = luacuda_begin_work(L, stream, object->context);
  luacuda_mark_in_use(L, MATH_OBJECT, object, ACCESS_READ, timeline);
  for (int index = MATH_WORKSPACE; index <= last; index++)
    luacuda_mark_in_use(L, index, luacuda_to_object(L, index), index <= MATH_OUT ? ACCESS_WRITE : ACCESS_READ,
                        timeline);
  return timeline;
}

_Noreturn void luacuda_math_raise(lua_State *L, const char *call, int result, bool is_out_of_memory) {
  luacuda_raise(L, is_out_of_memory ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN, call, "the library gave status %d",
                result);
}
