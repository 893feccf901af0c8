/* The handle table. A handle combines a slot's index with the slot's generation, which increases each time the slot is
 * freed. */
#include "cpu/core/handle.h"

#include "cpu/core/context.h"
#include "cpu/core/grow.h"
#include "driver/invariant.h"

#include <inttypes.h>

typedef struct {
  Object *object;
  uint32_t generation; /* from 1, so that no handle looks like NULL or a default stream */
  uint32_t next_vacant;
} Slot;

enum { GENERATION_SHIFT = 32 };
#define NO_SLOT UINT32_MAX

static Slot *slots;
static size_t slot_count, slot_capacity;
static uint32_t first_vacant = NO_SLOT;

static bool add_slot(void) {
  Slot *grown = slot_count < NO_SLOT ? vector_grow(slots, slot_count, &slot_capacity, sizeof *slots) : NULL;
  if (!grown) return false;
  slots = grown;
  slots[slot_count] = (Slot){NULL, 1, NO_SLOT};
  first_vacant = (uint32_t)slot_count++;
  return true;
}

static uint64_t occupy_slot(Object *object) {
  uint32_t index = first_vacant;
  first_vacant = slots[index].next_vacant;
  slots[index].object = object;
  return (uint64_t)slots[index].generation << GENERATION_SHIFT | index;
}

static void vacate_slot(uint64_t handle) {
  LUACUDA_ASSERT((uint32_t)handle < slot_count && slots[(uint32_t)handle].object);
  Slot *slot = &slots[(uint32_t)handle];
  slot->object = NULL;
  if (++slot->generation == INT32_MAX) return; /* retire the slot, or a handle would repeat */
  slot->next_vacant = first_vacant;
  first_vacant = (uint32_t)handle;
}

void *luacuda_object_new(const ObjectKind *kind, size_t size, Context *context) {
  Object *object = first_vacant != NO_SLOT || add_slot() ? calloc(1, size) : NULL;
  if (!object) return NULL;
  *object = (Object){.kind = kind, .handle = occupy_slot(object), .context = context, .references = 1};
  list_init(&object->owned);
  if (context) {
    luacuda_object_retain(&context->object);
    list_append(&context->objects, &object->owned);
  }
  return object;
}

void luacuda_object_close(Object *object) {
  if (!object->handle) return;
  vacate_slot(object->handle);
  object->handle = 0;
  list_remove(&object->owned);
  if (object->kind->close) object->kind->close(object);
  luacuda_object_release(object);
}

void luacuda_object_retain(Object *object) {
  LUACUDA_ASSERT(object->references > 0);
  object->references++;
}

void luacuda_object_release(Object *object) {
  while (object && --object->references == 0) {
    LUACUDA_ASSERT(!object->handle);
    Object *owner = object->context ? &object->context->object : NULL;
    if (object->kind->clear) object->kind->clear(object);
    free(object);
    object = owner;
  }
}

void *luacuda_object_find(const ObjectKind *kind, uint64_t handle) {
  Object *object = (uint32_t)handle < slot_count ? slots[(uint32_t)handle].object : NULL;
  return object && object->handle == handle && object->kind == kind ? object : NULL;
}

bool luacuda_object_was_closed(uint64_t handle) {
  uint64_t generation = handle >> GENERATION_SHIFT;
  return (uint32_t)handle < slot_count && generation > 0 && generation < slots[(uint32_t)handle].generation;
}

void *luacuda_object_check(const ObjectKind *kind, uint64_t handle, const Context *context) {
  Object *object = luacuda_object_find(kind, handle);
  if (object && (!context || object->context == context)) return object;
  if (object)
    luacuda_explain("the %s belongs to another context", kind->name);
  else if (luacuda_object_was_closed(handle))
    luacuda_explain("the %s has been destroyed", kind->name);
  else
    luacuda_explain("0x%" PRIx64 " is not a valid %s handle", handle, kind->name);
  return NULL;
}

CUresult luacuda_handles_push(Handles *handles, uint64_t handle) {
  uint64_t *items = vector_grow(handles->items, handles->count, &handles->capacity, sizeof *items);
  if (!items) return FAIL_HOST_MEMORY();
  handles->items = items;
  items[handles->count++] = handle;
  return CUDA_SUCCESS;
}
