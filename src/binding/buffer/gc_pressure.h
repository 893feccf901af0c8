/* Triggers garbage collection by the amount of driver memory, which Lua's collector cannot see, and enforces the
 * state's quota. */
#ifndef LUACUDA_BINDING_BUFFER_GC_PRESSURE_H
#define LUACUDA_BINDING_BUFFER_GC_PRESSURE_H

#include "binding/lifetime/object.h"

typedef struct Allocator {
  /* Asks the driver for a closed object's memory, and sets `object->bytes` if it differs from the estimate. */
  Status (*allocate)(Object *object, void *data);
  void *data;
  const Object *needed; /* what must still be open, besides the parent. May be NULL */
  bool never_blocks;    /* neither the allocation nor its free blocks, so wait only if memory runs out */
} Allocator;

/* Allocates about `bytes` for a new object and opens it. It collects garbage first if a collection is due, and again
 * before it reports out_of_memory. Finalizers may run. Returns 1. */
int luacuda_allocate_with(lua_State *L, Object *object, size_t bytes, const Allocator *allocator);

static inline int luacuda_allocate(lua_State *L, Object *object, size_t bytes, Status (*allocate)(Object *, void *),
                                   void *data) {
  return luacuda_allocate_with(L, object, bytes, &(Allocator){.allocate = allocate, .data = data});
}

#endif
