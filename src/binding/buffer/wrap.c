/* ctx:wrap. */
#include "binding/buffer/wrap.h"

#include "binding/buffer/buffer.h"
#include "binding/lifetime/in_flight.h"
#include "binding/lifetime/metatable.h"

static CUdeviceptr check_address(lua_State *L, int arg, const Element *element) {
  CUdeviceptr address = lua_islightuserdata(L, arg)
                            ? (uintptr_t)lua_touserdata(L, arg)
                            : (CUdeviceptr)luacuda_integer(L, luacuda_argument(arg, "the address"), 1, LUA_MAXINTEGER);
  if (address % element->scalar_size != 0)
    luacuda_argument_error(L, arg, "the address is misaligned: %s needs a multiple of %d", element->name,
                           (int)element->scalar_size);
  return address;
}

#define ASK(L, location, value, attribute)                                                                             \
  LUACUDA_CALL(L, (location)->context, cuPointerGetAttribute, value, CU_POINTER_ATTRIBUTE_##attribute,                 \
               (location)->address)

/* False if the driver does not know the address. */
static bool ask_memory_type(lua_State *L, Location *location) {
  unsigned type = 0, managed = 0;
  Status status =
      LUACUDA_TRY(location->context, cuPointerGetAttribute, &type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, location->address);
  if (status.result == CUDA_ERROR_INVALID_VALUE) return false;
  luacuda_check(L, status);
  ASK(L, location, &managed, IS_MANAGED);
  location->type = managed                      ? CU_MEMORYTYPE_UNIFIED
                   : type == CU_MEMORYTYPE_HOST ? CU_MEMORYTYPE_HOST
                                                : CU_MEMORYTYPE_DEVICE;
  return true;
}

/* How many mapped bytes follow the address. Counting stops once it reaches `span`. Memory that was mapped in pieces, as
 * PyTorch can do, consists of several adjacent ranges within one reserved range. Separate allocations may be adjacent
 * too, but they share no reserved range. */
static size_t mapped_bytes(lua_State *L, const Location *location, size_t span) {
  CUdeviceptr reached = location->address;
  while (reached - location->address < span) {
    CUdeviceptr base = 0;
    size_t size = 0;
    Status status = LUACUDA_TRY(location->context, cuMemGetAddressRange, &base, &size, reached);
    if (status.result == CUDA_ERROR_NOT_FOUND || status.result == CUDA_ERROR_INVALID_VALUE) break;
    luacuda_check(L, status);
    if (base + size <= reached) break;
    reached = base + size;
  }
  return reached - location->address;
}

/* cuMemGetAddressRange is documented only for memory from cuMemAlloc and cuMemAllocPitch. This handles all other
 * kinds. */
static size_t reserved_bytes(lua_State *L, const Location *location) {
  CUdeviceptr base = 0;
  size_t size = 0;
  ASK(L, location, &base, RANGE_START_ADDR);
  ASK(L, location, &size, RANGE_SIZE);
  return location->address - base < size ? base + size - location->address : 0;
}

static bool is_another_contexts(lua_State *L, const Location *location) {
  CUcontext owner = NULL;
  if (location->type == CU_MEMORYTYPE_DEVICE) ASK(L, location, (void *)&owner, CONTEXT);
  return owner && owner != location->context;
}

const char *luacuda_locate_memory(lua_State *L, Buffer *buffer) {
  Location *location = &buffer->location;
  if (!ask_memory_type(L, location)) return "the driver knows no memory at that address";
  size_t size = mapped_bytes(L, location, buffer->span);
  if (size == 0 && is_another_contexts(L, location))
    return "the memory at that address belongs to another context; PyTorch, CuPy and others work in "
           "cuda.primary_context()";
  size_t reserved = reserved_bytes(L, location);
  if (size == 0 || reserved < size) size = reserved;
  if (size >= buffer->span) return NULL;
  return lua_pushfstring(L, "the buffer spans %I bytes, but the memory at that address ends after %I",
                         (lua_Integer)buffer->span, (lua_Integer)size);
}

/* The buffer given as owner, if the address lies in its memory: then the wrap is one more view of it. */
static const Buffer *owning_buffer(lua_State *L, int index, CUdeviceptr address) {
  const Object *object = luacuda_to_object(L, index);
  if (!object) return NULL;
  luacuda_check_open(L, object);
  if (object->kind != &luacuda_buffer_kind) return NULL;
  const Buffer *buffer = (const Buffer *)object;
  return buffer->location.address && address - buffer->location.address < buffer->span ? buffer : NULL;
}

/* ctx:wrap(address, type, width [, height [, depth]] [, {pitch =, owner =}]) -> buffer */
static int context_wrap(lua_State *L) {
  enum { PITCH, OWNER };
  static const char *const names[] = {"pitch", "owner", NULL};
  Context *ctx = luacuda_arg_context(L, 1);
  luacuda_forbid_if_restricted(L, "wrapping an address");
  Shape shape = luacuda_check_shape(L, 3, 1, 3);
  CUdeviceptr address = check_address(L, 2, shape.element);
  Options options = luacuda_read_options(L, luacuda_options_after(L, 3, &shape), names);
  Value owner = luacuda_option(options, OWNER);
  const Buffer *parent = owning_buffer(L, owner.index, address);
  luacuda_limit_anchors(L, ctx->object.state);
  luacuda_limit_deferred(L, ctx->object.state);

  Buffer *buffer = luacuda_new_buffer(L, parent ? owner.index : 1, shape);
  luacuda_check_open(L, buffer->object.parent);
  luacuda_check_pitch(L, buffer, luacuda_option(options, PITCH));
  buffer->location.address = address;
  const char *problem = luacuda_locate_memory(L, buffer);
  if (problem) luacuda_argument_error(L, 2, "%s", problem);
  if (parent) {
    buffer->object.resource = parent->object.resource;
    buffer->location.portable = parent->location.portable;
  } else if (luacuda_given(L, owner)) {
    buffer->object.has_owner = true;
    lua_pushvalue(L, owner.index);
    lua_setiuservalue(L, -2, LUACUDA_PAYLOAD);
  }
  return luacuda_opened(&buffer->object);
}

void luacuda_register_wrapping(lua_State *L) {
  static const luaL_Reg methods[] = {{"wrap", context_wrap}, {NULL, NULL}};
  luacuda_add_methods(L, &luacuda_context_kind, methods);
}
