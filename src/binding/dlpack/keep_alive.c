/* Keeps a buffer's memory alive while an exported tensor refers to it.
 *
 * A KeepAlive is a hidden object that replaces the allocation's `free_memory` function. When the buffer is closed or
 * collected, the KeepAlive takes over the memory instead of freeing it. Nothing in Lua refers to a KeepAlive, so every
 * collection runs its finalizer. While a claim is left, the finalizer sets the metatable again, which makes Lua
 * finalize it once more. The memory is therefore freed on the state's own thread, and before an allocation reports
 * out_of_memory. */
#include "binding/dlpack/keep_alive.h"

#include "binding/lifetime/metatable.h"
#include "driver/invariant.h"

#include <stdatomic.h>
#include <stdlib.h>

struct Claims {
  atomic_size_t count; /* one for the KeepAlive, and one for each consumer */
};

typedef struct KeepAlive {
  Object object;
  Claims *claims;
  int kept;        /* a registry reference to a table of the Lua values that the memory depends on */
  Buffer *buffer;  /* the allocation, until it is released */
  Buffer original; /* the allocation's free_memory and free_data; after its release, a copy of all of it */
} KeepAlive;

void luacuda_add_claim(Claims *claims) { atomic_fetch_add(&claims->count, 1); }

void luacuda_drop_claim(Claims *claims) {
  if (atomic_fetch_sub(&claims->count, 1) == 1) free(claims);
}

static void copy_free_function(Buffer *to, const Buffer *from) {
  to->free_memory = from->free_memory;
  to->free_data[0] = from->free_data[0];
  to->free_data[1] = from->free_data[1];
}

static void take_over_memory(Buffer *buffer) {
  KeepAlive *keeper = buffer->free_data[0];
  LUACUDA_ASSERT(keeper->buffer == buffer);
  copy_free_function(buffer, &keeper->original);
  keeper->original = *buffer;
  keeper->original.object.resource = &keeper->original.object;
  keeper->object.release_may_block = buffer->object.release_may_block;
  keeper->buffer = NULL;
  keeper->object.bytes = buffer->object.bytes; /* they go on counting against the quota */
  buffer->object.bytes = 0;
}

static void release(lua_State *L, Object *object) {
  KeepAlive *keeper = (KeepAlive *)object;
  if (keeper->buffer)
    copy_free_function(keeper->buffer, &keeper->original);
  else if (keeper->original.free_memory)
    keeper->original.free_memory(&keeper->original);
  if (keeper->claims) luacuda_drop_claim(keeper->claims);
  if (keeper->kept) luaL_unref(L, LUA_REGISTRYINDEX, keeper->kept);
}

/* It is also kept during a capture, because its release would be deferred and a new claim could be added meanwhile. */
static bool is_needed(const KeepAlive *keeper) {
  return keeper->object.state->recordings || (keeper->claims && atomic_load(&keeper->claims->count) > 1);
}

static int finalize(lua_State *L) {
  KeepAlive *keeper = (KeepAlive *)luacuda_to_object(L, 1);
  if (keeper->object.liveness == OBJECT_OPEN && is_needed(keeper)) {
    lua_getmetatable(L, 1);
    lua_setmetatable(L, 1);
  } else {
    luacuda_drop_object(L, &keeper->object);
  }
  return 0;
}

static const Kind keep_alive_kind = {
    .name = "keep_alive", .size = sizeof(KeepAlive), .release = release, .finalize = finalize};

static KeepAlive *keeper_of(const Buffer *allocation) {
  return allocation->free_memory == take_over_memory ? allocation->free_data[0] : NULL;
}

/* Pushes a table of the allocation's parent and its owner. The allocation itself is left out, so that one collection
 * frees both it and the KeepAlive. */
static void push_dependencies(lua_State *L, int index, const Buffer *buffer) {
  lua_createtable(L, 2, 0);
  lua_pushvalue(L, index);
  while (luacuda_to_object(L, -1) != buffer->object.resource) {
    lua_getiuservalue(L, -1, LUACUDA_PARENT);
    lua_remove(L, -2);
  }
  lua_getiuservalue(L, -1, LUACUDA_PARENT);
  lua_rawseti(L, -3, 1);
  lua_getiuservalue(L, -1, LUACUDA_PAYLOAD);
  lua_rawseti(L, -3, 2);
  lua_pop(L, 1);
}

static KeepAlive *new_keeper(lua_State *L, int index, const Buffer *buffer) {
  luacuda_push_owning_context(L, index);
  KeepAlive *keeper = luacuda_new_object(L, &keep_alive_kind, -1);
  push_dependencies(L, index, buffer);
  luacuda_check_open(L, &buffer->object);
  luacuda_opened(&keeper->object);
  keeper->kept = luaL_ref(L, LUA_REGISTRYINDEX);
  keeper->claims = malloc(sizeof *keeper->claims);
  if (!keeper->claims) luacuda_raise(L, CUDA_ERROR_OUT_OF_MEMORY, NULL, "the host has no memory left for a tensor");
  atomic_init(&keeper->claims->count, 1);
  lua_pop(L, 2);
  return keeper;
}

Claims *luacuda_keep_alive(lua_State *L, int index, Buffer *buffer) {
  if (buffer->object.resource->kind != &luacuda_buffer_kind)
    luacuda_raise(L, CUDA_ERROR_NOT_SUPPORTED, "to_dlpack",
                  "a module's global ends with its module, and a tensor must be able to outlive it; export a copy");
  Buffer *allocation = (Buffer *)buffer->object.resource;
  KeepAlive *keeper = keeper_of(allocation);
  if (keeper) return keeper->claims;
  keeper = new_keeper(L, lua_absindex(L, index), buffer);
  const KeepAlive *other = keeper_of(allocation); /* a finalizer may have made one meanwhile */
  if (other) return other->claims;
  copy_free_function(&keeper->original, allocation);
  keeper->buffer = allocation;
  allocation->free_memory = take_over_memory;
  allocation->free_data[0] = keeper;
  return keeper->claims;
}

void luacuda_register_keep_alive(lua_State *L) { luacuda_add_methods(L, &keep_alive_kind, NULL); }
