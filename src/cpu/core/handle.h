/* Objects: everything that a handle can name, such as a stream, an event or a module.
 *
 * A handle is a number that is never reused, rather than an address, so checking a stale or invented handle touches no
 * freed memory. Objects are reference-counted, because queued work may outlive their handles. To retain an object is to
 * add a reference. To close it is to invalidate its handle and drop the handle's reference. It is cleared and freed
 * when the last reference is released. */
#ifndef LUACUDA_CPU_CORE_HANDLE_H
#define LUACUDA_CPU_CORE_HANDLE_H

#include "cpu/core/list.h"
#include "cpu/core/lock.h"

typedef struct Context Context;
typedef struct Object Object;

/* Both functions run with the lock held and must not wait. */
typedef struct {
  const char *name;              /* for messages: "stream" */
  void (*close)(Object *object); /* optional: its handle is gone, though it may still be retained */
  void (*clear)(Object *object); /* optional: the last reference is gone; release what it holds */
} ObjectKind;

/* The first member of each kind's struct. */
struct Object {
  const ObjectKind *kind;
  uint64_t handle;  /* 0 once closed */
  Context *context; /* closes this object when it is destroyed; may be NULL */
  Link owned;       /* in the context's list */
  size_t references;
};

/* A zeroed object of `size` bytes whose one reference belongs to its handle; NULL if the host has no memory. */
void *luacuda_object_new(const ObjectKind *kind, size_t size, Context *context);

/* Revokes the handle and drops its reference. Harmless on an object that is closed but still retained. */
void luacuda_object_close(Object *object);

void luacuda_object_retain(Object *object);
void luacuda_object_release(Object *object);

/* The open object of this kind that `handle` names, or NULL. */
void *luacuda_object_find(const ObjectKind *kind, uint64_t handle);

/* Whether `handle` once named an object that is closed now. */
bool luacuda_object_was_closed(uint64_t handle);

/* Like luacuda_object_find, but sets the error text when it returns NULL; the caller then returns invalid_handle.
 * Unless `context` is NULL, the object must belong to it. */
void *luacuda_object_check(const ObjectKind *kind, uint64_t handle, const Context *context);

/* Declares `Type *variable` as the object that a CUDA handle names, or returns invalid_handle. */
#define CHECK_HANDLE(Type, variable, kind, handle, context)                                                            \
  Type *variable = luacuda_object_check((kind), (uint64_t)(uintptr_t)(handle), (context));                             \
  if (!(variable)) return CUDA_ERROR_INVALID_HANDLE

CUresult luacuda_handles_push(Handles *handles, uint64_t handle);

/* The handle as CUDA's opaque pointer types want it. */
static inline void *object_handle(const Object *object) { return (void *)(uintptr_t)object->handle; }

#endif
